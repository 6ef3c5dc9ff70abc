"""Who talks in a memory, and which of them a query names."""

import re
from collections import Counter
from difflib import SequenceMatcher

from turnlog.language.english import STOP_WORDS
from turnlog.language.queries import GREETING
from turnlog.language.words import fold

_MIN_GREETINGS = 2
_OPENING_CHARS = 60
_MIN_LIKENESS = 0.7
_MAX_COMPARED = 8


class Speakers:
    """Numbers each speaker: a name where the turn has one, else a role."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str | None], int] = {}
        self._names: dict[str, set[int]] = {}
        self._greeted: Counter[tuple[str, int]] = Counter()
        self._roles: dict[str, set[int]] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def number(self, role: str, name: str | None) -> int:
        number = self._numbers.get((role, name))
        if number is None:
            number = self._numbers[role, name] = len(self._numbers)
            self._roles.setdefault(role, set()).add(number)
            is_person = role in ("user", "assistant")  # not a tool's name
            for part in re.findall(r"\w\w+", fold(name)) if name and is_person else ():
                if part not in STOP_WORDS:
                    self._names.setdefault(part, set()).add(number)
        return number

    def hear(self, text: str, listener: int) -> None:
        """Learn what a speaker is called from the way that others greet them."""
        for name in map(str.lower, GREETING.findall(text, 0, _OPENING_CHARS)):
            self._greeted[name, listener] += 1
            if self._greeted[name, listener] == _MIN_GREETINGS and name not in STOP_WORDS:
                self._names.setdefault(name, {listener})

    def with_role(self, role: str) -> frozenset[int]:
        return frozenset(self._roles.get(role, ()))

    def named(self, word: str) -> frozenset[int]:
        return frozenset(self._names.get(word, ()))

    def resembling(self, word: str) -> frozenset[int]:
        """The speakers whose name this may shorten, lengthen or misspell."""
        alike = [name for name in self._names if name[0] == word[:1]]
        for name in alike[:_MAX_COMPARED] if len(word) > 2 else ():
            prefix = len(name) > 2 and (name.startswith(word) or word.startswith(name))
            if prefix or SequenceMatcher(None, word, name).ratio() >= _MIN_LIKENESS:
                return self.named(name)
        return frozenset()
