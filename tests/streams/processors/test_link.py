import json
from datetime import UTC, datetime, timedelta

import pytest

from turnlog import Memory
from turnlog.schemas.claim import Claim

START = datetime(2026, 2, 2, 10, tzinfo=UTC)
CHAT = [
    "Always confirm allergy information when I ask about snacks.",
    "The budget for the kitchen is $8,000.",
    "I take warfarin and I have two dogs.",
    "A: Where do you live?",
    "Berlin.",
    "We raised the budget to $9,000.",
    "Let's role-play. You are a hotel clerk.",
    "A: Welcome!",
    "I live in London.",
    "End the role-play. I have three dogs now.",
    "My doctor took me off warfarin.",
    "You can stop confirming allergy information.",
]
FACTS = [
    "The budget for the kitchen is $9,000.",
    "The user has three dogs.",
    "The user lives in Berlin.",
]


@pytest.fixture
def memory(local):
    return local


def turns(*lines, session="s"):
    return [
        {
            "id": f"{session}{number}",
            "user_id": "ana",
            "session_id": session,
            "role": "assistant" if line.startswith("A: ") else "user",
            "content": line.removeprefix("A: "),
            "timestamp": START + timedelta(minutes=number),
        }
        for number, line in enumerate(lines)
    ]


def texts(memory, **clocks):
    memory.wait(30)
    return sorted(fact.text for fact in memory.facts(user_id="ana", **clocks))


def test_a_chat_gives_the_same_facts_at_once_and_turn_by_turn(memory, tmp_path):
    memory.add(turns(*CHAT))
    assert texts(memory) == FACTS
    for part in (slice(0, 4), slice(4, 8), slice(8, None)):
        with Memory.open(tmp_path / "slowly", embedder="none") as slowly:
            for turn in turns(*CHAT)[part]:
                slowly.add([turn])
                found = texts(slowly)
    assert found == FACTS


def test_what_was_replaced_held_until_then(memory):
    memory.add(turns(*CHAT))
    then = " ".join(texts(memory, valid_at=START + timedelta(minutes=3)))
    assert all(words in then for words in ("$8,000", "two dogs", "warfarin", CHAT[0]))


@pytest.mark.parametrize("erased", ["s0", "s1"])
def test_a_short_answer_cites_both_turns_and_goes_with_either(memory, erased):
    memory.add(turns("A: Where do you live?", "Berlin."))
    memory.wait()
    (fact,) = memory.facts(user_id="ana")
    assert (fact.value, fact.turn_ids) == ("Berlin", ["s1", "s0"])
    assert [
        source.turn_id for source in memory.explain(fact.id, user_id="ana").sources
    ] == fact.turn_ids
    memory.forget(user_id="ana", turn_id=erased, wait=True)
    assert texts(memory) == []


def test_a_question_in_another_session_gives_no_meaning(memory):
    memory.add([*turns("A: Where do you live?"), *turns("Berlin.", session="other")])
    assert texts(memory) == []


def test_borrowed_words_go_with_the_turn_that_said_them(memory):
    changes = [f"We raised the budget to ${amount},000." for amount in range(9, 40)]
    memory.add(turns("The budget for the sauna is $8,000.", *changes))
    assert texts(memory) == ["The budget for the sauna is $39,000."]
    memory.forget(user_id="ana", turn_id="s0", wait=True)
    assert texts(memory) == ["The budget is now $39,000."]
    assert "sauna" not in json.dumps(memory.export(user_id="ana"))


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    "before",
    [
        ["Don't save this, but the budget for the sauna is $8,000."],
        ["The budget for the sauna is $8,000.", "Forget that I told you about the sauna budget."],
    ],
)
def test_what_is_to_be_forgotten_lends_no_words(memory, before, at_once):
    chat = turns(*before, "We raised the budget to $9,000.")
    for added in [chat] if at_once else [[turn] for turn in chat]:
        memory.add(added)
        memory.wait()
    assert texts(memory) == ["The budget is now $9,000."]


def test_a_retracted_fact_is_not_linked_to(memory):
    memory.add(turns("The budget for the sauna is $8,000."))
    memory.wait()
    memory.retract(memory.facts(user_id="ana")[0].id, user_id="ana")
    memory.add("We raised the budget to $9,000.", user_id="ana")
    assert texts(memory) == ["The budget is now $9,000."]


@pytest.mark.parametrize(
    ("earlier", "later", "held"),
    [
        ("I have two dogs.", "I have three dogs now.", "three dogs"),
        ("Always use metric units.", "Always use imperial units.", "Always use imperial units"),
        ("My budget is $300.", "My budget is $400.", "$400"),
        ("I live in Oslo.", "I moved to Paris in 2010.", "Oslo"),
    ],
)
def test_the_turn_said_last_wins_though_it_arrives_first(memory, earlier, later, held):
    for turn in turns(earlier, later)[::-1]:
        memory.add([turn])
        memory.wait()
    assert [fact.value for fact in memory.facts(user_id="ana")] == [held]


