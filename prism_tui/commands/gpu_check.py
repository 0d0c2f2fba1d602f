"""`prism-tui gpu-check`."""

from typing import Any

from prism_tui.commands.support.flags import ChecksAsJson, given, with_settings

PANEL = "Check"


@with_settings(lambda setting: setting.name in ("model", "backend", "vllm", "vllm_args"))
def command(as_json: ChecksAsJson = False, **flags: Any) -> None:
    """Check and time the whole GPU path on this machine.

    It starts the model (by default Qwen3-4B-Instruct-2507, an 8 GB download), tries each role, measures
    throughput, runs a short experiment, kills vLLM to see it restart, and sees that the GPU is left
    empty. It takes every setting that `run` does.

    \b
    Example:
      prism-tui gpu-check --model openai/gpt-oss-20b
    """
    from prism_tui.commands.support.doctor.findings import Findings
    from prism_tui.commands.support.doctor.gpus import check_gpus

    findings = Findings(as_json=as_json)
    check_gpus(given(flags), findings)
    findings.conclude()
