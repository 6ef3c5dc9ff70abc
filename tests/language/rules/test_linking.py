from datetime import UTC, datetime

from turnlog import Memory
from turnlog.language.rules.instructions.rule import analysed
from turnlog.language.rules.linking.known import Known
from turnlog.schemas.claim import Claim

NOW = datetime(2026, 2, 2, tzinfo=UTC)


def test_an_instruction_is_compared_with_few_others_but_finds_the_oldest():
    rules = [f"Always list item{n} details when I ask about topic{n}" for n in range(400)]
    known = Known()
    for rule in rules:
        claim = Claim(
            turn_id="t", attribute="instruction", value=rule, text=rule, quote=rule, many=True
        )
        known.learn([(claim, NOW)])
        known.turns += 1
    alike = known.rules_like("user", analysed("Never list item0 details when I ask about topic0"))
    assert rules[0] in [said.claim.value for said in alike]
    assert len(alike) < 40


def test_what_is_linked_by_a_name_or_keeps_a_period_cites_the_earlier_turn(tmp_path):
    said = {
        "name": "My son is called Tobiah.",
        "age": "Tobiah turned 9.",
        "rent": "My rent is $800 a month.",
        "rise": "Rent went up to $850.",
    }
    with Memory.open(tmp_path, embedder="none") as memory:
        memory.add(
            [{"id": id, "user_id": "u", "role": "user", "content": t} for id, t in said.items()]
        )
        memory.wait()
        cited = {fact.text: set(fact.turn_ids) for fact in memory.facts(user_id="u")}
    assert cited["The user's son Tobiah is 9 years old."] == {"name", "age"}
    assert cited["The user's rent is now $850 a month."] == {"rent", "rise"}