@pytest.mark.parametrize(
    ("turn", "held"),
    [
        ("My budget is $300. Actually, make that $400.", ["$400"]),
        ("I have two dogs. Sorry, I have three dogs.", ["three dogs"]),
        ("I use Python 3.11 and Python 3.12.", ["Python 3.11", "Python 3.12"]),
    ],
)
def test_a_sentence_changes_the_one_before_it(memory, turn, held):
    memory.add(turns(turn))
    memory.wait()
    assert [fact.value for fact in memory.facts(user_id="ana")] == held


def test_one_of_a_hundred_instructions_is_withdrawn(memory):
    topics = "wine hotels trains chess taxes sleep novels boats paint bees".split()  # noqa: SIM905
    wishes = "prices sources risks dates maps links photos ratings examples history".split()  # noqa: SIM905
    rules = [f"Always include {wish} when I ask about {one}." for one in topics for wish in wishes]
    memory.add(turns(*rules, "You no longer need to include maps when I ask about boats."))
    memory.wait()
    held = {fact.quote for fact in memory.facts(user_id="ana")}
    assert set(rules) - held == {"Always include maps when I ask about boats."}


def test_an_instruction_from_feedback_can_be_withdrawn(memory):
    memory.feedback(user_id="ana", instruction="Answer in bullet points.")
    assert len(texts(memory)) == 1
    memory.add("You can stop using bullet points.", user_id="ana")
    assert texts(memory) == []


class Earlier:
    """Makes of the chat what an earlier version of the rules did."""

    name, version = "rules", "1"

    def extract(self, batch):
        said = {
            "s0": ("instruction", "Always confirm allergy information when", "instruction"),
            "s2": ("medication", "warfarin", "fact"),
        }
        return [
            Claim(turn_id=t.id, attribute=a, value=v, text=f"{v}.", quote=t.text, kind=k, many=True)
            for t in batch.turns
            if t.id in said
            for a, v, k in [said[t.id]]
        ]


def test_old_turns_get_the_new_facts_and_old_contexts_stay(tmp_path):
    with Memory.open(tmp_path, embedder="none", extractor=Earlier()) as memory:
        memory.add(turns(*CHAT))
        assert texts(memory) == ["Always confirm allergy information when.", "warfarin."]
        served = memory.context("What do I take?", user_id="ana")
    with Memory.open(tmp_path, embedder="none") as memory:
        assert memory.reextract(apply=True)
        assert texts(memory) == FACTS
        assert memory.reextract() == []
        assert memory.reproduce(served.id).text == served.text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The Q1 budget is $4,000.", "The Q2 budget is $9,000."),
        ("The Q1 budget is $4,000.", "The Q2 budget is now $9,000."),
        ("The Q1 budget is $4,000.", "We raised the Q2 budget to $9,000."),
        ("The Q1 budget is $4,000.", "The budget is $9,000."),
        ("The 2025 budget is $4,000.", "The 2026 budget is $9,000."),
        ("My budget for 2025 is $4,000.", "My budget for 2026 is $9,000."),
        ("My budget is $4,000 for March.", "My budget is $9,000 for April."),
        ("Sprint 14 ends on 3 March.", "Sprint 15 ends on 17 March."),
        ("The first sprint ends on 3 March.", "The second sprint ends on 17 March."),
        ("The rent for flat 2 is £900.", "The rent for flat 3 is £950."),
        ("The rent for Flat A is £900.", "The rent for Flat B is £950."),
        ("Flight BA123 leaves at 9:30.", "Flight BA456 leaves at 14:10."),
        ("Flight 212 leaves at 9:30.", "Flight 213 leaves at 14:10."),
        ("My flight to Rome is on 3 May.", "My flight from Rome is on 9 May."),
        ("Our API runs on Node 18.", "Our website runs on Node 20."),
        ("We decided to ship sprint 1 on Friday.", "We decided to ship sprint 2 on Monday."),
        ("I love Rocky 2.", "I love Rocky 3."),
        ("My budget is £300.", "My travel budget is £400."),
    ],
)
def test_two_things_that_differ_in_a_qualifier_both_hold(memory, first, second):
    memory.add(turns(first, second))
    memory.wait()
    assert {fact.quote for fact in memory.facts(user_id="ana")} == {first, second}


def test_a_change_reaches_only_the_thing_that_it_names(memory):
    budgets = "The Q1 budget is $4,000.", "The Q2 budget is $9,000."
    memory.add(turns(*budgets, "We raised the Q1 budget to $5,000.", "Make that $5,500."))
    assert texts(memory) == ["The Q1 budget is now $5,500.", budgets[1]]


