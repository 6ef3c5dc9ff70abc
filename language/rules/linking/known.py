"""What a user has said so far, in the form in which a new claim is compared with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from turnlog.language.rules.figures import Figure, figures
from turnlog.language.rules.grammar import ATTRIBUTES, USER
from turnlog.language.rules.instructions.rule import Rule, analysed
from turnlog.language.rules.stems import stem, stems
from turnlog.schemas.claim import Claim
from turnlog.schemas.values import normal, overlaps

RECENT = 6
"""How many turns back "it" or "instead" can point."""
_MOST_VALUES = 1000
_MOST_ALIKE = 200
_MOST_RULES = 30
_RULES = ("instruction", "reply_language")
_ANYONE = ""
ANY_DAY = date(2000, 1, 1)


@dataclass(eq=False)
class Said:
    claim: Claim
    at: datetime
    turn: int
    """How many turns came before its own."""
    origin: Claim
    """The claim whose words it has, which is itself unless it only gave a new figure."""

    def saying(self, claim: Claim) -> "Said":
        return Said(claim, self.at, self.turn, claim)

    @cached_property
    def figure(self) -> Figure | None:
        return None if self.claim.kind == "instruction" else figure_in(self.claim.value)

    @property
    def measure(self) -> str:
        return self.figure.measure if self.figure else ""

    @cached_property
    def rule(self) -> Rule:
        return analysed(self.claim.value)

    @cached_property
    def is_measure(self) -> bool:
        """Whether the value is a figure, and the attribute names what it is of."""
        name = self.claim.attribute
        other = name in ATTRIBUTES or name.endswith("_name") or name.startswith("favorite_")
        return not other and self.figure is not None

    @cached_property
    def words(self) -> frozenset[str]:
        """What it is about."""
        name = "" if self.claim.attribute in ATTRIBUTES else self.claim.attribute
        if self.is_measure:
            return frozenset(map(stem, name.split("_")))
        return stems(f"{name.replace('_', ' ')} {self.claim.value}")


class Known:
    """The claims that still stand, roughly. The resolver has the last word on what holds when."""

    def __init__(self) -> None:
        self.turns = 0
        """How many turns came before the present one."""
        self.latest: list[Said] = []
        """Of the last turn that stated anything."""
        self._standing: dict[tuple[str, str], dict[str, Said]] = {}
        self._by_word: dict[tuple[str, str], dict[Said, None]] = {}
        self._by_value: dict[tuple[str, str], Said] = {}

    def learn(self, claims: Iterable[tuple[Claim, datetime]]) -> None:
        """Takes claims of the present turn, each with the time at which it was said."""
        for claim, at in sorted(claims, key=lambda pair: pair[0].change in ("state", "correct")):
            if claim.change in ("end", "deny"):
                self._drop(claim, claim.value, at)
            elif claim.kind != "event":
                if self.latest and self.latest[0].turn < self.turns:
                    self.latest = []
                self.latest.append(self._add(claim, at))

    def values(self, about: str, attribute: str, most: int = _MOST_VALUES) -> list[Said]:
        """Latest first."""
        return list(islice(reversed(self._standing.get((about, attribute), {}).values()), most))

    def sharing(self, about: str, words: Iterable[str]) -> list[Said]:
        """Those that have one of these stems, or measure one of them, latest first."""
        alike = (reversed(self._by_word.get((about, word), {})) for word in sorted(words))
        found = dict.fromkeys(said for group in alike for said in islice(group, _MOST_ALIKE))
        return sorted(found, key=lambda said: -said.turn)

    def standing(self, claim: Claim) -> Said | None:
        """The same value of the same attribute."""
        return self._standing.get((claim.about, claim.attribute), {}).get(normal(claim.value))

    def with_value(self, about: str, value: str) -> Said | None:
        """The last claim of this value, even if it no longer stands."""
        return self._by_value.get((about, normal(value)))

    def called(self, name: str) -> list[Said]:
        """The standing names of the people in the user's life who have this one."""
        return list(self._by_word.get((_ANYONE, normal(name)), {}))

    def rules_like(self, about: str, rule: Rule) -> list[Said]:
        """The instructions that could bear on this one, latest first.

        They are those just given, and the latest that share each of its words and choices.
        """
        groups = [self._by_word.get((about, key), {}) for key in _rule_keys(rule)]
        alike = (said for group in groups for said in islice(reversed(group), _MOST_RULES))
        return sorted(dict.fromkeys(alike), key=lambda said: -said.turn)

    def _add(self, claim: Claim, at: datetime) -> Said:
        earlier = self.values(claim.about, claim.attribute) if claim.draws_on else []
        origins = (old.origin for old in earlier if old.origin.turn_id in claim.draws_on)
        said, value = Said(claim, at, self.turns, next(origins, claim)), normal(claim.value)
        self._by_value[claim.about, value] = said
        if claim.replaces:
            self._drop(claim, claim.replaces, at)
        if not claim.many and claim.valid_to is None:
            self._drop(claim, "", at)
        values = self._standing.setdefault((claim.about, claim.attribute), {})
        if value in values:
            self._forget(values.pop(value))
        values[value] = said
        for key in _keys(said):
            self._by_word.setdefault(key, {})[said] = None
        return said

    def _drop(self, claim: Claim, value: str, at: datetime) -> None:
        values, wanted = self._standing.get((claim.about, claim.attribute), {}), normal(value)
        if wanted in values:
            ended = [wanted]
        else:
            ended = [
                held for held in islice(reversed(values), _MOST_ALIKE) if overlaps(held, wanted)
            ]
        for held in ended:
            if values[held].at <= at:
                self._forget(values.pop(held))

    def _forget(self, said: Said) -> None:
        for key in _keys(said):
            self._by_word[key].pop(said, None)


