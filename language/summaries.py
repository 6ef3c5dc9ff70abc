"""Summaries and profiles made by choosing and counting, with no model and no clock."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from turnlog.language import passages
from turnlog.language.signs import telling_terms
from turnlog.schemas.events import SummaryKind
from turnlog.schemas.extraction import Batch, Draft, Utterance
from turnlog.schemas.results import Fact
from turnlog.schemas.tokens import count_tokens

_MASKS = ("[secret]", "[held for review]")
_LONGEST = 240  # bytes of one sentence
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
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
        for start, end in passages.sentences(turn.text, 0, len(turn.text)):
            if not _masked(whole := turn.text[start:end]):
                yield from ((turn, text) for text in _parts(" ".join(whole.split())))


def _sentences(turns: Iterable[Utterance]) -> list[_Sentence]:
    found: list[_Sentence] = []
    for turn, text in _split(turns):
        words = (piece.strip(" .,;:!?()…。") for piece in _PIECE.findall(text))
        values = frozenset(word for word in words if _EXACT.search(word))
        if (terms := telling_terms(text)) or values:
            found.append(_Sentence(len(found), turn, text, terms, values))
    return found


def _choose(
    sentences: Sequence[_Sentence], *, most: int, tokens: int, exactness: float
) -> list[_Sentence]:
    """Take, again and again, the sentence that adds the most that is central or exact."""
    counts = Counter(term for sentence in sentences for term in sentence.terms)
    weights = {term: 1 + math.log(count) for term, count in counts.items()}
    costs = [
        count_tokens(f"0000-00-00 {_speaker(sentence.turn)}: {sentence.text}")
        for sentence in sentences
    ]
    decisions = {sentence.place for sentence in sentences if _DECISION.search(sentence.text)}
    said: set[str] = set()
    kept: set[str] = set()

    def worth(sentence: _Sentence) -> float:
        fresh, values = sentence.terms - said, sentence.values - kept
        if not values and len(fresh) * 3 <= len(sentence.terms):
            return 0
        central = math.fsum(weights[term] for term in fresh) / math.sqrt(costs[sentence.place])
        exact = min(len(values), 3) + 2 * (sentence.place in decisions)
        voice = 1 if sentence.turn.role == "user" else 0.6
        return (min(central, 5) + exactness * exact) * voice * (0.7 if "?" in sentence.text else 1)

    chosen: list[_Sentence] = []
    pool = sorted(sentences, key=worth, reverse=True)[:400]
    while len(chosen) < most:
        pool = [
            sentence for sentence in pool if costs[sentence.place] <= tokens and worth(sentence) > 0
        ]
        if not pool:
            break
        best = max(pool, key=worth)
        chosen.append(best)
        said |= best.terms
        kept |= best.values
        tokens -= costs[best.place]
    return sorted(chosen, key=lambda sentence: sentence.place)


def _speaker(turn: Utterance) -> str:
    return turn.name if turn.name and turn.role == "user" else turn.role.capitalize()


def _quoted(sentences: Sequence[_Sentence], *, dated: bool = False) -> Draft:
    lines: dict[str, str] = {}
    for sentence in sentences:
        day = f"{sentence.turn.timestamp:%Y-%m-%d} " if dated else ""
        before = lines.get(sentence.turn.id, f"{day}{_speaker(sentence.turn)}:")
        lines[sentence.turn.id] = f"{before} {sentence.text}"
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
        codes = sum(bool(_CODE.search(turn.text)) for turn in own) >= 2
        habits = " ".join(["Works with code."] * codes + _requests(own))
        line = f"{name}: {habits}" if len(speakers) > 1 and name else habits
        if habits and count >= 3 and count_tokens("\n".join([*lines, line])) < 480:
            lines.append(line)
            turn_ids += [turn.id for turn in own]
    return Draft("\n".join(lines), turn_ids)


def _named(patterns: dict[str, str], text: str) -> list[str]:
    if not re.search("|".join(patterns.values()), text):  # one pass settles most texts
        return []
    return [label for label, pattern in patterns.items() if re.search(pattern, text)]


def _requests(turns: Sequence[Utterance]) -> list[str]:
    """What was asked for more than once. A format that was later turned down is left out."""
    said = [
        (text, bool(_REQUEST.search(text) and not _STANDING.search(text)))
        for _, text in _split(turns)
    ]
    formats: Counter[str] = Counter()
    for text, asks in said:
        for label in _named(_FORMATS, text.casefold()):
            formats[label] = 0 if _NEGATION.search(text.casefold()) else formats[label] + asks
    requests = [text.casefold() for text, asks in said if asks]
    tasks = Counter(label for text in requests for label in _named(_TASKS, text))
    return [*_often("Has asked for", formats), *_often("Recurring tasks:", tasks)]


def _often(opening: str, counts: Counter[str]) -> list[str]:
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    labels = [label for label in ranked if counts[label] >= 2][:6]
    return [f"{opening} {', '.join(labels)}."] if labels else []
