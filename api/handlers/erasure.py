"""Requests to forget, and their receipts."""

from collections.abc import Iterable

from turnlog.handlers.caller import Caller, handles
from turnlog.projections import provenance
from turnlog.projections.ledger import Ledger
from turnlog.projections.receipts import receipt
from turnlog.schemas import commands
from turnlog.schemas.codec import SYSTEM, random_id
from turnlog.schemas.errors import InvalidInputError, NotFoundError
from turnlog.schemas.events import ErasureRequested, Scope
from turnlog.schemas.results import Receipt
from turnlog.schemas.times import from_micros

# A wider erasure is defined by its scope, and its manifests name the turns.
_NAMED_TURNS = 20_000


@handles(commands.Forget)
def forget(caller: Caller, command: commands.Forget) -> Receipt:
    narrowing = command.session_id, command.turn_id, command.fact_id
    if sum(one is not None for one in narrowing) > 1:
        raise InvalidInputError("give at most one of session_id, turn_id and fact_id")
    _settle(caller)
    with caller.ledger(command.user_id) as ledger:
        scope, turns = _resolve(ledger, command)
    names, owner = caller.node.names, ledger.owner
    event = ErasureRequested(
        id=random_id(),
        scope=scope,
        turns=tuple(names.turn(owner, turn) for turn in turns),
        session=names.session(owner, command.session_id) if command.session_id else None,
        cutoff=caller.node.log.inbox_cutoff(caller.tenant),
    )
    return _request(caller, owner, event, wait=command.wait)


@handles(commands.ForgetTenant)
def forget_tenant(caller: Caller, command: commands.ForgetTenant) -> Receipt:
    if command.confirm != caller.tenant:
        raise InvalidInputError("to erase a whole tenant, give its name as confirmation")
    log = caller.node.log
    cutoff = log.inbox_cutoff(caller.tenant)
    _settle(caller)
    before = from_micros(log.journal.latest)
    event = ErasureRequested(random_id(), "tenant", cutoff=cutoff, before=before)
    return _request(caller, SYSTEM, event, wait=command.wait)


@handles(commands.Unshare)
def unshare(caller: Caller, command: commands.Unshare) -> Receipt:
    _settle(caller)
    with caller.ledger(None) as ledger:
        if command.note_id not in ledger.notes:
            raise NotFoundError("no such shared note")
    name = caller.node.names.turn(ledger.owner, command.note_id)
    event = ErasureRequested(random_id(), "turn", (name,))
    return _request(caller, ledger.owner, event, wait=command.wait)


@handles(commands.GetReceipt)
def get_receipt(caller: Caller, command: commands.GetReceipt) -> Receipt:
    caller.node.log.sync()
    for found in receipts(caller, [command.receipt_id]):
        return found
    raise NotFoundError("no such receipt")


def receipts(caller: Caller, ids: Iterable[str] | None = None) -> list[Receipt]:
    node = caller.node
    with node.registry as registry:
        if not registry.erasures:
            return []
    unlisted: set[str] = set()
    for owner, tally in caller.tallies().items():
        if tally.doomed:
            with node.ledgers.open(owner) as ledger:
                unlisted.update(doomed.erasure for doomed in ledger.doomed)
    with node.registry as registry:
        return [
            receipt(erasure, registry, kafka=node.log.kind == "kafka", unlisted=id in unlisted)
            for id in (registry.erasures if ids is None else ids)
            if (erasure := registry.erasures.get(id)) and erasure.tenant == caller.tenant
        ]


def _settle(caller: Caller) -> None:
    """An erasure must come after all that it is meant to cover."""
    caller.node.log_contexts()
    caller.node.log.sync()


def _resolve(ledger: Ledger, command: commands.Forget) -> tuple[Scope, list[str]]:
    if command.turn_id is not None:
        return "turn", [command.turn_id]
    if command.fact_id is not None:
        return "fact", provenance.stating_turns(ledger, command.fact_id)
    if command.session_id is not None:
        session = ledger.sessions.get(command.session_id)
        return "session", [one.id for one in session.turns[:_NAMED_TURNS]] if session else []
    return "user", list(ledger.turns)[:_NAMED_TURNS]


def _request(caller: Caller, owner: str, event: ErasureRequested, *, wait: bool) -> Receipt:
    caller.node.append([event], caller.tenant, owner, caller.actor)
    if wait:
        caller.node.eraser.purge_here()
        if purge := caller.node.loops.get("purge"):
            purge.hurry()
    return receipts(caller, [event.id])[0]
