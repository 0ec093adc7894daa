"""How the commands of every kind of job wait, show, list, cancel and retry."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from cli.client import Client, Json, path
from cli.options import Decorator, combined, detach_option, json_option, limit_option
from cli.output import Columns, ExitStatus, created, plain, show, show_list
from domain.errors import NotFound


class Kind(ABC):
    """A kind of job sets these attributes, and overrides what it needs of the methods up to `exit_status`."""

    noun: str
    collection: str
    """The last part of its route."""
    key = ""
    """Of its list in an answer, if that is not `collection`."""
    starter: str
    """The command that starts one, with {} for the agent."""
    stem: str
    """What `show` and `cancel` are appended to, such as `agent eval-`."""
    has_agent = True

    @abstractmethod
    def progress(self, job: Json) -> str: ...

    @abstractmethod
    def show(self, client: Client, job: Json) -> None:
        """Prints what `wait` returned."""

    def wait(self, client: Client, job: Json) -> Json:
        """Returns the ended record, with whatever else `show` needs."""
        with self.interruptible(job):
            return follow(client, self.route(job.get("agent_id"), job["id"]), job, self.progress)

    def latest(self, client: Client, agent_id: str | None, limit: int, **query: Any) -> list[Json]:
        return list(client.get(self.route(agent_id), limit=limit, **query)[self.key or self.collection])

    def exit_status(self, job: Json) -> ExitStatus:
        return ExitStatus.GOOD if job["status"] == "completed" else ExitStatus.INCOMPLETE

    def route(self, agent_id: str | None, *rest: object) -> str:
        return path(*(("agents", agent_id) if self.has_agent else ()), self.collection, *rest)

    def route_or_latest(self, client: Client, agent_id: str | None, job_id: str | None, *rest: str) -> str:
        if job_id is None:
            if not (latest := self.latest(client, agent_id, 1)):
                hint = self._how_to_start(agent_id)
                raise NotFound("Nobody has started any {noun}s. {hint}", noun=self.noun, hint=hint)
            job_id = latest[0]["id"]
        return self.route(agent_id, job_id, *rest)

    def finish(self, client: Client, job: Json, detach: bool = False) -> None:
        """Ends a command: with the job's id if it is detached, and else with its result."""
        if detach:
            return show(job, job["id"])
        job = self.wait(client, job)
        self.show(client, job)
        sys.exit(self.exit_status(job))

    @contextmanager
    def interruptible(self, job: Json) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            ids = " ".join(filter(None, (job.get("agent_id"), job["id"])))
            raise click.Abort(
                f"Stopped waiting. The {self.noun} goes on in the service.\n"
                f"  To wait again: evaluable {self.stem}show {ids}\n"
                f"  To stop it:    evaluable {self.stem}cancel {ids}"
            ) from None

    def list_command(self, name: str, columns: Columns, *filters: Decorator) -> click.Command:
        def run(limit: int, agent_id: str | None = None, **query: Any) -> None:
            shown: Columns = {"Id": "id", **columns, "Started": created}
            key, hint = self.key or self.collection, self._how_to_start(agent_id)
            show_list(self.route(agent_id), key, limit, shown, noun=f"{self.noun}s", hint=hint, **query)

        return self._command(name, f"List the {self.noun}s, newest first.", run, *filters, limit_option)

    def show_command(self) -> click.Command:
        def run(job_id: str | None, agent_id: str | None = None) -> None:
            client = Client()
            self.finish(client, client.get(self.route_or_latest(client, agent_id, job_id)))

        about = f"Wait for the {self.noun}, by default the latest, and show its result."
        return self._command(self._name("show"), about, run, self._id_argument(required=False))

    def cancel_command(self, note: str = "") -> click.Command:
        def run(job_id: str, agent_id: str | None = None) -> None:
            job = Client().post(self.route(agent_id, job_id, "cancel"))
            show(job, f"The {self.noun} {job['id']} is {job['status']}. {note}".strip())

        return self._command(self._name("cancel"), f"Stop the {self.noun}. {note}", run, self._id_argument())

    def retry_command(self, about: str, verb: str = "retry", action: str = "retry") -> click.Command:
        def run(agent_id: str, job_id: str, detach: bool) -> None:
            client = Client()
            self.finish(client, client.post(self.route(agent_id, job_id, action)), detach)

        return self._command(self._name(verb), about, run, self._id_argument(), detach_option)

    def _how_to_start(self, agent_id: str | None) -> str:
        return f"To start one: evaluable {self.starter.format(agent_id)}"

    def _name(self, verb: str) -> str:
        return (self.stem + verb).split()[-1]

    def _id_argument(self, required: bool = True) -> Decorator:
        name = f"{self.noun} id".upper().replace(" ", "_")
        return click.argument("job_id", metavar=name if required else f"[{name}]", required=required)

    def _command(self, name: str, about: str, run: Callable[..., None], *options: Decorator) -> click.Command:
        agent: list[Decorator] = [click.argument("agent_id")] if self.has_agent else []
        return click.command(name, help=about)(combined(*agent, *options, json_option)(run))


def follow(client: Client, route: str, job: Json, progress: Callable[[Json], str]) -> Json:
    """Waits for a record to end, through short outages."""
    if job["status"] != "running":
        return job
    with status_line() as update:
        while job["status"] == "running":
            update(progress(job), job.get("waiting_on"))
            job = client.poll(route, wait=0.5 if sys.stderr.isatty() else 3)
    return job


@contextmanager
def status_line(is_live: bool = True) -> Iterator[Callable[[str, str | None], None]]:
    """Takes the progress and what the job waits on. A log gets only the latter, when it changes."""
    if is_live and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda text, cause: status.update(
                Text(plain(f"{text}, waiting: {cause}" if cause else text))
            )
        return
    announced = None

    def announce(_: str, cause: str | None) -> None:
        nonlocal announced
        if cause not in (None, announced):
            click.echo(f"Waiting: {(announced := cause)}.", err=True)

    yield announce
