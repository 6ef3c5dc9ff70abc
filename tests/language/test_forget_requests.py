import pytest

from turnlog.language.forget_requests import read

ASKS = {
    "this": [
        "Don't save this, but I take sertraline.",
        "I take sertraline. Please don’t remember that.",
        "do not store this: my salary is 90k",
        "I'm pregnant (don't record this anywhere) and need dinner ideas",
        "This is off the record: I am leaving my job.",
        "I had a biopsy last week, but keep that out of your memory.",
        "I'd rather you didn't save this, but I was arrested once.",
    ],
    "previous": [
        "Don't save that.",
        "Oops, forget what I just said.",
        "Please delete that from your memory",
        "Forget I said that!",
    ],
    "topic": [
        "Forget that I have diabetes.",
        "Could you please forget that my son is in rehab?",
        "Forget everything I told you about Marta.",
        "forget my address",
        "Erase my salary from your memory, please.",
        "Thanks. Now forget where I work.",
        "I don't want you to remember that I smoke.",
    ],
    "everything": ["Forget everything you know about me."],
    "session": ["Delete everything I've told you."],
}
OTHERS = [
    "Don't forget that I have diabetes.",
    "Never forget that I'm vegan.",
    "I always forget that my keys are in the car.",
    "I don't remember that I said so.",
    "Forget it, let's talk about something else.",
    "Forget that, what about trains?",
    "Forget my budget, which laptop is best?",
    "Don't save this file as CSV.",
    "How do I delete my account from the database?",
    "Why doesn't it save this?",
    "Remove the second paragraph from my notes and shorten the rest of the essay.",
    'Translate "Forget that I love you" into French.',
    "```\n# don't save this\nx = 1\n```",
    "The minister spoke off the record about the plan.",
    "My cache should not store this, right?",
]


@pytest.mark.parametrize(("scope", "text"), [(s, t) for s, texts in ASKS.items() for t in texts])
def test_a_request_is_read_with_its_scope(scope, text):
    wish = read(text)
    assert wish.scope == scope and wish.quote in text


@pytest.mark.parametrize("text", OTHERS)
def test_other_talk_of_forgetting_and_saving_is_no_request(text):
    assert read(text) is None
