import pytest

from turnlog.language.gist import gist
from turnlog.language.queries import Cues, subject


@pytest.mark.parametrize(
    ("query", "concern"),
    [
        ("plan us a week in the mountains", "own"),
        ("Any recommendations for a winter coat?", "own"),
        ("what was the flag you added?", "own"),
        ("where did we get to", "own"),
        ("¿Qué puedo cocinar para la cena?", "own"),
        ("add a retry to the upload script", "task"),
        ("how do I mount a shelf on plaster", "task"),
        ("What is the boiling point of nitrogen?", "general"),
        ("tell me a joke", "general"),
        ("Write me a haiku about rain.", "general"),
        ("good morning!", "general"),
    ],
)
def test_whose_concern_a_query_is(query, concern):
    assert Cues.of(query).concern == concern


@pytest.mark.parametrize(
    ("query", "overview"),
    [
        ("Summarise how the kitchen refit went.", "summary"),
        ("Give me a recap of our work on the parser", "summary"),
        ("In what order did I try the fixes?", "order"),
        ("Summarise this article for me", None),
        ("What should I eat in order to sleep better?", None),
    ],
)
def test_a_request_for_a_whole_history(query, overview):
    assert Cues.of(query).overview == overview


def test_an_overview_is_ranked_by_its_subject():
    asked = "Can you list the order in which I brought up different kitchen repairs (5 items)?"
    assert subject(asked) == "kitchen repairs"


def test_the_gist_of_an_essay_is_its_points_or_else_its_first_sentences():
    points = "".join(f"{n}. **Point {n}**: {'and so on ' * 12}\n" for n in (1, 2, 3))
    prose = "Sure! Here is a plan:\nReplace the washer first. " + "Then wait a day. " * 20
    for text, wanted in ((points, "Point 1|Point 2|Point 3"), (prose, "Replace the washer first.")):
        assert "|".join(text[start:end] for start, end in gist(text, 30)) == wanted
