"""Three priced models of the provider `shop`, for tests of choosing one."""

import re
from collections import Counter

LARGE, MEDIUM, SMALL = (f"shop=maker/{size}:v1" for size in ("large", "medium", "small"))


def erring(model, name=None, always=(), once=()):
    """Echoes, but for these of `cases`: each time, or every other time."""
    asked = Counter()

    def answer(call):
        number = int(re.search(r"word-(\d+)", call.input)[1])
        asked[number] += 1
        return "No." if number in always or (number in once and asked[number] % 2) else call.input

    return model.script(answer, name and name.partition("=")[2])


def three_models(model):
    erring(model, LARGE, always={0})
    erring(model, MEDIUM, always={1}, once={2, 3})
    erring(model, SMALL, always=range(9))
    return [LARGE, MEDIUM, SMALL]
