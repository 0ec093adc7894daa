"""An evaluation or a comparison of targets, from its start to its end."""

from asyncio import AbstractEventLoop
from dataclasses import dataclass, replace

from evaluable.connection import Connection, Json, path
from evaluable.targets.courier import serving
from evaluable.targets.target import NAME_CHARACTERS, Target, TargetLike, as_field

_BASE = " (base)"


@dataclass
class Job:
    api: Connection
    agent: str
    loop: AbstractEventLoop | None = None
    """Where async functions run. By default, in a background thread."""
    is_abandoned: bool = False
    """Another thread sets it to cancel the job."""

    def evaluate(self, code: TargetLike, options: Json) -> Json:
        target = _target(code)
        return self._run("evaluations", options | as_field(target), {target})

    def compare(
        self,
        base: TargetLike | None,
        candidate: TargetLike,
        base_version: int | str,
        version: int | str,
        options: Json,
    ) -> Json:
        new = _target(candidate)
        old = None if base is None else new if base == candidate else _target(base)
        if old and old is not new and old.name == new.name:
            # Calls find their target by its name, which two closures or two agents' methods share.
            old = replace(old, name=old.name[: NAME_CHARACTERS - len(_BASE)] + _BASE)
        sides = {
            "base": {"version": base_version} | as_field(old),
            "candidate": {"version": version} | as_field(new),
        }
        return self._run("comparisons", options | sides, {new, old or new})

    def _run(self, collection: str, request: Json, targets: set[Target]) -> Json:
        route, failures = path("agents", self.agent, collection), list[Exception]()
        with serving(self.api, route, request, targets, failures.append, self.loop) as courier:
            job = courier.job
            try:
                while job["status"] == "running" and not (self.is_abandoned or failures):
                    job = self.api.poll(courier.route, wait=1)
            finally:
                # Nobody else has these functions, so the job could never end well.
                if job["status"] == "running":
                    courier.cancel()
        if failures:
            raise failures[0]
        return job


def _target(code: TargetLike) -> Target:
    return (code if isinstance(code, Target) else Target(code)).with_git_revision()
