"""Whether the words that a model quotes bear out what it claims. No I/O.

A weak model copies a true quote and invents the rest. These checks compare words and cannot judge
meaning, and those that need cues are made only in English.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from turnlog.language.detection import is_english
from turnlog.language.rules.grammar import WORDS
from turnlog.schemas.claim import Claim
from turnlog.schemas.extraction import Batch, Utterance
from turnlog.schemas.values import normal

Source = tuple[str, list[str]]
"""Some words, and the turns that they come from."""


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b", re.I)


_WORD = re.compile(r"\d+|[^\W\d_]+")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][^\W\d_]+")
_PLAIN_CAPITAL = re.compile(r"\bI\b|(?:^ ?|[.!?] )[A-Z](?=[a-z]+[ ,'’!])", re.M)
_SENTENCE_END = re.compile(r"[.!?;\n]\s|[。！？\n]")
_FILLERS = frozenset(normal("a an the of to in on at for and or with my me i is be").split())
_ENDINGS = re.compile(r"(?<=\w\w\w)(?:ing|ed|es|ly|s|e|y|ies)$")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_MONTHS = "january february march april may june july august september october november december"
_DATES = f"{_MONTHS} monday tuesday wednesday thursday friday saturday sunday"
_MONTH = _any_of(_MONTHS)
_ISO_DAY = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b")
_CALENDAR = _any_of(rf"{_DATES} \d\d?(?:st|nd|rd|th)? \d{{4}}")
_YEAR = re.compile(r"\b\d{4}\b")
_NOT_NAMES = frozenset(f"user assistant key {_DATES}".split())
_POINTS = re.compile(
    _any_of(
        """yes yeah yep yup sure correct right exactly indeed ok okay agreed there it that this
        them those one former latter first second third same still i_do i_am he she they him her
        sí sim oui ja sì tak evet allí ahí allá aquí eso lá isso là y_habite dort da das lì ci
        да там نعم هناك"""
    ).pattern
    + "|はい|そこ|それ|是的|对|那|네|거기|ใช่|ที่นั่น",
    re.I,
)
_ENDS = _any_of(
    r"""no not never \w+n['’]t cannot anymore any_more \w{3,}ed quit\w* left leav\w+ stop\w* sold
    gave given ex former\w* dead lost over end\w* done finish\w* retir\w+ laid let resign\w* went
    divorc\w+ broke\w* split cancel\w* switch\w* mov\w+ drop\w* instead rid replac\w+ chang\w+
    forget ignore scratch wrong mistake was were had out off now single gone outgr\w+ from"""
)
_CORRECTS = _any_of(
    r"""no not never \w+n['’]t sorry actually meant mean misspoke mistake\w* typo wrong\w* oops
    correct\w* rather wait scratch make_that error autocorrect\w*"""
)
_SUPPOSES = _any_of(
    r"if_(?:i|we|only) wish imagine suppose pretend hypothetically what_if should_(?:i|we)"
)
_DENIES = re.compile(r"(?:\bnot|n['’]t|\bnever|\bno longer)(?: \w+){0,3} $", re.I)
_DATED = _any_of(
    rf"""\w*\d\w* {_DATES} jan feb mar apr jun jul aug sept? oct nov dec ago yesterday today tonight
    tomorrow last next since until till for day\w* week\w* month\w* year\w* decade\w* fortnight
    spring summer autumn fall winter christmas easter morning evening night"""
)
_ASKS_TO_KEEP = _any_of(
    r"remember\w* forget note mind important pin save store keep reference memori[sz]e"
)
_SMALL_TALK = (
    WORDS["function_word"]
    | WORDS["vague"]
    | set(_WORD.findall("hi hello hey thanks thank ok okay oh m d ll ve re don t cool need help"))
) - set(_WORD.findall("yes no one first second right both neither never always may"))
"""Less the words that can be the whole answer to a question."""


def checked(claim: Claim, batch: Batch) -> Claim:
    """The claim less whatever is made up. If that is its value, it loses its quote, so that
    grounding refuses it and counts it."""
    turn = _quoted_turn(claim, batch)
    if turn is None:
        return claim
    claim, english = replace(claim, turn_id=turn.id), is_english(turn.text) is not False
    sources = list(_background(turn, batch))
    background = "\n".join([*(text for text, _ in sources), f"{turn.name or ''} {turn.text}"])
    if not _is_borne_out(claim, turn.text, background, english):
        return replace(claim, quote="")
    if english and claim.change == "correct" and not _CORRECTS.search(turn.text):
        claim = replace(claim, change="state", replaces=None)
    if english and not _DATED.search(turn.text):
        claim = replace(claim, valid_from=None, valid_to=None)
    if english and not _ASKS_TO_KEEP.search(turn.text):
        claim = replace(claim, pinned=False)
    invents = english and _new_names(claim.text, background)
    if invents or not (claim.text and says(claim.text, claim.value, english)):
        claim = replace(claim, text=_plain_text(claim))
    return _with_sources(claim, f"{turn.name or ''} {turn.text}", sources, english)


def says(text: str, value: str, english: bool = True) -> bool:
    """Whether the text has all of the value's names and numbers, and most of its other words."""
    folded = normal(text)
    words = {_ENDINGS.sub("", word) for word in _WORD.findall(folded)}
    words.update(str(n) for n, name in enumerate(_NUMBERS) if _ENDINGS.sub("", name) in words)

    def has(word: str) -> bool:
        if not word.isascii() and not re.search("[a-zа-яα-ω]", word):
            return word in folded  # a script that joins its words, or their prefixes
        if _ENDINGS.sub("", word) in words:
            return True
        # Many languages inflect names: "w Warszawie" says "Warszawa".
        inflects = not english and len(word) > 3 and not word.isdigit()
        return inflects and any(other.startswith(word[: max(4, len(word) - 2)]) for other in words)

    wanted = [(word, one) for word in value.split() for one in _WORD.findall(normal(word))]
    wanted = [pair for pair in wanted if pair[1] not in _FILLERS] or wanted
    missing = [word for word, one in wanted if not has(one)]
    if len(wanted) > 3 and missing[:1] == value.split()[:1]:
        missing[:1] = map(str.lower, missing[:1])  # the capital only starts a sentence
    specific = any(word[0].isupper() or re.search(r"\d", word) for word in missing)
    return not specific and 2 * len(missing) < max(len(wanted), 1)


def is_summary_of(text: str, document: str) -> bool:
    """False for an echo of the document, and for a story about people and places not in it."""
    if text.startswith(("{", "[{", "```")) or '"role":' in text:
        return False
    new, names = _new_names(text, document), set(_NAME.findall(text))
    return not (is_english(text) and len(new) > 1 and 2 * len(new) >= len(names))


def _quoted_turn(claim: Claim, batch: Batch) -> Utterance | None:
    """As in grounding, the quote decides where the label is another user turn's."""
    spoken = {turn.id: turn for turn in batch.turns if turn.role == "user"}
    if (named := spoken.get(claim.turn_id)) is None:
        return None
    quote = normal(claim.quote)
    return next((turn for turn in (named, *spoken.values()) if quote in normal(turn.text)), named)


def _background(turn: Utterance, batch: Batch) -> Iterator[Source]:
    """All else that the speaker could have had in mind, the nearest last."""
    for fact in batch.facts:
        yield f"{fact.about} {fact.value}", fact.turn_ids[:1]
    for one in (*batch.preceding, *takewhile(lambda one: one is not turn, batch.turns)):
        yield f"{one.name or ''} {one.text}", [one.id]


def _with_sources(claim: Claim, said: str, sources: list[Source], english: bool) -> Claim:
    """Erasing a turn must take each value and name that was borrowed from it, in any spelling."""
    drawn = list(claim.draws_on)
    for words in (claim.value, *sorted(_new_names(claim.text, said))):
        if not says(said, words, english):
            lenders = [ids for text, ids in sources if says(text, words, english)]
            if lenders and not any(set(ids) & set(drawn) for ids in lenders):
                drawn += lenders[-1]
    return replace(claim, draws_on=tuple(drawn))


def _is_borne_out(claim: Claim, said: str, background: str, english: bool) -> bool:
    about = claim.about
    relation = not english and about.islower()  # it may be named in English in any language
    if not (about == "user" or relation or says(background, about, english)):
        return False
    if claim.change in ("end", "deny"):
        # "I quit my job" need not name the employer.
        return says(background, claim.value, english) and (not english or bool(_ENDS.search(said)))
    if not _WORD.search(claim.value):
        return bool(claim.value) and claim.value in claim.quote
    if not claim.many and len(said.split()) > 2 and normal(claim.value) == normal(said):
        return claim.kind != "fact" or _answers_question(background.removesuffix(said))
    value, quote, cued = claim.value, claim.quote, english and claim.kind != "instruction"
    if says(quote, _as_said(value, quote), english):
        return not (cued and (_is_not_asserted(claim, said) or _is_vague(value, quote, quote)))
    borrowed = bool(_POINTS.search(quote)) and says(background, value, english)
    return borrowed and not (cued and _is_vague(value, background, value))


def _as_said(value: str, quote: str) -> str:
    """The value without the parts of a date that the model was to work out for itself."""
    spelled = _ISO_DAY.sub(
        lambda day: f"{day[3]} {_MONTHS.split()[int(day[2]) - 1]} {day[1]}", value
    )
    if value in quote or not _MONTH.search(spelled):
        return value
    if _MONTH.search(quote):
        return spelled if _YEAR.search(quote) else _YEAR.sub("", spelled)
    return _CALENDAR.sub("", spelled) if _DATED.search(quote) else value


def _answers_question(before: str) -> bool:
    """Only then is a whole turn one value. Otherwise the model has just copied it."""
    return bool(re.search(r"[?？؟]", before[-300:]))


def _is_not_asserted(claim: Claim, said: str) -> bool:
    """The value stands in a question, a supposition or a denial."""
    start = max(0, said.lower().find(claim.quote.lower()))
    at = said.lower().find(claim.value.lower(), start)
    before = _SENTENCE_END.split(said[: max(start, at)])[-1]
    asks = claim.quote.rstrip().endswith("?") and not re.search(r"\b(?:I|my|we)\b", claim.quote)
    denied = at >= 0 and not claim.many and claim.kind == "fact" and _DENIES.search(before)
    return bool(asks or denied or _SUPPOSES.search(before.rpartition(", but ")[2]))


def _is_vague(value: str, source: str, around: str) -> bool:
    """It means nothing outside its conversation: it only points, or small talk is all `around`."""
    plain = _PLAIN_CAPITAL.sub(lambda found: found[0].lower(), source)
    if value.lower() not in plain or value.isupper():
        return False  # a name, such as "The Who"
    points = value.lower().split()[0] in WORDS["pointer"] and not _DATED.search(value)
    return points or _SMALL_TALK.issuperset(_WORD.findall(around.lower()))


def _new_names(text: str, source: str) -> set[str]:
    known = normal(source)
    names = (name for name in _NAME.findall(text) if name.lower() not in _NOT_NAMES)
    return {name for name in names if normal(name).removesuffix("s") not in known}


def _plain_text(claim: Claim) -> str:
    who = "The user" if claim.about == "user" else claim.about
    text = f"{who}'s {claim.attribute.replace('_', ' ')}: {claim.value}".rstrip(": .") + "."
    return f"No longer true. {text}" if claim.change in ("end", "deny") else text
