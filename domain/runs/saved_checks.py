"""The rubrics of a case that is saved from a run that went wrong. They ask for what the run failed to do."""

from collections.abc import Iterator

from domain.agents.compiler import fill
from domain.base import clip
from domain.evaluations.judge import QUOTATION
from domain.runs.runs import RunState
from domain.suites.checks import Check

_QUOTED_CHARACTERS = 2_000
_COMPLAINT = (
    "The answer gives no cause for the quoted complaint, which a user made about an earlier answer to the "
    "same input."
)
_DISLIKED = "The answer serves the request clearly better than the quoted one, which a user rated as bad."
_RULE = "The assistant keeps to this rule: {rule}"
_ANSWERS = "The answer is complete, and deals with what the user asked for."


def rubrics(run: RunState) -> list[Check]:
    return [Check(type="judge", value=text) for text in _texts(run)]


def is_unexplained(run: RunState) -> bool:
    return run.good is False and not (run.comment or run.broken_rules)


def _texts(run: RunState) -> Iterator[str]:
    if run.good is False and run.comment:
        yield _quoting(_COMPLAINT, run.comment)
    # A placeholder would put the run's own value among the judge's instructions. It reads "vars" as data.
    pointers = {name: f"<vars.{name}>" for name in run.setting.vars}
    yield from (_RULE.format(rule=fill(rule, pointers, pointers)) for rule in run.broken_rules or [])
    if is_unexplained(run):
        yield _quoting(_DISLIKED, run.answer) if run.answer else _ANSWERS
    elif run.source == "traffic" and not run.is_faulted and not (run.went_well and run.answer):
        yield _ANSWERS


def _quoting(rubric: str, text: str) -> str:
    return f"{rubric} {QUOTATION} {clip(text, _QUOTED_CHARACTERS)}"
