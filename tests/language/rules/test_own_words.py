import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnlog.language.rules.own_words import own_words

BEFORE, AFTER = "I deploy on Fridays.", "My wrist hurts, so keep it short."


def left(text):
    own = own_words(text)
    assert len(own) == len(text)
    return " ".join(own.split())


@pytest.mark.parametrize(
    "block",
    [
        "```\nI live in Reno\n```",
        "> I live in Reno",
        "name: Nightly Build\non:\n  schedule:\n    - cron: '0 3 * * *'",
        "name: Ana\nlocation: Reno",
        '{\n  "name": "Ana",\n  "home": "Reno"\n}',
        'def greet(name):\n    # my name is Bob\n    return f"hi {name}"',
        "const home = load();\nif (home) {\n  show(home);\n}",
        'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n'
        "    main()\nValueError: I am broken",
        "java.lang.NullPointerException: oops\n\tat com.acme.Main.run(Main.java:12)",
        "2026-02-02T10:00:01Z INFO started\n2026-02-02T10:00:02Z ERROR we lost the lease",
        "$ npm test\nnpm ERR! missing script",
        "<system-reminder>\nThe user likes tabs.\n\nI must not say so.\n</system-reminder>",
        "<command-name>/clear</command-name>\n<command-args></command-args>",
        "<local-command-stdout>I am done</local-command-stdout>",
        "<environment_context>\n  <cwd>/home/ana</cwd>\n</environment_context>",
        "<ide_opened_file>The user opened my notes.</ide_opened_file>",
        "[Request interrupted by user]",
    ],
)
def test_what_a_program_wrote_is_blanked_and_the_words_around_it_stay(block):
    assert left(f"{BEFORE}\n{block}\n{AFTER}") == f"{BEFORE} {AFTER}"


@pytest.mark.parametrize(
    ("text", "own"),
    [
        ("This session is being continued from a previous conversation.\n\nI use Vim.", ""),
        ("Hi.\n<system-reminder>I was cut off", "Hi."),
        ("<user_query>I use Vim.</user_query>", "I use Vim."),
        ("I'm in a rush. Proofread this: I live in Malmo.", "I'm in a rush. Proofread this:"),
        ("Translate into French:\nI live in Malmo.", "Translate into French:"),
        ("Edit this.\n\nI live in Malmo.\n\nBtw I am deaf.", "Edit this. Btw I am deaf."),
        ("I'm bored. Let's role-play. I am a knight.", "I'm bored."),
        ('She said "I live in Malmo" and I laughed.', "She said and I laughed."),
    ],
)
def test_a_text_or_a_role_is_blanked(text, own):
    assert left(text) == own


@pytest.mark.parametrize(
    "text",
    [
        "i get horribly seasick btw, no boats ever",
        "basics: im a lab tech\nalso: i live with my partner",
        "note: staging is down again",
        "Can you review my essay? I'm a nurse applying for a master's.",
        "Fix this bug: the login fails for my admin account.",
        "Write me a meal plan: I'm vegan.",
        "Act as a nutritionist. I'm allergic to soy.",
        "Here's a summary of what I tried:\nI rebooted the router.",
        "I love role-playing games. My group meets on Fridays.",
        "I use the <header> tag, and x < y is what I check.",
        "A few things about me:\n- I live in Ghent\n- I cycle to work (mostly)",
        "My budget = 500 at most, and I can't go over.",
        'I loved "Dune" and the kids\' film.',
        '"I avoid workshops with no practice."',
    ],
)
def test_ordinary_sentences_lose_no_word(text):
    assert own_words(text) == text


PIECES = ["<a>", "</a>", "<user_query>", "</user_query>", "<ide_x>", "```", '"', "\n", "a: b"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "I am ", "edit this:"]) | st.text(max_size=3)))
def test_a_character_is_either_kept_in_its_place_or_blanked(pieces):
    text = "".join(pieces)
    pairs = zip(text, own_words(text), strict=True)
    assert all(kept in (said, " ", "\n") for said, kept in pairs)


@pytest.mark.parametrize("filler", [*PIECES, "“", " '", "[a:", "{'a':", "edit this ", " ", "x"])
def test_a_huge_turn_is_read_in_linear_time(filler):
    started = time.process_time()
    own_words(filler * (200_000 // len(filler)))
    assert time.process_time() - started < 3
