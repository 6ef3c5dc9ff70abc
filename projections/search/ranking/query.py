"""What a query asks for: about whom, about when, in which words, and what kind of answer."""

import re
from dataclasses import dataclass
from datetime import datetime

from turnlog.language.dates import CALENDAR_NAMES, Span, find_date
from turnlog.language.english import FRAMING, STOP_WORDS
from turnlog.language.words import fold, is_identifier, terms
from turnlog.projections.search.ranking.lexicon import Lexicon
from turnlog.projections.search.ranking.speakers import Speakers

_MAX_READ_CHARS = 2000
# A pronoun is a weaker cue than a name: the assistant's turns are about the user too.
_ROLE_SHARE = 0.5
_SECOND_NAME_SHARE = 0.6
_FRAMING = frozenset(terms(FRAMING))

_NAME = re.compile(r"(?<![\w@/.-])([Tt]he [Uu]ser|[^\W\d_]+)(['’`]s?(?!\w))?(?![\w@/-]|\.\w)")
# Where the writer capitalises names, no other word need be looked at.
_CAREFUL_NAME = re.compile(rf"(?=[a-z]*+[A-Z]|the [Uu]ser){_NAME.pattern}")
_FULL_NAME = re.compile(r"\bI (I|my)\b")  # what a first and a last name became
_CAPITAL = re.compile(r"\w [A-Z][a-z]")
_USER = re.compile(r"\b(?:i|my|me|mine)\b")
_ASSISTANT = re.compile(
    r"\b(?:the assistant|(?:did|didn't|have|had|were) you|according to you"
    r"|your (?:\w+ )?(?:advice|answer|recommendation|suggestion|reply|response|explanation|idea"
    r"|tip|list|plan|code|example|draft|version|proposal|solution|estimate|recipe|step)s?"
    r"|you(?:'ve|'d| have| had)? (?:\w+ly |just |once )?(?:said|told|gave|given|wrote|written"
    r"|sent|found|made|put|drew|came up|laid|(?!\w*eed)\w+ed)"
    r"|(?:was|were) i (?:told|advised|given|recommended))\b"
)
_REQUEST = re.compile(
    r"\b(?:(?:should|shall|can|could|do) (?:i|we)(?! have)|(?:can|could|would|will|do) you"
    r"|help me|what are some|how to|any (?:ideas|tips|advice)|suggest(?:ions?)?|recommend)\b"
    r"|^(?:please|write|draft|give|show|make|plan|find|explain|create)\b"
)
_RECALLING = re.compile(
    r"\b(?:remind me|remember|recall|(?:did|have|had|was) i|i (?:said|told|mentioned))\b"
    r"|^(?:how (?:many|much|long|old|often)|(?:where|what|who|which|when) do i\b(?! need))"
)
_PAST = re.compile(r"\b(?:did|was|were|had|said|told|\w\w+[^\We]ed)\b")
_AS_SPEAKER = {"his": "my", "her": "my", "he": "I", "she": "I", "him": "me", "they": "we"}
_AS_SPEAKER |= {"their": "our", "does I": "do I", "has I": "have I", "is I": "am I"}
_AS_SPEAKER |= {"I and I": "we", "I and my": "our"}
_THIRD_PERSON = re.compile(rf"\b(?:{'|'.join(_AS_SPEAKER)})\b")
_WANTS = {
    "gives_time": re.compile(r"^when|how long|(?:what|which) (?:year|month|day|date|time)\b"),
    "gives_name": re.compile(
        r"^(?:where|who|which)\b|\b(?:names?|called|cit(?:y|ies)|countr(?:y|ies)|titles?)\b"
        r"|\b(?:books?|movies?|games?|songs?|brands?|places?)\b"
    ),
    "gives_number": re.compile(r"how (?:many|much|long|old|often)\b"),
}


@dataclass(frozen=True, slots=True)
class Query:
    passage: str
    """The text to embed: the query as its subject would put it, without its date."""
    terms: tuple[str, ...]
    speakers: dict[int, float]
    """How surely the query is about each speaker."""
    named: bool
    of_assistant: bool
    """Whether it asks what the assistant said."""
    asks_help: bool
    span: Span | None
    looks_back: bool
    """Whether the date is one to recall. In "what shall I cook tonight?" it is not."""
    wants: frozenset[str]


