"""Verifying stored traces again on a server, under other settings. Nothing is written to the experiment."""

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from prism_tui_engine.backends.http.connect import connect
from prism_tui_engine.core.calls import (
    Backend,
    BackendError,
    Call,
    Notify,
    Reply,
    Request,
    RoleSpec,
    Sampling,
)
from prism_tui_engine.core.drafts import Draft
from prism_tui_engine.core.templates import Messages, check_fields, load_templates
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.parse import make_settings
from prism_tui_engine.settings.secrets import without_hidden
from prism_tui_engine.verifiers.llm import last_attempt
from prism_tui_engine.verifiers.parsing import ParseResult, read_reply
from prism_tui_storage.errors import BadInput

_OPEN_CALLS = 32

Outcome = list[tuple[Reply, ParseResult]] | BackendError  # each attempt, or why there is no reply


class Trial(NamedTuple):
    settings: Settings
    templates: dict[str, str]


class Solution(NamedTuple):
    question: str
    steps: Sequence[str]
    answer: str | None  # None while the engine is still verifying it


def stored_address(config: Mapping[str, Any]) -> str:
    """Only the first of several, so that the one which is shown is the only one called."""
    return next(iter(make_settings({}, config).base_url_for("verifier")), "")


def plan_trial(
    config: Mapping[str, Any], templates: Mapping[str, str], template: str, address: str, **changes: Any
) -> Trial:
    """A blank `address` stands for the stored one."""
    built_in = load_templates(None)
    own = {**built_in, **templates, "verifier": template}
    for name in ("verifier", "verifier_repair", "verifier_conclude"):
        try:
            check_fields(name, own[name], built_in[name])
        except BadInput as error:
            raise BadInput(f"{name}.txt: {error}") from None
    if not (url := address or stored_address(config)):
        raise BadInput(
            "this experiment used no server: type the address of one, such as http://localhost:8000/v1"
        )
    body = without_hidden(config.get("extra_body"))
    settings = make_settings({"extra_body": body, **changes, "verifier_base_url": url}, config)
    return Trial(dataclasses.replace(settings, named_urls=frozenset([address] if address else [])), own)


async def retry(
    trial: Trial, solutions: Sequence[Solution], report: Callable[[int, Outcome], None], notify: Notify
) -> None:
    """Report each solution's outcome, by its place, as it comes."""
    spec, places = RoleSpec("verifier", trial.settings), asyncio.Semaphore(_OPEN_CALLS)

    async def one(backend: Backend, place: int, solution: Solution) -> None:
        async with places:
            report(place, await _verify(backend, trial, solution))

    async with connect([spec], notify) as backends:
        await asyncio.gather(*(one(backends[spec], *each) for each in enumerate(solutions)))


async def _verify(backend: Backend, trial: Trial, solution: Solution) -> Outcome:
    if solution.answer is None:
        return BackendError("the engine is still verifying this trace")
    attempts: list[tuple[Reply, ParseResult]] = []

    async def attempt(_: int, messages: Messages, **sampling: Any) -> tuple[Call, ParseResult]:
        seed = sampling.pop("seed", None)
        how = Sampling(**trial.settings.sampling_options("verifier") | sampling)
        reply = await Draft(Request("verifier", messages, how, seed)).answer(backend)
        attempts.append((reply, reading := read_reply(reply, solution.steps)))
        return Call(0, "verifier", how.model, reply), reading

    try:
        await last_attempt(
            attempt, trial.settings, trial.templates, solution.question, solution.steps, solution.answer
        )
    except BackendError as error:
        return error
    return attempts


def save_prompts(templates: Mapping[str, str]) -> Path:
    """A new folder for `--prompts`, holding each template that differs from the built-in one."""
    built_in = load_templates(None)
    folder = next(path for k in count(1) if not (path := Path(f"prompts-{k}")).exists())
    try:
        folder.mkdir()
        for name, text in built_in.items():
            if name == "verifier" or templates.get(name, text) != text:
                (folder / f"{name}.txt").write_text(templates.get(name, text), encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {folder.absolute()}: {error.strerror}") from error
    return folder
