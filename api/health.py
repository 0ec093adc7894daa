from fastapi import APIRouter, Request

from services import readiness

router = APIRouter(include_in_schema=False)


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    for check in (readiness.check_database, readiness.check_temporal, readiness.check_workers):
        await check(request.app.state.backend)
    return {"status": "ok"}
