"""A server that answers as a test tells it to, and ways to call it through a back end."""

import inspect
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from prism_tui_engine.backends.connect import connect
from prism_tui_engine.core.calls import Request, RoleSpec, Sampling
from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import Message


def completion(content="4", finish="stop", **message):
    return {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}


def error(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


class Scripted:
    """`answers` are given in turn, and after them a plain completion. One may be an async handler."""

    def __init__(self, owner):
        self.pages = {"/v1/models": {"data": [{"id": "m", "owned_by": owner, "max_model_len": 8192}]}}
        self.answers, self.bodies, self.paths, self.keys = [], [], [], []
        self.url = None

    async def handle(self, request):
        self.keys.append(request.headers.get("Authorization"))
        if request.method == "GET":
            answer = self.pages.get(request.path, web.Response(status=404))
        elif request.path.startswith(("/v1/", "/api/")):
            self.paths.append(request.path)
            self.bodies.append(await request.json())
            answer = self.answers.pop(0) if self.answers else completion()
        else:
            answer = web.Response(status=404)
        if inspect.iscoroutinefunction(answer):
            answer = await answer(request)
        if isinstance(answer, str | bytes):
            return web.Response(body=answer)
        return web.json_response(answer) if isinstance(answer, dict) else answer


@asynccontextmanager
async def scripted(owner="someone", port=None):
    script = Scripted(owner)
    async with RawTestServer(script.handle, port=port) as server:
        script.url = str(server.make_url("/v1"))
        yield script


@asynccontextmanager
async def backend_at(*urls, model="m", notify=lambda message: None, role="generator", **settings):
    need = RoleSpec(role, Settings(model=model, base_url=urls, **settings))
    async with connect([need], notify) as backends:
        yield backends[need]


def ask(text="What is 2 + 2?", begun=None, model="m", seed=None, problem=0, guess=False, **sampling):
    messages = (Message("user", (text,)), *([Message("assistant", (begun,))] if begun else []))
    return Request("generator", messages, Sampling(model, **sampling), seed, problem, guess)
