from fastapi import APIRouter

from api.caller import SignedIn
from domain.monitoring.monitoring import Monitoring, MonitoringSettings
from services.monitoring import monitoring

router = APIRouter(prefix="/agents/{agent_id}/monitoring", tags=["traffic"])


@router.get("")
async def get_monitoring(caller: SignedIn, agent_id: str) -> Monitoring:
    """What share of the agent's runs is judged against its rules, and how that is going."""
    return await caller.read(monitoring.get, agent_id)


@router.put("")
async def update_monitoring(caller: SignedIn, agent_id: str, edit: MonitoringSettings) -> Monitoring:
    """It makes no version of the agent."""
    return await caller.write(monitoring.update, agent_id, edit)
