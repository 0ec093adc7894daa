"""Puts the commands together. To start fast, their modules import anything heavy inside the command."""

import gc
import signal
import sys

import click

from cli import forgetting, monitoring, traffic
from cli.access import events, users, webhooks
from cli.agents import agents, drafts, files, releases, starters, versions
from cli.evaluations import evaluations, models, results, usage
from cli.judges import agreement, labels, scorings
from cli.operations import local, servers
from cli.output import ExitStatus, plain
from cli.proposals import improvements, proposals
from cli.runs import cases, resources, runs
from cli.suites import files as suite_files
from cli.suites import history, suggestions, suites
from cli.topics import Topics
from cli.verdicts import comparisons, coverage, evolution
from domain.errors import Refusal
from evaluable.errors import EvaluableError


@click.group(
    cls=Topics,
    epilog="Commands reach the service that `up` started, or the one at EVALUABLE_URL with "
    "EVALUABLE_TOKEN. Exit status: 0 good, 1 a gate failed, 2 usage or connection, 3 incomplete.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="evaluable")
def evaluable() -> None:
    """Define LLM agents by meaning, evaluate each version, and tell whether a change made one worse.

    \b
    Start the service, and then, in a second terminal:
      evaluable agent draft "Answers a bookshop's customers." --save --id shop
      evaluable suite import shop cases.csv
      evaluable agent eval-run shop
    """


evaluable.arrange(
    {
        "Agents": [agents.agent, suites.suite, proposals.proposal, traffic.traffic, usage.usage],
        "For runs": [resources.workspace, resources.skill, resources.knowledge, resources.mcp_server],
        "People": [users.login, users.token, users.user, users.org_unit],
        "Journal": [events.events, webhooks.webhook],
        "Data": [local.backup, local.restore, forgetting.retention, forgetting.erasure],
        "Servers": [
            local.up,
            servers.doctor,
            servers.migrate,
            servers.create_admin,
            servers.api,
            servers.worker,
        ],
    },
    usual="up login agent suite proposal doctor",
)

agents.agent.arrange(
    {
        "Create": [agents.create, drafts.draft, *starters.COMMANDS],
        "Read and change": [*agents.COMMANDS, *drafts.COMMANDS],
        "Versions": [*versions.COMMANDS, evolution.evolution],
        "Evaluate": [*evaluations.COMMANDS, *results.COMMANDS, forgetting.eval_delete],
        "Compare": comparisons.COMMANDS,
        "Improve": improvements.COMMANDS,
        "Test the suite": coverage.COMMANDS,
        "Check the judge": [*labels.COMMANDS, agreement.judges, *scorings.COMMANDS],
        "Choose a model": models.COMMANDS,
        "Runs": [
            *runs.COMMANDS,
            cases.save_run,
            forgetting.run_delete,
            traffic.give_feedback,
            monitoring.monitor,
        ],
        "Files and releases": [*files.COMMANDS, *releases.COMMANDS],
    },
    usual="draft create list show edit eval-run eval-cases evolution check runs",
)

suites.suite.arrange(
    {
        "Cases": [*suites.COMMANDS, *suite_files.COMMANDS],
        "Suggested cases": suggestions.COMMANDS,
        "History": history.COMMANDS,
    },
    usual="show add import export generate",
)


def main() -> None:
    """Exit status 1 is reserved for a failed gate, so errors that would exit with 1 are remapped."""
    # Imports make many objects and no garbage. At its default the collector takes a fifth of a start.
    gc.set_threshold(20_000, 20, 20)
    # And it would walk them all once more at exit.
    gc.freeze()
    try:
        evaluable(prog_name="evaluable", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(ExitStatus.USAGE)
    except click.Abort as abort:
        if note := str(abort):
            click.echo(f"\n{note}", err=True)
        sys.exit(128 + signal.SIGINT)
    except SystemExit as ending:
        # On a closed pipe, click and rich exit with a plain 1. A failed gate exits with an ExitStatus.
        if ending.code == 1 and ending.code is not ExitStatus.GATE_FAILED:
            sys.exit(128 + signal.SIGPIPE)
        raise
    except (Refusal, EvaluableError) as refusal:
        click.echo(f"Error: {plain(refusal)}", err=True)
        sys.exit(ExitStatus.USAGE)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(ExitStatus.USAGE)
