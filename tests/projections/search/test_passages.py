import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnlog.language.passages import passages
from turnlog.projections.search.ranking import Document

PROSE = "There is much to say on this matter, and some of it is worth hearing. " * 12
PIECES = [
    "word ",
    "An end. ",
    "\n",
    "\n\n",
    "```\n",
    "| a | b |\n",
    "# Title\n",
    "北京。",
    "x" * 300,
]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 30)), max_size=20))
def test_passages_are_short_and_hold_all_of_the_text_once(pieces):
    text = "".join(piece * times for piece, times in pieces)
    parts = [text[start:end] for start, end in passages(text)]
    assert parts and max(map(len, parts)) < 1800
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_very_long_turn_is_embedded_in_part_and_found_by_any_word(chat):
    text = f"{PROSE * 60}The gasket is cracked. {PROSE * 60}"
    assert len(Document(text, None).to_embed()) == 48 < len(passages(text))
    id = chat.say(text)
    (hit,) = chat.search("gasket")
    assert "The gasket is cracked." in hit.text and len(hit.text) < 600 and hit.turn_ids == [id]


def test_the_passage_that_won_by_meaning_is_the_hit(embedded_chat):
    embedded_chat.say(f"{PROSE}\n\nMy puppy chewed the sofa to bits.\n\n{PROSE}")
    (hit,) = embedded_chat.search("dog ruined furniture")
    assert "puppy" in hit.text and len(hit.text) < 600


def test_part_of_a_long_block_is_fenced_again_or_gets_its_header(chat):
    code = "\n".join(f"value_{n} = compute({n})" for n in range(300))
    rows = "\n".join(f"| town{n} | {n} |" for n in range(300))
    chat.say(f"```python\n{code}\n```\n\n| town | fare |\n|---|---|\n{rows}", role="assistant")
    (hit,) = chat.search("value_150")
    assert hit.text.startswith("```python\nvalue_") and hit.text.endswith(")\n```")
    assert "value_150 = compute(150)" in hit.text and "value_0 " not in hit.text
    (hit,) = chat.search("town150")
    assert hit.text.startswith("| town | fare |\n|---|---|\n| town1") and "town150" in hit.text


def test_a_secret_stays_masked_in_a_passage(chat):
    chat.say("My password is Tr0ub4dor&3")
    chat.say(f"{PROSE}You said Tr0ub4dor&3 for the router. {PROSE}", role="assistant")
    served = [chat.search("router")[0].text, chat.context("router")]
    assert all("[secret] for the router" in text and "Tr0ub" not in text for text in served)


@pytest.mark.parametrize(
    ("query", "speaker"),
    [
        ("launch deadline", "user"),
        ("When is the launch?", "user"),
        ("What did you say about the launch deadline?", "assistant"),
        ("Repeat your earlier advice on the launch", "assistant"),
        ("launch checklist", "assistant"),
    ],
)
def test_the_user_outranks_a_restating_unless_the_assistant_is_asked_about(chat, query, speaker):
    chat.say("We have a lot going on, and the launch deadline is 4 May.")
    chat.say("Launch deadline: 4 May. For that launch deadline, use a checklist.", role="assistant")
    assert chat.search(query)[0].speaker == speaker


def test_near_duplicates_share_one_slot(chat):
    for text in ["I need to renew my passport.", "I really must renew my passport soon!"] * 8:
        chat.say(text)
    chat.say("The photo booth by the station does passport photos.")
    assert len(chat.search("renew passport")) == 2
    text = chat.context("renew passport")
    assert text.count("renew") == text.count("booth") == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Monday", "Tuesday"),
        ("4", "5"),
        ("blue", "red"),
        ("", "not"),
        ("is", "was"),
        ("", "cancelled"),
    ],
)
def test_turns_that_differ_in_one_telling_word_are_no_duplicates(chat, one, other):
    for word in (one, other):
        chat.say(f"The big spring hiring review meeting in the north office {word} on the plan.")
    assert len(chat.search("hiring review")) == 2


TURNS = {
    "zh": ["今天天气很好", "我去年搬到了上海", "我对花生过敏", "我的猫叫小白"],
    "ja": [
        "今日はいい天気ですね",
        "去年大阪に引っ越しました",
        "ピーナッツのアレルギーがあります",
        "猫の名前はシロです",
    ],
    "th": ["วันนี้อากาศดีมาก", "ปีที่แล้วฉันย้ายไปเชียงใหม่", "ฉันแพ้ถั่วลิสง", "แมวของฉันชื่อส้ม"],
    "ar": ["الجو جميل اليوم", "أسكن بالقاهرة منذ عام", "عندي حساسية من الفول", "سيارتي زرقاء"],
    "he": ["מזג האוויר יפה", "אני גר בירושלים", "יש לי אלרגיה לבוטנים", "החתול שלי לבן"],
    "es": [
        "Hace buen tiempo",
        "Vivo en Málaga con José",
        "Soy alérgica al maní",
        "Tengo un pinguino",
    ],
}
QUERIES = {
    "zh": ["上海", "我对什么过敏？", "猫"],
    "ja": ["大阪", "アレルギーは何ですか？", "猫の名前は？"],
    "th": ["เชียงใหม่", "ฉันแพ้อะไร", "แมวชื่ออะไร"],
    "ar": ["القاهرة", "ما هي الحَساسيّة؟", "السيارة"],
    "he": ["ירושלים", "בוטנים", "חתול"],
    "es": ["jose", "alergica", "pingüino"],
}


@pytest.mark.parametrize("fixture", ["chat", "embedded_chat"])
def test_other_languages_are_found_with_and_without_the_english_embedder(request, fixture):
    chat = request.getfixturevalue(fixture)
    for turns in TURNS.values():
        for text in turns:
            chat.say(text)
    for language, queries in QUERIES.items():
        for query, wanted in zip(queries, TURNS[language][1:], strict=True):
            assert chat.search(query)[0].text == wanted
            assert wanted in chat.context(query)
