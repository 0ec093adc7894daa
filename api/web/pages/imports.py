"""A suite from a file, and to one."""

from functools import partial

from fastapi import APIRouter, Response

from api.routes.suites import export_suite
from api.web.context import Context, OwnAgent
from api.web.rendering import agent_url
from domain.base import replace
from domain.errors import Invalid
from domain.messages import phrase
from domain.suites.imports.options import ImportOptions, SuiteFormat
from services.suites import imports, suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite")

_OPTIONS = ImportOptions.model_fields.keys() - {"filename", "format"}


@router.get("/import")
async def import_page(ctx: Context, agent: OwnAgent) -> Response:
    return await ctx.page("suites/import.html", agent=agent, suite=await ctx.read(suites.summary, agent.id))


@router.post("/import")
async def import_suite(ctx: Context, agent_id: str) -> Response:
    form, file = ctx.form, ctx.form.file("file")
    options, data = ImportOptions(filename=file.filename or "", **form.given(*_OPTIONS)), await file.read()
    read = partial(imports.import_suite, ctx.backend, ctx.actor, agent_id, data)
    try:
        # A merge drops nothing, so it need not stop at an edit that was made since the page was opened.
        report = await read(options, None if options.merge else form.text("revision"))
    except Invalid:
        # A refusal names only the first problems, and a dry run lists them all.
        report = await read(replace(options, dry_run=True))
        if not report.problems:
            raise
    if report.saved and not (report.notes or report.skipped_checks or report.removed or report.changed):
        return ctx.go(agent_url(agent_id, "evaluation-suite"), phrase("The suite is imported."))
    return ctx.fragment("suites/import_report.html", 422 if report.problems else 200, report=report)


@router.get("/export")
async def export(ctx: Context, agent_id: str, format: SuiteFormat) -> Response:
    return await export_suite(ctx, agent_id, format)
