"""Turns a question and its short answer into the statement that they make together."""

import re

from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.sentences import plain

_QUESTION = re.compile(r"[^.!?\n]*(?:(?<=Dr)\.[^.!?\n]*)?\?")
_REACH = 400
_MOST_WORDS = 9
_PERSON = {"you": "I", "your": "my", "yours": "mine", "yourself": "myself", "i": "you", "me": "you"}
_PREPOSITION = r"(?:in|at|on|for|from|to|with|near|as|by)"
_YOU = r"(?:(?P<be>are) you|do you|(?P<helper>have|will|did|can) you|does (?P<other>your \w+))"
_ASKED = r"(?:(?:can|could|may) (?:you tell me|i (?:ask|have|get|know))|(?:please )?tell me) "

# Each question, with the statement that an answer {a} makes of it.
_OPEN = [
    (re.compile(question, re.IGNORECASE), statement)
    for question, statement in (
        (r"what (?:should|can|do|shall|may) i call you|who am i \w+ (?:to|with)", "my name is {a}"),
        (r"what do you do(?: for (?:a living|work))?", "I work as {a}"),
        (r"how (?:old|tall) are you", "I am {a}"),
        (r"how old is (?P<x>your .+)", "{x} is {a} years old"),
        (
            r"where(?: is|'s) home(?: for you)?|wh\w+ (?:city|town|country) are you in",
            "I live in {a}",
        ),
        (
            r"wh\w+ (?:version of (?P<x>\S+)|(?P<n>\S+) version) (?:are|do) you .+",
            "I use {x}{n} {a}",
        ),
        (r"do you have (?:an? )?(?P<x>pets?|kids|children|siblings|car)", "I have {a} {counted}"),
        (r"wh\w+ language (?:should i|(?:do|would) you \w+ me to) .+", "always reply in {a}"),
        (r"(?:(?:do you have|have you got) )?any (?:\w+ )?allergies.*", "I am allergic to {a}"),
        (r"(?:(?:do you have|have you got) )?any dietary .*", "I am {a}"),
        (r"(?:(?:do you have|have you got) )?any (?P<x>\w+)", "I have {a} {counted}"),
        (rf"{_YOU} (?P<x>.+) any(?:thing| [\w ]+)", "{subject}{x} {a}"),
        (rf"how many (?P<n>[\w ]+?) {_YOU} (?P<v>\w+)(?P<x>.*)", "{subject}{v} {a} {n}{x}"),
        (r"(?:when|what time) does (?P<x>(?:your|the) .+)", "{x}s {on}{a}"),
        (rf"(?:when|what (?:time|day|date)) {_YOU} (?P<x>.+)", "{subject}{x} {on}{a}"),
        (rf"where(?:abouts)? {_YOU} (?P<x>.+)", "{subject}{x} {at}{a}"),
        (rf"(?:what|which|who|how much)(?: [\w ]+?)?? {_YOU} (?P<x>.+)", "{subject}{x} {a}"),
        (r"(?:when|what (?:time|day|date))(?: is|'s) (?P<x>(?:your|the) .+)", "{x} is {on}{a}"),
        (r"(?:what|who|which|how \w+)(?: is|'s| are) (?P<x>(?:your|the) .+)", "{x} is {a}"),
        (r"do you (?P<x>prefer|use|like|live in|work at) .+ or .+", "I {x} {a}"),
        (r"are you (?P<x>(?:on|in|using) )?.+ or .+", "I am {x}{a}"),
    )
]
_CLOSED = re.compile(
    rf"{_YOU} (?P<x>.+)|is (?P<thing>your \w+(?: \w+)??) (?P<is>still .+|\S*\d.*)", re.I
)
_OFFER = re.compile(
    r"(?:(?:should|shall) i|(?:do you want|would you like|want) me to) (?P<x>.+)", re.I
)


