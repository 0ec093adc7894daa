import click

from cli.client import Client, Json, given, path
from cli.options import json_option, limit_option
from cli.output import Columns, show, show_list

_ROLE = click.Choice(["reader", "writer", "operator", "admin"])
_DAYS = click.option("--days", "expires_in_days", type=int, help="Default: it lasts as long as it may.")
_TOKEN_COLUMNS: Columns = {
    "Id": "id",
    "Name": lambda row: (row["name"] or "-") + " (in use here)" * row["current"],
    "Last used": lambda row: _time(row["last_used_at"]) or "-",
    "Expires": lambda row: "expired" if row["expired"] else _time(row["expires_at"]) or "never",
}


@click.group()
def token() -> None:
    """Your own tokens."""


@click.group()
def user() -> None:
    """Users and their tokens, for admins."""


@click.group("org-unit")
def org_unit() -> None:
    """The org tree."""


def _time(time: str | None) -> str | None:
    return time and f"{time[:16].replace('T', ' ')}Z"


def _show_token(record: Json) -> None:
    until = f" until {_time(record['expires_at'])}" if record["expires_at"] else ""
    show(record, f"The token of {record['subject']}{until}, shown only now:\n{record['token']}")


@token.command("list")
@limit_option
@json_option
def list_own_tokens(limit: int) -> None:
    """List your tokens."""
    show_list("/tokens", "tokens", limit, _TOKEN_COLUMNS)


@token.command("create")
@click.argument("name")
@_DAYS
@json_option
def issue_own_token(**new: object) -> None:
    """Make a token, and print it. It cannot outlive the one that you use now."""
    _show_token(Client().post("/tokens", given(**new)))


@token.command("revoke")
@click.argument("token_id")
def revoke_own_token(token_id: str) -> None:
    """Revoke one of your tokens."""
    Client().call("DELETE", path("tokens", token_id))


@user.command("list")
@limit_option
@json_option
def list_users(limit: int) -> None:
    """List the users."""
    columns: Columns = {
        "Subject": "subject",
        "Kind": "kind",
        "Role": "role",
        "Org unit": "org_unit_id",
        "Signs in by": lambda row: (row["issuer"] or "token") if row["active"] else "(deactivated)",
    }
    show_list("/users", "users", limit, columns)


@user.command("create")
@click.argument("subject")
@click.option("--kind", type=click.Choice(["human", "service"]), required=True)
@click.option("--role", type=_ROLE, required=True)
@click.option("--org-unit", "org_unit_id")
@_DAYS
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
def deactivate(subject: str) -> None:
    """Keep a user from signing in and acting, and revoke their tokens."""
    show(Client().call("PUT", path("users", subject), {"active": False}), f"{subject} is deactivated.")


@user.command()
@click.argument("subject")
@json_option
def activate(subject: str) -> None:
    """Let a deactivated user in again. Their old tokens stay revoked."""
    show(Client().call("PUT", path("users", subject), {"active": True}), f"{subject} is active.")


@user.command("tokens")
@click.argument("subject")
@limit_option
@json_option
def list_tokens(subject: str, limit: int) -> None:
    """List a user's tokens."""
    show_list(path("users", subject, "tokens"), "tokens", limit, _TOKEN_COLUMNS)


@user.command("token")
@click.argument("subject")
@click.option("--name")
@_DAYS
@json_option
def issue_token(subject: str, **new: object) -> None:
    """Issue another token."""
    _show_token(Client().post(path("users", subject, "tokens"), given(**new)))


@user.command()
@click.argument("subject")
@click.argument("token_id", required=False)
def revoke(subject: str, token_id: str | None) -> None:
    """Revoke one of a user's tokens, or without TOKEN_ID all of them."""
    if token_id == "":
        raise click.BadParameter("it is empty. Leave it out to revoke all.", param_hint="TOKEN_ID")
    Client().call("DELETE", path("users", subject, "tokens", *filter(None, [token_id])))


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
