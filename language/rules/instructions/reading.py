"""Reads standing instructions, and their withdrawal.

A sentence is one if the whole of it is a request to the assistant, and it says that it holds beyond
the present message: by a word such as "always", by a condition that recurs, or by speaking of
replies at large.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.stems import stem

_JOINT = re.compile(r"(?:[,;:]| [—–-]|—) ?(?:(?:so|and|but|then) )?| (?:so|but|then) ")
_BARE = {stem(verb): verb for verb in sorted(WORDS["assistant_verb"])}
_MOST_STARTS = 6

Sign = Literal["outright", "implied", "none"]
"""How a request shows that it lasts. "From now on" says so outright, and "always" implies it."""


class Instruction(NamedTuple):
    value: str
    """The sentence without its courtesies."""
    sign: Sign
    """With none, as in "use feet instead", it lasts only if it takes another's place."""


class Withdrawal(NamedTuple):
    words: str
    of: Literal["request", "ban", "either"]


def instruction(text: str, headed: bool = False) -> Instruction | None:
    """`headed` says that a neighbouring sentence, such as "From now on:", makes this one stand."""
    body, marked = _body(text)
    if cue("no_rule").search(body) or cue("orders_a_thing").match(body):
        return None
    marked = marked or headed or bool(cue("standing_at_an_end").search(body))
    for front, words in _requests(body):
        request = _request(words)
        if not (request or cue("wish").match(words) or (marked and cue("plain_wish").match(words))):
            continue
        sign = "outright" if marked else _sign(request, front, words)
        if sign != "none" or cue("replaces").search(text):
            return Instruction(_value(front, _core(request) if request else words), sign)
    return None


def withdrawal(text: str) -> Withdrawal | None:
    text = _body(text)[0]
    for front, words in () if cue("just_once").search(text) else _requests(text):
        if found := _withdrawal(words):
            return Withdrawal(f"{front}, {found.words}" if front else found.words, found.of)
    return None


def split(value: str) -> tuple[str, str]:
    """An instruction's condition, which may be empty, and what it asks for."""
    front, comma, action = value.partition(", ")
    if comma and cue("condition").match(front):
        return front, action
    if found := cue("conditional").search(value, 1) or cue("trailing_scope").search(value):
        return value[found.start() :], value[: found.start()]
    return "", value


def _withdrawal(words: str) -> Withdrawal | None:
    if match := cue("withdraws").match(words):
        what = _JOINT.split(match["what"])[0]
        ban = cue("negative").match(what)
        return Withdrawal(what, "either" if match["named"] else "ban" if ban else "request")
    if match := cue("lapsed").match(words):
        return Withdrawal(match["what"], "either")
    if match := cue("permits").match(words):
        return Withdrawal(_JOINT.split(match["what"] or match["thing"])[0], "ban")
    return None


def _body(text: str) -> tuple[str, bool]:
    """The sentence after its opening words, and whether those say that a rule follows."""
    opening = cue("rule_preface").match(text)
    text = text[opening.end() :] if opening else text
    heading = cue("heading").match(text)
    return (text[heading.end() :], True) if heading else (text, False)


def _requests(text: str) -> Iterator[tuple[str, str]]:
    """Each place where a request could begin, as the condition before it and its words."""
    yield "", text
    starts = [joint.end() for joint in islice(_JOINT.finditer(text), _MOST_STARTS)]
    conditional = cue("condition").match(text)
    if conditional and not starts and (unmarked := cue("plain_request").search(text)):
        starts = [unmarked.end()]
    for start in starts:
        lead = text[:start].strip(" ,;:—–-")
        if conditional:
            yield lead.removesuffix(" then").rstrip(","), text[start:]
        elif cue("gives_reason").search(text, 0, start) and not cue("unreal").search(lead):
            yield "", _body(text[start:])[0]


def _request(words: str) -> re.Match[str] | None:
    """After "always" or "never" any verb will do. Otherwise it must be one for an assistant."""
    match = cue("directive").match(words)
    if not match or cue("not_an_object").match(match["rest"]):
        return None
    verb = match["verb"].lower()
    if match["stop"]:
        return match if stem(verb) in _BARE else None
    emphatic = match["always"] or "never" in (match["never"] or "").lower()
    known = verb in WORDS["assistant_verb"] or (emphatic and not cue("not_a_request").match(verb))
    return match if known else None


def _sign(request: re.Match[str] | None, front: str, words: str) -> Sign:
    core = request["core"] if request else words
    if cue("one_off").search(f"{front} {core}"):
        return "none"
    # "Explain what happens when I send a request" asks once.
    condition = front or ("" if cue("embedded_question").search(core) else split(core)[0].strip())
    if cue("asks_of_you").match(condition):
        return "outright"
    if request is None:
        return "implied"
    if request["always"] or "ever" in (request["never"] or "").lower():
        return "implied"
    if cue("recurs").match(condition) and not cue("suggests").match(core):
        return "implied"
    if cue("general_scope").fullmatch(front) or cue("general_object").search(core):
        return "implied"
    banned = request["never"] or request["stop"] or cue("negative").match(core)
    return "implied" if banned and cue("bans").search(core) else "none"


def _core(request: re.Match[str]) -> str:
    if request["stop"]:
        return f"never {_BARE[stem(request['verb'].lower())]}{request['rest']}"
    return request["core"]


def _value(front: str, core: str) -> str:
    front, core = (cue("courtesy").sub("", part).strip(" ,") for part in (front, core))
    return f"{front}, {core}" if front else core
