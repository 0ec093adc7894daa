"""Compares an unsaved edit with what is live, and summarises that for a pull request."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from domain.agents.agents import AgentFields
from domain.agents.definitions import CAPABILITIES, Bindings
from domain.agents.diffs import changed_fields
from domain.agents.lint import Advice, lint
from domain.agents.variants import Variant, unsaved_variant
from domain.agents.versions import Change, prompt_diff
from domain.base import Record, clip
from domain.evaluations.reports import code_span, fence_for, markdown_fault, pass_rate_text
from domain.evaluations.results import ResultWithCase
from domain.verdicts.comparisons import FINDINGS, Comparison, Side
from domain.verdicts.notes import FLAKY

# With these, a summary stays under the 65,536 characters of a comment on GitHub.
CASES_SHOWN = 10
_CASE_CHARACTERS = 2_000
_CONVERSATION_LINES = 12
_SETTINGS_CHARACTERS = 8_000
_DIFF_CHARACTERS = 15_000


class Preview(Record):
    variant: Variant
    changes: list[Change]
    """In the effective capabilities, the bindings and the variables. Functions are compared by name."""
    prompt_diff: str
    advice: list[Advice]


def preview(live: Variant, fields: AgentFields) -> Preview:
    variant = unsaved_variant(live.agent_id, fields)
    changed = [*changed_fields(_settings(live), _settings(variant))]
    old, new = ([function.name for function in side.functions] for side in (live, variant))
    if old != new and sorted(old) == sorted(new):
        changed.append(("functions", old, new))
    return Preview(
        variant=variant,
        changes=[Change(field=field, before=before, after=after) for field, before, after in changed],
        prompt_diff=prompt_diff(live.prompt, variant.prompt),
        advice=lint(fields),
    )


def _settings(variant: Variant) -> dict[str, Any]:
    capabilities = {f"capabilities.{name}": variant.capabilities.allows(name) for name in CAPABILITIES}
    settings = variant.model_dump(include={*Bindings.model_fields, "variables"})
    return capabilities | settings | {"functions": {each.pop("name"): each for each in settings["functions"]}}


def summary(edit: Preview, comparison: Comparison, faults: Sequence[ResultWithCase]) -> str:
    """Markdown. User and model text goes in code spans, so it cannot create links or mentions."""
    settings = _within("".join(map(_setting, edit.changes)), _SETTINGS_CHARACTERS)
    advice = [f"- `{each.field}`: {code_span(each.message)}" for each in edit.advice[:CASES_SHOWN]]
    blocks = [
        f"## {code_span(comparison.agent_id)}: {comparison.headline}",
        comparison.verdict == "incomplete" and comparison.explanation,
        comparison.error and code_span(comparison.error),
        "| | Model | Pass rate (95% interval) |\n|---|---|---|\n"
        + _row(f"Live, version {comparison.base.version}", comparison.base)
        + "\n"
        + _row("This change", comparison.candidate),
        comparison.broadly and f"Taken together, the cases that flipped are {comparison.broadly}.",
        comparison.skipped_checks and f"{comparison.skipped_checks} unsupported checks were left out.",
        "\n".join(_findings(comparison)),
        comparison.counts["flaky"] and FLAKY,
        _section("What went wrong", [line for fault in faults[:CASES_SHOWN] for line in _fault(fault)]),
        _section("Settings that change", settings),
        _section("Prompt", _diff_block(edit.prompt_diff)) or "The prompt is the same as the live one.",
        _section("Advice", advice),
        f"Comparison `{comparison.id}` asked for {comparison.calls} answers.",
    ]
    return "\n\n".join(block for block in blocks if block)


def _row(title: str, side: Side) -> str:
    through = f" through {code_span(side.target.title)}" if side.target else ""
    model = (code_span(side.model or "unknown") + through).replace("|", r"\|")
    return f"| {title} | {model} | {pass_rate_text(side.pass_rate, side.interval)} |"


def _findings(comparison: Comparison) -> list[str]:
    lines = []
    for finding in FINDINGS:
        if count := comparison.counts[finding]:
            names = ", ".join(map(code_span, getattr(comparison, finding)[:CASES_SHOWN]))
            lines.append(f"- **{count} {finding}**: {names}" + ", …" * (count > CASES_SHOWN))
    return lines


def _setting(change: Change) -> str:
    field, before, after = code_span(change.field), _value(change.before), _value(change.after)
    if change.field.startswith("functions.") and None in (change.before, change.after):
        return f"- {field}: removed\n" if change.after is None else f"- {field}: added, {after}\n"
    return f"- {field}: {before} → {after}\n"


def _fault(result: ResultWithCase) -> list[str]:
    return _within(markdown_fault(result, _CONVERSATION_LINES), _CASE_CHARACTERS)


def _within(items: str, characters: int) -> list[str]:
    # Whole lines are dropped, because a cut through a code span would turn its text into Markdown.
    return items[:characters].split("\n")[:-1] + ["  - …"] * (len(items) > characters)


def _diff_block(diff: str) -> list[str]:
    text = clip(diff, _DIFF_CHARACTERS)
    fence = fence_for(text).ljust(3, "`")
    return [f"{fence}diff", *text.split("\n")[2:], fence] if diff else []


def _value(value: object) -> str:
    return code_span(to_json(value).decode())


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"### {heading}\n", *lines]) if lines else ""
