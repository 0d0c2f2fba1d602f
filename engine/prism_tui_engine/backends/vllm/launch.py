"""The command line of each vllm serve."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from prism_tui_engine.backends.vllm.checkpoint import Checkpoint, inspect
from prism_tui_engine.backends.vllm.machine import GIB, find_program, visible_gpus
from prism_tui_engine.backends.vllm.placement import Share, place
from prism_tui_engine.core.calls import RoleSpec
from prism_tui_engine.settings.models import ROLES
from prism_tui_storage.errors import BadInput

_DEFAULT_ENVIRONMENT = {
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # nvidia-smi's numbering
    "VLLM_ENGINE_READY_TIMEOUT_S": "86400",  # its own 600 s include the download; the engine tells a hang
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_SYSTEM_START_DATE": "2025-08-05",  # or gpt-oss would be prompted differently every day
}
# Flags that lay one server out over all of a model's GPUs.
_SPANNING = re.compile(
    r"-dp\w*|-ep|-n|ray|--(data.parallel.*|enable.expert.parallel|nnodes|device.ids|numa.bind..*)"
)


class Launch(NamedTuple):
    program: Path
    model: str
    flags: tuple[str, ...]
    servers: tuple[tuple[str, ...], ...]  # the GPUs of each
    capacity: int  # of each

    @property
    def gpus(self) -> tuple[str, ...]:
        return tuple(gpu for server in self.servers for gpu in server)

    def command(self, port: int) -> list[str]:
        return [
            str(self.program),
            "serve",
            self.model,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            *self.flags,
        ]

    def environment(self, server: int, key: str) -> dict[str, str]:
        """The key keeps the machine's other users off the server. vLLM's compilers are beside its program."""
        path = f"{self.program.parent}{os.pathsep}{os.environ.get('PATH', '')}"
        own = {"VLLM_API_KEY": key, "PATH": path, "PYTHONUNBUFFERED": "1"}
        if gpus := self.servers[server]:
            own["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        if server:  # each takes itself for rank 0, and would write its compiled graphs to the same files
            caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
            cache = Path(os.environ.get("VLLM_CACHE_ROOT") or Path(caches, "vllm")).expanduser()
            own["VLLM_CACHE_ROOT"] = str(cache / f"copy-{server}")
        return {**_DEFAULT_ENVIRONMENT, **os.environ, **own}


def plan(specs: Sequence[RoleSpec]) -> dict[RoleSpec, Launch]:
    """Needs that have the same model, context and flags get the same launch."""
    kinds = {spec: _kind(spec) for spec in sorted(specs, key=lambda spec: ROLES.index(spec.role))}
    first = {kind: next(spec for spec in kinds if kinds[spec] == kind) for kind in kinds.values()}
    programs = [_program(spec) for spec in first.values()]
    checkpoints = [inspect(spec.settings.model_for(spec.role)) for spec in first.values()]
    given = _given(specs[0].settings.vllm_args)
    shares = place(checkpoints, visible_gpus(), given.tensor_parallel_size)
    launches = dict(zip(first, map(_launch, first.values(), programs, checkpoints, shares), strict=True))
    return {spec: launches[kinds[spec]] for spec in specs}


def _kind(spec: RoleSpec) -> tuple[object, ...]:
    settings = spec.settings
    return settings.model_for(spec.role), settings.context_length, settings.vllm, settings.vllm_args


def _program(spec: RoleSpec) -> Path:
    if program := find_program(spec.settings.vllm):
        return program
    raise BadInput(
        "vLLM was not found: install prism-tui's [vllm] extra, or name its environment with --vllm"
    )


def _launch(spec: RoleSpec, program: Path, checkpoint: Checkpoint, share: Share) -> Launch:
    role, settings = spec
    extra, given = shlex.split(settings.vllm_args), _given(settings.vllm_args)
    if not extra and not share.holds(checkpoint):  # a flag may quantize the model or offload it
        cards = ", ".join(f"{(gpu.free or 0) / GIB:.0f} GiB" for gpu in share.gpus)
        raise BadInput(
            f"{checkpoint.name} has {checkpoint.size / GIB:.0f} GiB of weights, more than its share of "
            f"the free GPU memory ({cards}); use more GPUs, or a smaller or quantized model"
        )
    width = share.tensor_parallel * given.pipeline_parallel_size * given.prefill_context_parallel_size
    copies = given.data_parallel_size or max(1, len(share.gpus) // width)
    ids = tuple(gpu.id for gpu in share.gpus)
    # vLLM's own data parallelism shards experts over all its ranks, and one rank's death ends them all.
    spanning = any(_SPANNING.fullmatch(part) for word in extra for part in word.split("="))
    ranks = copies if spanning else 1
    servers = (ids,) if ranks == copies else tuple(ids[n * width :][:width] for n in range(copies))
    large = bool(share.gpus) and all((gpu.total or 0) >= 70 * GIB for gpu in share.gpus)
    sequences = given.max_num_seqs or (512 if large else 256)
    context = settings.context_for(role, checkpoint.context)
    options = {
        "--tensor-parallel-size": share.tensor_parallel,
        "--data-parallel-size": ranks if copies > 1 else None,
        "--gpu-memory-utilization": share.memory and round(share.memory, 2),
        "--max-num-seqs": sequences,
        # Unless a context is chosen, vLLM takes the longest of the model's own that fits in memory.
        "--max-model-len": context if settings.context_length or context != checkpoint.context else "auto",
        "--reasoning-parser": checkpoint.reasoning_parser,
        "--scheduling-policy": "priority",
        "--generation-config": "vllm",  # a model's own file would add limits that go unrecorded
    }
    flags = ["--enable-prefix-caching", "--enable-prompt-tokens-details", "--disable-uvicorn-access-log"]
    for flag, value in options.items():
        if value is not None:
            flags += [flag, str(value)]
    # Of two values for one flag vLLM takes the last, so the user's win.
    return Launch(program, checkpoint.name, (*flags, *extra), servers, sequences * ranks)


def _given(vllm_args: str) -> argparse.Namespace:
    """Those of the user's flags on which others depend."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, short, default in [
        ("tensor-parallel-size", "-tp", None),
        ("data-parallel-size", "-dp", None),
        ("pipeline-parallel-size", "-pp", 1),
        ("prefill-context-parallel-size", "-pcp", 1),
        ("max-num-seqs", None, None),
    ]:
        spellings = filter(None, [f"--{name}", f"--{name.replace('-', '_')}", short])
        parser.add_argument(*spellings, type=_count, default=default)
    try:
        return parser.parse_known_args(shlex.split(vllm_args))[0]
    except argparse.ArgumentError as error:
        raise BadInput(f"--vllm-args: {error}") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
