"""Text for people that is stored as a code and values, so that a page can show it in any language."""

from typing import Any, Self


class Message(str):
    """The English text, along with what it was made from."""

    template: str
    code: str
    values: dict[str, object]

    def __new__(cls, template: str, code: str, /, **values: object) -> Self:
        message = super().__new__(cls, template.format(**values))
        message.template, message.code, message.values = template, code, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, object]]:
        return (self.template, self.code), self.values


def phrase(template: str) -> str:
    """Marks a text for translation, where no Message or Refusal does."""
    return template


def encode(text: object) -> object:
    """As JSON values."""
    if isinstance(text, Message):
        values = {name: encode(value) for name, value in text.values.items()}
        return {"code": text.code, "template": text.template, "values": values}
    return text if text is None or isinstance(text, int | float) else str(text)


def decode(data: Any) -> Any:
    """Plain text stays plain, such as a judge's reason."""
    if not isinstance(data, dict):
        return data
    values = {name: decode(value) for name, value in data["values"].items()}
    return Message(data["template"], data["code"], **values)