def parse(text: str, now: datetime, speakers: Speakers, lexicon: Lexicon) -> Query:
    opening, rest = text[:_MAX_READ_CHARS], text[_MAX_READ_CHARS:]
    lower = opening.lower().strip().replace("’", "'")
    passage, named = _in_first_person(opening, speakers, lexicon)
    mention = find_date(lower, now.date())
    # Two people name each other only to greet. In a group, a name is also a word to find.
    every = terms((passage if len(speakers) <= 2 else opening) + rest)
    found = [term for term in every if term not in _FRAMING]
    if mention:
        passage, found = _without_date(passage, found, mention.words)
    elif not found:
        found = every or terms(text)
    span = mention.span if mention else None
    of_assistant = bool(_ASSISTANT.search(lower)) or any(
        who <= speakers.with_role("assistant") for who in named
    )
    return Query(
        passage=passage if any(map(str.isalnum, passage)) and passage != "I" else opening,
        terms=tuple(dict.fromkeys(found)),
        speakers=_shares(named) or _by_role(lower, of_assistant, speakers),
        named=bool(named),
        of_assistant=of_assistant,
        asks_help=bool(_REQUEST.search(lower)) and not (of_assistant or _RECALLING.search(lower)),
        span=span,
        looks_back=span is not None
        and (span.yearly or span.first < now.toordinal() or not found or bool(_PAST.search(lower))),
        wants=frozenset(name for name, pattern in _WANTS.items() if pattern.search(lower)),
    )


def _without_date(passage: str, found: list[str], date: str) -> tuple[str, list[str]]:
    """Months and days stay as terms: "on Monday" may be any Monday, and a turn has many dates."""
    names = terms(" ".join(CALENDAR_NAMES.intersection(re.findall(r"\w+", date))))
    days = re.findall(r"\b\d\d?\b", date) if names else []
    dropped = set(terms(date)).difference(names, days)
    return (
        re.sub(rf"(?i)(?:\b(?:on|in|of) )?{re.escape(date)}", "", passage),
        [term for term in found if term not in dropped or is_identifier(term)],
    )


def _in_first_person(
    text: str, speakers: Speakers, lexicon: Lexicon
) -> tuple[str, list[frozenset[int]]]:
    """People say "I" of themselves, so "Where does Ana live?" is best asked as Ana."""
    named: list[frozenset[int]] = []
    careful = bool(_CAPITAL.search(text))  # then "will" is not Will

    def replace(match: re.Match[str]) -> str:
        word, capital = fold(match[1]), not match[1].islower()
        who = speakers.named(word)
        if who and not capital:
            who = frozenset() if careful else who & speakers.with_role("user")
        may_be_name = capital and match.start() > 0 and word not in STOP_WORDS
        if not who and may_be_name and not any(map(lexicon.frequency, terms(word))):
            who = speakers.resembling(word)
        if who and who not in named:
            named.append(who)
        if word == "the user" or (who and (len(speakers) <= 2 or who == named[0])):
            return "my" if match[2] else "I"
        return match[0]

    rewritten = (_CAREFUL_NAME if careful and text.isascii() else _NAME).sub(replace, text)
    if rewritten != text:
        rewritten = _FULL_NAME.sub(lambda match: match[1], rewritten)
        rewritten = _THIRD_PERSON.sub(lambda match: _AS_SPEAKER[match[0]], rewritten)
    return rewritten, named


def _shares(named: list[frozenset[int]]) -> dict[int, float]:
    shares = {speaker: _SECOND_NAME_SHARE for who in named[1:] for speaker in who}
    return shares | dict.fromkeys(named[0] if named else (), 1.0)


def _by_role(lower: str, of_assistant: bool, speakers: Speakers) -> dict[int, float]:
    if of_assistant:
        return dict.fromkeys(speakers.with_role("assistant"), _ROLE_SHARE)
    if "the user" in lower or _USER.search(lower):
        return dict.fromkeys(speakers.with_role("user"), _ROLE_SHARE)
    return {}
