"""Servers that cut prompts, word their refusals otherwise, or come back as another model."""

import json

import pytest
from aiohttp import web

from prism_tui_engine.core.calls import CUT_OFF, OVERFLOW, BackendError
from prism_tui_storage.errors import BadInput
from tests.support.scripted_server import ask, backend_at, completion, error, scripted

LONG = "We add 17 and 25, which gives $x = 42$. " * 300  # about 5,400 tokens


def counted(prompt_tokens):
    return completion() | {"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 7}}


def lines(*events):
    return web.Response(text="\n".join(map(json.dumps, events)), content_type="application/x-ndjson")


def as_ollama(server):
    tag = {"name": "m:latest", "digest": "a80c4f17acd55265feec"}
    server.pages = {
        "/v1/models": {"data": [{"id": "m:latest", "owned_by": "library"}]},
        "/api/tags": {"models": [tag]},
        "/api/ps": {"models": [tag | {"context_length": 4096}]},
        "/api/version": {"version": "0.24.0"},
    }
    server.answers.append({"done": True, "done_reason": "load"})


async def test_ollama_is_told_to_cut_nothing_and_to_add_no_sampler():
    async with scripted() as server:
        as_ollama(server)
        server.answers += [
            lines(
                {"message": {"thinking": "Hm."}, "done": False},
                {"message": {"content": "4"}, "done": False},
                {"done": True, "done_reason": "length", "prompt_eval_count": 12, "eval_count": 3},
            ),
            web.json_response({"error": "the input length exceeds the context length"}, status=400),
            lines({"message": {"content": "4"}, "done": False}, {"error": "the runner died"}),
            lines({"message": {"content": "4"}, "done": False}),
        ]
        async with backend_at(server.url, context_length=4096) as backend:
            [said] = backend.descriptions
            backend.expected = None
            reply = await backend.complete(
                ask(seed=3, temperature=0.8, max_tokens=3, extra={"body": {"min_p": 0.1}})
            )
            assert (await backend.complete(ask())).finish_reason == OVERFLOW
            for cause in ("the runner died", "mid-reply"):
                with pytest.raises(BackendError, match=cause):
                    await backend.complete(ask())
    assert (said.software, said.context, said.identity) == (
        "ollama 0.24.0",
        4096,
        {"weights": "a80c4f17acd5"},
    )
    assert (reply.reasoning, reply.content, reply.finish_reason, reply.prompt_tokens) == (
        "Hm.",
        "4",
        CUT_OFF,
        12,
    )
    body, wanted = server.bodies[1], {"top_k": 0, "min_p": 0.1, "num_predict": 3, "num_ctx": 4096, "seed": 3}
    assert (server.paths[1], body["truncate"], body["shift"]) == ("/api/chat", False, False)
    assert wanted.items() <= body["options"].items()


@pytest.mark.parametrize(
    ("counts", "endings"),
    [
        ([2048, 2048, 2048, 5000], [OVERFLOW, OVERFLOW, "stop"]),
        ([12, 5000, 12], ["stop", "stop"]),  # it leaves what it had cached out of the count
        ([5000, 2700, 0], ["stop", "stop", "stop"]),
    ],
)
async def test_a_reply_to_a_prompt_that_was_cut_is_no_reply(counts, endings):
    told = []
    async with scripted() as server, backend_at(server.url, notify=told.append) as backend:
        server.answers += map(counted, counts)
        replies = [await backend.complete(ask(LONG)) for _ in endings]
    assert [(reply.finish_reason, bool(reply.content), reply.completion_tokens) for reply in replies] == [
        (ending, ending == "stop", 7) for ending in endings
    ]
    assert (server.answers, len(told)) == ([], OVERFLOW in endings)


@pytest.mark.parametrize(
    "text",
    ["-" * 9000, "\n" * 9000, "数" * 9000, "antidisestablishmentarianism " * 300],
    ids=lambda text: text[:3],
)
async def test_a_prompt_of_long_tokens_is_not_taken_for_a_cut_one(text):
    async with scripted() as server, backend_at(server.url) as backend:
        server.answers += [counted(300)] * 2
        assert (await backend.complete(ask(text))).finish_reason == "stop"


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (
            422,
            "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4097. Given: 9 and 9000",
        ),
        (400, "max_completion_tokens is too large: 9000.This model supports at most 8192 completion tokens."),
    ],
)
async def test_a_limit_that_does_not_fit_is_left_out_and_a_prompt_that_does_not_is_an_overflow(
    status, message
):
    async with scripted() as server, backend_at(server.url) as backend:
        server.answers += [
            error(status, message),
            completion(),
            error(status, message),
            error(status, message),
        ]
        endings = [(await backend.complete(ask(max_tokens=9000))).finish_reason for _ in range(2)]
    assert (endings, ["max_tokens" in body for body in server.bodies]) == (
        ["stop", OVERFLOW],
        [True, False] * 2,
    )


@pytest.mark.parametrize("model", ["m:nitro", "m:floor", "m:free:nitro"])
async def test_a_routers_suffix_is_sent_though_it_is_not_listed(model):
    async with scripted(None) as server, backend_at(server.url, model=model) as backend:
        await backend.complete(ask(model=model))
    assert server.bodies[0]["model"] == model


@pytest.mark.parametrize(("owner", "model"), [("vllm", "m:nitro"), (None, "n:nitro")])
async def test_other_names_are_still_refused(owner, model):
    async with scripted(owner) as server:
        with pytest.raises(BadInput, match="unknown model"):
            async with backend_at(server.url, model=model):
                pass


async def test_a_server_that_comes_back_with_a_smaller_context_gets_no_calls():
    async with scripted("vllm") as server, backend_at(server.url) as backend:
        [listed] = server.pages["/v1/models"]["data"]
        server.answers.append(error(503, "restarting"))
        listed["max_model_len"] = 4096
        for cause in ("restarting", "now serves a smaller context"):
            with pytest.raises(BackendError, match=cause):
                await backend.complete(ask())
        listed["max_model_len"] = 8192
        assert ((await backend.complete(ask())).content, len(server.bodies)) == ("4", 2)
