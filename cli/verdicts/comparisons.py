"""Comparisons, and their verdicts."""

import click

from cli.client import Client, Json, given
from cli.evaluations import targets
from cli.jobs import Kind
from cli.judges.agreement import agreement_lines, with_agreement
from cli.options import budget_option, detach_option, json_option, judge_options, pop_model, sampling_options
from cli.output import Columns, ExitStatus, lines_of, percent, show
from domain.verdicts.notes import FLAKY

_NAMES_SHOWN = 10
_EXIT_STATUS = {
    "no_change": ExitStatus.GOOD,
    "improved": ExitStatus.GOOD,
    "regressed": ExitStatus.GATE_FAILED,
    "mixed": ExitStatus.GATE_FAILED,
}


class Comparisons(Kind):
    noun, collection, stem = "comparison", "comparisons", "agent compare-"
    starter = "agent compare {} BASE CANDIDATE"

    def progress(self, job: Json) -> str:
        return "Comparing: {calls} of {planned_calls} answers so far".format_map(job)

    def wait(self, client: Client, job: Json) -> Json:
        return with_agreement(client, self.collection, super().wait(client, job))

    def show(self, client: Client, job: Json) -> None:
        show(job, describe(job))

    def exit_status(self, job: Json) -> ExitStatus:
        return _EXIT_STATUS.get(job["verdict"], ExitStatus.INCOMPLETE)


KIND = Comparisons()


def _headline(comparison: Json) -> str:
    return f"{comparison['headline']}{', outdated' * comparison['outdated']}"


def describe(comparison: Json, title: str = "Verdict") -> str:
    if comparison["status"] == "running":
        return f"Comparison {comparison['id']} is measuring it on {comparison['cases']} cases."
    lines = [f"{title}: {_headline(comparison)}", comparison["error"]]
    lines.append(comparison["verdict"] == "incomplete" and f"  {comparison['explanation']}")
    lines.append(comparison["outdated"] and f"  Changed since: {', '.join(comparison['changed'])}.")
    for side in ("base", "candidate"):
        rate = f", pass rate {percent(comparison[side]['pass_rate'])}" * comparison["measured"]
        lines.append(f"  {side}: {_title(comparison, side)}{rate}")
    if comparison["broadly"]:
        lines.append(f"  Taken together, the cases that flipped are {comparison['broadly']}.")
    for finding, count in comparison["counts"].items():
        lines += [f"  {finding}: {name}" for name in comparison[finding][:_NAMES_SHOWN]]
        lines.append(count > _NAMES_SHOWN and f"  {finding}: {count - _NAMES_SHOWN} more")
    lines.append(comparison["counts"]["flaky"] and f"  {FLAKY}")
    lines += agreement_lines(comparison)
    lines.append(f"  Comparison {comparison['id']} asked for {comparison['calls']} answers.")
    return lines_of(*lines)


def _title(comparison: Json, name: str) -> str:
    side, branch = comparison[name], name == "candidate" and comparison["branch"]
    text = f"version {side['version']}" if side["version"] else branch or "an unsaved change"
    return text + answered_by(side)


def answered_by(record: Json) -> str:
    """Of an evaluation, or of a comparison's side."""
    model, target = record["model"], record.get("target")
    through = target and " @ ".join(filter(None, (target["name"], target["revision"])))
    return (f" on {model}" if model else "") + (f" through {through}" if through else "")


def _parse_side(context: click.Context, parameter: click.Parameter, text: str) -> Json:
    version, at, model = text.partition("@")
    version = "0" if version == "latest" else version
    if not (version.isdecimal() or version == "live" or (at and not version)) or (at and not model):
        raise click.BadParameter("give a number, `live` or `latest`, and add @MODEL for another model.")
    return given(version=int(version) if version.isdecimal() else version or None, model=model or None)


@click.command()
@click.argument("agent_id")
@click.argument("base", callback=_parse_side)
@click.argument("candidate", callback=_parse_side)
@click.option("--base-provider")
@click.option("--candidate-provider")
@targets.both_target_options
@judge_options
@sampling_options
@budget_option
@detach_option
@json_option
def compare(agent_id: str, base: Json, candidate: Json, detach: bool, **options: object) -> None:
    """Tell whether CANDIDATE is really worse than BASE, and exit with 1 if so.

    Each is a version's number, `live` or `latest`. Add @MODEL for another model: `4@small 4@large`, or just
    `@small @large` for the latest version.
    """
    client = Client()
    base, candidate = base | pop_model(options, "base"), candidate | pop_model(options, "candidate")
    judge = pop_model(options, "judge")
    of_base, of_candidate = targets.pop_targets(options)
    base, candidate = base | targets.as_field(of_base), candidate | targets.as_field(of_candidate)
    request = given(**options, base=base, candidate=candidate, judge=judge)
    started = targets.start(client, KIND.route(agent_id), request, of_base, of_candidate, detach=detach)
    KIND.finish(client, started, detach)


_COLUMNS: Columns = {
    "Base": lambda each: _title(each, "base"),
    "Candidate": lambda each: _title(each, "candidate"),
    "Verdict": _headline,
    "Broken": lambda each: each["counts"]["broken"],
}
_AGAIN = "Repeat a comparison that is outdated or did not finish, on today's sides, suite and judge."

COMMANDS = [
    compare,
    KIND.list_command("comparisons", _COLUMNS),
    KIND.show_command(),
    KIND.cancel_command(),
    KIND.retry_command(_AGAIN, verb="again", action="repeat"),
]
