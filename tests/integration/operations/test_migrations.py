from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from stack.postgres import running_postgres
from store.agents import agents
from store.base import create_engine
from store.migrate import all_tables, is_migrated, migrate, run_alembic

AN_AGENT_OF_THE_FIRST_SCHEMA = """
INSERT INTO agents (id, name, description, definition, system_prompt, variables, labels, max_turns,
                    sandbox_profile, skills, mcp_servers, tools, hand_edited)
VALUES ('old', 'Old', 'Was here first.', '{}', '', '[]', '{}', 8, 'standard', '[]', '[]', '[]', '[]')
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