def question_in(turn: str) -> str | None:
    """The question with which a turn ends. With two, an answer could be to either."""
    tail = turn[-_REACH:].replace("*", "")
    if tail.count("?") != 1 or len(tail) - tail.index("?") > 120:
        return None
    found = _QUESTION.search(tail)
    words = cue("question_preface").sub("", plain(found[0].strip()), count=1) if found else ""
    words = re.sub(rf"^{_ASKED}", "", cue("question_tail").sub("", words), flags=re.IGNORECASE)
    return re.sub(r"^(where|what|how old) you (are )?", _inverted, words, flags=re.IGNORECASE)


def _gist(answer: str) -> str:
    """An answer without its "yes", "well" or "thanks"."""
    said = (
        cue("no").match(answer) or cue("yes").match(answer) or cue("answer_preface").match(answer)
    )
    return cue("answer_tail").sub("", answer[said.end() :] if said else answer)


def statement(question: str, answer: str) -> str | None:
    """ "Where do you live" and "Berlin" give "I live in Berlin"."""
    if answer.count(" ") >= _MOST_WORDS:
        return None
    yes, no = cue("yes").match(answer), cue("no").match(answer)
    rest = _gist(answer)
    if rest and not cue("no_answer").search(rest):
        if whole := None if no else _open(question, rest):
            return whole
        if no and (other := re.match(rf"(.+ {_PREPOSITION}) \S+(?: \S+)?$", question)):
            return _closed(f"{other[1]} {rest}".replace(" still ", " "), True)
    if (yes or no) and " or " not in question and not re.search(r"\bany", question):
        return _closed(question, not no)
    return None


def _open(question: str, answer: str) -> str | None:
    for pattern, template in _OPEN:
        if not (match := pattern.fullmatch(question)):
            continue
        words = {name: _as_speaker(part or "") for name, part in match.groupdict().items()}
        asked = words.get("x", "")
        if re.search(rf"\b{_PREPOSITION}$", asked) or "in {a}" in template or "as {a}" in template:
            answer = re.sub(rf"^{_PREPOSITION} ", "", answer, flags=re.IGNORECASE)
        placed = re.search(rf"\b{_PREPOSITION}$", asked) or re.match(
            rf"{_PREPOSITION} ", answer, re.I
        )
        is_count = answer.isdigit() or answer.lower() in WORDS["numeral"]
        dated = re.match(r"(?:next|this|last|tomorrow|today)\b", answer, re.IGNORECASE)
        first = answer.split()[0].lower()
        common = dated or first in WORDS["function_word"] or first in WORDS["numeral"]
        return template.format(
            **words,
            a=f"{first}{answer[len(first) :]}" if common else answer,
            subject=_subject(match),
            at="" if placed else "at " if re.search(r"work|study|school", asked) else "in ",
            on="" if placed or dated else "at " if cue("clock").match(answer) else "on ",
            counted=asked if is_count else "",
        ).strip()
    return None


def _closed(question: str, agreed: bool) -> str | None:
    if offer := _OFFER.fullmatch(question):
        words = re.sub(r"\byour\b", "my", re.sub(r"\byou\b(?= \w)", "I", offer["x"]))
        return words if agreed else None
    match = _CLOSED.fullmatch(question)
    if not match:
        return None
    if match["thing"]:
        return _as_speaker(f"{match['thing']} is {match['is']}") if agreed else None
    words, subject = _as_speaker(match["x"]), _subject(match)
    if agreed:
        return f"{subject}{words}"
    if words.startswith("still "):
        return f"{subject}no longer {words.removeprefix('still ')}"
    return f"{subject}{'' if match['be'] or match['helper'] else 'do '}not {words}"


def _subject(match: re.Match[str]) -> str:
    """With the helping verb, if the statement needs it."""
    groups = match.groupdict()
    if other := groups.get("other"):
        return f"{_as_speaker(other)} "
    return "I am " if groups.get("be") else f"I {groups.get('helper') or ''} ".replace("  ", " ")


def _as_speaker(words: str) -> str:
    return " ".join(_PERSON.get(word.lower(), word) for word in words.split(" "))


def _inverted(match: re.Match[str]) -> str:
    return f"{match[1]} {'are' if match[2] else 'do'} you "
