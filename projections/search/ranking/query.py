"""What a query asks for: about whom, about when, in which words, and what kind of answer."""

import re
from dataclasses import dataclass
from datetime import datetime

from turnlog.language import queries
from turnlog.language.dates import Span, find_date
from turnlog.language.english import STOP_WORDS
from turnlog.language.queries import Cues, Overview
from turnlog.language.words import fold, terms
from turnlog.projections.search.ranking.lexicon import Lexicon
from turnlog.projections.search.ranking.speakers import Speakers

_MAX_READ_CHARS, _LONGEST_OVERVIEW = 2000, 500
# A pronoun is a weaker cue than a name: the assistant's turns are about the user too.
_ROLE_SHARE = 0.5
_SECOND_NAME_SHARE = 0.6
_CAPITAL = re.compile(r"\w [A-Z][a-z]")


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
    cues: Cues
    overview: Overview | None


def parse(text: str, now: datetime, speakers: Speakers, lexicon: Lexicon) -> Query:
    opening, rest = text[:_MAX_READ_CHARS], text[_MAX_READ_CHARS:]
    cues = Cues.of(opening)
    # A long query brings a text of its own to be summarised.
    if overview := cues.overview if len(text) <= _LONGEST_OVERVIEW else None:
        opening = queries.subject(opening) or opening
    passage, named = _in_first_person(opening, speakers, lexicon)
    mention = find_date(cues.lower, now.date())
    # Two people name each other only to greet. In a group, a name is also a word to find.
    every = terms((passage if len(speakers) <= 2 else opening) + rest)
    found = [term for term in every if term not in queries.FRAMING_TERMS]
    if mention:
        passage, found = queries.without_date(passage, found, mention.words)
    elif not found:
        found = every or terms(text)
    span = mention.span if mention else None
    of_assistant = cues.of_assistant or any(who <= speakers.with_role("assistant") for who in named)
    return Query(
        passage=passage if any(map(str.isalnum, passage)) and passage != "I" else opening,
        terms=tuple(dict.fromkeys(found)),
        speakers=_shares(named) or _by_role(cues, of_assistant, speakers),
        named=bool(named),
        of_assistant=of_assistant,
        asks_help=cues.asks_help and not (of_assistant or overview),
        span=span,
        looks_back=span is not None
        and (span.yearly or span.first < now.toordinal() or not found or cues.past_tense),
        wants=cues.wants,
        cues=cues,
        overview=overview,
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
        if word == queries.THE_USER or (who and (len(speakers) <= 2 or who == named[0])):
            return queries.as_speaker(possessive=bool(match[2]))
        return match[0]

    names = queries.CAPITALISED_NAME if careful and text.isascii() else queries.NAME
    rewritten = names.sub(replace, text)
    return text if rewritten == text else queries.agreeing(rewritten), named


def _shares(named: list[frozenset[int]]) -> dict[int, float]:
    shares = {speaker: _SECOND_NAME_SHARE for who in named[1:] for speaker in who}
    return shares | dict.fromkeys(named[0] if named else (), 1.0)


def _by_role(cues: Cues, of_assistant: bool, speakers: Speakers) -> dict[int, float]:
    role = "assistant" if of_assistant else "user" if cues.of_user else ""
    return dict.fromkeys(speakers.with_role(role), _ROLE_SHARE)
