"""Finds the sentences in which a user tells something, as against asking, ordering or greeting.

The filter is generous. A statement is only ever ranked and shown, so a needless one costs a
little room, while a missed one costs a memory.
"""

import re
from collections.abc import Iterator

from turnlog.language.english import CHANGE
from turnlog.language.passages import sentences
from turnlog.language.words import FILLER_TERMS, terms
from turnlog.schemas.reading import Stretch

_LONGEST, _SHORTEST_PART = 320, 80
_JOINT = re.compile(r"(?s).*(?:[,;，、；]\s*|\s(?=(?:and|but|so|anyway|because|then) ))")
_SPACE = re.compile(r"(?s).*\s")
_CLAUSE = re.compile(r"[,;:] | [-–—] | (?=(?:but|because|since|as|so|and) (?:i|my|we|our)\b)")
_LEAD_IN = (
    r"\W*(?:(?:ok(?:ay)?|k|so|and|but|also|now|then|oh|well|hi|hey|hello|hmm+|btw|anyway|just"
    r"|please|pls|kindly|great|thanks|yes|yeah|no|nah|sorry|by the way)\W+)*"
)
_AUXILIARY = "(?:is|are|was|were|do|does|did|can|could|should|would|will|shall|may|am|has|have)"
_ASKS = re.compile(
    rf"{_LEAD_IN}(?:(?:what|who|how|why|which|where)(?:'?s)?\b(?! (?:i|we|a) )|when {_AUXILIARY}\b"
    rf"|(?:is|are|does|can|could|should|would|will|shall|may|do|did)(?:n'?t)? "
    r"(?:i|we|you|u|ya|it|there|this|that|they|an?|my|our)\b|have (?:you|u)\b|any \w+ (?:on|for)\b)"
)
_ORDERS = re.compile(
    rf"{_LEAD_IN}(?:write|rewrite|explain|tell|give|show|list|make|create|generate|draft|describe"
    r"|translate|summari[sz]e|fix|find|help|provide|suggest|recommend|compare|convert|continue"
    r"|complete|calculate|define|identify|select|choose|answer|solve|check|add|remove|rename"
    r"|include|act|say|try|let'?s|let me|i (?:want|need|would like) you)\b(?!:)"
)
_SUPPOSES = re.compile(rf"{_LEAD_IN}(?:what if|suppose|imagine|pretend)\b")
_SETS_THE_SCENE = re.compile(r"(?:when|if|in|for|as|with|using|based|given|according)\b")
_FIRST_PERSON = re.compile(r"\b(?:i|im|ive|my|mine|myself|we|weve|our|ours|us)\b")
# "How do I boil an egg?" says nothing of its speaker, but "What suits my flat feet?" does.
_TELLS_IN_PASSING = re.compile(
    r"\b(?:my|our|i(?:'?m|'?ve)|we(?:'re|'?ve)|(?:i|we) (?:am|are|was|were|have|had|\w+ed)"
    r"|(?:that|since|because|as|given) (?:i|we))\b"
)
_WISH = re.compile(
    r"\b(?:prefer\w*|rather|avoid\w*|(?:dis)?likes?|loves?|enjoy|hates?|detest|despise|refuse"
    r"|averse|aversion|allerg\w+|intoleran\w+|afraid|fear|scared|fan of|never|always|ever|only"
    r"|must|strictly|cannot|(?:ca|do|wo|does)n'?t|no|nothing|not)\b"
)
_SMALL_TALK = FILLER_TERMS | frozenset(
    terms(
        "hello hi hiya morning afternoon evening night good great nice cool awesome perfect lovely "
        "thank thx ty ta cheers bye goodbye later see lol haha wow yep yup nope nah k alright fine "
        "right sounds sound helpful help idea ideas suggestion suggestions tip tips advice much "
        "appreciate got get makes sense will do glad welcome sorry interesting definitely "
        "absolutely exactly true day today lunch brb"
    )
)


def statements(text: str, own: str) -> Iterator[Stretch]:
    """`own` is the text with all that is not the speaker's own words blanked."""
    for start, end in sentences(own, 0, len(own)):
        start = end - len(own[start:end].lstrip())
        for part in _parts(own, start, end):
            if _tells(own[slice(*part)].lower().replace("’", "'"), text[slice(*part)]):
                yield part


def is_personal(text: str) -> bool:
    """Whether the speaker is in it."""
    return bool(_FIRST_PERSON.search(text.lower()))


def is_wish(text: str) -> bool:
    """Whether it may say what someone wants, or cannot have."""
    return bool(_WISH.search(text.lower().replace("’", "'")))


def is_small_talk(text: str) -> bool:
    return _SMALL_TALK.issuperset(terms(text))


def _parts(text: str, start: int, end: int) -> Iterator[Stretch]:
    """Dictation comes with no full stops, so a very long sentence is cut between clauses."""
    while end - start > _LONGEST:
        low, high = start + _SHORTEST_PART, min(start + _LONGEST, end - _SHORTEST_PART)
        gap = _JOINT.match(text, low, high) or _SPACE.match(text, low, high)
        cut = gap.end() if gap else high
        yield start, start + len(text[start:cut].rstrip())
        start = cut
    yield start, end


def _tells(lower: str, said: str) -> bool:
    substance = set(terms(said)) - _SMALL_TALK
    if len(substance) < 2 - bool(_FIRST_PERSON.search(lower)) or _SUPPOSES.match(lower):
        return False
    asks = lower.endswith(("?", "？", "؟")) and not lower.endswith("??")  # that is surprise
    if not (asks or _ASKS.match(lower) or _ORDERS.match(lower)):
        return not lower.endswith(":") or bool(_FIRST_PERSON.search(lower))
    if _TELLS_IN_PASSING.search(lower) or (not asks and CHANGE.search(lower)):
        return True
    # A request may come with its reason: "rename the structs, the short form annoys ops".
    clauses = _CLAUSE.split(lower)[: -1 if asks else None]
    others = (clause for clause in clauses if not (_ASKS.match(clause) or _ORDERS.match(clause)))
    return any(
        (len(clause.split()) > 4 and not _SETS_THE_SCENE.match(clause))
        or (_FIRST_PERSON.search(clause) and not is_small_talk(clause))
        for clause in others
    )
