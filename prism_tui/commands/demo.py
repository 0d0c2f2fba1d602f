"""`prism-tui demo`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

PANEL = "Run"

# Models that are quick on a CPU cannot verify or arbitrate, and write best after examples.
ON_CPU: dict[str, Any] = {
    "model": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "dataset": "demo",
    "limit": 6,
    "particles": 8,
    "depth": 4,
    "prompts": "small",
    "max_tokens": 96,
    "verifier": "arithmetic",
    "arbitration": False,
    "keep_sound_steps": True,
    "move_perfect": True,  # these two give a short run more rejections and resamples to look at
    "alpha": 0.7,
    "backend": "local",
    "concurrency": 24,
}
ON_GPU: dict[str, Any] = {
    "model": "Qwen/Qwen3-4B-Instruct-2507",
    "dataset": "demo",
    "particles": 8,
    "depth": 3,
    "max_tokens": 1024,
    "verifier_max_tokens": 1024,
    "move_perfect": True,
    "backend": "local",
}
GPU_BYTES = 12 * 2**30  # 8 GB of weights, and a cache


def command(
    out: Annotated[Path | None, typer.Option(help="The new file. By default, one in ./runs.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed gives other samples.")] = 0,
    small: Annotated[bool, typer.Option("--small", help="Use the small model even on a GPU.")] = False,
) -> None:
    """Run PRISM with a small real model on bundled problems, and watch it live.

    \b
    Example:
      prism-tui demo --seed 1
    """
    from prism_tui.commands.support import launching
    from prism_tui.console import say
    from prism_tui_engine.backends.local import require_libraries

    require_libraries("the demo")
    if not small and _has_roomy_gpu():
        flags = ON_GPU
        say(f"{flags['model']} (an 8 GB download) writes the solutions and verifies them, on the GPU.")
    else:
        flags = ON_CPU
        say(
            f"{flags['model']} (a 0.7 GB download) writes the solutions. A model this small cannot verify, "
            "so the arithmetic verifier recomputes its sums."
        )
    launching.run(flags | {"seed": seed}, out, live=sys.stdin.isatty() and sys.stdout.isatty())


def _has_roomy_gpu() -> bool:
    from prism_tui_engine.backends.vllm.machine import visible_gpus

    if not visible_gpus():  # spares most machines the seconds that torch takes to import
        return False
    import torch

    return torch.cuda.is_available() and torch.cuda.mem_get_info()[0] >= GPU_BYTES
