"""A suite from a file, and to one. No connection is held while a file is read or written."""

from domain.access.actors import Actor
from domain.suites.exports import export_suite
from domain.suites.imports.options import ImportOptions, ImportReport, SuiteFormat
from domain.suites.imports.reading import prepare_import
from services.runtime.backend import Backend
from services.runtime.processes import in_process
from services.suites import suites
from store import suites as suite_store


async def import_suite(
    backend: Backend,
    actor: Actor,
    agent_id: str,
    data: bytes,
    options: ImportOptions,
    if_match: str | None = None,
) -> ImportReport:
    """Replaces the agent's suite with the file's cases, or changes nothing."""
    async with backend.transaction() as tx:
        suite = await suites.to_change(tx, actor, agent_id, if_match)
    rows, problems, notes = await in_process(prepare_import, data, options)
    if not options.dry_run:
        async with backend.transaction() as tx:
            suite = await suites.replace_cases(tx, actor, agent_id, rows, if_match)
    return ImportReport(
        agent_id=agent_id,
        saved=not options.dry_run,
        revision=suite.revision,
        size=len(rows),
        skipped_checks=sum(row.skipped_checks for row in rows),
        problems=problems,
        notes=notes,
    )


async def export(backend: Backend, actor: Actor, agent_id: str, format: SuiteFormat) -> bytes:
    async with backend.reading() as tx:
        suite = await suites.summary(tx, actor, agent_id)
        bodies = await suite_store.bodies_in_order(tx, agent_id, suite.revision)
    return await in_process(export_suite, bodies, format)
