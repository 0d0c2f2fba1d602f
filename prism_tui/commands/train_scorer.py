"""`prism-tui train-scorer`."""

from pathlib import Path
from typing import Annotated

import typer

from prism_tui_engine.diffusion.training.recipes import Kind, Labels, Layers, Pooling, Recipe, Schedule

PANEL = "Run"
_RECIPE, _SCHEDULE = Recipe(), Schedule()


def command(
    file: Annotated[Path, typer.Argument(help="A rerank experiment on training problems.")],
    out: Annotated[Path, typer.Option(help="The scorer's folder. Unfinished training there goes on.")],
    kind: Annotated[Kind, typer.Option(help="prm learns from masked states too.")] = _RECIPE.kind,
    labels: Annotated[
        Labels,
        typer.Option(help="A snapshot's label: its own sample's outcome, or that of run's --rollouts."),
    ] = _RECIPE.labels,
    snapshot_every: Annotated[
        int, typer.Option(min=1, help="Steps between the snapshots that inherit a label.")
    ] = _RECIPE.snapshot_every,
    causal: Annotated[bool, typer.Option("--causal", help="Let a token see only those before it.")] = False,
    pooling: Annotated[Pooling, typer.Option(help="What the head reads.")] = _RECIPE.pooling,
    lora_layers: Annotated[Layers, typer.Option(help="Where the adapters go.")] = _RECIPE.lora_layers,
    steps: Annotated[int, typer.Option(min=1, help="Updates of the weights.")] = _SCHEDULE.steps,
    batch_size: Annotated[
        int, typer.Option(min=1, max=65536, help="Snapshots in each.")
    ] = _SCHEDULE.batch_size,
    learning_rate: Annotated[
        float, typer.Option(min=1e-9, max=1, help="Its peak.")
    ] = _SCHEDULE.learning_rate,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Seeds the training.")] = _SCHEDULE.seed,
    device: Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = "auto",
) -> None:
    """Train a PRM or an ORM for a diffusion model, on that model's own samples.

    \b
    Example:
      prism-tui train-scorer samples.db --kind orm --out scorers/orm
    """
    from prism_tui.commands.support.diffusion.training import check_unfinished, train_on
    from prism_tui_engine.diffusion.training.snapshots import read_corpus
    from prism_tui_storage.reader import Reader

    schedule = Schedule(steps, batch_size, learning_rate, seed)
    recipe = Recipe(kind, labels, snapshot_every, causal, pooling, lora_layers, schedule=schedule)
    check_unfinished(out)
    train_on(read_corpus(Reader(file)), recipe, out, device)
