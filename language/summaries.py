"""Summaries and profiles made by choosing and counting, with no model and no clock."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from turnlog.language.dates import CALENDAR_NAMES
from turnlog.schemas.events import SummaryKind
from turnlog.schemas.extraction import Batch, Draft, Utterance
from turnlog.schemas.results import Fact
from turnlog.schemas.tokens import count_tokens

_MASKS = ("[secret]", "[held for review]")
_LONGEST = 240  # bytes of one sentence
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_BREAK = re.compile(
    r"(?<=[.!?…؟।۔])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\b(?:e\.g|i\.e|Mrs)\.)\s+"
    r"|(?<=[。！？])|\n"
)
# Marks are not \w, so the Indic blocks are named to keep their words whole.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+)")
_PIECE = re.compile(rf"[{_UNSPACED}，、]|[^\s{_UNSPACED}，、]+\s*|\s+")
_EXACT = re.compile(r"\d|\w[@_/\\]\w|\w\.[a-z]{2}")
_DECISION = re.compile(
    r"\b(decid\w+|decision|agreed|chose|go(?:ing)? with|settled on|confirm\w*|deadline"
    r"|resolved|approved|cancell?ed|booked|instead)\b|决定|決定|decidi|décid|entschied|решил",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"[?？؟]$|^(please|help|write|draft|fix|debug|review|explain|summari[sz]e|translate|give|show"
    r"|make|create|list|plan|find|check|use|put|format|answer|reply|keep|always|rewrite)\b",
    re.IGNORECASE,
)
_STANDING = re.compile(r"\b(always|whenever|from now on|going forward)\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w{2,20}(?: [A-Z]\w{1,20}){0,2}")
_NEGATION = re.compile(r"\b(no|not|never|without|stop|avoid|hates?|dislikes?|instead)\b|n['’]t\b")
_FORMATS = {
    "bullet points": r"\bbullet",
    "tables": r"\b(as|in|into) (a )?tables?\b",
    "JSON": r"\b(as|in) json\b",
    "step-by-step answers": r"\bstep.by.step\b",
    "code examples": r"\bcode (examples?|samples?|snippets?)\b",
    "short answers": r"\b(briefly|concise(ly)?|keep it (short|brief)|(short|brief) (answer|repl))",
    "detailed answers": r"\b(in (more )?detail|detailed (answer|expla))",
}
_TASKS = {
    "debugging": r"\b(debug|traceback|stack trace|fix (this|the|my) (\w+ )?(bug|error|code|test))",
    "writing": r"\b(draft|rewrite|proofread|write (an?|the|my))\b",
    "reviews": r"\breview (this|the|my)\b",
    "explanations": r"\bexplain\b",
    "summaries": r"\bsummari[sz]e\b",
    "translation": r"\btranslate\b",
    "planning": r"\b(plan|schedule) (an?|the|my|our)\b",
}
_CODE = re.compile(r"```|`[^`\n]+`|\b\w+\(\)|Traceback \(most")
_COMMON = """a about after again all also always am an and any anything are as at awesome back be
    because been before being but by bye can check cool could day did didn do does doesn doing don
    even explain find for from get give glad go going good got great had has have he hello help her
    here hey hi him his how i if in into is isn it its just keep know let like list ll lol make me
    more morning much my need new nice no not now of oh ok okay on one or our out please re really
    right see she should show so some something sounds still sure tell than thank thanks that the
    their them then there these they thing things think this those time to today too up us use ve
    very want was way we welcome well were what when where which who why will with would wow write
    yeah yes you your"""
_STOP = frozenset(_COMMON.split())


@dataclass(frozen=True, slots=True)
class _Sentence:
    place: int
    turn: Utterance
    text: str
    terms: frozenset[str]
    values: frozenset[str]


class ExtractiveWriter:
    """The offline writer. The same batch always gives the same draft."""

    name = "extractive"

    def write(self, kind: SummaryKind, batch: Batch) -> Draft:
        if kind == "profile":
            return _profile(batch)
        roles = ("user", "assistant", "tool") if kind == "working" else ("user", "assistant")
        sentences = _sentences(turn for turn in batch.turns if turn.role in roles)
        if kind == "working":
            return _quoted(_choose(sentences, most=40, tokens=320, exactness=6))
        if kind == "consolidation":
            return _quoted(_choose(sentences, most=8, tokens=240, exactness=2), dated=True)
        gist = _quoted(_choose(sentences, most=3, tokens=200, exactness=1))
        return _with_facts(gist, batch.facts)


def _masked(text: str) -> bool:
    return any(mask in text for mask in _MASKS)


def _terms(text: str) -> frozenset[str]:
    terms: set[str] = set()
    for unspaced, word in _WORD.findall(text.casefold()):
        terms.update(unspaced[at : at + 2] for at in range(len(unspaced) - 1))
        if len(word) > 1 and word not in _STOP:
            terms.add(word)
    return frozenset(terms)


def _parts(sentence: str) -> list[str]:
    """Cut a long sentence between words, so that no exact value is cut in two."""
    if len(sentence.encode(errors="replace")) <= _LONGEST:
        return [sentence]
    parts, size = [""], 0
    for piece in _PIECE.findall(sentence):
        length = len(piece.encode(errors="replace"))
        if size and size + length > _LONGEST:
            parts[-1] = parts[-1].rstrip() + "…"
            parts.append("…")
            size = 0
        parts[-1] += piece
        size += length
    return parts


def _split(turns: Iterable[Utterance]) -> Iterator[tuple[Utterance, str]]:
    for turn in turns:
        for whole in _BREAK.split(turn.text):
            if not _masked(whole):
                yield from ((turn, text) for text in _parts(" ".join(whole.split())))


def _sentences(turns: Iterable[Utterance]) -> list[_Sentence]:
    found: list[_Sentence] = []
    for turn, text in _split(turns):
        words = (piece.strip(" .,;:!?()…。") for piece in _PIECE.findall(text))
        values = frozenset(word for word in words if _EXACT.search(word))
        if (terms := _terms(text)) or values:
            found.append(_Sentence(len(found), turn, text, terms, values))
    return found


def _choose(
    sentences: Sequence[_Sentence], *, most: int, tokens: int, exactness: float
) -> list[_Sentence]:
    """Take, again and again, the sentence that adds the most that is central or exact."""
    counts = Counter(term for sentence in sentences for term in sentence.terms)
    weights = {term: 1 + math.log(count) for term, count in counts.items()}
    costs = [count_tokens(f"0000-00-00 {_speaker(one.turn)}: {one.text}") for one in sentences]
    decisions = {one.place for one in sentences if _DECISION.search(one.text)}
    said: set[str] = set()
    kept: set[str] = set()

    def worth(one: _Sentence) -> float:
        fresh, values = one.terms - said, one.values - kept
        if not values and len(fresh) * 3 <= len(one.terms):
            return 0
        central = math.fsum(weights[term] for term in fresh) / math.sqrt(costs[one.place])
        exact = min(len(values), 3) + 2 * (one.place in decisions)
        voice = 1 if one.turn.role == "user" else 0.6
        return (min(central, 5) + exactness * exact) * voice * (0.7 if "?" in one.text else 1)

    chosen: list[_Sentence] = []
    pool = sorted(sentences, key=worth, reverse=True)[:400]
    while len(chosen) < most:
        pool = [one for one in pool if costs[one.place] <= tokens and worth(one) > 0]
        if not pool:
            break
        best = max(pool, key=worth)
        chosen.append(best)
        said |= best.terms
        kept |= best.values
        tokens -= costs[best.place]
    return sorted(chosen, key=lambda one: one.place)


def _speaker(turn: Utterance) -> str:
    return turn.name if turn.name and turn.role == "user" else turn.role.capitalize()


def _quoted(sentences: Sequence[_Sentence], *, dated: bool = False) -> Draft:
    lines: dict[str, str] = {}
    for one in sentences:
        day = f"{one.turn.timestamp:%Y-%m-%d} " if dated else ""
        lines[one.turn.id] = f"{lines.get(one.turn.id, f'{day}{_speaker(one.turn)}:')} {one.text}"
    return Draft("\n".join(lines.values()), list(lines))


def _true(facts: Iterable[Fact]) -> list[Fact]:
    untrue = ("corrected", "retracted", "re-extracted")
    return [fact for fact in facts if fact.ended not in untrue and not _masked(fact.text)]


def _with_facts(gist: Draft, facts: Iterable[Fact]) -> Draft:
    texts: list[str] = []
    turn_ids = list(gist.turn_ids)
    for fact in sorted(_true(facts), key=lambda fact: (not fact.pinned, -fact.confidence)):
        if (
            len(texts) < 8
            and fact.text not in texts
            and count_tokens("".join([*texts, fact.text])) < 150
        ):
            texts.append(fact.text)
            turn_ids += fact.turn_ids
    key_facts = f"\nKey facts: {' '.join(texts)}" if texts else ""
    return Draft((gist.text + key_facts).strip(), list(dict.fromkeys(turn_ids)))


def _profile(batch: Batch) -> Draft:
    """Only what an agent can act on. Instructions are served as facts, and end when withdrawn."""
    turns = [turn for turn in batch.turns if turn.role == "user" and turn.text.strip()]
    speakers = Counter(turn.name for turn in turns)
    lines: list[str] = []
    turn_ids: list[str] = []
    for name, count in speakers.most_common(3):
        own = [turn for turn in turns if turn.name == name]
        facts = [fact for fact in batch.facts if fact.about == (name or "user")]
        codes = sum(bool(_CODE.search(turn.text)) for turn in own) >= 2
        habits = " ".join(["Works with code."] * codes + _requests(own, facts))
        line = f"{name}: {habits}" if len(speakers) > 1 and name else habits
        if habits and count >= 3 and count_tokens("\n".join([*lines, line])) < 480:
            lines.append(line)
            turn_ids += [turn.id for turn in own]
    return Draft("\n".join(lines), turn_ids)


def _named(patterns: dict[str, str], text: str) -> list[str]:
    if not re.search("|".join(patterns.values()), text):  # one pass settles most texts
        return []
    return [label for label, pattern in patterns.items() if re.search(pattern, text)]


def _requests(turns: Sequence[Utterance], facts: Sequence[Fact]) -> list[str]:
    """What was asked for more than once. A format that was later turned down is left out."""
    said = [
        (turn.id, text, bool(_REQUEST.search(text) and not _STANDING.search(text)))
        for turn, text in _split(turns)
    ]
    requests = [(id, text) for id, text, asks in said if asks]
    formats: Counter[str] = Counter()
    for _, text, asks in said:
        for label in _named(_FORMATS, text.casefold()):
            formats[label] = 0 if _NEGATION.search(text.casefold()) else formats[label] + asks
    tasks = Counter(label for _, text in requests for label in _named(_TASKS, text.casefold()))
    # A fact's value can change, and the profile would go on repeating it.
    known = _terms(" ".join([*(fact.value for fact in facts), *formats, *CALENDAR_NAMES]))
    mentions = {(name, id) for id, text in requests for name in _NAME.findall(text)}
    topics = Counter(name for name, _ in mentions if _terms(name) - known)
    return [
        *_often("Has asked for", formats, 2),
        *_often("Recurring tasks:", tasks, 2),
        *_often("Often asks about:", topics, 3),
    ]


def _often(opening: str, counts: Counter[str], least: int) -> list[str]:
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    labels = [label for label in ranked if counts[label] >= least][:6]
    return [f"{opening} {', '.join(labels)}."] if labels else []
