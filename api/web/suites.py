"""The suite: searching it, editing one case, importing and exporting."""

from functools import partial

from fastapi import APIRouter, Response

from api.imports import export_suite
from api.web import case_form, trajectories
from api.web.agents import After
from api.web.forms import fingerprint, merged
from api.web.languages import phrase
from api.web.rendering import agent_url
from api.web.visit import OwnAgent, TheAgent, Visiting
from domain.base import Text
from domain.definitions import TOOL_CAPABILITY
from domain.errors import Invalid
from domain.imports.options import ImportOptions, SuiteFormat
from domain.suites import CaseQuery
from services import imports, suites

router = APIRouter(prefix="/agents/{agent_id}/evaluation-suite")


@router.get("")
async def suite_page(visit: Visiting, agent: TheAgent, search: Text = "", cursor: After = None) -> Response:
    query = CaseQuery(search=search.strip(), cursor=cursor, limit=25)
    return await visit.page(
        "suite.html",
        agent=agent,
        suite=await visit.read(suites.summary, agent.id),
        found=await visit.read(suites.page, agent.id, query),
        search=search,
    )


@router.get("/case")
async def case_page(visit: Visiting, agent: TheAgent, name: Text = "", kind: Text = "") -> Response:
    if not name:
        visit.actor.require_role("writer")
    case = await visit.read(suites.get_case, agent.id, name) if name else None
    values = case_form.shown(case) if case else case_form.BLANK | {"vars": dict.fromkeys(agent.variables, "")}
    if not case and kind == "trajectory":
        values |= trajectories.shown(None)
    return await visit.page(
        "case.html", agent=agent, case=case, tools=TOOL_CAPABILITY, values=values, seen=fingerprint(values)
    )


@router.post("/case")
async def save_case(visit: Visiting, agent_id: str, name: Text = "") -> Response:
    mine = case_form.typed(visit.form)
    if name:
        revision = (await visit.read(suites.summary, agent_id)).revision
        theirs = await visit.read(suites.get_case, agent_id, name)
        case = case_form.edited(theirs, merged(visit.form, mine, case_form.shown(theirs)))
        await visit.write(suites.put_case, agent_id, case, name, revision)
    else:
        await visit.write(suites.put_case, agent_id, case_form.edited(None, mine))
    address = agent_url(agent_id, "evaluation-suite", search=visit.form.text("search"))
    return visit.go(address, phrase("The case is saved."))


@router.post("/case/remove")
async def remove_case(visit: Visiting, agent_id: str, name: Text) -> Response:
    await visit.write(suites.remove_case, agent_id, name)
    return visit.go(agent_url(agent_id, "evaluation-suite"), phrase("The case is removed."))


@router.get("/import")
async def import_page(visit: Visiting, agent: OwnAgent) -> Response:
    return await visit.page("import.html", agent=agent, suite=await visit.read(suites.summary, agent.id))


@router.post("/import")
async def import_suite(visit: Visiting, agent_id: str) -> Response:
    form, file = visit.form, visit.form.file("file")
    given = form.given("input_column", "template", "sheet", "encoding", "skip_unsupported", "dry_run")
    options, data = ImportOptions(filename=file.filename or "", **given), await file.read()
    read = partial(imports.import_suite, visit.backend, visit.actor, agent_id, data)
    try:
        report = await read(options, form.text("revision"))
    except Invalid:
        # A refusal names only the first problems, and a dry run lists them all.
        report = await read(options.model_copy(update={"dry_run": True}))
        if not report.problems:
            raise
    if report.saved:
        return visit.go(agent_url(agent_id, "evaluation-suite"), phrase("The suite is imported."))
    return visit.fragment("import_report.html", 422 if report.problems else 200, report=report)


@router.get("/export")
async def export(visit: Visiting, agent_id: str, format: SuiteFormat) -> Response:
    return await export_suite(visit, agent_id, format)
