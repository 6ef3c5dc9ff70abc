"""Reduces what follows a subject to one plain form: "have still been living in" is "live in"."""

from typing import NamedTuple

from turnlog.language.rules.grammar import PREDICATES, WORDS, cue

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


def _forms(verb: str) -> tuple[str, ...]:
    stem = verb.removesuffix("e")
    return f"{stem}ing", f"{verb}{verb[-1]}ing", f"{stem}ed", f"{verb[:-1]}ied"


_LASTING = {form: verb for verb in WORDS["lasting_verb"] for form in _forms(verb)}
_HABITS = {form: verb for verb in (*PREDICATES, "be") for form in _forms(verb)[:2]} | {
    "being": "be"
}
_PRESENT = {
    form: verb for verb in PREDICATES for form in (f"{verb}s", f"{verb}es", f"{verb[:-1]}ies")
}


def read(clause: str) -> Predicate | None:
    """The predicate, unless its tense or mood states nothing that the patterns know."""
    marks, words = _chain(clause.split(" "))
    if not words:
        return None
    word, rest = words[0].lower(), " ".join(words[1:])
    if not marks.isdisjoint(WORDS["modal"]):
        return _modal(marks, words)
    if "was" in marks or "were" in marks:
        return Predicate("was", " ".join(words), marks, past=True)
    if word in ("enjoying", "loving", "liking", "hating") and "been" not in marks:
        return None  # of the moment
    if word in _LASTING and _lasts(word, rest, marks):
        return Predicate(_LASTING[word], rest, marks)
    if word in _HABITS and not marks.isdisjoint(_STOPS):
        return Predicate(_HABITS[word], rest, marks)
    if word in WORDS["past_verb"] and (marks.isdisjoint(_BE) or _is_has(word, marks)):
        if word == "got" and not marks.isdisjoint(_HAVE) and "just" not in marks:
            return Predicate("have", rest, marks)
        return Predicate(word, rest, marks, past=True)
    if not marks.isdisjoint(_BE):
        return Predicate("be", " ".join(words), marks)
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
        word, following = words[position].lower().rstrip(","), words[position + 1].lower()
        pair = f"{word} {following}"
        if pair == "used to" and not marks.isdisjoint(_BE):
            break
        if pair in _CHAIN or (pair in _STOPS and _is_habit(words[position + 2 :])):
            marks.add(pair)
            position += 2
        elif (
            word in _CHAIN
            or _is_adverb(word, following)
            or (word in _STOPS and following in _HABITS)
        ):
            marks.add(word)
            position += 1
        elif word in ("started", "began") and following in _LASTING:
            marks.add("started")
            position += 1
        else:
            break
    return frozenset(marks), words[position:]


def _is_adverb(word: str, following: str) -> bool:
    return word.endswith("ly") and following in PREDICATES and word not in WORDS["not_adverb"]


def _is_habit(words: list[str]) -> bool:
    return bool(words) and words[0].lower() in _HABITS


def _is_has(word: str, marks: frozenset[str]) -> bool:
    return "'s" in marks and word not in ("married", "retired")


def _lasts(word: str, rest: str, marks: frozenset[str]) -> bool:
    if word.endswith("ing"):
        return "started" in marks or not marks.isdisjoint(_BE)
    # "I have lived in Rome" is over, unless it says for how long.
    span = "always" in marks or "never" in marks or cue("duration").search(rest)
    return bool(span) and ("never" in marks or not marks.isdisjoint(_HAVE))


def _modal(marks: frozenset[str], words: list[str]) -> Predicate | None:
    if (
        not marks.isdisjoint(("might", "may"))
        and "be" in marks
        and cue("intolerant").match(words[0])
    ):
        return Predicate("be", " ".join(words), marks)
    for modal in ("can", "would"):
        if modal in marks:
            return Predicate(modal, " ".join(["have"] * ("have" in marks) + words), marks)
    return None
