import click

from cli.client import Client
from cli.options import json_option
from cli.output import Columns, show, show_table, wants_json


@click.command()
@click.option("--agent", "agent_id")
@click.option("--since", metavar="YYYY-MM-DD", help="Default: 30 days ago.")
@click.option("--until", metavar="YYYY-MM-DD")
@json_option
def usage(**filters: str | None) -> None:
    """Total tokens and cost by day, agent and purpose."""
    report = Client().get("/usage", **filters)
    if wants_json():
        show(report, "")
        return
    from domain.evaluations.usage import cost_text

    columns: Columns = {
        "Day": "day",
        "Agent": "agent_id",
        "Purpose": "purpose",
        "Calls": "calls",
        "Tokens in": "input_tokens",
        "Tokens out": "output_tokens",
        "Cost": lambda line: cost_text(line["cost"]) if line["calls"] else "",
    }
    rows = [*report["usage"], {"day": "Total", "agent_id": "", "purpose": ""} | report["total"]]
    show_table("usage", rows, columns)
