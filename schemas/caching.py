"""Two small caches for the paths that run for every word, passage or query."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LONGEST_WORD, _MOST_WORDS = 40, 50_000
_WORD_CACHES: list[dict[str, Any]] = []


class WordCache(dict[str, T]):
    """What a function makes of each word. Most words recur, and a hit here runs no Python."""

    def __init__(self, read: Callable[[str], T]) -> None:
        self._read = read
        _WORD_CACHES.append(self)

    def __missing__(self, word: str) -> T:
        found = self._read(word)
        if len(self) >= _MOST_WORDS:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = found
        return found


def clear_word_caches() -> None:
    """They hold users' words, so a purge empties them."""
    for cache in _WORD_CACHES:
        cache.clear()


class lazy(Generic[T]):
    """`cached_property` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make, self._name, self.__doc__ = make, make.__name__, make.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        made = instance.__dict__[self._name] = self._make(instance)
        return made
