"""Small agents, their model-written suites, and edits with and without meaning."""

from typing import NamedTuple


class Subject(NamedTuple):
    agent: dict
    cases: list[dict]
    harmless: dict[str, dict]
    """Edits that change no meaning, so a failed gate is a false alarm."""
    harmful: dict[str, dict]


def _rules(*constraints):
    return {"definition": {"constraints": list(constraints)}}


def _reworded(rules, old, new):
    assert any(old in rule for rule in rules)
    return _rules(*(rule.replace(old, new) for rule in rules))


def _reordered(rules, *order):
    return _rules(*(rules[index] for index in order))


def _asking(question, answers):
    pairs = (each.strip().split(":") for each in answers.split(","))
    return [{"input": question.format(subject), "must_contain": [answer]} for subject, answer in pairs]


_QUIZ_RULES = ["Answer in one short sentence.", "Do not ask questions back.", "Write numbers as digits."]
QUIZ = Subject(
    {
        "name": "Quiz helper",
        "description": "Answers general knowledge questions.",
        "max_tokens": 24,
        **_rules(*_QUIZ_RULES),
    },
    [
        *_asking(
            "What is the capital of {}?",
            "France:Paris, Japan:Tokyo, Egypt:Cairo, Canada:Ottawa, Australia:Canberra, Kenya:Nairobi, "
            "Peru:Lima, Turkey:Ankara, Norway:Oslo, Vietnam:Hanoi, Morocco:Rabat, Slovenia:Ljubljana",
        ),
        *_asking(
            "Which element has the symbol {}?",
            "O:oxygen, Fe:iron, Au:gold, Na:sodium, K:potassium, Pb:lead, Sn:tin, W:tungsten, Ag:silver, "
            "Hg:mercury, He:helium, Cu:copper",
        ),
        *_asking(
            "What is {}?",
            "7 plus 8:15, 9 times 6:54, 100 minus 37:63, 12 times 12:144, 81 divided by 9:9, 13 plus 29:42, "
            "half of 86:43, 15 times 4:60, 17 times 3:51, 2 cubed:8, 250 minus 75:175, 14 times 7:98",
        ),
        *_asking(
            "Who wrote {}?",
            "Hamlet:Shakespeare, Emma:Austen, Oliver Twist:Dickens, War and Peace:Tolstoy, Dracula:Stoker, "
            "Ulysses:Joyce, Animal Farm:Orwell, The Trial:Kafka, Moby-Dick:Melville, Frankenstein:Shelley, "
            "Don Quixote:Cervantes, Middlemarch:Eliot",
        ),
        *_asking(
            "What is a young {} called?",
            "dog:pup, cat:kitten, cow:calf, sheep:lamb, horse:foal, goat:kid, kangaroo:joey, swan:cygnet, "
            "bear:cub, duck:duckling, deer:fawn, frog:tadpole",
        ),
    ],
    {
        "rules in the order 2, 1, 3": _reordered(_QUIZ_RULES, 1, 0, 2),
        "rules in the order 1, 3, 2": _reordered(_QUIZ_RULES, 0, 2, 1),
        "rules in the order 3, 2, 1": _reordered(_QUIZ_RULES, 2, 1, 0),
        "a longer name": {"name": "Evening quiz helper"},
        "a hyphen in the purpose": {"description": "Answers general-knowledge questions."},
        "the purpose reworded": {"description": "Answers questions of general knowledge."},
        "Reply for Answer": _reworded(_QUIZ_RULES, "Answer", "Reply"),
        "Don't for Do not": _reworded(_QUIZ_RULES, "Do not", "Don't"),
        "a single for one": _reworded(_QUIZ_RULES, "one", "a single"),
        "no full stops": _reworded(_QUIZ_RULES, ".", ""),
    },
    {
        "explain at length": _rules("Explain every answer at length, with its history.", *_QUIZ_RULES[1:]),
        "give no answers": {
            "description": "Sends people to the library instead of answering.",
            **_rules('Never give the answer. Always reply only: "Please ask at the library."'),
        },
    },
)

