"""Fills a journal with a year of events, and times the first page of searches."""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.stack import Stack, ok
from tests.upgrade.snapshot import psql

TARGET_MS, REQUESTS = 200, 9

# One actor and one type are rare, and another of each stopped half a year ago.
_FILL = """
INSERT INTO events (position, type, actor, agent_id, data, created_at)
SELECT n + 1000,
       CASE WHEN n % 100003 = 0 THEN 'agent.released' WHEN n % 20 = 0 THEN 'agent.updated'
            WHEN n % 3 = 0 AND n < {count} / 2 THEN 'agent.feedback.good' ELSE 'run.completed' END,
       CASE WHEN n % 100019 = 0 THEN 'seldom' WHEN n % 2 = 0 AND n < {count} / 2 THEN 'former'
            ELSE 'user-' || n % 11 END,
       (ARRAY{agents})[1 + n % 20], json_build_object('run_id', md5(n::text), 'note', repeat('x', 100)),
       now() - interval '365 days' * (1 - n::float / {count})
FROM generate_series(1, {count}) AS n
"""


def _day(ago):
    return (datetime.now(UTC) - timedelta(days=ago)).date().isoformat()


def time_searches(stack, count):
    admin, unit, slowest = stack.http, stack.http.new_unit(), 0
    agents = [admin.new_agent(org_unit_id=unit) for _ in range(20)]
    reader, outsider = (admin.new_user("reader", org_unit_id=each) for each in (unit, admin.new_unit()))
    ok(admin.get("/events"))
    commands = _FILL.format(agents=agents, count=count), "VACUUM ANALYZE events", "ANALYZE agents"
    asyncio.run(psql(stack.client["database_url"], *(f"--command={each}" for each in commands)))
    old_day = {"since": _day(360), "until": _day(360)}
    searches = [
        {},
        *({"actor": each} for each in ("user-3", "seldom", "former", "nobody")),
        *({"type": each} for each in ("run.", "agent.released", "agent.feedback.", "skill.")),
        *({"since": _day(0)}, {"since": _day(300)}, {"until": _day(300)}, old_day),
        old_day | {"actor": "user-3"},
        old_day | {"agent_id": agents[0]},
        {"actor": "former", "type": "agent.released"},
    ]
    asked = [(name, each) for name in ("admin", "reader") for each in searches]
    for name, query in [*asked, ("outsider", {}), ("outsider", {"type": "run."})]:
        user, waits = {"admin": admin, "reader": reader, "outsider": outsider}[name], []
        for _ in range(REQUESTS):
            began = time.perf_counter()
            found = ok(user.get("/events", params=query))["events"]
            waits.append((time.perf_counter() - began) * 1000)
        slowest = max(slowest, median := statistics.median(waits))
        print(f"{name} {query}: {len(found)} events, median {median:.0f} ms, slowest {max(waits):.0f} ms")
    return slowest < TARGET_MS


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.journal", description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    count = parser.parse_args().events
    env = {"EVALUABLE_MODEL": "unused", "OPENAI_BASE_URL": "http://127.0.0.1/v1", "OPENAI_API_KEY": "unused"}
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "stack"), env) as stack:
        return not time_searches(stack, count)


if __name__ == "__main__":
    sys.exit(main())
