"""`prism-tui doctor`."""

from typing import Any

from prism_tui.commands.support.flags import ChecksAsJson, Config, given, with_settings

PANEL = "Check"


@with_settings(lambda setting: setting.name in ("dataset", "model", "base_url", "backend", "vllm"))
def command(config: Config = None, as_json: ChecksAsJson = False, **flags: Any) -> None:
    """Check this machine and, given a model, try one call for each role.

    It takes every setting that `run` does. Exit 1 means that a check failed.

    \b
    Example:
      prism-tui doctor --model openai/gpt-oss-20b --base-url http://localhost:8000/v1
    """
    from prism_tui.commands.support.doctor.findings import Findings
    from prism_tui.commands.support.doctor.setup import check_setup

    findings = Findings(as_json=as_json)
    check_setup(given(flags), config, findings)
    findings.conclude()
