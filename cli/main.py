"""Puts the commands together. Their modules import only what is quick to load; the rest waits for a call."""

import signal
import sys

import click

from cli import (
    agent_files,
    agents,
    comparisons,
    doctor,
    evaluations,
    events,
    evolution,
    imports,
    improvements,
    knowledge,
    lint,
    mcp_servers,
    proposals,
    rebuilds,
    releases,
    reports,
    runs,
    servers,
    sign_in,
    skills,
    suites,
    templates,
    trajectories,
    usage,
    users,
    versions,
    workspaces,
)
from cli.output import ExitStatus, plain
from cli.stack import commands as stack
from domain.errors import Refusal


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="evaluable")
def evaluable() -> None:
    """Define LLM agents by meaning, evaluate each version, and decide on proposed changes.

    Client commands read EVALUABLE_URL and EVALUABLE_TOKEN, or else find the stack that `up` started.
    Exit status: 0 good, 1 a gate failed, 2 usage or connection, 3 incomplete.
    """


for command in (
    *(stack.up, stack.backup, stack.restore),
    *(servers.api, servers.worker, servers.migrate, servers.create_admin, doctor.doctor),
    sign_in.login,
    agents.agent,
    suites.suite,
    proposals.proposal,
    skills.skill,
    knowledge.knowledge,
    mcp_servers.mcp_server,
    workspaces.workspace,
    events.events,
    usage.usage,
    users.user,
    users.org_unit,
):
    evaluable.add_command(command)

for command in (
    *templates.COMMANDS,
    *lint.COMMANDS,
    *rebuilds.COMMANDS,
    *releases.COMMANDS,
    *agent_files.COMMANDS,
    *versions.COMMANDS,
    *evaluations.COMMANDS,
    *runs.COMMANDS,
    trajectories.save_run,
    *comparisons.COMMANDS,
    *improvements.COMMANDS,
    evolution.evolution,
    reports.eval_report,
):
    agents.agent.add_command(command)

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
    except Refusal as refusal:
        click.echo(f"Error: {plain(refusal)}", err=True)
        sys.exit(ExitStatus.USAGE)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(ExitStatus.USAGE)
