"""Fills a database with one agent's runs, and times the first page of searches. See traffic.py."""

import asyncio
import statistics
import time

from sqlalchemy import event

from domain.runs.runs import RunQuery
from services.access import users
from services.runs import runs
from services.runtime.backend import Backend
from tests.stack import ok
from tests.upgrade.snapshot import psql

TARGET_MS, REQUESTS = 200, 7

# Each run has 60 words of 50,000, the nth about 1/n as often as the first. Searches read no transcripts.
_FILL = """
INSERT INTO runs (id, status, workflow_id, author, agent_id, agent_version, listed, request, answer, turns,
                  usage, variant, setting, hints, source, trace_id, user_id, session_id, good, broken_rules,
                  words)
SELECT left(md5(n::text), 24), CASE WHEN n % 50 = 0 THEN 'failed' ELSE 'completed' END, '', 'me', '{agent}',
       1 + n * 10::bigint / ({count} + 1), true, repeat('Where is it? ', 10), repeat('On its way. ', 30), 2,
       '{{}}', '{{}}', '{{}}', '[]', 'traffic', md5(n::text), 'user-' || n % 20011, 'session-' || n / 5,
       CASE WHEN n % 10 = 0 THEN n % 100 > 0 END,
       CASE WHEN n % 997 = 0 THEN ARRAY['Be brief.'] WHEN n % 20 = 0 THEN '{{}}' END,
       ARRAY(SELECT 'w' || floor(power(50000, random()))::int FROM generate_series(1, 60) WHERE n > 0)
       || ARRAY['everywhere', CASE WHEN n % 2 = 0 THEN 'even' ELSE 'odd' END,
                CASE WHEN n = 7 THEN 'once' WHEN n < {count} / 2 THEN 'formerly' ELSE 'lately' END]
FROM generate_series({first}, {last}) AS n
"""
SEARCHES = [
    {},
    *({"search": words} for words in ("everywhere", "w300", "w49000", "once", "absent", "formerly")),
    {"search": "even odd"},
    {"search": "everywhere absent"},
    {"search": "odd", "good": False},
    {"search": "lately", "version": 1},
    {"good": False},
    {"broken_rule": "Be brief."},
    {"version": 1},
    {"source": "executed"},
    {"user_id": "user-7"},
    {"session_id": "session-7"},
]


async def _fill(url, agent_id, count):
    """The index is built in one go, but for the last runs, which leave a pending list as in real use."""
    index = await psql(url, "--command=SELECT pg_get_indexdef('ix_runs_search'::regclass)")
    most = max(count - 1000, 0)
    commands = [
        "SET maintenance_work_mem = '512MB'",
        "DROP INDEX ix_runs_search",
        _FILL.format(agent=agent_id, count=count, first=1, last=most),
        index.strip().strip('"'),
        "VACUUM ANALYZE runs",
        _FILL.format(agent=agent_id, count=count, first=most + 1, last=count),
    ]
    await psql(url, *(f"--command={each}" for each in commands))


async def _print_plan(stack, token, agent_id, query):
    addresses, sent = (stack.client["database_url"], stack.client["temporal_address"]), []
    async with Backend.connect(*addresses) as backend, backend.reading() as tx:
        actor = await users.authenticate(tx, token)
        event.listen(tx.sync_connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
        await runs.page(tx, actor, agent_id, RunQuery(**query))
        statement, values = next((each for each in sent if "LATERAL" in each[0]), sent[-1])
        plan = await tx.exec_driver_sql(f"EXPLAIN (ANALYZE, BUFFERS OFF, COSTS OFF) {statement}", values)
        print("\n".join(f"    {line[:150]}" for line in plan.scalars()))


def time_searches(stack, count, with_plans):
    agent_id, slowest = stack.http.new_agent(), 0
    reader = stack.http.new_user("reader", org_unit_id=stack.http.new_unit())
    began = time.perf_counter()
    asyncio.run(_fill(stack.client["database_url"], agent_id, count))
    print(f"Stored {count} runs in {time.perf_counter() - began:.0f} s", flush=True)
    for query in SEARCHES:
        waits = []
        for _ in range(REQUESTS):
            began = time.perf_counter()
            found = ok(reader.get(f"/agents/{agent_id}/runs", params=query))["runs"]
            waits.append((time.perf_counter() - began) * 1000)
        slowest = max(slowest, median := statistics.median(waits))
        print(f"{query}: {len(found)} runs, median {median:.0f} ms, slowest {max(waits):.0f} ms", flush=True)
        if with_plans:
            asyncio.run(_print_plan(stack, reader.token, agent_id, query))
    return slowest < TARGET_MS
