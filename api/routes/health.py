from fastapi import APIRouter, Request

from services.runtime import readiness

router = APIRouter(include_in_schema=False)


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request, whole: bool = False) -> dict[str, str]:
    """Prompts, edits and rollbacks need only the database, so a load balancer must ask about no more."""
    beyond = (readiness.check_temporal, readiness.check_workers) if whole else ()
    for check in (readiness.check_database, *beyond):
        await check(request.app.state.backend)
    return {"status": "ok"}
