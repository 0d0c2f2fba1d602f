"""What `failures` and `score-verifier` print."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from prism_tui.analysis.clinic import findings
from prism_tui.analysis.clinic.agreement import agreement
from prism_tui.analysis.clinic.failures import Failures, Rate
from prism_tui.analysis.clinic.signals import Signals, has_several
from prism_tui.analysis.clinic.surveys import Cost, Quality, Survey
from prism_tui.console import counting
from prism_tui.text.formats import for_output
from prism_tui.text.table import Table, number, share
from prism_tui.text.words import run_name
from prism_tui_storage.queries import clinic, signals
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import ProgressTotal, RunRow

Rows = Iterable[Iterable[object]]
_PIPED_WIDTH = 110
_LISTED = 10  # rows of a long list that are printed as text; JSON has them all


@dataclass
class VerifierReport:
    data: dict[str, Any] = field(default_factory=dict)
    parts: list[Table | list[str]] = field(default_factory=list)

    def show(self, *, as_json: bool) -> None:
        print(json.dumps(self.data) if as_json else for_output(self.parts, _PIPED_WIDTH).rstrip())


def failures_of(reader: Reader, *, with_cost: bool) -> VerifierReport:
    failures = Failures.of(reader)
    groups, rates = failures.groups(), failures.breakdown()
    remedies = [(g.role, g.name, failures.remedy(g.role, g.name)) for g in groups if g.failed]
    report = VerifierReport(
        failures.verifier()._asdict()
        | {
            "remarks": {g.name: g.size for g in groups if not g.failed and g.role == "verifier"},
            "roles": _as_data(failures.roles()),
            **{f"by_{by}": _as_data(own) for by, own in rates.items()},
            "remedies": [{"role": role, "kind": kind, **each._asdict()} for role, kind, each in remedies],
        }
    )
    failed, remarked = (
        [(g.role, g.name, f"{g.size:,}", share(g.size / g.calls)) for g in groups if g.failed == wanted]
        for wanted in (True, False)
    )
    by_cause = [
        (by, name, f"{rate.calls:,}", f"{rate.failed:,}", share(rate.share))
        for by, own in rates.items()
        for name, rate in own.items()
        if len(own) > 1 and report.data["failed"]
    ]
    report.parts += [
        [findings.of_failures(failures)],
        _table("Failures", ("role", "kind", "calls", "share"), failed, 2),
        _table("Read with a remark", ("role", "remark", "calls", "share"), remarked, 2),
        _table("The verifier's rates", ("by", "", "calls", "failed", "rate"), by_cause, 2),
        [f"Remedy for {role} {kind}: {remedy}" for role, kind, remedy in remedies],
    ]
    if with_cost:
        report.data["cost"] = []
        for run in sorted({total.run for total in reader.rows(ProgressTotal) if total.failures}):
            _add_cost(report, reader, reader.runs[run - 1])
    return report


def _add_cost(report: VerifierReport, reader: Reader, run: RunRow) -> None:
    _survey(cost := Cost(), reader, run)
    names = clinic.names(reader, [lost.problem for lost in cost.lost])
    header = ("problem", "kind", "how", "iteration", "slot")
    rows = [(names[problem], *rest) for problem, *rest, _ in cost.lost]
    report.data["cost"].append(_about(run) | vars(cost) | {"lost": _records(header, rows)})
    report.parts += [
        [f"Cost to {run_name(run)}", *findings.of_cost(cost)],
        _table("Last right answers lost", header, rows, 3, _LISTED),
    ]


def quality_of(reader: Reader) -> VerifierReport:
    report = VerifierReport({"runs": []})
    for run in reader.runs:
        (_add_agreement if run.traits.labelling else _add_quality)(report, reader, run)
    if has_several(reader.runs):
        _survey(found := Signals(), reader, reader.runs[0])
        report.data["signals"] = [msgspec.to_builtins(each._asdict()) for each in found.signals]
        report.parts.append(findings.of_signals(found))
    return report


def _add_agreement(report: VerifierReport, reader: Reader, run: RunRow) -> None:
    found = agreement(clinic.compared(reader, run.run))
    by_label = {label: each._asdict() for label, each in found.by_label.items()}
    waiting = reader.problem_count - found.solutions
    paid = signals.paid(reader, [run.run], range(reader.problem_count)).values()
    prompt, completion = (sum(each[k] for each in paid) for k in (0, 1))
    more = {
        "by_label": by_label,
        "waiting": waiting,
        "prompt_tokens": prompt,
        "completion_tokens": completion,
    }
    report.data["runs"].append(_about(run) | found._asdict() | more)
    cost = [f"It took {prompt:,} prompt and {completion:,} completion tokens."] if prompt else []
    left = [f"Not yet verified, and left out: {waiting:,}."] if waiting else []
    report.parts.append([run_name(run), *findings.of_agreement(found), *cost, *left])


def _add_quality(report: VerifierReport, reader: Reader, run: RunRow) -> None:
    _survey(quality := Quality(), reader, run)
    wrong, header = quality.worst(right=False), ("problem", "iteration", "slot", "score")
    names = clinic.names(reader, [check.problem for check in wrong])
    rows = [(names[check.problem], check.iteration, check.slot, round(check.score, 3)) for check in wrong]
    report.data["runs"].append(
        _about(run)
        | {
            "traces": quality.counts.total(),
            "right": quality.right,
            "pooled_auc": quality.pooled_auc,
            "within_auc": quality.within_auc,
            "mixed_problems": len(quality.aucs),
            "calibration_error": quality.calibration_error,
            "calibration": [each._asdict() for each in quality.calibration],
            "confidently_wrong": _records(header, rows),
        }
    )
    bins = [(number(b.mean_score), f"{b.traces:,}", share(b.right)) for b in quality.calibration]
    report.parts += [
        [run_name(run), *findings.of_quality(quality)],
        _table("Calibration", ("mean score", "traces", "right"), bins, 1),
        _table("Confidently wrong", header, rows, 1, _LISTED),
    ]


def _survey(survey: Survey, reader: Reader, run: RunRow) -> None:
    with counting(f"problems of run {run.run}", reader.problem_count) as count:
        while read := survey.read_on(reader, run.run):
            count(read)


def _about(run: RunRow) -> dict[str, Any]:
    return {"run": run.run, "name": run.name, "repeat": run.repeat}


def _as_data(rates: dict[str, Rate]) -> dict[str, dict[str, Any]]:
    return {name: rate._asdict() for name, rate in rates.items()}


def _records(header: tuple[str, ...], rows: Rows) -> list[dict[str, object]]:
    return [dict(zip(header, row, strict=True)) for row in rows]


def _table(title: str, header: tuple[str, ...], rows: Rows, labels: int, most: int | None = None) -> Table:
    cells = [[str(cell) for cell in row] for row in rows]
    left = len(cells) - len(cells[:most])
    notes = [f"And {left:,} more, which --json lists."] if left else []
    return Table("", title, header, cells[:most], notes, labels)
