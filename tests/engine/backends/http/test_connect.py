import pytest
from aiohttp import web

from prism_tui_engine.backends.connect import connect
from prism_tui_engine.core.calls import BackendError, RoleSpec
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from tests.support.scripted_server import ask, backend_at, completion, error, scripted

KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    for name in ("PRISM_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


async def refusal(*urls, **settings):
    with pytest.raises(BadInput) as caught:
        async with backend_at(*urls, **settings):
            pass
    return str(caught.value)


async def test_an_unreachable_server_is_bad_input():
    async with scripted() as server:
        pass
    assert await refusal(server.url) == f"cannot reach {server.url}: connection refused"


async def test_an_unknown_model_is_refused_before_any_call():
    async with scripted() as server:
        assert "unknown model 'other'; choose from m" in await refusal(server.url, model="other")
        assert "--model" in await refusal(server.url, model="")
    assert server.bodies == []


@pytest.mark.parametrize("ending", ["", "/", "/v1/"])
async def test_an_address_may_lack_its_v1(ending):
    async with scripted() as server:
        url = server.url.removesuffix("/v1") + ending
        async with backend_at(url, named_urls=frozenset([url])) as backend:
            assert (await backend.complete(ask())).content == "4"
    assert set(server.keys) == {f"Bearer {KEY}"}


async def test_a_server_that_lists_no_models_is_taken_at_its_word():
    async with scripted() as server:
        server.pages.clear()
        server.answers.append(error(400, "no messages"))
        async with backend_at(server.url) as backend:
            assert (await backend.complete(ask())).content == "4"
        assert "not an OpenAI-compatible server" in await refusal(server.url.replace("/v1", "/docs"))


async def test_a_loading_server_is_waited_for():
    notes = []
    async with scripted() as server:
        listing = [error(503, "Loading model"), server.pages["/v1/models"]]

        async def models(request):
            return listing.pop(0)

        server.pages["/v1/models"] = models
        async with backend_at(server.url, notify=notes.append):
            assert "to load its model" in notes[0]


async def test_a_stored_address_gets_no_key_and_the_401_says_why():
    async with scripted() as server:
        server.pages["/v1/models"] = error(401, "no key")
        message = await refusal(server.url, named_urls=frozenset([server.url.replace("/v1", "/other/v1")]))
    assert server.keys == [None]
    assert f"name it with --base-url {server.url}" in message


async def test_the_environment_can_name_an_address_and_give_a_role_its_own_key(monkeypatch):
    async with scripted() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("PRISM_VERIFIER_API_KEY", "second\n")
        for role in ("generator", "verifier"):
            async with backend_at(server.url, role=role):
                pass
    assert server.keys == [f"Bearer {KEY}", "Bearer second"]


@pytest.mark.parametrize("status", [400, 401, 403, 500])
async def test_a_key_that_the_server_repeats_is_not_shown(status):
    async with scripted() as server:
        server.answers.append(error(status, f"bad key {KEY}"))
        with pytest.raises(BackendError) as caught:
            async with backend_at(server.url, named_urls=frozenset([server.url])) as backend:
                await backend.complete(ask())
    assert KEY[:8] not in str(caught.value) and str(status) in str(caught.value)


@pytest.mark.parametrize(
    "form", ["http://me:{key}@{place}", "http://{place}?key={key}", "{place}", "ftp://{place}"]
)
async def test_a_malformed_address_is_refused_without_repeating_a_secret(form):
    async with scripted() as server:
        message = await refusal(form.format(key=KEY, place=server.url.removeprefix("http://")))
    assert "server address" in message and KEY not in message and server.keys == []


async def test_a_role_can_have_its_own_server():
    async with scripted() as common, scripted() as own:
        settings = Settings(model="m", base_url=(common.url,), verifier_base_url=(own.url,))
        needs = [RoleSpec(role, settings) for role in ("generator", "iterator", "verifier")]
        async with connect(needs, print) as backends:
            assert backends[needs[0]] is backends[needs[1]]
            await backends[needs[2]].complete(ask())
    assert (len(common.bodies), len(own.bodies)) == (0, 1)


async def test_llama_cpp_tells_its_capacity_and_is_not_asked_twice_for_metrics_it_lacks():
    asked = []

    async def metrics(request):
        asked.append(request.path)
        return web.Response(status=501)

    async with scripted("llamacpp") as server:
        server.pages |= {"/props": {"total_slots": 4}, "/metrics": metrics}
        async with backend_at(server.url, model="any name") as backend:
            assert [await backend.gauges() for _ in range(2)] == [{"capacity": 4}] * 2
    assert len(asked) == 1


async def test_a_key_inside_a_reply_is_not_kept():
    async with scripted() as server:
        server.answers.append(completion(f"you sent {KEY}"))
        async with backend_at(server.url, named_urls=frozenset([server.url])) as backend:
            assert (await backend.complete(ask())).content == "you sent [key]"


@pytest.mark.parametrize(
    ("owner", "own"), [("vllm", True), ("sglang", True), ("llamacpp", True), ("litellm", False)]
)
async def test_only_a_known_server_is_free_to_guess_on_since_loopback_may_be_a_proxy(owner, own):
    async with scripted(owner) as server, backend_at(server.url) as backend:
        assert backend.free == own
