import random

import pytest

from turnlog.schemas import tokens
from turnlog.schemas.tokens import count_tokens

# As cl100k_base counts them.
COUNTED = [
    (
        "We moved the launch to the spring, because the supplier could not "
        "promise the parts in time. Please tell the team, and ask whether "
        "anyone objects.",
        30,
    ),
    (
        "My budget is 3,000 euros, the flight leaves on 2026-03-12 at 07:45, "
        "and the order is ORD-48213.",
        35,
    ),
    (
        'def total(orders):\n    """Sum what is unpaid."""\n    return '
        "sum(order.amount for order in orders if not order.paid)\n",
        27,
    ),
    (
        "const user = await fetch(`/api/users/${id}`).then((r) => r.json());\nif "
        "(!user.isActive) {\n  throw new Error('inactive');\n}\n",
        33,
    ),
    ("我住在北京，在一家软件公司做产品经理。下个月我打算和家人一起去云南旅行。", 36),
    ("这个项目的目标是提高系统的性能。我们需要在下周五之前完成数据库的迁移。", 29),
    ("来週の金曜日に大阪へ出張するので、ホテルを予約してください。", 33),
    ("Я живу в Казани и каждое утро езжу на работу на велосипеде.", 30),
]


@pytest.mark.parametrize(("text", "tokens"), COUNTED)
def test_the_estimate_is_near_a_real_tokenizer(text, tokens):
    assert count_tokens(text) == pytest.approx(tokens, rel=0.15)


@pytest.mark.parametrize("text", [" " * 1000, "e" * 1000, "-" * 1000, "\ud83d" * 200])
def test_no_text_is_free(text):
    assert count_tokens(text) >= 200 and count_tokens("") == 0


def test_counting_word_by_word_gives_what_the_whole_text_does():
    parts = [*"   \n\t.'(-=9", "2024", "Lisbon", "NASA", "é", "strengths", "pizza", "x" * 50]
    chance = random.Random(0)
    for _ in range(3000):
        text = "".join(chance.choices(parts, k=chance.randrange(9)))
        assert tokens._pieces_by_word(text) == tokens._pieces(text), repr(text)
