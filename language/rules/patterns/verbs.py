"""Reduces what follows a subject to one plain form: "have still been living in" is "live in"."""

from typing import NamedTuple

from turnlog.language.rules.grammar import PREDICATES, WORDS

_BE = frozenset({"am", "is", "are", "'s", "been", "be"})
_HAVE = frozenset({"have", "has"})
_HELPERS = _BE | _HAVE | {"do", "does", "did", "had", "was", "were"}
_NEGATIONS = frozenset({"not", "never", "no longer"})
_STOPS = frozenset({"stopped", "quit", "gave up", "given up"})
_CHAIN = WORDS["adverb"] | WORDS["modal"] | _HELPERS | _NEGATIONS | {"used to"}


class Predicate(NamedTuple):
    verb: str
    rest: str
    marks: frozenset[str]
    """The helpers, adverbs and negations that came before the verb."""
    past: bool = False

    @property
    def negated(self) -> bool:
        return not self.marks.isdisjoint(_NEGATIONS)

    @property
    def over(self) -> bool:
        return "used to" in self.marks or not self.marks.isdisjoint(_STOPS)

    @property
    def perfect(self) -> bool:
        return not self.marks.isdisjoint(_HAVE)


def _forms(verb: str) -> tuple[str, ...]:
    stem = verb.removesuffix("e")
    return f"{stem}ing", f"{verb}{verb[-1]}ing", f"{stem}ed", f"{verb[:-1]}ied"


_LASTING = {form: verb for verb in WORDS["lasting_verb"] for form in _forms(verb)}
_HABITS = {form: verb for verb in PREDICATES for form in _forms(verb)[:2]} | {"being": "be"}
_PRESENT = {
    form: verb for verb in PREDICATES for form in (f"{verb}s", f"{verb}es", f"{verb[:-1]}ies")
}
_PAST = {verb for verb in PREDICATES if verb.endswith("ed") or verb in WORDS["irregular_past"]}
_PARTICIPLES = WORDS["participle"].intersection(PREDICATES) | {"come"}


def read(clause: str, lasted: bool) -> Predicate | None:
    """The predicate, unless its tense or mood states nothing that the patterns know.

    `lasted` says that the clause tells for how long. Without that, "I have lived in Rome" is over.
    """
    marks, words = _chain(clause.split(" "))
    word, rest = words[0].lower(), " ".join(words[1:])
    if not marks.isdisjoint(WORDS["modal"]):
        return _modal(marks, words)
    if "was" in marks or "were" in marks:
        return Predicate("was", " ".join(words), marks, past=True)
    if word in ("enjoying", "loving", "liking", "hating") and not marks & _STOPS:
        return None  # of the moment
    if word in _LASTING and _lasts(word, marks, lasted):
        # "I never lived there" denies the past as "I have never lived there" does.
        return Predicate(_LASTING[word], rest, marks | ({"have"} if word[-2:] == "ed" else set()))
    if word in _HABITS and not marks.isdisjoint(_STOPS):
        return Predicate(_HABITS[word], rest, marks)
    if word == "retired" and not (rest or marks & _BE):
        return Predicate("be", word, marks, past=True)
    past = word in _PAST or (word in _PARTICIPLES and not marks.isdisjoint(_HAVE))
    if past and (marks.isdisjoint(_BE) or _is_has(word, marks)):
        if word == "got" and not marks.isdisjoint(_HAVE) and "just" not in marks:
            return Predicate("have", rest, marks)
        return Predicate(word, rest, marks, past=True)
    if "been" in marks and not (lasted or word.endswith("ed")):
        return None  # "I have been a nurse" may be over
    if not marks.isdisjoint(_BE):
        return Predicate("be", " ".join(words), marks, past="been" in marks and not lasted)
    if "had" in marks or ("did" in marks and "not" in marks):
        return None
    if not marks.isdisjoint(_HAVE):
        return Predicate("have", " ".join(words), marks)
    verb = word if word in PREDICATES else _PRESENT.get(word)
    if verb:
        return Predicate(verb, rest, marks)
    return Predicate("do", " ".join(words), marks) if "do" in marks else None


def _chain(words: list[str]) -> tuple[frozenset[str], list[str]]:
    marks: set[str] = set()
    position = 0
    while position < len(words) - 1:
        word, following = words[position].lower(), words[position + 1].lower()
        pair = f"{word} {following}"
        if pair == "used to" and not marks.isdisjoint(_BE):
            break
        third = words[position + 2].lower() if position + 2 < len(words) else ""
        if third and (pair in _CHAIN or (pair in _STOPS and third in _HABITS)):
            marks.add(pair)
            position += 2
        elif word in _CHAIN or (word in _STOPS and following in _HABITS and third):
            marks.add(word)
            position += 1
        elif word in ("started", "began") and following in _LASTING:
            marks.add("started")
            position += 1
        else:
            break
    return frozenset(marks), words[position:]


def _is_has(word: str, marks: frozenset[str]) -> bool:
    return "'s" in marks and word not in ("married", "retired")


def _lasts(word: str, marks: frozenset[str], lasted: bool) -> bool:
    if word.endswith("ing"):
        return "started" in marks or not marks.isdisjoint(_BE)
    return "never" in marks or ((lasted or "always" in marks) and not marks.isdisjoint(_HAVE))


def _modal(marks: frozenset[str], words: list[str]) -> Predicate | None:
    if marks & {"might", "may"} and "be" in marks and words[0] in ("allergic", "intolerant"):
        return Predicate("be", " ".join(words), marks)
    for modal in ("can", "would"):
        if modal in marks:
            return Predicate(modal, " ".join(["have"] * ("have" in marks) + words), marks)
    return None
