"""Reads standing instructions, and their withdrawal.

A sentence is one if it asks something of the assistant and says that this holds beyond the present
request: by a word such as "always", by a condition that recurs, or by speaking of replies at large.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from turnlog.language.rules.grammar import WORDS, cue
from turnlog.language.rules.stems import stem

_JOINT = re.compile(r"(?:[,;:]| [—–-]|—) ?(?:(?:so|and|but|then) )?| (?:so|but|then) ")
_UNMARKED = re.compile(
    r"(?<!\bi)(?<!\byou)(?<!\bwe)(?<!\bto)(?<!\bnot)(?<!\bwill)(?<!\bis) (?=[a-z])", re.IGNORECASE
)
_BARE = {stem(verb): verb for verb in sorted(WORDS["assistant_verb"])} | {"use": "use", "be": "be"}
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”")
_OTHERS = re.compile(r"\b(?:(?:they|he|she)\b|(?:and|or) $)", re.IGNORECASE)
_LONGEST_UNMARKED = 140
_MOST_STARTS = 24


class Instruction(NamedTuple):
    value: str
    """The sentence without its courtesies."""
    standing: bool
    """False for "use feet instead", which lasts only if it takes another's place."""


class Withdrawal(NamedTuple):
    words: str
    of: Literal["request", "ban", "either"]


def instruction(text: str, headed: bool = False) -> Instruction | None:
    """`headed` says that a neighbouring sentence, such as "From now on:", makes this one stand."""
    body, marked = _body(text)
    found = _instruction(text, body, marked or headed)
    refused = found and (cue("advice").search(body) or cue("retracted_rule").search(body))
    return None if refused else found


def _instruction(whole: str, text: str, marked: bool) -> Instruction | None:
    passing = None
    for start in islice(_starts(text), _MOST_STARTS):
        lead, words = text[:start].strip(" ,;:—–-"), text[start:]
        if lead and cue("reported").search(_QUOTED.sub("", lead)):
            break
        front = _front(lead) if lead else ""
        if lead and not front and not _may_follow(text, start):
            continue
        if request := _request(words, listed=bool(lead and not front)):
            once = cue("embedded_question").search(request["core"]) and not lead
            lasts = (not once and _is_marked(lead, words, marked)) or _stands(request, front)
            found = Instruction(_value(front, _core(request)), lasts)
            if lasts:
                return found
            passing = passing or found
        elif _is_wish(lead, words, front, marked):
            return Instruction(_value(front, words), True)
    bare = cue("outright").sub("", whole)
    if bare != whole and not cue("narrates").match(bare) and not any(withdrawals(whole)):
        return Instruction(bare, True)
    return passing if passing and cue("replaces").search(whole) else None


def withdrawals(text: str) -> Iterator[Withdrawal]:
    text, leads = _body(text)[0], []
    for start in islice(_starts(text), _MOST_STARTS):
        leads.append(lead := text[:start].strip(" ,;:—–-"))
        if found := _withdrawal(_body(text[start:])[0]):
            unreal = any(cue("unreal").search(one) and not _is_condition(one) for one in leads)
            if not (unreal or cue("just_once").search(text)):
                front = f"{lead}, " if _is_condition(lead) else ""
                yield Withdrawal(front + found.words, found.of)
            return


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


def split(value: str) -> tuple[str, str]:
    """An instruction's condition, which may be empty, and what it asks for."""
    front, comma, action = value.partition(", ")
    if comma and _is_condition(front):
        return front, action
    if found := cue("conditional").search(value, 1) or cue("trailing_scope").search(value):
        return value[found.start() :], value[: found.start()]
    return "", value


def _body(text: str) -> tuple[str, bool]:
    """The sentence after its opening words, and whether those say that a rule follows."""
    opening = cue("rule_preface").match(text)
    text = text[opening.end() :] if opening else text
    heading = cue("heading").match(text)
    return (text[heading.end() :], True) if heading else (text, False)


