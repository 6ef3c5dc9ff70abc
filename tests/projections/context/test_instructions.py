import pytest
from support.scripted import fact, instruction

SUBJECTS = """
    snacks, flights, hotels, SQL queries, unit tests, taxes, mortgages, gardening, running, yoga,
    wine, coffee, baking, cameras, laptops, printers, novels, poetry, films, jazz, chess, football,
    the weather, car repairs, bicycles, trains, visas, insurance, pensions, shares, job interviews,
    cover letters, meetings, slides, spreadsheets, emails, contracts, medicines, sleep, headaches,
    dogs, cats, houseplants, furniture, plumbing, painting, gifts, weddings, birthdays, homework,
    algebra, chemistry, astronomy, history, grammar, translations, passwords, backups, Docker, Git,
    CSS, logging, hiking, camping, skiing, swimming, fishing, knitting, pottery, guitar, piano,
    podcasts, video games, board games, museums, restaurants, breakfast, soup, salads, desserts,
    shoes, coats, haircuts, laundry, recycling, electricity bills, rent, moving house, elections,
    charity, meditation, dentists, glasses, vaccines, toddlers, teenagers, maps, parking, taxis, tea
"""
FORMS = (
    "Always use style {n} when I ask about {subject}.",
    "Whenever we talk about {subject}, use style {n}.",
    "For {subject}, stick to style {n}.",
)
RULES = {
    subject: FORMS[n % 3].format(n=n, subject=subject)
    for n, subject in enumerate(" ".join(one.split()) for one in SUBJECTS.split(","))
}
ALWAYS = ["Use British spelling.", "If you are unsure, say so.", "Be brief when you answer."]


def give_all(chat):
    for rule in ALWAYS:
        chat.say(rule, instruction(rule), days_ago=9)
    rules = list(RULES.values())
    for start in range(0, len(rules), 20):  # many to a turn, so that no turn's vector tells which
        some = rules[start : start + 20]
        chat.say(" ".join(some), *(instruction(rule, quote=rule) for rule in some), days_ago=5)


def facts_of(text):
    return text.partition("<facts>")[2].partition("</facts>")[0]


def test_of_a_hundred_the_one_whose_condition_fits_is_served(embedded_chat):
    give_all(embedded_chat)
    assert len(RULES) == 100
    for query, subject in [
        ("What can I nibble on between meals?", "snacks"),
        ("Find me a plane ticket to Madrid", "flights"),
        ("Why is this SELECT with a JOIN so slow?", "SQL queries"),
        ("My puppy keeps barking at night", "dogs"),
        ("The kitchen tap is leaking", "plumbing"),
        ("How do I undo my last commit?", "Git"),
        ("Will it rain tomorrow?", "the weather"),
        ("I have a toothache", "dentists"),
        ("Solve 3x + 4 = 19", "algebra"),
        ("What should I buy my mum for Christmas?", "gifts"),
    ]:
        served = facts_of(embedded_chat.context(query))
        assert RULES[subject] in served and all(rule in served for rule in ALWAYS)
        assert served.count("style") <= 5


@pytest.mark.parametrize("budget", [150, 2000])
def test_with_no_embedder_words_decide(chat, budget):
    give_all(chat)
    served = facts_of(chat.context("Which hotel is nearest?", budget=budget))
    assert RULES["hotels"] in served and all(rule in served for rule in ALWAYS)
    assert served.count("style") == 1


def test_an_instruction_comes_with_a_withdrawal_that_was_not_parsed(chat):
    rule, other = "Use bullet points.", "For recipes, use bullet points instead."
    chat.say(rule, instruction(rule), days_ago=9)
    chat.say(other, instruction(other), days_ago=5)
    assert "<episodes>" not in chat.context("hello")
    chat.say("Enough with the bullet points.")
    assert "] user: Enough with the bullet points." in chat.context("hello")


def test_hundreds_of_facts_crowd_out_neither_an_instruction_nor_the_fact_asked_for(chat):
    chat.say(RULES["snacks"], instruction(RULES["snacks"]), days_ago=9)
    for start in range(0, 300, 60):
        sizes = {
            f"part {n}": f"The length of part {n} is {n * 7} mm." for n in range(start, start + 60)
        }
        claims = [fact(name, text, text, quote=text) for name, text in sizes.items()]
        chat.say(" ".join(sizes.values()), *claims)
    served = facts_of(chat.context("What is the length of part 217?"))
    assert RULES["snacks"] in served and "1519 mm" in served
    assert served.count("\n- ") <= 41


def test_instructions_on_other_subjects_take_no_room_in_any_form(embedded_chat):
    for subject in ("wine", *list(RULES)[:9]):
        embedded_chat.say(RULES[subject], instruction(RULES[subject]), days_ago=5)
    assert RULES["wine"] in embedded_chat.context("Which red should I serve with lamb?")
    text = embedded_chat.context("Why does my bicycle chain keep slipping?")
    assert text.count("style") <= 2
