import click

from cli.client import Client
from cli.output import json_option, show, show_table, wants_json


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
    show_table(
        "usage",
        [*report["usage"], {"day": "Total", "agent_id": "", "purpose": ""} | report["total"]],
        {
            "Day": "day",
            "Agent": "agent_id",
            "Purpose": "purpose",
            "Calls": "calls",
            "Tokens in": "input_tokens",
            "Tokens out": "output_tokens",
            "Cost": lambda line: "" if line["cost"] is None else f"{line['cost']:.4f}",
        },
    )
