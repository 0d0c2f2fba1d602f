"""What `doctor` does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prism_tui.api.launch import read_settings
from prism_tui.commands.support.doctor.findings import Findings
from prism_tui.commands.support.doctor.machine import check_machine
from prism_tui.commands.support.doctor.roles import PROBLEM, check_roles
from prism_tui.console import say
from prism_tui_engine.backends.connect import connect
from prism_tui_engine.core.templates import load_templates
from prism_tui_engine.planning.plan import Plan, make_plan
from prism_tui_engine.problems import load_problems
from prism_tui_engine.running.execution import run_blocking
from prism_tui_engine.settings.parse import make_settings
from prism_tui_storage.errors import BadInput


def check_setup(flags: Mapping[str, Any], config: Path | None, findings: Findings) -> None:
    values, variants = read_settings(flags, config)
    settings = make_settings(values)
    check_machine(settings, findings)
    problems = [PROBLEM]
    if settings.dataset:
        try:
            problems = list(load_problems(settings))
            graded = sum(problem.gold is not None for problem in problems)
            findings.add("ok", "problems", f"{len(problems):,}, of which {graded:,} have a gold answer")
        except BadInput as error:
            findings.add("FAIL", "problems", str(error))
    if not any(
        name.endswith(("model", "base_url")) for given in (values, *variants.values()) for name in given
    ):
        findings.add(
            "note", "models", "add --model, and any other options of run, to try a call for each role"
        )
        return
    plan = make_plan({}, values, variants, load_templates(settings.prompts), problems)
    run_blocking(_check_models(plan, findings))


async def _check_models(plan: Plan, findings: Findings) -> None:
    try:
        async with connect(plan.specs, say) as backends:
            await check_roles(backends, plan.templates, findings)
    except BadInput as error:
        findings.add("FAIL", "models", str(error))
