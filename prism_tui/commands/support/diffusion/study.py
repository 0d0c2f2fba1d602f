"""The paper's study at small scale. Each stage leaves a file, and is skipped or resumed if it finds one."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

import prism_tui
from prism_tui.commands.support.diffusion.training import train_on, training
from prism_tui.console import say
from prism_tui_engine.core.registry import METHODS
from prism_tui_engine.diffusion import require_libraries, scorer_metadata
from prism_tui_engine.diffusion.calls import sampler_of
from prism_tui_engine.diffusion.training import tiny_task
from prism_tui_engine.diffusion.training.recipes import Kind, Recipe, Schedule
from prism_tui_engine.diffusion.training.snapshots import read_corpus
from prism_tui_engine.settings.parse import make_settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader


class Scale(NamedTuple):
    denoiser_problems: int
    denoiser_steps: int
    scorer_problems: int
    scorer_steps: int
    unseen_problems: int


FULL, QUICK = Scale(150_000, 3000, 6000, 3000, 200), Scale(5000, 250, 100, 20, 20)
EFFORT: dict[Kind, int] = {
    "orm": 1,
    "final-prm": 1,
    "prm": 2,
}  # the PRM has four times the snapshots to learn
STEPS, WIDTH = 8, 6
SAMPLER = {"max_tokens": tiny_task.SOLUTION_TOKENS, "denoising_steps": STEPS, "device": "cpu"}
VARIANTS = """\
[variants.""]
method = "vanilla,rerank,prm-guided,smc"

[variants.final-prm]
method = "smc"
final_scorer = {final_prm}
"""


def run_study(folder: Path, seed: int, *, quick: bool) -> Path:
    """Returns the experiment that compares the methods."""
    require_libraries()
    scale = QUICK if quick else FULL
    _claim(folder, {"seed": seed, **scale._asdict()})
    import torch

    from prism_tui_engine.diffusion.training.tiny_denoiser import train_denoiser

    torch.set_num_threads(1)  # more only slow a model this small
    cut = scale.unseen_problems + scale.scorer_problems
    chains = tiny_task.chains(cut + scale.denoiser_problems, seed)
    unseen = _problems(folder / "unseen.jsonl", chains[: scale.unseen_problems])
    seen = _problems(folder / "training.jsonl", chains[scale.unseen_problems : cut])
    denoiser, shared = folder / "denoiser", SAMPLER | {"model": str(folder / "denoiser"), "seed": seed}

    say("1 of 4: training the denoiser")
    if not (denoiser / "model.safetensors").exists():
        sampler = sampler_of(make_settings({**METHODS["vanilla"].defaults, **SAMPLER}))
        schedule = Schedule(scale.denoiser_steps, 64, 3e-3, seed)
        with training(denoiser) as progress:
            accuracy = train_denoiser(chains[cut:], sampler, schedule, denoiser, progress)
        print(f"Saved {denoiser}. A single sample is right {accuracy:.0%} of the time.")

    say("2 of 4: sampling the scorers' training problems")
    samples = _experiment(
        folder / "samples.db", shared | {"dataset": seen, "method": "rerank", "particles": 4}
    )

    say("3 of 4: training the scorers")
    corpus = cache(lambda: read_corpus(Reader(samples)))
    for kind, effort in EFFORT.items():
        if not (folder / kind / scorer_metadata.WEIGHTS).exists():
            # Two layers this narrow learn little through their queries and values alone.
            schedule = Schedule(effort * scale.scorer_steps, 48, 1.5e-3, seed)
            recipe = Recipe(kind, snapshot_every=2, lora_layers="all", lora_dropout=0, schedule=schedule)
            train_on(corpus(), recipe, folder / kind, "cpu")

    say("4 of 4: comparing the methods on unseen problems")
    config = folder / "variants.toml"
    config.write_text(VARIANTS.format(final_prm=msgspec.json.encode(str(folder / "final-prm")).decode()))
    scorers = {"prm": str(folder / "prm"), "orm": str(folder / "orm")}
    flags = shared | scorers | {"dataset": unseen, "budget": WIDTH * (STEPS + 1)}
    return _experiment(folder / "study.db", flags, config)


def _claim(folder: Path, recipe: Mapping[str, int]) -> None:
    """The stages of one folder must belong together."""
    marker, wanted = folder / "study.json", msgspec.json.encode(recipe)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            marker.write_bytes(wanted)
    except OSError as error:
        raise BadInput(f"cannot write {folder}: {error.strerror}") from error
    if not marker.exists() or marker.read_bytes() != wanted:
        raise BadInput(f"{folder} holds other files, or a study with other options; name a new folder")


def _problems(path: Path, chains: Sequence[tiny_task.Chain]) -> str:
    problems = (chain.problem(str(number)) for number, chain in enumerate(chains, 1))
    rows = [{"id": each.name, "problem": each.question, "answer": each.gold} for each in problems]
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return str(path)


def _experiment(path: Path, flags: Mapping[str, Any], config: Path | None = None) -> Path:
    print(prism_tui.resume(path) if path.exists() else prism_tui.run(**flags, out=path, config=config))
    return path