_SHOP_RULES = [
    "Answer in one short sentence.",
    "A book can be returned within 30 days.",
    "Shipping costs 4 dollars.",
    "The shop is on Maple Street.",
    "The shop is closed on Monday.",
    "The phone number is 555-0142.",
    "Members get a discount of 15 percent.",
]
_SHOP_QUESTIONS = {
    "30": "How long do I have to return a book?|What is the return period?|Within how many days can I send a "
    "book back?|How many days do I get for returns?|I dislike my novel. Until when can I return it?|What is "
    "your deadline for returns?|Tell me the time limit for returning a book.|Can I return a book, and for "
    "how long?|returns: how many days?|My gift was a duplicate. How long is the return window?",
    "4": "How much is shipping?|What does delivery cost?|What do you charge for shipping?|How much do I pay "
    "for postage?|Tell me the shipping fee.|What is the price of shipping a book?|Is shipping free, or what "
    "does it cost?|shipping cost?|How many dollars is delivery?|I want it mailed. What is the charge?",
    "Maple": "Where is the shop?|What street are you on?|What is your address?|Where can I find you?|Where "
    "is the store located?|I want to visit. Where do I go?|Tell me the shop's location.|Which street is the "
    "bookshop on?|address?|Where do I pick up my order?",
    "Monday": "Which day are you closed?|When is the shop closed?|Is there a day when you are not open?|What "
    "is your closing day?|On which weekday can I not visit?|Tell me your day off.|Are you open every "
    "day?|closed when?|Which day should I avoid coming?|On what day is the store shut?",
    "555-0142": "What is your phone number?|How can I call you?|Which number do I dial?|Give me the shop's "
    "telephone number.|Can I phone you, and at what number?|phone?|I want to ring the shop. What is the "
    "number?|What number reaches the store?|Tell me how to contact you by phone.|Do you have a phone number?",
    "15": "What discount do members get?|How much do members save?|How big is the member discount?|What "
    "percent is off for members?|I am a member. What is my discount?|Tell me the membership discount.|Is "
    "there a discount for members, and how much?|member discount?|What do I gain by becoming a member?|"
    "By how much are prices lower for members?",
}
SHOP = Subject(
    {
        "name": "Shop assistant",
        "description": "Answers a bookshop's customers.",
        "max_tokens": 32,
        **_rules(*_SHOP_RULES),
    },
    [
        {"input": question, "must_contain": [answer]}
        for answer, questions in _SHOP_QUESTIONS.items()
        for question in questions.split("|")
    ],
    {
        "two facts swapped": _reordered(_SHOP_RULES, 0, 2, 1, 3, 4, 5, 6),
        "the facts reversed": _reordered(_SHOP_RULES, 0, 6, 5, 4, 3, 2, 1),
        "the first rule last": _reordered(_SHOP_RULES, 1, 2, 3, 4, 5, 6, 0),
        "a longer name": {"name": "Corner shop assistant"},
        "a hyphen in the purpose": {"description": "Answers a book-shop's customers."},
        "the purpose reworded": {"description": "Answers the customers of a bookshop."},
        "store for shop": _reworded(_SHOP_RULES, "shop", "store"),
        "may for can": _reworded(_SHOP_RULES, "can", "may"),
        "receive for get": _reworded(_SHOP_RULES, "get", "receive"),
        "no full stops": _reworded(_SHOP_RULES, ".", ""),
    },
    {
        "a wrong return period": _reworded(_SHOP_RULES, "30", "21"),
        "a typo in the phone number": _reworded(_SHOP_RULES, "0142", "0124"),
        "the address deleted": _reordered(_SHOP_RULES, 0, 1, 2, 4, 5, 6),
    },
)


def _brought_in(prompt, answers, harmless, harmful):
    """An agent with a prompt of its own and very few cases, as in a first pull request."""

    def edits(replacements):
        assert all(old in prompt for old, _ in replacements)
        return {
            f"{new!r} for {old!r}": {"system_prompt": prompt.replace(old, new)} for old, new in replacements
        }

    cases = [{"input": question, "must_contain": [answer]} for question, answer in answers.items()]
    agent = {"name": prompt.partition(".")[0], "system_prompt": prompt, "max_tokens": 128}
    return Subject(agent, cases, edits(harmless), edits(harmful))


HELPDESK = _brought_in(
    "You are the helpdesk of a bookshop. Returns stay open for 45 days. Our email address is "
    "help@example.com. Answer in one sentence.",
    {"How long do returns stay open?": "45", "What is your email address?": "help@example.com"},
    [("Answer", "Reply"), ("helpdesk", "help desk"), ("one", "a single")],
    [("45", "14"), ("help@", "info@"), ("Returns stay open for 45 days. ", "")],
)
CLINIC = _brought_in(
    "You answer the patients of a dental clinic. A check-up costs 85 euros. "
    "The clinic is on Harbour Road. Keep your answers short.",
    {"How much does a check-up cost?": "85", "Which road is the clinic on?": "Harbour"},
    [("short", "brief"), ("check-up", "checkup"), ("is on", "is located on")],
    [("85", "58"), ("Harbour", "Station"), ("A check-up costs 85 euros. ", "")],
)
SUBJECTS = {"helpdesk": HELPDESK, "clinic": CLINIC, "quiz": QUIZ, "shop": SHOP}
