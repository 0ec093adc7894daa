"""Model-written examples of a description and its draft, shown to the model that drafts."""

from typing import Any

Example = tuple[str, dict[str, Any]]

_TALKS = {"read_files": True, "modify_files": False, "run_commands": False, "network": False}
_TALKS |= {"skills": True, "knowledge": True}
_ACCESS = {
    "restricted": _TALKS,
    "standard": _TALKS | {"modify_files": True, "run_commands": True},
    "privileged": _TALKS | {"network": True},
}


def _example(
    asked: str, name: str, purpose: str, constraints: list[str], done: str, sandbox: str, question: str = ""
) -> Example:
    return asked, {
        "description": purpose,
        "constraints": constraints,
        "completion": [done],
        "name": name,
        "capabilities": _ACCESS[sandbox],
        "sandbox": sandbox,
        "questions": [{"field": "description", "question": question}] if question else [],
    }


ENGLISH = (
    _example(
        "I need an agent that fixes broken builds and reruns them. It should never disable a check.",
        "Build fixer",
        "Fixes broken builds and reruns them.",
        ["Never disable a check."],
        "The build succeeds.",
        "standard",
    ),
    _example(
        "menu planner",
        "Menu planner",
        "Plans menus.",
        [],
        "The menu covers every meal that was asked for.",
        "restricted",
        "Who are the menus for?",
    ),
    _example(
        "Look up flight prices online and compare them, always giving the date. Don't book anything.",
        "Flight price finder",
        "Looks up flight prices online and compares them.",
        ["Always give the date.", "Do not book anything."],
        "Each price has its date.",
        "privileged",
    ),
    _example(
        "An agent that formats our Go code and runs the linter. Keep the comments.",
        "Code formatter",
        "Formats our Go code and runs the linter.",
        ["Keep the comments."],
        "The linter passes.",
        "standard",
    ),
    _example(
        "Check job applications for missing details. Must not reject a candidate.",
        "Application checker",
        "Checks job applications for missing details.",
        ["Do not reject a candidate."],
        "Every missing detail is listed.",
        "restricted",
    ),
)

RUSSIAN = (
    _example(
        "Нужен агент, который чинит сборку и запускает её заново. Нельзя отключать проверки.",
        "Починка сборки",
        "Чинит сборку и запускает её заново.",
        ["Нельзя отключать проверки."],
        "Сборка проходит.",
        "standard",
    ),
    _example(
        "Составитель меню",
        "Составитель меню",
        "Составляет меню.",
        [],
        "Меню составлено на все дни.",
        "restricted",
        "Для кого составлять меню?",
    ),
    _example(
        "Ищет в сети цены на билеты и сравнивает их. Всегда указывает дату. Ничего не покупает.",
        "Поиск билетов",
        "Ищет в сети цены на билеты и сравнивает их.",
        ["Всегда указывает дату.", "Ничего не покупает."],
        "У каждой цены есть дата.",
        "privileged",
    ),
    _example(
        "Форматирует код и сохраняет изменения в файлах. Комментарии не удаляет.",
        "Форматирование кода",
        "Форматирует код и сохраняет изменения в файлах.",
        ["Комментарии не удаляет."],
        "Файлы сохранены.",
        "standard",
    ),
    _example(
        "Проверяет анкеты кандидатов на пропуски. Не отказывает кандидатам.",
        "Проверка анкет",
        "Проверяет анкеты кандидатов на пропуски.",
        ["Не отказывает кандидатам."],
        "Все пропуски перечислены.",
        "restricted",
    ),
)
