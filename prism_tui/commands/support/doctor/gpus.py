"""What `gpu-check` does: the whole GPU path, tried and timed on the machine at hand."""

import asyncio
import tempfile
import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from prism_tui.api.progress import Progress
from prism_tui.commands.support.doctor.findings import Findings
from prism_tui.commands.support.doctor.roles import check_roles, sample_request
from prism_tui.commands.support.doctor.setup import check_machine
from prism_tui.console import say
from prism_tui.text.words import counted
from prism_tui_engine.backends.connect import connect, family_of
from prism_tui_engine.backends.vllm.machine import GIB, Gpu, visible_gpus
from prism_tui_engine.backends.vllm.managed import Managed
from prism_tui_engine.core.calls import OVERFLOW, Backend, BackendError, Reply, Request, RoleSpec
from prism_tui_engine.planning.plan import Plan, plan_experiment
from prism_tui_engine.running.execution import execute, run_blocking
from prism_tui_engine.settings.parse import parse_values
from prism_tui_storage.creation import create
from prism_tui_storage.errors import BadInput, Unfinished
from prism_tui_storage.live import Snapshot
from prism_tui_storage.pieces import Message
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import CallTotal, EngineStatusRow

DEFAULTS = {
    "model": "Qwen/Qwen3-4B-Instruct-2507",
    "dataset": "demo",
    "depth": 2,
    "max_tokens": 2048,
    "verifier_max_tokens": 2048,
}
_LOADS = (1, 16, 64, 256)
_TOKENS = 256
_TOO_MANY_WORDS = 1_200_000  # more than any model's context
_LEFT_OVER = GIB / 4  # less than one CUDA context
_RELEASE_SECONDS = 15


def check_gpus(flags: Mapping[str, Any], findings: Findings) -> None:
    plan = plan_experiment(DEFAULTS | parse_values(flags))
    generator = next((need for need in plan.specs if need.role == "generator"), None)
    if generator is None or family_of(generator) == "server":
        raise BadInput("gpu-check starts a generator model itself; to check a running server, use doctor")
    if not (before := visible_gpus()):
        raise BadInput("nvidia-smi shows no GPU that this process may use, so there is nothing to check")
    check_machine(plan.settings, findings)
    try:
        run_blocking(_exercise(plan, generator, findings))
    except BadInput as error:
        findings.add("FAIL", "start", str(error))
    except BackendError as error:
        findings.add("FAIL", "calls", str(error))
    if family_of(generator) == "vllm":  # torch keeps its memory until this process ends
        _check_release(before, findings)


async def _exercise(plan: Plan, generator: RoleSpec, findings: Findings) -> None:
    began = time.monotonic()
    async with connect(plan.specs, say) as backends:
        backend = backends[generator]
        where = "under vLLM" if isinstance(backend, Managed) else "in this process"
        findings.add("ok", "start", f"ready {where} after {time.monotonic() - began:.0f} s")
        await check_roles(backends, plan.templates, findings)
        request = sample_request(generator, plan.templates, max_tokens=_TOKENS, stop=())
        await _check_overflow(backend, request, findings)
        await _time_calls(backend, request, findings)
        await _time_experiment(plan, backends, findings)
        if isinstance(backend, Managed):
            await _check_restart(backend, request, findings)


async def _check_overflow(backend: Backend, request: Request, findings: Findings) -> None:
    reply = await backend.complete(replace(request, messages=(Message("user", ("a " * _TOO_MANY_WORDS,)),)))
    status = reply.finish_reason
    findings.add("ok" if status == OVERFLOW else "FAIL", "long prompt", f"its finish reason is {status}")


async def _time_calls(backend: Backend, request: Request, findings: Findings) -> None:
    extra = request.sampling.extra | {"body": {"ignore_eos": True}}  # so that vLLM keeps every call open
    request = replace(request, sampling=replace(request.sampling, extra=extra))
    for load in _LOADS:
        began = time.monotonic()
        replies: list[Reply] = await asyncio.gather(
            *(backend.complete(replace(request, seed=seed)) for seed in range(load))
        )
        rate = sum(reply.completion_tokens or 0 for reply in replies) / (time.monotonic() - began)
        findings.add("ok" if rate else "FAIL", "throughput", f"{rate:,.0f} tokens/s with {load} at once")


async def _time_experiment(plan: Plan, backends: Mapping[RoleSpec, Backend], findings: Findings) -> None:
    loads: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "check.db")
        create(path, plan.experiment("prism-tui gpu-check"), [run.row() for run in plan.runs], plan.problems)
        progress, began = Progress(path, len(plan.problems)), time.monotonic()

        def watch(engine_status: EngineStatusRow, now: Snapshot) -> None:
            progress.show(engine_status, now)
            loads.extend([engine_status.gauges["gpu"]] if "gpu" in engine_status.gauges else [])

        try:
            with progress:
                await execute(plan, path, connect=lambda *_: nullcontext(backends), watch=watch)
        except Unfinished as error:
            findings.add("FAIL", "experiment", str(error))
            return
        seconds, totals = time.monotonic() - began, Reader(path).rows(CallTotal)
    calls, errors = sum(total.count for total in totals), sum(total.errors for total in totals)
    rate = sum(total.completion_tokens for total in totals) / seconds
    busy = f", GPU load {fmean(loads):.0%}" if loads else ""
    detail = f"{counted(len(plan.problems), 'problem')}, {calls:,} calls ({errors} failed) in {seconds:.0f} s"
    findings.add("warn" if errors else "ok", "experiment", f"{detail}: {rate:,.0f} tokens/s{busy}")


async def _check_restart(backend: Managed, request: Request, findings: Findings) -> None:
    began = time.monotonic()
    say("killing vLLM, to see it come back")
    await backend.kill()
    await backend.complete(request)
    findings.add("ok", "restart", f"a call was answered {time.monotonic() - began:.0f} s after kill -9")


def _check_release(before: list[Gpu], findings: Findings) -> None:
    for _ in range(_RELEASE_SECONDS):
        now = {gpu.id: gpu.free for gpu in visible_gpus()}
        held = [gpu.free - free for gpu in before if gpu.free and (free := now.get(gpu.id)) is not None]
        if not held:
            findings.add("note", "release", "the driver does not report these GPUs' memory")
            return
        if max(held) < _LEFT_OVER:
            findings.add("ok", "release", "the GPUs' memory is as free as before")
            return
        time.sleep(1)
    findings.add("FAIL", "release", f"{max(held) / GIB:.1f} GiB more is in use than before; see nvidia-smi")
