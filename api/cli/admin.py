"""Commands that keep the pipeline in order: keys, nodes, retries, upkeep and measurements."""

import os
import sys
from typing import Annotated, Literal, get_args

import typer

from turnlog.cli.common import (
    DATA,
    AnyUser,
    Data,
    Extractor,
    Json,
    Kafka,
    Tenant,
    app,
    build,
    call,
    group,
    opened,
)
from turnlog.cli.show import printable, show_fields, show_json, show_report, show_rows
from turnlog.schemas.errors import InvalidInputError

PANEL = "Operate"
keys = group("keys", "Make, list and revoke API keys.", PANEL)
nodes = group("nodes", "List the nodes and their shards, and retire dead ones.", PANEL)


@keys.command("create")
def create_key(
    role: Annotated[Literal["agent", "analyst", "admin"], typer.Option()],
    kafka: Kafka = None,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    from turnlog.schemas.commands import CreateKey

    with opened(data, tenant, create=True, kafka=kafka) as backend:
        key = backend.run(CreateKey(role=role))
    show_json(key) if json else print(key.secret)


@keys.command("list")
def list_keys(data: Data = DATA, tenant: Tenant = "default", json: Json = False) -> None:
    """List a tenant's keys."""
    show_rows(
        call(data, tenant, "ListKeys"), ("id", "role", "created_at", "revoked"), json, "no keys"
    )


@keys.command("revoke")
def revoke_key(key: str, data: Data = DATA, tenant: Tenant = "default") -> None:
    """Revoke a key, given its id or the key itself."""
    call(data, tenant, "RevokeKey", key_id=key)
    print("revoked", file=sys.stderr)


@nodes.command("list")
def list_nodes(data: Data = DATA, json: Json = False) -> None:
    """List the nodes registered in the log."""
    columns = "id", "role", "registered_at", "retired", "shards"
    show_rows(call(data, "default", "ListNodes"), columns, json, "no nodes: the log is embedded")


@nodes.command("shards")
def list_shards(data: Data = DATA, json: Json = False) -> None:
    """List each partition, with the node that answers for it and those that hold a copy."""
    columns = "partition", "owner", "url", "standbys", "holders"
    show_rows(call(data, "default", "ListShards"), columns, json, "no shards")


@nodes.command("retire")
def retire_node(node_id: str, data: Data = DATA) -> None:
    """Stop waiting for a dead node. Destroy its disk: no purge will reach it."""
    call(data, "default", "RetireNode", node_id=node_id)
    print("retired", file=sys.stderr)


@app.command(rich_help_panel=PANEL)
def retry(
    user: AnyUser = None,
    extractor: Extractor = None,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Extract failed and pending turns, and wait for them."""
    from turnlog.node.folder import Folder
    from turnlog.schemas import commands
    from turnlog.schemas.settings import BuiltInExtractor, is_import_path

    folder = Folder(data)
    last, named = folder.manifest().extractor, extractor or os.environ.get("TURNLOG_EXTRACTOR")
    if is_import_path(last or "") and not named and folder.holder() is None:
        # A data folder cannot name a module to run, and the rules must not read these turns.
        raise InvalidInputError(f"{data} was last extracted by {last}: give --extractor")
    if extractor is None and last != "rules" and last in get_args(BuiltInExtractor):
        extractor = last
    with opened(data, tenant, work=True, extractor=extractor) as backend:
        retried = backend.run(build(commands.Retry, user_id=user))
        backend.run(commands.Wait())
        failed = backend.run(commands.GetStatus()).failed
    show_fields({"retried": retried, "failed": failed}, json)
    if failed and retried:
        sys.exit(1)


@app.command(rich_help_panel=PANEL)
def reextract(
    user: AnyUser = None,
    extractor: Extractor = None,
    apply: Annotated[bool, typer.Option("--apply", help="Record the changes.")] = False,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Extract turns again, and preview or apply the facts that change."""
    from turnlog.client.local import Local
    from turnlog.schemas.commands import Reextract
    from turnlog.schemas.settings import is_import_path

    # No request can name a module, so it becomes a setting of the node that opens here.
    own, extractor = (extractor, None) if is_import_path(extractor or "") else (None, extractor)
    with opened(data, tenant, extractor=own) as backend:
        if own and not isinstance(backend, Local):
            raise InvalidInputError(
                "a server holds this folder, and loads module:name only when it starts: "
                "start it with that --extractor, and leave the option out here"
            )
        changes = backend.run(build(Reextract, user_id=user, extractor=extractor, apply=apply))
        if json:
            return show_json(changes)
        for one in changes:
            print(
                printable(f"{'+' if one.change == 'added' else '-'} {one.user_id}: {one.fact.text}")
            )
        if changes and not apply and sys.stdin.isatty() and typer.confirm("Apply?", err=True):
            backend.run(build(Reextract, user_id=user, extractor=extractor, apply=True))
            apply = True
    outcome = "applied" if apply else "previewed: give --apply to record them"
    return print(f"{len(changes)} change(s) {outcome}", file=sys.stderr)


@app.command(rich_help_panel=PANEL)
def upkeep(
    user: AnyUser = None,
    ttl_days: Annotated[float | None, typer.Option(help="Hide turns unused this long.")] = None,
    max_episodes: Annotated[int | None, typer.Option(help="Hide the least used past this.")] = None,
    consolidate_days: Annotated[float | None, typer.Option(help="Merge turns this old.")] = None,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Hide and consolidate episodes now. What is left out comes from the settings."""
    limits = {"max_episodes": max_episodes, "consolidate_days": consolidate_days}
    ttl = None if ttl_days is None else {"turn": ttl_days}
    show_report(call(data, tenant, "RunUpkeep", user_id=user, ttl_days=ttl, **limits), json)
