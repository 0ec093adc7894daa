"""`evaluable doctor`. Its checks are in cli/checks.py, which is slow to import."""

import sys

import click

from cli.output import ExitStatus, json_option, show_table


@click.command()
@json_option
def doctor() -> None:
    """Check all that this machine's settings lead to, and say what to mend.

    Exits with 1 if a check fails. It changes nothing, and spends no tokens.
    """
    import asyncio

    from cli.diagnostics import examine

    findings = asyncio.run(examine())
    show_table("checks", findings, {"Check": "check", "Status": "status", "Detail": "detail"})
    if any(finding["status"] == "failed" for finding in findings):
        sys.exit(ExitStatus.GATE_FAILED)
