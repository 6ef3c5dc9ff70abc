"""Writes a finding as a sentence, in the speaker's own words wherever those state it."""

import re

from turnlog.language.rules.grammar import ATTRIBUTES, USER, WORDS, cue
from turnlog.language.rules.patterns.findings import Finding
from turnlog.language.rules.wording import agreeing, article, of_others, third_person


def wording(finding: Finding, name: str | None, holds: bool) -> str:
    who, about = name or "The user", finding.reading.subject.about
    if about != USER:
        who = about if about.istitle() else f"{who}'s {about}"
    if not finding.value.text:
        return f"{who} no longer has any {finding.value.attribute.replace('_', ' ')}."
    if finding.pattern.as_said:
        text = third_person(_with_its_item(finding, finding.reading.parts.core), name)[:-1]
    else:
        text = _as_said(finding, who) if holds and _states_it(finding) else _restated(finding, who)
    how = finding.reading.parts.how
    text = f"{text} {of_others(how)}" if how else text
    return f"{text.removesuffix('.')}." if holds else f"No longer true: {text}."


def _states_it(finding: Finding) -> bool:
    """ "I moved to Rome" only implies the fact, and "a nurse at Acme" is two that can end apart."""
    reading = finding.reading
    if not reading.predicate or reading.past or finding.pattern.restate:
        return False
    filled = sum(finding.match[slot.group] is not None for slot in finding.pattern.slots)
    began = reading.marks & {"started", "been"} or cue("duration").search(reading.parts.when)
    return filled == 1 and reading.subject.spoken and not began


def _as_said(finding: Finding, who: str) -> str:
    subject, predicate = finding.reading.subject, finding.reading.predicate
    assert predicate
    split = len(subject.words) - len(predicate.rest)
    verb = cue("passing_adverb").sub("", subject.words[:split].lower()).replace("'s ", "is ")
    rest = of_others(_with_its_item(finding, predicate.rest))
    return f"{who} {verb if subject.is_plural else agreeing(verb)}{rest}"


def _with_its_item(finding: Finding, words: str) -> str:
    """The words with only the finding's own item in place of a list."""
    before, listed, after = words.rpartition(finding.match[finding.group])
    return f"{before}{finding.value.said}{after}" if listed else words


def _restated(finding: Finding, who: str) -> str:
    template, value = ATTRIBUTES[finding.value.attribute].text, finding.value
    if value.text.lower().rpartition(" ")[2] in WORDS["pupil"]:
        template = template.replace("works as", "is")
    if value.text.startswith("not to "):
        template = template.replace("decided to", "decided")
    if finding.reading.subject.is_plural:
        template = re.sub(r"(?<=^\{who\} )\w+", lambda verb: _plural(verb[0]), template)
    return template.format(
        who=who,
        value=of_others(value.text if "{a}" in template else value.said),
        a=article(value.text),
        topic=finding.part("topic").lower(),
        purpose=of_others(finding.part("purpose")),
    )


def _plural(verb: str) -> str:
    irregular = {"is": "are", "was": "were", "has": "have", "studies": "study", "teaches": "teach"}
    return irregular.get(verb, verb.removesuffix("s"))