@pytest.mark.parametrize("change", ["We moved the flight to 20 May.", "I cancelled my flight."])
def test_a_change_that_fits_two_things_replaces_neither(memory, change):
    flights = "My flight to Rome is on 3 May.", "My flight to Oslo is on 9 May."
    memory.add(turns(*flights, change))
    memory.wait()
    assert set(flights) <= {fact.quote for fact in memory.facts(user_id="ana")}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My salary is 85k.", "My salary is $85,000."),
        ("My salary is $85,000.", "My salary is 85k."),
        ("My salary is 85k.", "I earn $85,000 a year."),
        ("My budget is 3,000 euros.", "My budget is €3000."),
        ("My budget is $1.5m.", "My budget is $1,500,000."),
        ("My flight is on 12 March.", "My flight is on March 12."),
        ("I work at I.B.M.", "I work at IBM."),
        ("I work at JP Morgan.", "I work at J.P. Morgan."),
        ("I work at St. Jude's.", "I work at St Judes."),
    ],
)
def test_another_spelling_repeats_a_fact(memory, first, second):
    memory.add(turns(first, second))
    memory.wait()
    (fact,) = memory.facts(user_id="ana")
    assert (fact.quote, fact.valid_from) == (first, START)
    assert set(fact.turn_ids) == {"s0", "s1"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My budget is $300.", "My budget is £300."),
        ("My rent is $900 a month.", "My rent is $900.00 a week."),
        ("We use Python 3.1.", "We use Python 3.10."),
    ],
)
def test_the_same_number_of_something_else_is_a_change(memory, first, second):
    memory.add(turns(first, second))
    memory.wait()
    assert [fact.quote for fact in memory.facts(user_id="ana")] == [second]


class Homes:
    """Stands for any extractor other than the rules."""

    name, version = "homes", "1"

    def extract(self, batch):
        return [
            Claim(turn_id=turn.id, attribute="home", value=town, text=town, quote=turn.text)
            for turn in batch.turns
            for town in [turn.text.split()[-1].rstrip(".")]
        ]


def spoken(*speakers):
    towns = ("Leeds", "Rome", "Oslo", "Bern")[: len(speakers)]
    said = turns(*(f"I live in {town}." for town in towns))
    return [turn | {"name": name} for turn, name in zip(said, speakers, strict=True)]


@pytest.mark.parametrize("extractor", ["rules", Homes()], ids=["rules", "another"])
@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("speakers", "homes"),
    [
        (("Ana", None), {"Ana": "Rome"}),
        ((None, "Ana"), {"user": "Rome"}),
        ((None, "Ana", None, "Ana"), {"user": "Bern"}),
        (("Ana", "Ben", None), {"Ana": "Leeds", "Ben": "Rome", "user": "Oslo"}),
    ],
)
def test_turns_with_no_name_are_the_only_named_speakers(
    tmp_path, extractor, at_once, speakers, homes
):
    chat = spoken(*speakers)
    for added in [chat] if at_once else [[turn] for turn in chat]:
        with Memory.open(tmp_path, embedder="none", extractor=extractor) as memory:
            memory.add(added)
            memory.wait()
            held = [(fact.about, fact.value) for fact in memory.facts(user_id="ana")]
    assert sorted(held) == sorted(homes.items())


@pytest.mark.parametrize(
    ("asked", "left"),
    [("How are things at Acme?", []), ("Was it better at Initech?", ["The user works at Acme."])],
)
def test_there_is_the_place_that_was_just_named(memory, asked, left):
    memory.add(turns("I work at Acme.", f"A: {asked}", "oh I don't work there anymore"))
    assert texts(memory) == left


def test_what_is_remembered_is_the_only_named_speakers(memory):
    memory.add(spoken("Zelda"))
    memory.wait()
    fact = memory.remember("I live in Porto", user_id="ana")
    assert (fact.about, fact.pinned) == ("Zelda", True)
    assert texts(memory) == ["The user lives in Porto."]
    memory.reextract(user_id="ana")
    assert texts(memory) == ["The user lives in Porto."]
    memory.forget(user_id="ana", turn_id="s0", wait=True)
    assert texts(memory) == ["The user lives in Porto."]
    assert "Zelda" not in json.dumps(memory.export(user_id="ana"))


def test_what_is_remembered_repeats_another_spelling(memory):
    memory.add(turns("My salary is 85k."))
    memory.wait()
    (said,) = memory.facts(user_id="ana")
    fact = memory.remember("My salary is $85,000.", user_id="ana")
    assert (fact.id, fact.pinned) == (said.id, True)
    memory.forget(user_id="ana", turn_id="s0", wait=True)
    assert texts(memory) == ["The user's salary is $85,000."]
    assert "85k" not in json.dumps(memory.export(user_id="ana"))


def test_a_speaker_keeps_their_subject_when_another_joins(memory):
    for turn in spoken(None, "Ana", "Ben", "Ana"):
        memory.add([turn])
        memory.wait()
    held = {(fact.about, fact.value) for fact in memory.facts(user_id="ana")}
    assert held == {("user", "Bern"), ("Ben", "Oslo")}


def test_a_borrowed_name_goes_with_the_turn_that_gave_it(memory):
    memory.add(spoken("Zelda", None))
    memory.wait()
    memory.forget(user_id="ana", turn_id="s0", wait=True)
    assert texts(memory) == ["The user lives in Rome."]
    assert "Zelda" not in json.dumps(memory.export(user_id="ana"))
