from pathlib import Path

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from stack.postgres import running_postgres
from store.agents import agents
from store.base import create_engine
from store.migrate import all_tables, is_migrated, migrate, run_alembic
from tests.upgrade.snapshot import DUMP, psql

AN_AGENT_OF_THE_FIRST_SCHEMA = """
INSERT INTO agents (id, name, description, definition, system_prompt, variables, labels, max_turns,
                    sandbox_profile, skills, mcp_servers, tools, hand_edited)
VALUES ('old', 'Old', 'Was here first.', '{}', '', '[]', '{}', 8, 'standard', '[]', '[]', '[]', '[]')
"""
# All claim a real run, and one is by its agent.
CLAIMING_A_RUN = """
UPDATE proposals SET evidence = json_build_object('run', json_build_object('id', run.id, 'author', 'x')),
                     author = CASE status WHEN 'rejected' THEN 'agent:' || run.agent_id ELSE author END
FROM (SELECT id, agent_id FROM runs LIMIT 1) AS run
"""
# The release's data has no edit of a case, and no return to an earlier suite.
AN_EDIT_AND_ITS_UNDOING = """
INSERT INTO cases SELECT agent_id, 1, name, body, search, 0 FROM cases WHERE agent_id = 'tooled';
INSERT INTO suite_revisions VALUES ('tooled', 'edited', '{1}', 1, 0);
INSERT INTO events (type, actor, agent_id, data)
SELECT 'agent.suite.updated', 'admin', 'tooled', json_build_object('revision', revision)
FROM suite_revisions WHERE agent_id = 'tooled' ORDER BY revision = 'edited' DESC
"""


def differences(connection):
    context = MigrationContext.configure(connection, opts={"compare_server_default": True})
    return compare_metadata(context, all_tables())


async def test_the_migrations_keep_data_and_arrive_at_the_tables_that_the_code_declares(tmp_path):
    async with running_postgres(tmp_path) as server:
        await run_alembic(server.url, lambda config: command.upgrade(config, "0001"))
        engine = create_engine(server.url)
        async with engine.begin() as tx:
            assert not await is_migrated(tx)
            assert await tx.run_sync(differences)
            await tx.exec_driver_sql(AN_AGENT_OF_THE_FIRST_SCHEMA)

        await migrate(server.url)
        await migrate(server.url)
        async with engine.begin() as tx:
            assert await is_migrated(tx)
            assert await tx.run_sync(differences) == []
            assert (await agents.get(tx, "old")).description == "Was here first."
        await engine.dispose()


async def test_proposals_get_their_provenance_and_suites_their_history_from_the_records(tmp_path):
    dump = Path(__file__).parents[2] / "upgrade/release_1" / DUMP
    async with running_postgres(tmp_path) as server:
        await psql(server.url, "--single-transaction", f"--file={dump}")
        await psql(server.url, f"--command={CLAIMING_A_RUN}", f"--command={AN_EDIT_AND_ITS_UNDOING}")
        await migrate(server.url)

        async def rows(query):
            return set((await psql(server.url, f"--command={query}")).split())

        starters = "SELECT p.status, run_author = runs.author FROM proposals p JOIN runs ON runs.id = run_id"
        assert await rows(starters) == {"rejected,t"}
        filed = await rows("SELECT id, improvement_id FROM proposals WHERE improvement_id IS NOT NULL")
        assert (
            filed
            == await rows("SELECT proposal_id, id FROM improvements WHERE proposal_id IS NOT NULL")
            != set()
        )
        saves = "SELECT number, added, changed, removed FROM suite_history WHERE agent_id = 'tooled'"
        assert await rows(saves) == {"1,1,0,0", "2,0,1,0", "3,0,1,0"}
