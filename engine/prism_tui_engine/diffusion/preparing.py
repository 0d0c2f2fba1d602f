"""The settings that each diffusion method runs with: its width, depth, scorers and aggregators."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prism_tui_engine.core.registry import AGGREGATORS
from prism_tui_engine.diffusion import schedule, scorer_metadata
from prism_tui_engine.diffusion.states import LLADA_RULES
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.parse import as_config, make_settings
from prism_tui_storage.errors import BadInput

_SCORED = ("best-score", "prm-vote", "majority")


def vanilla(settings: Settings, questions: Sequence[str]) -> Settings:
    alone = replace(settings, particles=1, budget=None, prm=None, final_scorer=None, score_all=False)
    return _settled(replace(alone, aggregator=("majority",)), questions, (), segments=1)


def rerank(settings: Settings, questions: Sequence[str]) -> Settings:
    judge = settings.final_scorer or settings.orm
    return _settled(replace(settings, final_scorer=judge), questions, _SCORED if judge else ("majority",), 1)


def guided(settings: Settings, questions: Sequence[str]) -> Settings:
    judge = settings.final_scorer or (settings.orm if settings.hybrid else settings.prm)
    own = ("best-score",) if not settings.hybrid else _SCORED if judge else ("majority",)
    settings = _settled(replace(settings, final_scorer=judge), questions, own, _segments(settings))
    if settings.keep > settings.particles:
        raise BadInput(f"--keep {settings.keep} is more than the {settings.particles} branches")
    return settings


def sequential(settings: Settings, questions: Sequence[str]) -> Settings:
    settings = replace(settings, final_scorer=settings.final_scorer or settings.prm)
    return _settled(settings, questions, ("weighted-vote", "best-score", "majority"), _segments(settings))


def _segments(settings: Settings) -> int:
    if not settings.prm:
        raise BadInput(f"{settings.method[0]} needs a scorer of masked states: name one with --prm")
    return len(schedule.segment_ends(settings))


def _settled(settings: Settings, questions: Sequence[str], own: tuple[str, ...], segments: int) -> Settings:
    aggregators = settings.aggregator or own
    _check_sampler(settings)
    if not settings.final_scorer and (settings.score_all or any(AGGREGATORS[a].scored for a in aggregators)):
        raise BadInput(f"scoring the pool of {settings.method[0]} needs a scorer: name one with --orm")
    for name in filter(None, (settings.prm, settings.final_scorer)):
        _check_unseen(name, settings, questions)
    each = settings.denoising_steps + segments - (not settings.final_scorer)
    if settings.budget and settings.budget < settings.denoising_steps:
        raise BadInput(f"--budget {settings.budget} is less than the {each} passes of one candidate")
    width = max(1, schedule.width_for(settings.budget, each)) if settings.budget else settings.particles
    changes = {"particles": width, "depth": segments - 1, "aggregator": aggregators, "vote_clamped": False}
    return make_settings(changes, as_config(settings) | {"extra_body": settings.extra_body})


def _check_sampler(settings: Settings) -> None:
    length, block = settings.max_tokens, settings.block_length
    if settings.verifier != "scorer":
        raise BadInput(f"{settings.method[0]} is scored by --prm and --orm, so leave --verifier out")
    if not length:
        raise BadInput("a diffusion model needs the length of a solution: give --max-tokens")
    if block and settings.unmasking not in ("auto", *LLADA_RULES):
        raise BadInput(f"--block-length needs one of LLaDA's rules: {' or '.join(LLADA_RULES)}")
    if block and (length % block or settings.denoising_steps % (length // block)):
        raise BadInput("--max-tokens must be whole blocks, and --denoising-steps a multiple of their number")


def _check_unseen(name: str, settings: Settings, questions: Sequence[str]) -> None:
    """A scorer on the hub is checked again once it is downloaded; an audit needs none at hand."""
    scorer_metadata.refuse_seen(name, scorer_metadata.trained_on(Path(name).expanduser()), questions)
    if "dllm-prm-gap" in name.lower() and "gsm8k" in settings.dataset.lower() and settings.split == "train":
        raise BadInput(f"the scorer {name} was trained on GSM8K's training split; use its test split")
