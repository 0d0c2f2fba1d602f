"""What to train, and for how long."""

from typing import Literal

from msgspec import Struct

Kind = Literal["prm", "final-prm", "orm"]
Labels = Literal["inherited", "rollouts"]
Pooling = Literal["mean", "last-token"]
Layers = Literal["query-value", "all"]


class Schedule(Struct, frozen=True):
    steps: int = 3000
    batch_size: int = 32
    learning_rate: float = 1e-4
    seed: int = 0


class Recipe(Struct, frozen=True):
    """How a scorer is trained. The defaults are the paper's."""

    kind: Kind = "prm"
    labels: Labels = "inherited"
    snapshot_every: int = 6
    causal: bool = False
    pooling: Pooling = "mean"
    lora_layers: Layers = "query-value"
    lora_dropout: float = 0.05
    schedule: Schedule = Schedule()
