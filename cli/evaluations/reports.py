from pathlib import Path

import click

from cli.client import Client, path
from domain.errors import Refusal

REPORT_FORMATS = click.Choice(["json", "csv", "junit", "markdown"])


def _in_a_folder(context: click.Context, _: click.Parameter, output: str) -> str:
    """Checked first, as the file may be written only after a long evaluation."""
    if not Path(output).parent.is_dir():
        raise click.BadParameter(f"There is no folder {Path(output).parent}.")
    return output


output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    default="-",
    callback=_in_a_folder,
    help="The file to write. Default: standard output.",
)


def download(client: Client, route: str, format: str, output: str) -> None:
    """Reads all before it writes, so that a broken connection leaves an earlier file whole."""
    data = client.read("GET", route, format=format)
    try:
        with click.open_file(output, "wb") as file:
            file.write(data)
    except OSError as error:
        raise Refusal("{file} cannot be written: {cause}.", file=output, cause=error.strerror) from None


def write_report(client: Client, agent_id: str, evaluation_id: str, format: str, output: str) -> None:
    download(client, path("agents", agent_id, "evaluations", evaluation_id, "report"), format, output)


@click.command("eval-report")
@click.argument("agent_id")
@click.argument("evaluation_id")
@click.option("--format", type=REPORT_FORMATS, default="markdown", show_default=True)
@output_option
def eval_report(agent_id: str, evaluation_id: str, format: str, output: str) -> None:
    """Write a finished evaluation's report."""
    write_report(Client(), agent_id, evaluation_id, format, output)
