import sys

import click

from cli.client import Client, Json, given, path
from cli.options import combined, json_option, limit_option
from cli.output import Columns, ExitStatus, created, show, show_list

# Long enough for a receiver to use up its time to answer.
_WAIT_SECONDS = 30
_VERDICTS = "agent.verdict.*"


@click.group()
def webhook() -> None:
    """Send events to your own service, or to Slack."""


def _types(record: Json) -> str:
    return ", ".join(record["types"])


_settings = combined(
    click.option(
        "--type",
        "types",
        multiple=True,
        help=f"A type of event, a family such as 'run.*', or '*'. Repeat it for more. At first: {_VERDICTS}",
    ),
    click.option("--org-unit", "org_unit_id", help="Only what a reader of this unit sees. '' is everything."),
    click.option("--format", type=click.Choice(["standard", "slack"])),
    click.option("--name", help="To tell it from others on the same host."),
    json_option,
)


def _address(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    return sys.stdin.readline().strip() if url == "-" else url


def _body(options: Json) -> Json:
    """An empty text unsets its field."""
    return {name: value or None for name, value in options.items() if value not in (None, ())}


def _show_secret(found: Json) -> None:
    text = f"The secret of the webhook {found['id']}, shown only now:\n{found['secret']}"
    show(found, "\n".join([text, *_rotation(found)]))


def _rotation(found: Json) -> list[str]:
    until = found["old_secrets_until"]
    return [f"Earlier secrets sign too, until {until[:16].replace('T', ' ')}Z."] if until else []


@webhook.command()
@click.argument("url", callback=_address)
@_settings
def create(**new: object) -> None:
    """Register a webhook, and print its secret.

    With - for URL it is read from standard input, which keeps it out of the shell's history.
    """
    _show_secret(Client().post("/webhooks", {"types": [_VERDICTS]} | _body(new)))


@webhook.command()
@click.argument("webhook_id")
@click.option("--url", callback=_address, help="With - it is read from standard input.")
@_settings
def edit(webhook_id: str, **changes: object) -> None:
    """Change what is given. The secret stays."""
    _show(Client().call("PUT", path("webhooks", webhook_id), _body(changes)))


@webhook.command()
@click.argument("webhook_id")
@click.option("--hours", type=int, help="For how long the earlier secrets sign too. Default: 24.")
@json_option
def rotate(webhook_id: str, hours: int | None) -> None:
    """Make a new secret, and print it."""
    _show_secret(Client().post(path("webhooks", webhook_id, "rotate"), given(hours=hours)))


@webhook.command("list")
@limit_option
@json_option
def list_webhooks(limit: int) -> None:
    """List the webhooks."""
    columns: Columns = {
        "Id": "id",
        "Name": "name",
        "To": "origin",
        "Types": _types,
        "Org unit": "org_unit_id",
        "Last": "last_status",
        "Waiting": "waiting",
    }
    show_list("/webhooks", "webhooks", limit, columns, hint="To add one: evaluable webhook create URL")


@webhook.command("show")
@click.argument("webhook_id")
@json_option
def show_webhook(webhook_id: str) -> None:
    """Show a webhook."""
    _show(Client().get(path("webhooks", webhook_id)))


def _show(found: Json) -> None:
    lines = (
        f"{found['name'] or found['id']}: {found['origin']}/…, in the {found['format']} format",
        f"Types: {_types(found)}",
        f"Org unit: {found['org_unit_id'] or 'all'}",
        f"Last delivery: {found['last_status'] or 'none'}. Waiting: {found['waiting']}.",
        *_rotation(found),
    )
    show(found, "\n".join(lines))


@webhook.command()
@click.argument("webhook_id")
def delete(webhook_id: str) -> None:
    """Delete a webhook, with its log and what it has not sent yet."""
    Client().call("DELETE", path("webhooks", webhook_id))


@webhook.command("test")
@click.argument("webhook_id")
@json_option
def send_test(webhook_id: str) -> None:
    """Send a test. Exits with 1 if it did not arrive."""
    _send(path("webhooks", webhook_id, "test"))


@webhook.command()
@click.argument("webhook_id")
@click.option("--status", type=click.Choice(["running", "completed", "failed"]))
@limit_option
@json_option
def deliveries(webhook_id: str, status: str | None, limit: int) -> None:
    """List what was sent, newest first."""
    columns: Columns = {
        "Id": "id",
        "When": created,
        "Type": "type",
        "Status": "status",
        "Attempts": "attempts",
        "Error": "error",
    }
    show_list(path("webhooks", webhook_id, "deliveries"), "deliveries", limit, columns, status=status)


@webhook.command()
@click.argument("webhook_id")
@click.argument("delivery_id")
@json_option
def resend(webhook_id: str, delivery_id: str) -> None:
    """Send a delivery again, with the same webhook-id."""
    _send(path("webhooks", webhook_id, "deliveries", delivery_id, "resend"))


def _send(route: str) -> None:
    delivery = Client().post(route, wait=_WAIT_SECONDS)
    waiting = f", waiting: {delivery['waiting_on']}" if delivery["waiting_on"] else ""
    text, status = {
        "completed": (f"Delivered. It answered {delivery['response_status']}.", ExitStatus.GOOD),
        "failed": ("Not delivered.", ExitStatus.GATE_FAILED),
        "running": (f"Not delivered yet{waiting}.", ExitStatus.INCOMPLETE),
    }[delivery["status"]]
    show(delivery, f"{text} {delivery['error'] or ''}".strip())
    sys.exit(status)
