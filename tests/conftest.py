import gc

import pytest
from hypothesis import HealthCheck, settings

from tests.identity_provider import IdentityProvider
from tests.receiver import Receiver
from tests.scripted_model import DEFAULT_MODEL, ScriptedModel
from tests.stack import Stack

settings.register_profile(
    "seeded",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# As in `cli.main`: at its default the collector walks all that was imported, again and again.
gc.set_threshold(20_000, 20, 20)

API_KEY = "sk-key-that-must-stay-secret"
PROVIDERS = """
[impatient]
base_url = "{url}"
timeout = 2
patience = 2

[narrow]
base_url = "{url}"
max_concurrency = 3

[metered]
base_url = "{url}"
daily_budget = 1.0
prices = {{ priced = {{ input = 1000, output = 2000 }} }}

[thrifty]
base_url = "{url}"
daily_budget = 0.1
prices = {{ thrifty = {{ input = 1000, output = 2000 }} }}

[silent]
base_url = "{url}"
daily_budget = 0.1
prices = {{ silent = {{ input = 1000, output = 2000 }} }}

[shop]
base_url = "{url}"
prices."maker/large:v1" = {{ input = 1000, output = 2000 }}
prices."maker/medium:v1" = {{ input = 100, output = 200 }}
prices."maker/small:v1" = {{ input = 1, output = 2 }}

[responses]
base_url = "{url}"
api = "responses"

[azure]
base_url = "{url}?api-version=2024-10-21"
headers_env = {{ api-key = "OPENAI_API_KEY" }}

[backend]
base_url = "{url}"
api_key_env = "OPENAI_API_KEY"
send_context = true
"""


def pytest_collection_modifyitems(items):
    """The quick tests come last, so that no core waits for a long one at the end."""
    items.sort(key=lambda item: item.nodeid.startswith("tests/unit/"))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def model():
    with ScriptedModel() as server:
        yield server


@pytest.fixture(scope="session")
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture(scope="session")
def stack_env(model, receiver, tmp_path_factory):
    providers = tmp_path_factory.mktemp("config") / "providers.toml"
    providers.write_text(PROVIDERS.format(url=model.base_url))
    return {
        "EVALUABLE_MODEL": DEFAULT_MODEL,
        "OPENAI_BASE_URL": model.base_url,
        "OPENAI_API_KEY": API_KEY,
        "EVALUABLE_PROVIDERS": str(providers),
        "EVALUABLE_NETWORK_ALLOW": receiver.place,
    }


@pytest.fixture(scope="session")
def identity_provider():
    with IdentityProvider() as server:
        yield server


@pytest.fixture(scope="session")
def stack(stack_env, identity_provider, tmp_path_factory):
    """Shared by most tests. One that kills or counts things starts a `Stack` of its own."""
    with Stack(tmp_path_factory.mktemp("stack"), stack_env | identity_provider.settings) as running:
        yield running


@pytest.fixture(scope="session")
def api(stack):
    """As an admin."""
    return stack.http
