import asyncio
import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from prism_tui_engine.core.calls import GIVEN_UP
from prism_tui_engine.core.drafts import Draft
from prism_tui_engine.core.thinking import split_reasoning
from tests.support.scripted_server import ask, backend_at, completion, scripted

FAMILIES = [
    ("<think>", "</think>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]
PARTS = [
    {"type": "thinking", "thinking": "Hm"},
    {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
    {"type": "reasoning", "text": "Hm"},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
    {"thought": True, "text": "Hm"},
]
FOUR = {"type": "text", "text": "4"}


@pytest.mark.parametrize(("opening", "closing"), FAMILIES)
def test_reasoning_is_found_closed_unclosed_or_opened_by_the_prompt(opening, closing):
    assert split_reasoning(f"{opening}Hm{closing}\n4") == split_reasoning(f"Hm{closing}4") == ("Hm", "4")
    assert split_reasoning(f"{opening}Hm") == ("Hm", "")


@pytest.mark.parametrize("text", ["analysis of the sum gives 4", "I think [so]: a < b", " Analysis: 4\n"])
def test_ordinary_text_is_left_as_it_is(text):
    assert split_reasoning(text) == ("", text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*(mark for pair in FAMILIES[:-1] for mark in pair), "x", " "]), max_size=8))
def test_no_mark_is_left_in_the_visible_reply(pieces):
    assert set(split_reasoning("".join(pieces))[1]) <= {"x", " "}


@pytest.mark.parametrize("part", PARTS)
async def test_typed_parts_are_told_apart_whole_or_streamed(part):
    deltas = [{"delta": {"content": [part]}}, {"delta": {"content": [FOUR]}, "finish_reason": "stop"}]
    events = "".join(f"data: {json.dumps({'choices': [delta]})}\n\n" for delta in deltas)
    async with scripted() as server, backend_at(server.url) as backend:
        server.answers += [
            completion([part, FOUR]),
            web.Response(text=events, content_type="text/event-stream"),
        ]
        replies = [await backend.complete(ask()) for _ in range(2)]
    assert [(reply.reasoning, reply.content) for reply in replies] == [("Hm", "4")] * 2


async def test_a_reply_that_is_ended_midway_has_its_reasoning_set_apart():
    class Endless:
        async def complete(self, request):
            request.listener.add("[THINK]Hm[/THINK]So far")
            request.listener.end(GIVEN_UP)
            await asyncio.Future()

    reply = await Draft(ask()).answer(Endless())
    assert (reply.reasoning, reply.content, reply.finish_reason) == ("Hm", "So far", GIVEN_UP)
