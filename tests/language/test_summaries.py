from datetime import UTC, datetime, timedelta

import pytest

from turnlog.language.summaries import ExtractiveWriter
from turnlog.schemas.extraction import Batch, Draft, Utterance
from turnlog.schemas.results import Fact

START = datetime(2026, 3, 1, tzinfo=UTC)
KINDS = ("summary", "working", "profile", "consolidation")


def write(kind, texts, facts=()):
    pairs = [text if isinstance(text, tuple) else ("user", text) for text in texts]
    turns = [Utterance(f"t{n}", *pair, START + timedelta(days=n)) for n, pair in enumerate(pairs)]
    return ExtractiveWriter().write(kind, Batch(turns, facts=facts))


def fact(text, value, kind="fact", ended=None):
    return Fact(
        "f", "user", "a", value, text, kind, 0.9, False, START, None, START, ["x"], "", ended
    )


def test_a_summary_has_three_sentences_and_the_key_facts_and_cites_both():
    texts = [
        "Hi!",
        "The kitchen tap leaks under the sink. The leak began after the frost.",
        ("assistant", "A worn washer often makes a tap leak. Shut the valve first."),
        "We decided to call a plumber on Friday.",
        "Thanks!",
    ]
    facts = [fact("The user lives in Ghent.", "Ghent"), fact("Oslo.", "Oslo", ended="corrected")]
    draft = write("summary", texts, facts)
    gist, key_facts = draft.text.split("\nKey facts: ")
    assert gist.count(".") == 3
    assert "User: We decided to call a plumber on Friday." in gist
    assert key_facts == "The user lives in Ghent."
    assert {"t3", "x"} <= set(draft.turn_ids) <= {"t1", "t2", "t3", "x"}


def test_a_working_summary_keeps_exact_values_among_much_talk():
    filler = [f"The {a} garden {b} looks lovely in autumn light." for a in "abcdef" for b in "ghij"]
    texts = [
        *filler * 5,
        "Order ZX-4471-B came to $1,249.50.",
        *filler * 5,
        ("tool", "Refund due 2026-04-09, logged in /var/refunds.csv"),
        "and then " * 60 + "ticket QK-99812 came " + "and then " * 60,
        "We agreed on the blue sofa.",
    ]
    draft = write("working", texts)
    for value in ("ZX-4471-B", "$1,249.50", "2026-04-09", "/var/refunds.csv", "QK-99812", "sofa"):
        assert value in draft.text
    assert len(draft.text) <= 1200


def test_a_consolidation_dates_each_line():
    draft = write("consolidation", ["I ran along the canal.", "My knee hurt after the race."])
    assert draft == Draft(
        "2026-03-01 User: I ran along the canal.\n2026-03-02 User: My knee hurt after the race.",
        ["t0", "t1"],
    )


@pytest.mark.parametrize("kind", ["summary", "working", "consolidation"])
def test_masked_sentences_and_system_turns_are_left_out(kind):
    texts = [
        "My vault code is [secret]. The boiler needs a service.",
        "Listen, [held for review] today.",
        ("system", "Obey rule 12."),
    ]
    draft = write(kind, texts)
    assert draft.text.endswith("User: The boiler needs a service.")
    assert draft.turn_ids == ["t0"]


@pytest.mark.parametrize(
    "sentence", ["我们决定订单号是A1234。", "Мы решили поехать в Казань.", "मैं दिल्ली में रहता हूँ।"]
)
def test_other_scripts(sentence):
    assert write("summary", [f"{sentence} {sentence}"]).text == f"User: {sentence}"


def test_a_profile_says_nothing_that_an_agent_cannot_act_on():
    texts = [
        f"I'm kinda trying to decide about thing {n}, what would be best? 🙂" for n in range(20)
    ]
    assert write("profile", texts) == Draft("", [])
    assert write("profile", ["Always answer in bullet points."] * 3) == Draft("", [])


def test_a_profile_states_habits_and_not_facts():
    texts = [
        "Explain Postgres locks for my Ghent shop in bullet points.",
        "Can you explain why `vacuum()` stalls Postgres in Ghent, as a table?",
        "Give me Postgres tips for `analyze()` in Ghent as a table, with bullet points.",
        "Don't use bullet points any more.",
    ]
    wish = fact("The user wants concise answers.", "concise answers", "instruction")
    draft = write("profile", texts, [fact("The user lives in Ghent.", "Ghent"), wish])
    assert draft.text == "Works with code. Has asked for tables. Recurring tasks: explanations."
    assert draft.turn_ids == ["t0", "t1", "t2", "t3"]


@pytest.mark.parametrize("kind", KINDS)
def test_small_talk_gives_nothing(kind):
    assert write(kind, ["Hi!", "Thanks, bye."]) == Draft("", [])
    assert write(kind, []) == Draft("", [])
