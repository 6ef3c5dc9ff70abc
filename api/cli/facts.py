"""Commands by which people state, correct, review and erase."""

import sys
from typing import Annotated

import typer

from turnlog.cli.common import DATA, AnyUser, Data, Json, Session, Tenant, User, app, call, complain
from turnlog.cli.reading import FACT_COLUMNS
from turnlog.cli.show import show_fields, show_json, show_rows
from turnlog.schemas.errors import InvalidInputError

PANEL = "Change"


def _show_fact(fact: object, json: bool) -> None:
    if json:
        show_json(fact)
    else:
        show_rows([fact], (*FACT_COLUMNS, "pinned"), json)


@app.command(rich_help_panel=PANEL)
def remember(
    text: str, user: User, data: Data = DATA, tenant: Tenant = "default", json: Json = False
) -> None:
    """State a fact, and pin it."""
    _show_fact(call(data, tenant, "Remember", user_id=user, text=text), json)


@app.command(rich_help_panel=PANEL)
def correct(
    fact_id: str,
    value: str,
    user: User,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Give the value that a fact should always have had."""
    _show_fact(call(data, tenant, "Correct", user_id=user, fact_id=fact_id, value=value), json)


@app.command(rich_help_panel=PANEL)
def retract(fact_id: str, user: User, data: Data = DATA, tenant: Tenant = "default") -> None:
    """Say that a fact never held."""
    call(data, tenant, "Retract", user_id=user, fact_id=fact_id)
    print("retracted", file=sys.stderr)


@app.command(rich_help_panel=PANEL)
def pin(
    fact_id: str, user: User, data: Data = DATA, tenant: Tenant = "default", json: Json = False
) -> None:
    """Put a fact first in every context, with no expiry."""
    _show_fact(call(data, tenant, "Pin", user_id=user, fact_id=fact_id), json)


@app.command(rich_help_panel=PANEL)
def unpin(
    fact_id: str, user: User, data: Data = DATA, tenant: Tenant = "default", json: Json = False
) -> None:
    """Take a fact's pin away."""
    _show_fact(call(data, tenant, "Pin", user_id=user, fact_id=fact_id, pinned=False), json)


@app.command(rich_help_panel=PANEL)
def reviews(
    user: AnyUser = None, data: Data = DATA, tenant: Tenant = "default", json: Json = False
) -> None:
    """List held claims and flagged contradictions."""
    found = call(data, tenant, "ListReviews", user_id=user)
    show_rows(found, ("id", "user_id", "reason", "text"), json, "nothing to review")


@app.command(rich_help_panel=PANEL)
def review(
    review_id: str,
    user: User,
    approve: Annotated[bool, typer.Option("--approve/--reject")],
    data: Data = DATA,
    tenant: Tenant = "default",
) -> None:
    """Approve or reject a claim under review."""
    call(data, tenant, "Decide", user_id=user, review_id=review_id, approve=approve)
    print("approved" if approve else "rejected", file=sys.stderr)


@app.command(rich_help_panel=PANEL)
def forget(
    user: Annotated[str | None, typer.Option(help="The user's id.")] = None,
    session: Session = None,
    turn: Annotated[str | None, typer.Option(help="Only this turn.")] = None,
    fact: Annotated[str | None, typer.Option(help="Only this fact and its turns.")] = None,
    whole_tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="Erase all that this tenant holds.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Purge this node's stores first.")] = False,
    data: Data = DATA,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Erase a user, or a session, turn or fact of theirs, and print the receipt."""
    if whole_tenant is not None and (user, session, turn, fact) == (None,) * 4:
        made = call(data, whole_tenant, "ForgetTenant", confirm=whole_tenant, wait=wait)
    elif whole_tenant is None and user is not None:
        scope = {"session_id": session, "turn_id": turn, "fact_id": fact}
        made = call(data, tenant, "Forget", user_id=user, wait=wait, **scope)
    else:
        raise InvalidInputError("give either --user ID or --whole-tenant NAME")
    show_fields(made, json)
    if made.complete and not made.records:
        complain("nothing matched, so nothing was erased: check the ids")


@app.command(rich_help_panel=PANEL)
def receipt(
    receipt_id: str, data: Data = DATA, tenant: Tenant = "default", json: Json = False
) -> None:
    """Show how far an erasure has got."""
    show_fields(call(data, tenant, "GetReceipt", receipt_id=receipt_id), json)
