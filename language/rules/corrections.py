"""Reads changes that leave their subject to the conversation: "I meant Houston, not Dallas"."""

from msgspec.structs import replace

from turnlog.language.rules.grammar import cue
from turnlog.language.rules.sentences import Sentence
from turnlog.schemas.claim import Claim


def swap(base: Claim, sentence: Sentence, name: str | None) -> Claim | None:
    """Linking gives the claim the attribute of whichever fact has the old value."""
    text = sentence.text
    if sentence.asks or not (" not " in text or " meant " in text):
        return None
    match = cue("swap_new_first").fullmatch(text) or cue("swap_old_first").fullmatch(text)
    context = f"{sentence.before}. {text}"
    if not match or not (cue("misspoke").search(context) or cue("apology").search(context)):
        return None
    meant = f"{name or 'The user'} meant {match['new']}."
    return replace(base, value=match["new"], text=meant, change="correct", replaces=match["old"])


def left_there(text: str, before: str) -> str | None:
    """ "I no longer work there", with the only place that the turn before it names."""
    left = cue("left_there").fullmatch(text)
    places = set(cue("at_a_place").findall(before)) if left else set()
    if not left or len(places) != 1:
        return None
    return f"I no longer {'work at' if left['work'] else 'live in'} {places.pop().rstrip('.')}"
