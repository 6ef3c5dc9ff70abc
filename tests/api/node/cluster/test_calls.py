"""Any node takes any call, and answers as one machine would."""

import pytest
from support.kafka import eventually, files_holding
from support.kafka_nodes import complete, node_of, partition_of, rows, run, turn
from support.memory import values
from support.stand_in import HashEmbedder

from turnlog import ConflictError, LegalHoldError, NotFoundError
from turnlog.node.cluster import members
from turnlog.schemas import commands

pytestmark = pytest.mark.kafka
NAMES = "a", "b", "c"
USERS = [f"user-{n:02}" for n in range(24)]


def said(user):
    return f"I live in Town{user[-2:].translate(str.maketrans('0123456789', 'abcdefghij'))}."


@pytest.fixture
def embedders():
    return {name: HashEmbedder() for name in NAMES}


@pytest.fixture
def nodes(site, embedders):
    site.set(standbys=0, kafka_partitions=3)
    nodes = [site.open(name, embedder=embedders[name]) for name in NAMES]
    site.settle(nodes[0], *NAMES)
    at = {"timestamp": "2025-12-31T19:00:00-08:00", "session_id": "s", "metadata": {"n": [1.5]}}
    nodes[0].add([turn(user, said(user), id="t", **at) for user in USERS])
    nodes[1].wait(60)
    return nodes


def test_each_user_is_stored_and_embedded_once_and_every_node_answers_alike(site, nodes, embedders):
    for user in USERS[:6]:
        holders = [name for name in NAMES if files_holding(site.path / name, said(user))]
        owner = nodes[0].shards()[partition_of(nodes[0], user)].owner
        assert list(map(site.node_id, holders)) == [owner]
    shares = [embedder.embedded for embedder in embedders.values()]
    assert sum(shares) == len(USERS) > max(shares)

    for user in USERS:
        nodes[2].put_documents([{"namespace": ["n"], "key": user, "text": user}], user_id=user)
    ana = {"user_id": USERS[0]}
    fact = nodes[0].facts(**ana)[0]
    context = nodes[1].context("Where do I live?", **ana)
    calls = [
        *(lambda m, name=name: getattr(m, name)(**ana) for name in ("facts", "history", "turns")),
        *(lambda m, name=name: getattr(m, name)(**ana) for name in ("sessions", "transcript")),
        lambda m: [(hit.id, hit.text, hit.metadata) for hit in m.search("Townaa", **ana)],
        lambda m: m.explain(fact.id, **ana),
        lambda m: m.preview_forget(fact_id=fact.id, **ana),
        lambda m: m.reproduce(context.id).text,
        lambda m: m.export(**ana)["turns"],
        lambda m: [hit.user_id for hit in m.search_all("Townab", k=1)],
        lambda m: m.documents(["n"], all_users=True, first=9, last=4),
        lambda m: rows(m, "SELECT user_id, value FROM facts ORDER BY ALL"),
        lambda m: (m.users(), m.status().turns, m.status().users),
    ]
    for call in calls:
        first, *others = map(call, nodes)
        assert first and others == [first, first]
    assert calls[-1](nodes[0]) == (USERS, len(USERS), len(USERS))
    assert len(calls[-2](nodes[0])) == len(USERS)
    assert [one.key for one in calls[-3](nodes[0])] == USERS[5:9]
    assert calls[-4](nodes[0]) == [USERS[1]]

    for number, node in enumerate(nodes):
        nodes[number - 1].add(f"I work at Acme{'xyz'[number]}.", **ana)
        assert f"Acme{'xyz'[number]}" in node.context("Where do I work?", **ana).text
        with pytest.raises(NotFoundError):
            node.explain("nothing", **ana)
        with pytest.raises(ConflictError) as raised:
            node.add([turn(user, "Other words.", id="t") for user in USERS[:8]])
        assert list(raised.value.turns) == list(range(8))

    backup = site.path / "backup"
    nodes[0].forget(**ana)
    run(nodes[1], commands.Backup(file=backup))
    assert [user for user in USERS if said(user) not in backup.read_text()] == USERS[:1]


def test_shared_knowledge_holds_and_a_tenants_erasure_reach_every_node(site, nodes):
    note = nodes[0].share("The office is in Zanzibar.")
    for user in USERS:
        assert "Zanzibar" in nodes[1].context("Where is the office?", user_id=user).text
    assert all(files_holding(site.path / name, "Zanzibar") for name in NAMES)
    receipt = nodes[2].unshare(note.id)
    for user in USERS:
        assert "Zanzibar" not in nodes[1].context("Where is the office?", user_id=user).text
    assert {f"node {site.node_id(name)}" for name in NAMES} < set(
        complete(nodes[0], receipt).stores
    )
    assert files_holding(site.path, "Zanzibar") == []

    for user in USERS:
        nodes[0].hold(user_id=user)
    assert [hold.user_id for hold in nodes[1].retention().holds] == USERS
    with pytest.raises(LegalHoldError):
        nodes[2].forget_tenant("default")
    for user in USERS:
        nodes[0].release_hold(user_id=user)

    nodes[0].share("The office is in Zanzibar.")
    assert files_holding(site.path, "I live in Town")
    receipt = nodes[2].forget_tenant("default")
    assert [node.users() for node in nodes] == [[], [], []]
    assert complete(nodes[1], receipt).records > 2 * len(USERS)
    assert files_holding(site.path, "I live in Town", "Zanzibar") == []
    requests = rows(nodes[0], "FROM events WHERE type = 'erasure_requested'")
    assert len(requests) == len(nodes[0].receipts()) == 2


def test_a_callers_own_token_counter_is_used_for_any_user(site):
    site.set(standbys=0, kafka_partitions=2)
    counting, other = site.open("a", count_tokens=lambda text: 7), site.open("b")
    site.settle(other, "a", "b")
    other.add([turn(user, said(user)) for user in USERS])
    assert {counting.context("home", user_id=user).tokens for user in USERS} == {7}


def test_nodes_on_the_loopbacks_of_two_machines_each_hold_everything(site, monkeypatch):
    """So a deployment works before it is given `peer_host`."""
    monkeypatch.setattr(members, "_MACHINE", "another")
    site.set(standbys=0)
    one, two = site.open("a"), site.open("b")
    site.settle(one, "a", "b", copies=2)
    one.add([turn(user, said(user)) for user in USERS])
    assert values(two, USERS[0]) == ["Townaa"] and two.users() == USERS
    assert "peer_host" in eventually(lambda: two.status().notice)
    assert not node_of(two).cluster._client._idle
