from tests.runs import finished
from tests.stack import ok
from tests.upgrade.snapshot import psql

COPIES = 2100


async def test_a_search_finds_old_runs_newest_first_however_many_match(stack, api):
    agent = api.new_agent()
    run = finished(api, agent, prompt="Lately.")
    # Far behind that run, in the order of their ids. Every thousandth has a second word.
    await psql(
        stack.client["database_url"],
        f"""--command=INSERT INTO runs (id, seq, status, workflow_id, author, agent_id, listed, request,
                                        usage, variant, setting, hints, words)
        SELECT id || '-' || n, n, status, '', author, agent_id, listed, request,
               usage, variant, setting, hints,
               ARRAY['often', CASE WHEN n % 1000 = 0 THEN 'seldom' ELSE 'other' END]
        FROM runs, generate_series(1, {COPIES}) AS n WHERE id = '{run["id"]}'""",
        f"--command=UPDATE runs SET seq = seq + 100000 WHERE id = '{run['id']}'",
    )

    def found(search, **more):
        page = ok(api.get(f"/agents/{agent}/runs", params={"search": search, "limit": 2, **more}))
        return [each["id"].removeprefix(run["id"]) for each in page["runs"]], page["next_cursor"]

    assert found("lately") == ([""], None)
    assert found("seldom") == (["-2000", "-1000"], None)
    assert found("often") == (["-2100", "-2099"], "2099")
    assert found("often", cursor="2099")[0] == ["-2098", "-2097"]
