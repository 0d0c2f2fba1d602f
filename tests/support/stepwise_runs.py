"""Searches by steps against the stand-in, with no socket between them."""

import asyncio
import json
from contextlib import asynccontextmanager

from prism_tui_engine.backends.http.dialects import VLLM, compose
from prism_tui_engine.backends.http.replies import read_reply
from prism_tui_engine.planning.plan import plan_experiment
from prism_tui_engine.running.execution import execute
from prism_tui_storage.creation import create
from tests.support.stepwise_server import completion


class _Backend:
    free = False

    def __init__(self, model):
        self.model = model

    async def complete(self, request):
        return read_reply(self.model(compose(request, VLLM, None)[1]), "stand-in")

    async def gauges(self):
        return {}


def searched(path, problems, model=completion, variants=None, **settings):
    """`model(body)` gives a completion."""
    (dataset := path.with_suffix(".jsonl")).write_text("\n".join(map(json.dumps, problems)))
    usual = {"model": "paced", "dataset": str(dataset), "verifier": "arithmetic", "particles": 8}
    plan = plan_experiment(usual | settings, variants)
    create(path, plan.experiment("test"), [run.row() for run in plan.runs], plan.problems)

    @asynccontextmanager
    async def connect(needs, notify):
        yield dict.fromkeys(needs, _Backend(model))

    asyncio.run(execute(plan, path, connect=connect))
    return path