def _starts(text: str) -> Iterator[int]:
    """Where a request could begin: at the start, after a pause, or after a condition."""
    yield 0
    joints = [joint.end() for joint in _JOINT.finditer(text)]
    yield from joints
    if opening := cue("standing").match(text):
        yield opening.end() + 1
    if (
        not joints
        and len(text) < _LONGEST_UNMARKED
        and (cue("conditional").match(text) or cue("general_scope").match(text))
    ):
        spaces = [space.end() for space in _UNMARKED.finditer(text)][1:]
        yield from (
            at
            for at in spaces
            if cue("plain_request").match(text, at) and not _OTHERS.search(text, 0, at)
        )


def _front(lead: str) -> str:
    """The condition with which the words before a request end, if they do."""
    for start in (0, *(joint.end() for joint in _JOINT.finditer(lead))):
        if _is_condition(lead[start:]) and (not start or _may_follow(lead, start)):
            return lead[start:]
    return ""


def _may_follow(text: str, start: int) -> bool:
    """Whether a request may begin there. The cue sees a bar at that place."""
    return bool(cue("gives_reason").match(f"{text[:start].replace('|', ' ')}|{text[start:][:20]}"))


def _is_condition(lead: str) -> bool:
    lead = cue("standing_anywhere").sub("", lead).strip(" ,")
    found = cue("conditional").match(lead) or cue("scope").match(lead)
    return bool(found or cue("for_a_time").match(lead))


def _request(words: str, listed: bool) -> re.Match[str] | None:
    """Unless the verb must be `listed`, any will do after "always" or "never"."""
    match = cue("directive").match(words)
    if not match:
        return None
    verb = match["verb"].lower()
    if match["stop"]:
        return match if stem(verb) in _BARE else None
    if verb in WORDS["assistant_verb"]:
        return None if cue("not_an_object").match(match["rest"]) else match
    emphatic = match["always"] or (match["never"] or "").lower() == "never"
    verbal = not cue("not_a_request").match(verb) and not cue("not_an_object").match(match["rest"])
    return match if emphatic and verbal and not listed else None


def _stands(request: re.Match[str], front: str) -> bool:
    core, never = request["core"], (request["never"] or "").lower()
    if request["always"] or re.search(r"ever|circumstances|when you", never):
        return not cue("just_once").search(core)
    if (
        cue("a_preference").match(request["asks"])
        or request["stop"]
        or cue("for_a_time").match(front)
    ):
        return not cue("one_off").search(core)
    if recurring := cue("recurs").search(f"{front}, {core}"):
        # "Explain what happens when I send a request" asks once.
        asks_once = recurring.start() > len(front) and cue("embedded_question").search(core)
        polite = recurring.start() > len(front) and cue("request").match(request["asks"])
        certain = cue("asks_of_you").match(recurring.string, recurring.start())
        advises = cue("suggests").match(core) or cue("generic_you").match(request["asks"])
        doubtful = (polite or advises) and not certain
        return not (cue("one_off").search(front) or asks_once or doubtful)
    if cue("one_off").search(f"{front} {core}"):
        return False
    if cue("general_scope").match(front):
        return not (cue("request").match(request["asks"]) or cue("suggests").match(core))
    banned = never or cue("negative").match(core)
    return bool(cue("general_object").search(core) or (banned and cue("bans").search(core)))


def _is_marked(lead: str, words: str, marked: bool) -> bool:
    return marked or bool(cue("standing_anywhere").search(f"{lead}, {words}".strip(", ")))


def _is_wish(lead: str, words: str, front: str, marked: bool) -> bool:
    if not ((outright := cue("wish").match(words)) or cue("plain_wish").match(words)):
        return False
    if _is_marked(lead, words, marked):
        return True
    if cue("one_off").search(words):
        return False
    styles = cue("general_scope").match(front) and cue("of_style").search(words)
    return bool(outright or styles or cue("asks_of_you").search(f"{front}, {words}"))


def _core(request: re.Match[str]) -> str:
    if request["stop"]:
        return f"never {_BARE[stem(request['verb'].lower())]}{request['rest']}"
    return request["core"]


def _value(front: str, core: str) -> str:
    front, core = (cue("courtesy").sub("", part).strip(" ,") for part in (front, core))
    return f"{front}, {core}" if front else core
