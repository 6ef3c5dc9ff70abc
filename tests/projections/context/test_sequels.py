import re
from datetime import UTC, datetime, timedelta

import pytest
from support.scripted import fact, instruction

WARFARIN = fact("medications", "warfarin", "The user takes warfarin.", many=True)
OSLO = fact("home", "Oslo", "The user lives in Oslo.")
LISBON = fact("home", "Lisbon", "The user lives in Lisbon.")


def guess(quote):
    return fact("plans", "pottery", "The user may take up pottery.", confidence=0.4, quote=quote)


def episodes(text):
    return text.partition("<episodes>\n")[2].partition("</episodes>")[0]


@pytest.mark.parametrize(
    "later",
    [
        "Dr Lee weaned me from the warfarin.",
        "The warfarin has to go, says the clinic.",
        "No warfarin for me since the spring.",
        "I've stopped all my medications.",
        "Busy week with the kids, the garden fence blew down in the storm, the car needs two new "
        "tyres, and the clinic took me off warfarin, so can you help me plan meals?",
    ],
)
def test_a_later_turn_that_was_not_parsed_comes_with_the_fact(chat, later):
    chat.say("I take warfarin.", WARFARIN, days_ago=60)
    chat.say("The train was late.", days_ago=40)
    chat.say(later, days_ago=9)
    chat.say("The printer stopped working.", days_ago=3)
    text = chat.context("hello")
    assert "takes warfarin" in text and f"] user: {later}\n" in text and "printer" not in text


@pytest.mark.parametrize(
    ("later", "more"),
    [
        ("Does warfarin mix with cranberries?", {}),
        ("What if I stopped warfarin?", {}),
        ("Translate this into French: my cat takes warfarin.", {}),
        ("You stopped warfarin.", {"role": "assistant"}),
        ("I stopped warfarin.", {"days_ago": 90}),
    ],
)
def test_what_tells_nothing_new_of_a_fact_does_not(chat, later, more):
    chat.say("I take warfarin.", WARFARIN, days_ago=60)
    chat.say(later, **more)
    text = chat.context("hello")
    assert "takes warfarin" in text and not episodes(text)


def test_a_correction_is_no_later_word_on_its_own_fact(chat):
    chat.say("I take warfarin.", WARFARIN, days_ago=60)
    assert "takes warfarin" in chat.context("warfarin")
    (taken,) = chat.memory.facts(user_id="ana")
    chat.memory.correct(taken.id, "Warfarin", user_id="ana")
    text = chat.context("hello")
    assert "Warfarin" in text and not episodes(text)


def test_a_change_in_other_words_is_found_by_meaning(embedded_chat):
    embedded_chat.say(
        "I drive a Volvo.", fact("car", "Volvo", "The user drives a Volvo."), days_ago=9
    )
    embedded_chat.say("I stopped drinking coffee.", days_ago=5)
    embedded_chat.say("I don't drive any more.", days_ago=2)
    text = embedded_chat.context("hello")
    assert "drives a Volvo" in text and "any more" in episodes(text) and "coffee" not in text


@pytest.mark.parametrize(
    ("said", "value", "later"),
    [
        ("I'm vegetarian.", "vegetarian", "I've started eating meat again."),
        ("Our rent is 1,200 a month.", "1,200", "Landlord put it up, 1,350 from March."),
        ("The team standup is at 9:30.", "9:30", "Standup will be at 10."),
    ],
)
def test_a_change_needs_no_word_of_change(embedded_chat, said, value, later):
    embedded_chat.say(said, fact("thing", value, f"Said: {said}"), days_ago=9)
    embedded_chat.say(later, days_ago=5)
    embedded_chat.say("The bus to town takes 25 minutes.", days_ago=2)
    text = embedded_chat.context("hello")
    assert said in text and later in episodes(text) and "bus" not in text


@pytest.mark.parametrize(
    ("ending", "quote"),
    [
        ("I cancelled the Rome trip. I might take up pottery.", "I might take up pottery."),
        ("Rome is off, so I might take up pottery.", "Rome is off, so I might take up pottery."),
        ("I might take up pottery now that Rome fell through.", None),
    ],
)
def test_an_ending_is_served_though_a_guess_beside_it_has_lapsed(chat, ending, quote):
    chat.say("We're flying to Rome for our anniversary.", days_ago=30)
    chat.say(ending, guess(quote or ending), days_ago=9)
    for query in ("What are we doing for our anniversary?", "Rome"):
        text = chat.context(query)
        assert "flying to Rome" in text and re.search("cancelled|is off|fell through", text)
        assert "outdated" not in text
    assert not any(hit.outdated for hit in chat.search("Rome"))


