"""What reaches a provider beside the prompt, and how much of its reply is read."""

import gzip
import re
import ssl
import subprocess
import tracemalloc
from itertools import repeat
from pathlib import Path

import pytest
from aiohttp import web
from httpx2 import create_ssl_context

from activities.llm.config import load_providers
from activities.llm.faults import CallFailed, ProviderRefused
from activities.llm.wire import transport
from domain.errors import Invalid
from domain.limits import MIB
from tests.scripted_model import completion, refusal

OPENAI = {
    "OPENAI_API_KEY": "private-key",
    "OPENAI_ORG_ID": "private-org",
    "OPENAI_PROJECT_ID": "private-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: private:gateway\nX-Team: private-team",
}


@pytest.fixture
def configure(monkeypatch, tmp_path):
    def load(toml, **environment):
        (file := tmp_path / "providers.toml").write_text(toml)
        for name, value in {"EVALUABLE_PROVIDERS": str(file), **environment}.items():
            monkeypatch.setenv(name, value)
        return load_providers()

    return load


async def test_the_openai_variables_go_only_to_the_provider_that_they_make(serve, ask, configure, tmp_path):
    own, other = await serve(), await serve()
    (netrc := tmp_path / "netrc").write_text("default login private password private")
    environment = OPENAI | {"EVALUABLE_MODEL": "m", "OPENAI_BASE_URL": own.url, "NETRC": str(netrc)}
    for toml in ("[default]\nheaders.A = 'b'\n[other]\nbase_url = '{}'", "[default]\nbase_url = '{}'"):
        for provider in configure(toml.format(other.url), **environment).values():
            await ask(provider)
    [call] = own.calls
    names = ("Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Gateway", "X-Team")
    expected = ["Bearer private-key", "private-org", "private-project", "private:gateway", "private-team"]
    assert [call.headers[name] for name in names] == expected
    assert [[name for name in names if name in call.headers] for call in other.calls] == [[], []]


async def test_headers_query_and_extra_body_are_sent(serve, ask, monkeypatch):
    server = await serve()
    monkeypatch.setenv("AZURE_KEY", "azure-key\n")
    await ask(
        base_url=f"{server.url}/?api-version=2024-10-21",
        query={"region": "a b"},
        headers_env={"api-key": "AZURE_KEY"},
        extra_body={"top_k": 5, "temperature": 1},
        settings={"temperature": 0},
    )
    [call] = server.calls
    assert call.url.path == "/v1/chat/completions"
    assert dict(call.url.query) == {"api-version": "2024-10-21", "region": "a b"}
    assert (call.headers["api-key"], call.body["top_k"], call.body["temperature"]) == ("azure-key", 5, 0)


async def test_a_login_in_the_url_is_sent(serve, ask, monkeypatch):
    server = await serve()
    monkeypatch.setenv("KEY", "key")
    await ask(base_url=server.url.replace("//", "//a:b@"), api_key_env="KEY")
    assert server.calls[0].headers["Authorization"] == "Basic YTpi"


@pytest.mark.parametrize(("value", "cause"), [("", "variable TEAM, which is not set"), ("a\nb", "control")])
async def test_a_header_that_cannot_be_sent_is_named(serve, ask, monkeypatch, value, cause):
    monkeypatch.setenv("TEAM", value)
    with pytest.raises(ProviderRefused, match=cause):
        await ask(base_url=(await serve()).url, headers_env={"X-Team": "TEAM"})


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("base_url = 'http://localhost:port'", "base_url"),
        ("base_url = 'http://localhost'\nextra_body = { stream = true }", "stream cannot be set"),
        ("base_url = 'http://localhost'\nheaders_env = { 'a b' = 'C' }", "headers_env"),
    ],
)
def test_a_mistake_in_the_file_is_named(configure, toml, cause):
    with pytest.raises(Invalid, match=cause):
        configure(f"[a]\n{toml}")


def test_a_default_that_is_no_table_is_named(configure):
    with pytest.raises(Invalid, match="default"):
        configure("default = 'openai'", EVALUABLE_MODEL="m")


