"""Plans from an experiment file: the same again for a resume or an audit, or changed for a fork."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from prism_tui_engine.backends.keys import addresses, named_in
from prism_tui_engine.core.calls import LOOP, OVERFLOW, REFUSED
from prism_tui_engine.core.registry import AGGREGATORS, METHODS, VERIFIERS, Registry
from prism_tui_engine.core.templates import load_templates
from prism_tui_engine.planning.plan import Plan, PlannedRun, digest, make_plan, posed, problems_for
from prism_tui_engine.planning.plugins import load_plugins
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.problems.rows import InputRow
from prism_tui_engine.settings.parse import DECLARED, make_settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import FORMAT, ExperimentRow, ProblemRow, Row

RUN_PROGRAMS = ("plugin", "run_code", "vllm", "vllm_args")
"""A file may come from a stranger, so these are never taken from it: the user must name them again."""
_SERVING = ("vllm", "vllm_args")


def _trusted(config: Mapping[str, Any], typed: Mapping[str, Any], offline: bool) -> dict[str, Any]:
    for name in RUN_PROGRAMS:
        unused = name in _SERVING and (offline or "base_url" in typed)
        if config.get(name) and name not in typed and not unused:
            value = "" if config[name] is True else f" {config[name]!r}"
            raise BadInput(
                f"this experiment was run with {DECLARED[name].flag}{value}. That runs a program, so it is "
                "never taken from a file: give it again"
            )
    return {name: value for name, value in config.items() if name not in RUN_PROGRAMS}


def _experiment(reader: Reader) -> ExperimentRow:
    if source := reader.imported_from:
        raise BadInput(
            f"{reader.path} was imported from {source}, so it has no calls to go on from; "
            "to run a method on those solutions, use prism-tui run --creation import"
        )
    return reader.experiment


def _check_known(reader: Reader, changes: Mapping[str, Any]) -> None:
    """A function that was given from Python is not in the file, and must be given again."""
    for run in reader.runs:
        parts: list[tuple[str, Registry[Any], str]] = [
            ("method", METHODS, run.method),
            ("verifier", VERIFIERS, run.config["verifier"]),
        ]
        for what, registry, name in (
            *parts,
            *(("aggregator", AGGREGATORS, each) for each in run.aggregators),
        ):
            if name not in registry.names() and not changes.keys() & {what, "method"}:
                raise BadInput(
                    f"the {what} {name!r} is not built in, and a file never runs code by itself: give it "
                    "again, as --plugin FILE, or from Python as plugin=[function]"
                )


def _todays_defaults(experiment: ExperimentRow) -> dict[str, Any]:
    """Format 1 stored a default of 8 retries, which would not wait an outage out."""
    return {} if "retries" in experiment.given else {"retries": None}


def _problems(reader: Reader) -> list[Problem]:
    rows = reader.rows(ProblemRow)
    texts = reader.texts(row.text for row in rows)
    return [Problem(row.name, texts[row.text], row.gold, row.details, row.columns) for row in rows]


def stored_plan(reader: Reader, typed: Mapping[str, Any], *, offline: bool = False) -> Plan:
    """The file's own plan. `typed` may change how models are reached, and nothing that decides a result."""
    experiment = _experiment(reader)
    before = make_settings({}, experiment.settings)
    for name, value in typed.items():
        if not DECLARED[name].about.transport and value != before.value(name):
            raise BadInput(
                f"{DECLARED[name].flag} is {value!r}, but the experiment has {before.value(name)!r}; "
                "to change a setting, use prism-tui fork"
            )
    changes = {name: v for name, v in typed.items() if DECLARED[name].about.transport or name in RUN_PROGRAMS}
    changes = _todays_defaults(experiment) | changes
    settings = make_settings(changes, _trusted(experiment.settings, typed, offline))
    plugins = load_plugins(settings.plugin)
    _check_known(reader, {})
    runs = [
        PlannedRun(
            row.run,
            row.name,
            row.method,
            row.repeat,
            row.aggregators,
            dataclasses.replace(
                make_settings(changes, _trusted(row.config, typed, offline)), named_urls=named_in([typed])
            ),
        )
        for row in reader.runs
    ]
    return Plan(
        settings,
        experiment.given,
        experiment.variants,
        runs,
        experiment.templates,
        _problems(reader),
        plugins,
    )