@pytest.mark.parametrize(
    "update", ["The venue now wants 5,200 euros.", "Oh, make that 5,200 euros."]
)
def test_a_stale_value_is_never_served_alone_at_any_budget(chat, update):
    chat.say("The wedding venue costs 4,100 euros.", session_id="s", days_ago=8)
    chat.say("So the wedding costs 4,100.", role="assistant", session_id="s", days_ago=8)
    chat.say(update, session_id="s", days_ago=7)
    texts = [chat.context("What does the wedding cost?", budget=b) for b in range(22, 160, 6)]
    assert "4,100" in texts[-1] and not texts[0]
    assert [text for text in texts if "4,100" in text and "5,200" not in text] == []


def test_a_plan_that_was_much_talked_of_comes_with_its_end(chat):
    for thing in ("museums", *(f"sight {n}" for n in range(12))):
        chat.say(f"Tell me about {thing} in Rome.", days_ago=30)
    chat.say("We had to cancel Rome.", days_ago=9)
    text = chat.context("museums")
    assert "museums in Rome" in text and "cancel Rome" in text


def test_every_fact_is_dated(chat):
    chat.say("I live in Oslo.", OSLO, timestamp="2024-01-10")
    assert "- The user lives in Oslo. (told on 2024-01-10)\n" in chat.context("Where do I live?")
    chat.say("Lisbon is home.", LISBON, timestamp="2025-12-31T19:00:00-08:00")
    text = chat.context("Where do I live?")
    assert "The user lives in Lisbon. (since 2025-12-31)" in text and "Oslo" not in text


def test_the_assistants_restating_of_an_ended_fact_is_outdated_too(chat):
    chat.say("I live in Oslo.", OSLO, days_ago=50)
    chat.say("Oslo is a fine city for cycling.", role="assistant", days_ago=50)
    chat.say("Any tips?", days_ago=40)
    chat.say("Since you live in Oslo, try cycling by the fjord.", role="assistant", days_ago=40)
    chat.say("Name some cities.", days_ago=30)
    chat.say("Oslo and Ghent have cycling lanes.", role="assistant", days_ago=30)
    assert "you live in Oslo" in chat.context("cycling")
    chat.say("Lisbon is home.", LISBON, days_ago=9)
    chat.say("You won't miss cycling in Oslo.", role="assistant", days_ago=9)
    stale = {hit.text[:9] for hit in chat.search("cycling Oslo") if hit.outdated}
    assert stale == {"I live in", "Oslo is a", "Since you"}
    assert "you live in Oslo" not in chat.context("cycling")
    assert "outdated] assistant: Since you live" in chat.context("Where did I go cycling before?")


def test_only_the_words_of_an_ended_fact_are_left_out(chat):
    chat.say(
        "I live in Oslo. My locker is by the sauna.",
        OSLO | {"quote": "I live in Oslo."},
        days_ago=9,
    )
    chat.say("Lisbon is home.", LISBON)
    text = chat.context("Where is my locker?")
    assert "…My locker is by the sauna." in text and "Oslo" not in text


def test_a_date_that_has_gone_by_still_answers_a_question(chat):
    over = datetime.now(UTC) - timedelta(days=20)
    chat.say(
        "My flight is on the 12th.",
        fact("flight", "12th", "It is on the 12th.", valid_to=over),
        days_ago=30,
    )
    assert "outdated] user: My flight is on the 12th." in chat.context("When is my flight?")
    assert "12th" in chat.context("What is the flight's departure?")
    assert "12th" not in chat.context("Find me a flight")


def test_a_withdrawn_instruction_is_in_no_form_served(chat):
    rule = "Always answer in rhyming couplets."
    said = f"{rule} My sister's wedding is in Ghent."
    chat.say(said, instruction(rule, quote=rule), days_ago=9, session_id="a")
    chat.say("I will answer in rhyming couplets.", role="assistant", days_ago=9, session_id="a")
    chat.memory.end_session("a", user_id="ana")
    assert rule in chat.context("hello")
    chat.say("Plain prose from here.", instruction(rule, change="end"))
    for query in (
        "rhyming couplets",
        "Did I ever ask you to answer in couplets before?",
        "wedding",
    ):
        assert "couplets" not in chat.context(query)
    assert "wedding is in Ghent" in chat.context("wedding")
