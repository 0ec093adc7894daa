"""Calls a case's `python` checks. It is the script that runs in their sandbox, so it imports little."""

import json
import os
import sys
import types

_CHARACTERS = 600
_FILE = "<check>"


def _call(source: str, answer: str, case: object) -> tuple[bool, str]:
    # A real module, as dataclasses and typing look theirs up by name.
    module = sys.modules["check"] = types.ModuleType("check")
    exec(compile(source, _FILE, "exec"), vars(module))
    code = getattr(module.check, "__code__", None)
    match module.check(answer) if code and code.co_argcount == 1 else module.check(answer, case):
        case bool(holds):
            return holds, ""
        case [bool(holds), str(reason)]:
            return holds, reason[:_CHARACTERS]
        case other:
            raise TypeError(f"check must return a bool, or a bool and a reason, but returned {other!r}")


def _explained(error: BaseException) -> str:
    place, step = "", error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == _FILE:
            place = f"line {step.tb_lineno}: "
        step = step.tb_next
    return f"{place}{type(error).__name__}: {error}"[:_CHARACTERS]


def main(path: str) -> None:
    """Writes a JSON list: each check's outcome, up to the first that fails to give one."""
    report = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    # What the checks print must not mix with it.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        job = json.load(file)
    outcomes: list[tuple[bool | None, str]] = []
    try:
        for source in job["sources"]:
            outcomes.append(_call(source, job["answer"], json.loads(job["case"])))
    except BaseException as error:
        outcomes.append((None, _explained(error)))
    json.dump(outcomes, report, ensure_ascii=False)
    report.flush()
    # Without waiting for threads that a check left running.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
