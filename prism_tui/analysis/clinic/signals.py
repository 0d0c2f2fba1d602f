"""Every signal that an experiment has of a trace's being right, side by side on the same traces."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from prism_tui.analysis.clinic.surveys import Survey
from prism_tui.analysis.intervals import Estimate, mean
from prism_tui.analysis.metrics import ratio, roc_auc
from prism_tui_storage.queries import signals as queries
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import RunRow

_MEASURES = ("mean", "tail", "lowest")
_OF_A_VERIFIER = {
    "llm": ("verifier_model", "verifier_format", "thinking", "reasoning_effort", "verifier_max_tokens"),
    "likelihood": ("verifier_model", "likelihood_steps"),
    "prm": ("prm_model", "prm_score", "prm_threshold"),
}


class Signal(NamedTuple):
    name: str
    within_auc: Estimate | None
    prompt_tokens: float | None  # these two are for each trace
    completion_tokens: float | None


def verifiers(runs: Sequence[RunRow]) -> dict[str, list[int]]:
    """The runs of each way to verify, named by the settings that set it apart from its kind."""
    kinds: dict[str, dict[int, dict[str, str]]] = defaultdict(dict)
    for run in runs:
        config, kind = run.config, run.config.get("verifier")
        scored = run.traits.scored or config.get("score_all") or "prm-vote" in run.aggregators
        if scored and kind not in (None, "confidence") and not (run.traits.labelling or run.traits.masked):
            full = config | {"verifier_model": config.get("verifier_model") or config.get("model")}
            kinds[kind][run.run] = {name: _written(full.get(name)) for name in _OF_A_VERIFIER.get(kind, ())}
    named: dict[str, list[int]] = defaultdict(list)
    for kind, settings in kinds.items():
        for number, own in settings.items():
            apart = (f"{k}={v}" for k, v in own.items() if any(other[k] != v for other in settings.values()))
            named[" ".join([kind, *apart])].append(number)
    return named


def _written(value: object) -> str:
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


def _measures(runs: Sequence[RunRow]) -> tuple[str, ...]:
    kept = any(
        run.config.get("token_confidence") or run.config.get("verifier") == "confidence" for run in runs
    )
    return _MEASURES if kept else ()


def has_several(runs: Sequence[RunRow]) -> bool:
    return len(verifiers(runs)) + len(_measures(runs)) > 1


@dataclass
class Signals(Survey):
    """Of the whole experiment. A failed verification counts with its score of 0, as the run used it."""

    traces: int = 0  # that have every signal
    aucs: dict[str, list[float]] = field(default_factory=dict)  # of each problem with right and wrong traces
    prompt_tokens: Counter[str] = field(default_factory=Counter)
    completion_tokens: Counter[str] = field(default_factory=Counter)

    def read(self, reader: Reader, run: int, problems: range) -> None:
        ways = verifiers(reader.runs)
        with reader.snapshot():
            graded = queries.graded(reader, problems)
            values = {name: queries.scores(reader, runs, problems) for name, runs in ways.items()}
            paid = {name: queries.paid(reader, runs, problems) for name, runs in ways.items()}
        for measure in _measures(reader.runs):
            values[f"confidence, {measure}"] = {
                trace: getattr(logprobs, measure) for trace, (_, logprobs) in graded.items() if logprobs
            }
        common = sorted(set(graded).intersection(*values.values()))
        self.traces += len(common)
        for name, own in values.items():
            by_problem = (
                roc_auc((own[trace], graded[trace][0]) for trace in traces)
                for _, traces in groupby(common, key=lambda trace: trace[0])
            )
            self.aucs.setdefault(name, []).extend(auc for auc in by_problem if auc is not None)
        for name, costs in paid.items():
            for prompt, completion in (costs[trace] for trace in common if trace in costs):
                self.prompt_tokens[name] += prompt
                self.completion_tokens[name] += completion

    @property
    def signals(self) -> list[Signal]:
        return [
            Signal(
                name,
                _from_0_to_1(mean(aucs)),
                ratio(self.prompt_tokens[name], self.traces),
                ratio(self.completion_tokens[name], self.traces),
            )
            for name, aucs in self.aucs.items()
        ]


def _from_0_to_1(auc: Estimate | None) -> Estimate | None:
    if auc is None or auc.low is None or auc.high is None:
        return auc
    return replace(auc, low=max(0.0, auc.low), high=min(1.0, auc.high))
