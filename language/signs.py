"""English words that show what a turn is doing: changing, correcting, dating or only chatting.

Each list is generous. Its absence rules something out, and its presence proves nothing.
"""

import re

from turnlog.language.dates import CALENDAR_NAMES
from turnlog.language.english import CHANGE
from turnlog.language.words import FILLER_TERMS, fold, terms


def any_of(words: str) -> re.Pattern[str]:
    """Matches whole words in any case. An underscore stands for a space."""
    return re.compile(rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b", re.I)


_BEGINS = any_of(
    r"""now since switch\w* chang\w+ mov(?:es?|ing) reloc\w+ settl\w+ start\w* join\w* became
    promot\w+ hired turned actually meant instead new_(?:job|home|name)\w*"""
)
_ENDS = any_of(
    r"""no not never \w+n['’]t cannot \w{3,}ed quit\w* leav\w+ stop\w* gave given ex former\w* dead
    over end\w* done finish\w* retir\w+ laid let resign\w* went divorc\w+ broke\w* split switch\w*
    mov\w+ drop\w* instead rid replac\w+ chang\w+ forget ignore scratch wrong mistake was were had
    out off now single gone outgr\w+ from"""
)
CORRECTS = any_of(
    r"""no not never \w+n['’]t sorry actually meant mean misspoke mistake\w* typo wrong\w* oops
    correct\w* rather wait scratch make_that error autocorrect\w*"""
)
DATED = any_of(
    rf"""\w*\d\w* {" ".join(sorted(CALENDAR_NAMES))} jan feb mar apr jun jul aug sept? oct nov dec
    ago yesterday today tonight tomorrow last next since until till for day\w* week\w* month\w*
    year\w* decade\w* fortnight christmas easter morning evening night"""
)
ASKS_TO_KEEP = any_of(
    r"remember\w* forget note mind important pin save store keep reference memori[sz]e"
)
POINTS = re.compile(
    any_of(
        """yes yeah yep yup sure correct right exactly indeed ok okay agreed there it that this
        them those one former latter first second third same still i_do i_am he she they him her
        sí sim oui ja sì tak evet allí ahí allá aquí eso lá isso là y_habite dort da das lì ci
        да там نعم هناك"""
    ).pattern
    + "|はい|そこ|それ|是的|对|那|네|거기|ใช่|ที่นั่น",
    re.I,
)
"""The text agrees with something said before, or refers to it. This one is not only English."""

_PLEASANTRIES = """
    awesome bye cool glad good got great hello help hi lol morning nice right see sounds welcome wow
"""
_SMALL_TALK = FILLER_TERMS | frozenset(terms(_PLEASANTRIES))


def tells_of_change(text: str) -> bool:
    return bool(CHANGE.search(fold(text)) or _BEGINS.search(text))


def tells_of_ending(text: str) -> bool:
    return bool(CHANGE.search(fold(text)) or _ENDS.search(text))


def telling_terms(text: str) -> frozenset[str]:
    """The text's terms, less fillers and pleasantries. Small talk has none."""
    return frozenset(terms(text)) - _SMALL_TALK
