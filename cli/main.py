"""Puts the commands together. Their modules import only what is quick to load; the rest waits for a call."""

import signal
import sys

import click

from cli import doctor, servers
from cli import local as stack
from cli.access import events, sign_in, users
from cli.agents import agents, files, lint, rebuilds, releases, starters, versions
from cli.evaluations import evaluations, reports, usage
from cli.output import ExitStatus, plain
from cli.proposals import improvements, proposals
from cli.runs import knowledge, mcp_servers, runs, skills, trajectories, workspaces
from cli.suites import imports, suites
from cli.topics import Topics
from cli.verdicts import comparisons, evolution
from domain.errors import Refusal


@click.group(cls=Topics, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="evaluable")
def evaluable() -> None:
    """Define LLM agents by meaning, evaluate each version, and decide on proposed changes.

    Client commands read EVALUABLE_URL and EVALUABLE_TOKEN, or else find the stack that `up` started.
    Exit status: 0 good, 1 a gate failed, 2 usage or connection, 3 incomplete.
    """


evaluable.add_topics(
    {
        "On this machine": [stack.up, sign_in.login, stack.backup, stack.restore],
        "Agents and their evaluation": [agents.agent, suites.suite, proposals.proposal],
        "For runs": [
            workspaces.workspace,
            skills.skill,
            knowledge.knowledge,
            mcp_servers.mcp_server,
        ],
        "Access and accounting": [users.user, users.org_unit, events.events, usage.usage],
        "On servers": [
            servers.migrate,
            servers.create_admin,
            servers.api,
            servers.worker,
            doctor.doctor,
        ],
    }
)

agents.agent.add_topics(
    {
        "Create": [agents.create, agents.draft, *starters.COMMANDS],
        "Read and change": [*agents.COMMANDS, *lint.COMMANDS, *rebuilds.COMMANDS],
        "Versions": [*versions.COMMANDS, evolution.evolution],
        "Evaluate": [*evaluations.COMMANDS, reports.eval_report],
        "Compare and improve": [*comparisons.COMMANDS, *improvements.COMMANDS],
        "Run with tools": [*runs.COMMANDS, trajectories.save_run],
        "Files and releases": [*files.COMMANDS, *releases.COMMANDS],
    }
)

for command in imports.COMMANDS:
    suites.suite.add_command(command)


def main() -> None:
    """Exits with 1 only for a failed gate. Left alone, click and Python would for a mishap too."""
    try:
        evaluable(prog_name="evaluable", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(ExitStatus.USAGE)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except SystemExit as ending:
        # click and rich answer a closed pipe with a bare 1, where a gate gives an ExitStatus.
        if ending.code == 1 and ending.code is not ExitStatus.GATE_FAILED:
            sys.exit(128 + signal.SIGPIPE)
        raise
    except Refusal as refusal:
        click.echo(f"Error: {plain(refusal)}", err=True)
        sys.exit(ExitStatus.USAGE)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(ExitStatus.USAGE)