def _keys(said: Said) -> Iterator[tuple[str, str]]:
    claim = said.claim
    words = _rule_keys(said.rule) if claim.attribute in _RULES else said.words
    yield from ((claim.about, word) for word in words)
    if said.measure:
        yield claim.about, f"#{said.measure}"
    if claim.attribute == "name" and claim.about.rpartition("'s ")[2].islower():
        yield from [] if claim.about == USER else [(_ANYONE, normal(claim.value))]


def _rule_keys(rule: Rule) -> list[str]:
    """They open with "!", which no stem does. Every instruction has the first."""
    occasion = " ".join(sorted(rule.condition))
    choices = [f"{name}={when}" for name in rule.options for when in ("*", occasion)]
    words = sorted(rule.action | rule.condition | stems(rule.rejected))
    return [f"!{key}" for key in ("", f"={occasion}", *choices, *words)]


def figure_in(value: str) -> Figure | None:
    return next(iter(figures(value, ANY_DAY, "future")), None)


def drawing_on(claim: Claim, earlier: Claim) -> Claim:
    """For a claim with words of an earlier one, which may itself have them from others."""
    return replace(claim, draws_on=(*claim.draws_on, earlier.turn_id, *earlier.draws_on))


def in_place_of(claim: Claim, old: Claim) -> Claim:
    """The claim's value, under the old one's attribute and in its sentence."""
    text = old.text.replace(old.value, claim.value) if old.value in old.text else claim.text
    taken = replace(claim, attribute=old.attribute, kind=old.kind, many=old.many, text=text)
    return drawing_on(taken, old)


def ending(claim: Claim, old: Said) -> Claim:
    """The claim that this turn ends an earlier one, or says that it never held."""
    was = old.claim
    ended = Claim(
        turn_id=claim.turn_id,
        about=was.about,
        attribute=was.attribute,
        value=was.value,
        text=f"No longer true: {was.text}",
        quote=claim.quote,
        kind=was.kind,
        change="deny" if claim.change == "correct" else "end",
        many=was.many,
        confidence=claim.confidence,
        draws_on=claim.draws_on,
    )
    return drawing_on(ended, was)


def taking_place_of(new: Said, rivals: Iterable[Said]) -> list[Claim]:
    """The new claim and the endings of its rivals. A rival that was said later ends it instead."""
    claim, ended = new.claim, []
    for old in rivals:
        if old.at > new.at:
            drawn = (*claim.draws_on, old.claim.turn_id)
            claim = replace(claim, valid_to=min(old.at, claim.valid_to or old.at), draws_on=drawn)
        elif new.claim.valid_to is None:
            ended.append(ending(new.claim, old))
    return [claim, *ended]
