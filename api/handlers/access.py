"""API keys, and the nodes that erasures wait for."""

import hashlib
import secrets
from dataclasses import replace

from turnlog.handlers.caller import Caller, handles
from turnlog.node import Node
from turnlog.schemas import commands
from turnlog.schemas.codec import random_id
from turnlog.schemas.errors import AuthenticationError, InvalidInputError, NotFoundError
from turnlog.schemas.events import KeyCreated, KeyRevoked, NodeRetired
from turnlog.schemas.results import Key, KeyRole, NodeInfo


def lookup(node: Node, secret: str) -> Key | None:
    with node.registry as registry:
        return registry.keys.get(_digest(secret))


def authenticate(node: Node, secret: str) -> Key:
    key = lookup(node, secret)
    if key is None and secret:
        node.log.sync()  # another node may have made it a moment ago
        key = lookup(node, secret)
    if key is None or key.revoked:
        raise AuthenticationError("give a valid API key, as `Authorization: Bearer KEY`")
    return key


def install(caller: Caller, role: KeyRole, secret: str) -> Key:
    node = caller.node
    node.log.open_inbox(caller.tenant)
    created = KeyCreated(random_id()[:12], _digest(secret), role)
    node.append([created], caller.tenant, actor=caller.actor)
    return replace(authenticate(node, secret), secret=secret)


@handles(commands.CreateKey)
def create_key(caller: Caller, command: commands.CreateKey) -> Key:
    return install(caller, command.role, f"tl_{secrets.token_hex(24)}")


@handles(commands.ListKeys)
def keys(caller: Caller, command: commands.ListKeys) -> list[Key]:
    caller.node.log.sync()
    with caller.node.registry as registry:
        return [key for key in registry.keys.values() if key.tenant == caller.tenant]


@handles(commands.RevokeKey)
def revoke_key(caller: Caller, command: commands.RevokeKey) -> None:
    """By its id, or by the key itself, which is all that one has of a leaked key."""
    own, given = keys(caller, commands.ListKeys()), lookup(caller.node, command.key_id)
    for key in own:
        if key == given or key.id == command.key_id:
            return caller.node.append([KeyRevoked(key.id)], caller.tenant, actor=caller.actor)
    raise NotFoundError(f"the tenant {caller.tenant} has no such key")


@handles(commands.ListNodes)
def nodes(caller: Caller, command: commands.ListNodes) -> list[NodeInfo]:
    caller.node.log.sync()
    with caller.node.registry as registry:
        return list(registry.nodes.values())


@handles(commands.RetireNode)
def retire(caller: Caller, command: commands.RetireNode) -> None:
    if command.node_id == caller.node.id:
        raise InvalidInputError("a node cannot retire itself")
    if command.node_id not in [node.id for node in nodes(caller, commands.ListNodes())]:
        raise NotFoundError("no such node")
    caller.node.append([NodeRetired(command.node_id)], "")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
