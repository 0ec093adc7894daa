from collections.abc import AsyncIterator

from domain.access.actors import Actor
from domain.errors import Conflict
from domain.evaluations.evaluations import Evaluation
from domain.evaluations.reports import Each, Parts, ReportFormat, report_parts
from domain.evaluations.results import ResultQuery
from domain.evaluations.tags import TagBreakdown
from services.evaluations import evaluations
from services.runtime.backend import Backend

_PAGE = 250


async def report(
    backend: Backend, actor: Actor, agent_id: str, evaluation_id: str, format: ReportFormat
) -> AsyncIterator[str]:
    """Refuses before the first byte. Holds a connection only while it reads a page."""
    async with backend.reading() as tx:
        evaluation = await evaluations.get(tx, actor, agent_id, evaluation_id)
        if evaluation.status == "running":
            raise Conflict("The evaluation is still running, so it has no report yet.", code="still_running")
        by_tag = TagBreakdown() if format == "csv" else await evaluations.tags_of(tx, evaluation)
    return _stream(backend, actor, evaluation, report_parts(evaluation, format, by_tag))


async def _stream(backend: Backend, actor: Actor, evaluation: Evaluation, parts: Parts) -> AsyncIterator[str]:
    for part in parts:
        if not isinstance(part, Each):
            yield part
            continue
        cursor = None
        while True:
            query = ResultQuery(status=part.status, limit=_PAGE, cursor=cursor)
            async with backend.reading() as tx:
                page = await evaluations.result_page(tx, actor, evaluation.agent_id, evaluation.id, query)
            yield (part.separator if cursor else "") + part.separator.join(map(part.render, page.items))
            if not (cursor := page.next_cursor):
                break
