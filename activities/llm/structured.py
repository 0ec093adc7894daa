"""Gets a JSON object from a model, whether or not its server supports structured output."""

import re
from collections import deque
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from activities.llm.client import Models
from activities.llm.faults import CallFailed, RequestRefused
from activities.llm.request import Request
from domain.base import replace
from domain.errors import invalid_fields
from domain.evaluations.replies import CUT_OFF, json_objects
from domain.evaluations.usage import Usage

Shape = TypeVar("Shape", bound=BaseModel)
_LAYOUT = re.compile(r"\\+[nrt]|[\s\\\"']")
_OBJECTS_CONSIDERED = 20
_FENCE = re.compile(r"```(?:\w*\n)?")


async def ask_for(
    shape: type[Shape], models: Models, request: Request, tries: int = 3
) -> tuple[Shape, Usage]:
    """The messages must describe the object too. An unusable reply is sent back with its fault."""
    used = Usage()
    question = request.messages[-1]["content"]
    for _ in range(tries):
        try:
            reply = await models.ask(request)
        except RequestRefused:
            if request.schema is None:
                raise
            request = replace(request, schema=None)
            reply = await models.ask(request)
        used += reply.usage
        try:
            return read_as(shape, reply.text, question), used
        except ValidationError as error:
            problem = str(invalid_fields(error.errors()))
        correction = [
            # Anthropic refuses an empty message.
            {"role": "assistant", "content": reply.text.strip() or "…"},
            {"role": "user", "content": f"That cannot be used: {problem} Reply with the JSON object alone."},
        ]
        request = replace(request, messages=[*request.messages, *correction])
    cause = CUT_OFF if reply.finish_reason == "length" else problem
    raise CallFailed("The model gave no usable reply in {tries} tries: {problem}", tries=tries, problem=cause)


def read_as(shape: type[Shape], text: str, question: str = "") -> Shape:
    """The last object counts, as a model thinks aloud before it answers. With none, the bare words do."""
    bare, asked = _FENCE.sub("", text).strip(" \n\"'`*."), _letters(question)
    # A judge may quote a verdict that was planted in the answer.
    own = [
        each
        for each in deque(json_objects(text), maxlen=_OBJECTS_CONSIDERED)
        if _letters(each) == _letters(bare) or _letters(each) not in asked
    ]
    return shape.model_validate_json(own[-1]) if own else shape.model_validate(bare)


def _letters(text: str) -> str:
    """What stays the same when an object is quoted in another's JSON, or typed again."""
    return _LAYOUT.sub("", text).lower()
