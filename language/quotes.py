"""Whether some words say a value, and mean it. These checks compare words, not meanings."""

import re

from turnlog.language.dates import CALENDAR_NAMES
from turnlog.language.passages import sentences
from turnlog.language.rules.grammar import WORDS
from turnlog.language.signs import DATED, any_of
from turnlog.language.words import terms
from turnlog.schemas.values import normal

_WORD = re.compile(r"\d+|[^\W\d_]+")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][^\W\d_]+")
_PLAIN_CAPITAL = re.compile(r"\bI\b|(?:^ ?|[.!?] )[A-Z](?=[a-z]+[ ,'’!])", re.M)
_FILLERS = frozenset(normal("a an the of to in on at for and or with my me i is be").split())
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH = any_of(_MONTHS)
_ISO_DAY = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b")
_CALENDAR = any_of(rf"{_MONTHS} {_WEEKDAYS} \d\d?(?:st|nd|rd|th)? \d{{4}}")
_YEAR = re.compile(r"\b\d{4}\b")
_NOT_NAMES = CALENDAR_NAMES | {"user", "assistant", "key"}
_SUPPOSES = any_of(
    r"if_(?:i|we|only) wish imagine suppose pretend hypothetically what_if should_(?:i|we)"
)
_DENIES = re.compile(r"(?:\bnot|n['’]t|\bnever|\bno longer)(?: \w+){0,3} $", re.I)
_SMALL_TALK = (
    WORDS["function_word"]
    | WORDS["vague"]
    | set(_WORD.findall("hi hello hey thanks thank ok okay oh m d ll ve re don t cool need help"))
) - set(_WORD.findall("yes no one first second right both neither never always may"))
"""Less the words that can be the whole answer to a question."""


def says(text: str, value: str, english: bool = True) -> bool:
    """Whether the text has all of the value's names and numbers, and most of its other words."""
    folded = normal(text)
    words = _WORD.findall(folded)
    stems = {*map(_stem, words), *(str(n) for n, name in enumerate(_NUMBERS) if name in words)}

    def has(word: str) -> bool:
        if not word.isascii() and not re.search("[a-zа-яα-ω]", word):
            return word in folded  # a script that joins its words, or their prefixes
        if _stem(word) in stems:
            return True
        # Many languages inflect names: "w Warszawie" says "Warszawa".
        inflects = not english and len(word) > 3 and not word.isdigit()
        return inflects and any(other.startswith(word[: max(4, len(word) - 2)]) for other in words)

    wanted = [(word, part) for word in value.split() for part in _WORD.findall(normal(word))]
    wanted = [pair for pair in wanted if pair[1] not in _FILLERS] or wanted
    missing = [word for word, part in wanted if not has(part)]
    if len(wanted) > 3 and missing[:1] == value.split()[:1]:
        missing[:1] = map(str.lower, missing[:1])  # the capital only starts a sentence
    specific = any(word[0].isupper() or re.search(r"\d", word) for word in missing)
    return not specific and 2 * len(missing) < max(len(wanted), 1)


def has_words(text: str) -> bool:
    return bool(_WORD.search(text))


def as_said(value: str, quote: str) -> str:
    """The value without the parts of a date that the model was to work out for itself."""
    spelled = _ISO_DAY.sub(
        lambda day: f"{day[3]} {_MONTHS.split()[int(day[2]) - 1]} {day[1]}", value
    )
    if value in quote or not _MONTH.search(spelled):
        return value
    if _MONTH.search(quote):
        return spelled if _YEAR.search(quote) else _YEAR.sub("", spelled)
    return _CALENDAR.sub("", spelled) if DATED.search(quote) else value


def ends_by_asking(text: str) -> bool:
    return bool(re.search(r"[?？؟]", text[-300:]))


def is_only_entertained(value: str, quote: str, said: str) -> bool:
    """Whether the value stands in a question or a supposition."""
    asks = quote.rstrip().endswith("?") and not re.search(r"\b(?:I|my|we)\b", quote)
    return asks or bool(_SUPPOSES.search(_lead_in(value, quote, said).rpartition(", but ")[2]))


def is_denied(value: str, quote: str, said: str) -> bool:
    found = _places(value, quote, said)[1] >= 0
    return found and bool(_DENIES.search(_lead_in(value, quote, said)))


def is_vague(value: str, source: str, around: str) -> bool:
    """It means nothing outside its conversation: it only points, or small talk is all `around`."""
    plain = _PLAIN_CAPITAL.sub(lambda found: found[0].lower(), source)
    if value.lower() not in plain or value.isupper():
        return False  # a name, such as "The Who"
    points = value.lower().split()[0] in WORDS["pointer"] and not DATED.search(value)
    return points or _SMALL_TALK.issuperset(_WORD.findall(around.lower()))


def names(text: str) -> set[str]:
    return set(_NAME.findall(text))


def new_names(text: str, source: str) -> set[str]:
    known = normal(source)
    named = (name for name in names(text) if name.lower() not in _NOT_NAMES)
    return {name for name in named if normal(name).removesuffix("s") not in known}


def _stem(word: str) -> str:
    """A stop word has no term, and stands for itself."""
    return " ".join(terms(word)) or word


def _places(value: str, quote: str, said: str) -> tuple[int, int]:
    """Where the quote begins, and then the value, which is at -1 if it is not there."""
    start = max(0, said.lower().find(quote.lower()))
    return start, said.lower().find(value.lower(), start)


def _lead_in(value: str, quote: str, said: str) -> str:
    """The words of its own sentence that come before the value, back to any semicolon."""
    end = max(_places(value, quote, said))
    starts = [start for start, _ in sentences(said, 0, len(said)) if start <= end]
    return said[max(starts, default=end) : end].rpartition("; ")[2]
