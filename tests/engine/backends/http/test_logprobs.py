import json

import pytest
from aiohttp import web

from prism_tui_engine.core.calls import Request, Sampling
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message
from prism_tui_storage.records import Logprobs
from tests.support.scripted_server import ask, backend_at, completion, error, scripted


def place(**logprobs):
    return {"content": [{"top_logprobs": [{"token": t, "logprob": v} for t, v in logprobs.items()]}]}


def whole(logprobs):
    return {"choices": [completion("Yes")["choices"][0] | {"logprobs": logprobs}]}


def stream(*places):
    events = [{"choices": [{"delta": {"content": "x"}, "logprobs": each}]} for each in places]
    body = "".join(f"data: {each}\n\n" for each in (*map(json.dumps, events), "[DONE]"))
    return web.Response(text=body, content_type="text/event-stream")


ONE = Logprobs(2, 2, 2, (("Yes", -1), ("No", -3)))


@pytest.mark.parametrize(
    ("answer", "summary"),
    [
        (lambda: whole(place(Yes=-1, No=-3)), ONE),
        (lambda: whole({"top_logprobs": [{"Yes": -1, "No": -3}]}), ONE),
        (lambda: stream(place(Yes=-1, No=-3), None), ONE),
        (lambda: stream(place(a=-1, b=-3), place(c=-2, d=-6)), Logprobs(3, 3, 3)),
        (lambda: whole({"content": "nonsense"}), None),
    ],
)
async def test_log_probabilities_are_asked_for_and_read_in_each_shape(answer, summary):
    async with scripted() as server, backend_at(server.url) as backend:
        server.answers = [answer()]
        assert (await backend.complete(ask(logprobs=20))).logprobs == summary
    assert (server.bodies[0]["logprobs"], server.bodies[0]["top_logprobs"]) == (True, 20)


@pytest.mark.parametrize("answer", [completion, lambda: error(400, "logprobs are not supported")])
@pytest.mark.parametrize(("role", "verifier"), [("verifier", "likelihood"), ("generator", "confidence")])
async def test_a_server_without_them_is_refused_after_one_token(answer, role, verifier):
    async with scripted() as server:
        server.answers = [answer()]
        with pytest.raises(BadInput, match=f"--verifier {verifier} needs log-probabilities"):
            async with backend_at(server.url, role=role, verifier=verifier):
                pass
    assert [body["max_tokens"] for body in server.bodies] == [1]


@pytest.mark.parametrize(("owner", "switched"), [("vllm", True), ("someone", False)])
async def test_thinking_is_switched_where_a_server_can_and_no_system_message_hinders_it(owner, switched):
    messages = (Message("system", ("Rules.",)), Message("user", ("Task.",)))
    async with scripted(owner) as server, backend_at(server.url) as backend:
        for thinking in (True, False):
            await backend.complete(Request("verifier", messages, Sampling("m", thinking=thinking)))
    on, off = server.bodies
    assert on["messages"] == [{"role": "user", "content": "Rules.\n\nTask."}]
    assert len(off["messages"]) == 2
    assert off.get("chat_template_kwargs") == ({"enable_thinking": False} if switched else None)
