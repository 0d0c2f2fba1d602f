"""SmolLM2-135M on a real Ollama."""

import pytest

from prism_tui_engine.core.calls import CUT_OFF, OVERFLOW
from tests.support.real_servers import ollama_server
from tests.support.scripted_server import ask, backend_at

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1800)]
LONG = "We add 17 and 25, which gives $x = 42$. " * 100


@pytest.fixture(scope="module")
def ollama():
    with ollama_server() as url:
        yield url


@pytest.mark.parametrize("extra", [{}, {"plain": True}])
async def test_nothing_is_cut_unsaid(ollama, extra):
    async with backend_at(ollama, model="smollm2", context_length=256) as backend:
        assert backend.descriptions[0].context == 256
        assert (await backend.complete(ask(LONG, model="smollm2", extra=extra))).finish_reason == OVERFLOW
        story = "Tell a very long story. " * 33
        reply = await backend.complete(ask(story, model="smollm2", extra=extra, seed=1, temperature=2))
    assert (reply.finish_reason, reply.estimated) == (CUT_OFF, False)
    assert 250 <= reply.prompt_tokens + reply.completion_tokens <= 257


async def test_more_than_forty_tokens_can_be_drawn(ollama):
    async with backend_at(ollama, model="smollm2", context_length=256) as backend:
        asked = (ask("A word.", model="smollm2", seed=k, temperature=2, max_tokens=1) for k in range(80))
        assert len({(await backend.complete(request)).content for request in asked}) > 40


async def test_a_prompt_that_its_openai_route_cuts_is_noticed(ollama, monkeypatch):
    from prism_tui_engine.backends.http import discovery

    async def unknown(*_):
        return None

    monkeypatch.setattr(discovery, "_ollama", unknown)
    async with backend_at(ollama, model="smollm2") as backend:
        assert (await backend.complete(ask(LONG, model="smollm2", max_tokens=2))).finish_reason == OVERFLOW
