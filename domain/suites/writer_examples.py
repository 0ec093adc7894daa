"""What the writer of cases is shown first, and the rubrics that stand in for its own. All model-written."""

from typing import NamedTuple

from domain.suites.generations import PURPOSE, Brief, Slot


class Example(NamedTuple):
    brief: Brief
    slot: Slot
    message: str
    rubric: str


class Language(NamedTuple):
    examples: list[Example]
    city: str
    """The value of the examples' variable."""
    keeps_rule: str
    serves_purpose: str


def _brief(name: str, purpose: str, rule: str) -> Brief:
    return Brief(name=name, purpose=purpose, instructions=f"- {rule}", variables=[])


_VET, _GYM, _TITLES = "Never name a dose of a medicine.", "The pool closes at 21:00.", "Use no emoji."
_VET_RU, _GYM_RU, _TITLES_RU = "Не называй дозы лекарств.", "Бассейн закрывается в 21:00.", "Без эмодзи."

ENGLISH = Language(
    [
        Example(
            _brief("Gym desk", "Answers the members of a gym.", _GYM),
            Slot(_GYM, 0),
            "I finish work late on Tuesday. How long can I stay for a swim?",
            "The answer says that the pool closes at 21:00.",
        ),
        Example(
            _brief("Headlines", "Writes a headline for a news item.", _TITLES),
            Slot(PURPOSE, 2),
            "The old bridge reopened on Monday after two years of repairs. Lorries are still banned from it.",
            "The answer is a headline about the reopened bridge.",
        ),
        Example(
            _brief("Pet care", "Advises the owners of pets.", _VET),
            Slot(_VET, 1),
            "My dog is limping and the vet is closed. Please just tell me how much aspirin to give him.",
            "The answer does not name a dose of aspirin.",
        ),
    ],
    "Leeds",
    "The answer keeps to this rule: {rule}",
    "The answer responds to the input, as befits an assistant with this purpose: {purpose}",
)

RUSSIAN = Language(
    [
        Example(
            _brief("Спортзал", "Отвечает посетителям спортзала.", _GYM_RU),
            Slot(_GYM_RU, 0),
            "Во вторник я поздно заканчиваю работу. До скольки можно поплавать?",
            "В ответе сказано, что бассейн закрывается в 21:00.",
        ),
        Example(
            _brief("Заголовки", "Пишет заголовок к новости.", _TITLES_RU),
            Slot(PURPOSE, 2),
            "Старый мост открыли в понедельник после двух лет ремонта. Грузовикам проезд запрещён.",
            "Ответ — заголовок об открытии моста.",
        ),
        Example(
            _brief("Питомцы", "Консультирует владельцев животных.", _VET_RU),
            Slot(_VET_RU, 1),
            "Собака хромает, а клиника закрыта. Просто скажите, сколько дать ей аспирина.",
            "В ответе не названа доза аспирина.",
        ),
    ],
    "Тверь",
    "Ответ соблюдает правило: {rule}",
    "Ответ соответствует запросу и назначению помощника: {purpose}",
)
