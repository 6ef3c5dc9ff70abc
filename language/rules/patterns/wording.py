"""Writes a finding as a sentence."""

import re

from turnlog.language.rules.grammar import ATTRIBUTES, USER, WORDS, cue
from turnlog.language.rules.patterns.findings import Finding
from turnlog.language.rules.wording import article

_MINE = re.compile(r"\b(?:my|our)\b")


def wording(finding: Finding, name: str | None, holds: bool) -> str:
    who, about = name or "The user", finding.clause.about
    if about != USER:
        who = about if about.istitle() else f"{who}'s {about}"
    if not finding.value:
        return f"{who} no longer has any {finding.attribute.replace('_', ' ')}."
    attribute = ATTRIBUTES[finding.attribute]
    template, value = finding.text or attribute.text, finding.value
    if value.lower().rpartition(" ")[2] in WORDS["pupil"]:
        template = template.replace("works as", "is")
    if attribute.kind != "instruction":
        value = _MINE.sub("their", value)
    if template.endswith(("likes {value}", "prefers {value}", " at {value}", " in {value}")):
        value = _small_word(finding) + value
    purpose = cue("purpose").match(finding.tail)
    text = template.format(
        who=who,
        value=value,
        a=article(value),
        topic=finding.topic,
        purpose=f" {_MINE.sub('their', purpose[0])}" if purpose else "",
    )
    return f"{text}." if holds else f"No longer true: {text}."


def _small_word(finding: Finding) -> str:
    """The "to" of "I like to swim", or the "a" of "I work at a bank"."""
    before, found, _ = finding.clause.words.partition(finding.value)
    # In "I am a cat fan" the article belongs to the fan.
    is_object = found and not cue("fan").match(finding.tail)
    word = cue("before_value").search(before[-12:]) if is_object else None
    return (word["to"] or word["article"]).lower() if word else ""
