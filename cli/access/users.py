import click

from cli.client import Client, Json, given, path
from cli.options import json_option, limit_option
from cli.output import show, show_list

_ROLE = click.Choice(["reader", "writer", "operator", "admin"])


@click.group()
def user() -> None:
    """Users and their tokens."""


@click.group("org-unit")
def org_unit() -> None:
    """The org tree."""


def _show_token(record: Json) -> None:
    show(record, f"The token of {record['subject']}, shown only now:\n{record['token']}")


@user.command("list")
@limit_option
@json_option
def list_users(limit: int) -> None:
    """List the users."""
    columns = {"Subject": "subject", "Kind": "kind", "Role": "role", "Org unit": "org_unit_id"}
    show_list("/users", "users", limit, columns)


@user.command("create")
@click.argument("subject")
@click.option("--kind", type=click.Choice(["human", "service"]), required=True)
@click.option("--role", type=_ROLE, required=True)
@click.option("--org-unit", "org_unit_id")
@json_option
def create_user(**new: object) -> None:
    """Create a user, and print their first token."""
    _show_token(Client().post("/users", given(**new)))


@user.command("edit")
@click.argument("subject")
@click.option("--role", type=_ROLE)
@click.option("--org-unit", "org_unit_id", help="An id, or '' for none.")
@json_option
def edit_user(subject: str, **edit: str | None) -> None:
    """Change a user's role or org unit."""
    changes = {field: value or None for field, value in given(**edit).items()}
    edited = Client().call("PUT", path("users", subject), changes)
    show(edited, f"{subject}: {edited['role']}, org unit {edited['org_unit_id'] or 'none'}.")


@user.command()
@click.argument("subject")
@json_option
def token(subject: str) -> None:
    """Issue another token."""
    _show_token(Client().post(path("users", subject, "tokens")))


@user.command()
@click.argument("subject")
def revoke(subject: str) -> None:
    """Revoke all of a user's tokens."""
    Client().call("DELETE", path("users", subject, "tokens"))


@org_unit.command("list")
@limit_option
@json_option
def list_units(limit: int) -> None:
    """List the org units."""
    show_list("/org-units", "org_units", limit, {"Id": "id", "Name": "name", "Parent": "parent_id"})


@org_unit.command("create")
@click.argument("name")
@click.option("--parent", "parent_id")
@json_option
def create_unit(**new: object) -> None:
    """Create an org unit."""
    unit = Client().post("/org-units", given(**new))
    show(unit, unit["id"])


@click.command()
@click.argument("page", default="/")
@click.option("--open", "in_browser", is_flag=True, help="Also open it in your browser.")
def login(page: str, in_browser: bool) -> None:
    """Print a one-time link that signs a browser in as you.

    It leads to PAGE, such as /agents/ID/evolution, and is good for an hour.
    """
    client = Client()
    link = client.url + client.post("/sign-in-links", {"page": page})["path"]
    click.echo(link)
    if in_browser:
        click.launch(link)
