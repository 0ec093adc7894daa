import click

from cli.client import Client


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