def readdressed(reader: Reader, typed: Mapping[str, Any]) -> list[Row]:
    """The file's settings with the addresses that a resume was given, for the next resume or fork."""
    moved, experiment = addresses(typed), reader.experiment
    settings = replace(
        experiment,
        settings=experiment.settings | moved,
        given=experiment.given | moved,
        variants={name: own | moved for name, own in experiment.variants.items()},
    )
    return [settings, *(replace(run, config=run.config | moved) for run in reader.runs)] if moved else []


def stale_endings(changes: Mapping[str, Any]) -> set[str]:
    """The finish reasons of the parent's replies that might be otherwise under a fork's changes."""
    elsewhere = addresses(changes) or changes.keys() & {"context_length", "backend", *_SERVING}
    return ({OVERFLOW, REFUSED} if elsewhere else set()) | (
        set() if changes.get("cut_loops", True) else {LOOP}
    )


def altered(plan: Plan, reader: Reader) -> str:
    """A sentence naming the inputs that are no longer those the experiment began with, or blank."""
    now = plan.digests(old=reader.experiment.first_format < FORMAT)
    names = [name for name, then in reader.experiment.digests.items() if now.get(name, then) != then]
    return f"{' and '.join(names)} changed after {reader.path} began" if names else ""


def _comparable(dataset: Path, experiment: ExperimentRow) -> bool:
    """An earlier version read some files otherwise, so for it only a file that was written since is read."""
    if not dataset.is_file():
        return False
    return experiment.first_format == FORMAT or dataset.stat().st_mtime > experiment.created


def check_inputs(plan: Plan, reader: Reader) -> None:
    """Refuse to go on if the stored inputs, or the files that they were read from, have changed."""
    if change := altered(plan, reader):
        raise BadInput(change)
    advice = "Put it back, or move it away to go on with the stored copy; prism-tui fork takes a changed one"
    settings = plan.settings
    if _comparable(Path(settings.dataset), reader.experiment) and digest(
        now := posed(problems_for(settings))
    ) != digest(posed(plan.problems)):
        pairs = zip(posed(plan.problems), now, strict=False)
        first = next(
            (f"problem {then['name']!r}" for then, new in pairs if then != new), "its number of problems"
        )
        raise BadInput(f"{settings.dataset} has changed since the experiment began ({first}). {advice}")
    if settings.prompts and Path(settings.prompts).is_dir():
        for name, text in load_templates(settings.prompts).items():
            if plan.templates.get(name, text) != text:
                raise BadInput(
                    f"the prompt {name} in {settings.prompts} has changed since it began. {advice}"
                )


def forked_plan(
    reader: Reader, changes: Mapping[str, Any], rows: Iterable[InputRow] | None = None, *, offline: bool
) -> Plan:
    """Overrules add to the parent's; any other setting replaces the parent's, in every variant."""
    experiment, changes = _experiment(reader), dict(changes)
    base = _trusted(experiment.settings, changes, offline) | _todays_defaults(experiment)
    if "overrule" in changes:
        changes["overrule"] = (*base["overrule"], *changes["overrule"])
    settings = make_settings(changes, base)
    _check_known(reader, changes)
    problems = _problems(reader)
    about_problems = {name for name in changes if DECLARED[name].about.scope == "problems"}
    if about_problems == {"limit"} and settings.limit and settings.limit <= len(problems):
        problems = problems[: settings.limit]
    elif about_problems:
        problems = problems_for(settings, rows)
    if "prompts" in changes:
        templates = load_templates(settings.prompts)
    else:
        templates = load_templates(None) | experiment.templates
    variants = {
        variant: {name: v for name, v in _trusted(own, changes, offline).items() if name not in changes}
        for variant, own in experiment.variants.items()
    }
    return make_plan(
        base, _trusted(experiment.given, changes, offline) | changes, variants, templates, problems, changes
    )