def test_the_manuals_recipes_load(configure):
    page = (Path(__file__).parents[3] / "docs" / "providers.md").read_text()
    providers = configure("".join(re.findall(r"```toml\n(.*?)```", page, re.S)))
    assert providers.keys() >= {"openai", "azure", "anthropic", "gemini", "openrouter", "vllm", "ollama"}


async def test_a_redirect_is_followed_only_on_the_same_server(serve, ask):
    def moving_to(place):
        redirect = web.Response(status=307, headers={"Location": place})
        return lambda call: completion("Moved.") if call.url.path == "/moved" else redirect

    assert (await ask(base_url=(await serve(moving_to("/moved"))).url)).text == "Moved."
    elsewhere = await serve()
    with pytest.raises(ProviderRefused, match=f"redirects to http://127.0.0.1:{elsewhere.port}"):
        await ask(base_url=(await serve(moving_to(elsewhere.url))).url, headers={"api-key": "key"})
    assert not elsewhere.calls


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
@pytest.mark.parametrize(
    ("exempt", "answer"), [("localhost", "Proxy."), ("a,127.0.0.1", "Fine."), ("127.0.0.0/8", "Fine.")]
)
async def test_the_proxy_variables_are_honoured(serve, ask, monkeypatch, variable, exempt, answer):
    proxy = await serve(lambda call: completion("Proxy." if "Proxy-Authorization" in call.headers else ""))
    monkeypatch.setenv(variable, f"a:b@127.0.0.1:{proxy.port}")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert (await ask(base_url=(await serve()).url)).text == answer


async def test_a_private_authority_is_trusted_once_it_is_named(serve, ask, monkeypatch, tmp_path):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    command = ["openssl", *make.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)  # noqa: ASYNC221
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server = await serve(ssl=context)
    with pytest.raises(ProviderRefused, match="SSL_CERT_FILE"):
        await ask(base_url=server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setattr(transport, "_trusted_certificates", create_ssl_context)
    assert (await ask(base_url=server.url)).text == "Fine."


@pytest.mark.parametrize(("status", "cause"), [(200, "over 8 MiB"), (400, "answered 400: xxx")])
async def test_an_endless_reply_is_read_only_up_to_the_limit(serve, ask, status, cause):
    async def endless():
        for chunk in repeat(b"x" * MIB):
            yield chunk

    server = await serve(lambda call: web.Response(body=endless(), status=status))
    with pytest.raises(CallFailed, match=cause):
        await ask(base_url=server.url)


async def test_a_compressed_reply_is_not_unpacked_past_the_limit(serve, ask):
    packed = gzip.compress(b" " * 128 * MIB, 1)
    server = await serve(lambda call: web.Response(body=packed, headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    try:
        with pytest.raises(CallFailed, match="over 8 MiB"):
            await ask(base_url=server.url)
        assert tracemalloc.get_traced_memory()[1] < 40 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("key", "said", "shown"),
    [
        ("x", "The model does not exist", "The model does not exist"),
        ("sk-1234", "Wrong key: sk-1234.", "Wrong key: …."),
        ("a-long-secret", "Wrong: Bearer%20a-long-secret", "Wrong: Bearer%20…"),
        ("x", "Wrong: team-token", "Wrong: …"),
        ("x", "No access to /v1?code=in-the-url&sig=c2lnbmVk%2Bbg", "No access to /v1?code=…&sig=…"),
        ("x", "Wrong: c2lnbmVk+bg", "Wrong: …"),
    ],
)
async def test_secrets_are_hidden_and_words_are_not(serve, ask, monkeypatch, key, said, shown):
    monkeypatch.setenv("KEY", key)
    monkeypatch.setenv("TEAM", "Bearer team-token")
    server = await serve(lambda call: refusal(401, said))
    with pytest.raises(ProviderRefused) as refused:
        await ask(
            base_url=f"{server.url}?code=in-the-url",
            query={"sig": "c2lnbmVk+bg"},
            api_key_env="KEY",
            headers_env={"X-Team": "TEAM"},
        )
    assert str(refused.value).endswith(shown)
