"""A suite from a file, and to one. No connection is held while a file is read or written."""

from domain.access.actors import Actor
from domain.errors import Invalid
from domain.suites.exports import export_suite
from domain.suites.imports.options import ImportOptions, ImportReport, Problem, SuiteFormat
from domain.suites.imports.reading import prepare_import
from domain.suites.suites import StoredCase, SuiteChange, SuiteSummary, require_tools
from services.agents import agents
from services.runtime.backend import Backend, Tx
from services.runtime.processes import in_process
from services.suites import suites
from store.suites import suites as suite_store


async def import_suite(
    backend: Backend,
    actor: Actor,
    agent_id: str,
    data: bytes,
    options: ImportOptions,
    if_match: str | None = None,
) -> ImportReport:
    """Replaces the agent's suite with the file's cases or merges them into it, or changes nothing."""
    change = None
    while change is None:
        async with backend.transaction() as tx:
            suite = await suites.to_change(tx, actor, agent_id, if_match)
            existing = (
                await suite_store.bodies_in_order(tx, agent_id, suite.revision) if options.merge else []
            )
        rows, problems, notes = await in_process(prepare_import, data, options, existing)
        async with backend.transaction() as tx:
            if options.dry_run:
                try:
                    require_tools(rows, await agents.find(tx, actor, agent_id))
                except Invalid as refusal:
                    problems.append(Problem.of("", refusal))
                # Of a file with problems, the cases that were not read would count as removed.
                change = (
                    SuiteChange(**dict(suite))
                    if problems
                    else await suites.change_to(tx, suite, rows, options.merge)
                )
            elif not options.merge:
                change = await suites.replace_cases(tx, actor, agent_id, rows, if_match)
            elif await _names_are_free(tx, actor, suite, rows):
                change = await suites.merge_cases(tx, actor, agent_id, rows, if_match)
    return ImportReport(
        agent_id=agent_id,
        saved=not options.dry_run,
        revision=change.revision,
        size=len(rows),
        skipped_checks=sum(row.skipped_checks for row in rows),
        added=change.added,
        changed=change.changed,
        removed=change.removed,
        removed_names=change.removed_names,
        problems=problems,
        notes=notes,
    )


async def _names_are_free(tx: Tx, actor: Actor, seen: SuiteSummary, rows: list[StoredCase]) -> bool:
    """Names were chosen beside the cases of `seen`. A case that took one of them since would be lost."""
    suite = await suites.to_change(tx, actor, seen.agent_id, None)
    if suite.revision == seen.revision:
        return True
    since = await suites.difference(tx, seen, await suite_store.case_ids(tx, suite.agent_id, suite.revision))
    return since.after.keys().isdisjoint(row.name for row in rows)


async def export(backend: Backend, actor: Actor, agent_id: str, format: SuiteFormat) -> bytes:
    async with backend.reading() as tx:
        suite = await suites.summary(tx, actor, agent_id)
        bodies = await suite_store.bodies_in_order(tx, agent_id, suite.revision)
    return await in_process(export_suite, bodies, format)
