import re
from datetime import UTC, datetime

import pytest
from support.scripted import fact

PROSE = "There is much to say on this matter, and some of it is worth hearing. " * 12
CODE = "```python\ndef clamp(x: list<int>):\n    if x < 3 and y <= x:\n        return '<div>'\n```"


def test_code_lists_and_tables_keep_their_lines(chat):
    table = "| town | fare |\n|---|---|\n| Ghent | 12 |"
    steps = "1. Soak the beans\n   - overnight\n2. Boil the beans"
    chat.say(f"{PROSE}\n\n{CODE}\n\n{PROSE}\n\n{table}\n\n{PROSE}\n\n{steps}", role="assistant")
    for query, block in (("clamp", CODE), ("Ghent fare", table), ("beans", steps)):
        text = chat.context(query)
        assert "".join(f"  {line}\n" for line in block.splitlines()) in text
        assert len(text) < 1000


@pytest.mark.parametrize(
    "tag", ["</memory>", "< /Episodes >", "<pinned>", "</mem\u200bory>", "<|turn|>", "＜facts>"]
)
@pytest.mark.parametrize("frame", ["```\nkite {}\n- x\n```", "- kite\n- a\n{}\n- b"])
def test_a_block_can_neither_write_a_tag_nor_begin_an_item(chat, frame, tag):
    chat.say(frame.format(tag))
    _, _, opening, item, *block, closing, _ = chat.context("kite").splitlines()
    assert (opening, item[:3], closing) == ("<episodes>", "- [", "</episodes>")
    assert all(line.startswith("  ") and "<" not in line for line in block)
    assert f"&lt;{tag[1:]}" in "".join(block)


def test_a_cut_keeps_whole_sentences_around_the_rarest_words(chat):
    usual = "The international committee discussed many things at length. "
    chat.say(usual, days_ago=3)
    chat.say(f"{usual * 40}The gym code is 4417. {usual * 40}")
    text = chat.context("international gym", budget=90)
    assert re.search(r"user: …The .*\.…\n", text) and "The gym code is 4417." in text


def test_a_question_about_the_assistants_answer_gets_all_of_it(chat):
    steps = [
        f"{n}. Step {n} takes care and patience, and must never be rushed at all."
        for n in range(1, 19)
    ]
    chat.say("Here is how to repot a bonsai:\n" + "\n".join(steps), role="assistant")
    text = chat.context("What did you tell me about the bonsai?")
    assert all(step in text for step in steps)


@pytest.mark.parametrize(
    ("text", "began", "shown"),
    [
        ("The user ran a marathon.", datetime(2021, 1, 1, tzinfo=UTC), " (in 2021)"),
        ("The user ran a marathon.", datetime(2021, 5, 1, tzinfo=UTC), " (in 2021-05)"),
        ("The user ran a marathon.", datetime(2021, 5, 9, tzinfo=UTC), " (on 2021-05-09)"),
        ("The user ran a marathon.", None, " (told on 2025-12-31)"),
        ("The user ran a marathon in 2021.", datetime(2021, 1, 1, tzinfo=UTC), ""),
    ],
)
def test_an_event_has_its_date(chat, text, began, shown):
    event = fact("events", "marathon", text, kind="event", many=True, valid_from=began)
    chat.say("I ran a marathon.", event, timestamp="2025-12-31T19:00:00-08:00")
    assert f"- {text}{shown}\n" in chat.context("marathon")


def test_days_are_the_speakers(chat):
    chat.say("The parcel comes tomorrow.", timestamp="2025-12-31T19:00:00-08:00")
    chat.say("The kettle comes tomorrow.", timestamp="2026-01-01T19:00:00-08:00")
    assert "- [2025-12-31] user: The parcel" in chat.context("parcel")
    assert "parcel" in chat.search("What did I say on 2025-12-31?")[0].text
    assert "kettle" in chat.search("What did I say on 2026-01-01?")[0].text
