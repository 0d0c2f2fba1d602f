"""The results of checks, shown as they come."""

import json
from typing import Literal, NamedTuple

from prism_tui.console import harmless
from prism_tui_storage.errors import Unfinished

Status = Literal["ok", "note", "warn", "FAIL"]


class Finding(NamedTuple):
    status: Status
    check: str
    detail: str


class Findings:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._all: list[Finding] = []

    def add(self, status: Status, check: str, detail: str) -> None:
        detail = "".join(filter(str.isprintable, " ".join(detail.split())))  # it may quote a model
        self._all.append(Finding(status, check, detail))
        if not self._as_json:
            print(f"{status:<5} {check:<12} {harmless(detail)}", flush=True)

    def conclude(self) -> None:
        failed = dict.fromkeys(finding.check for finding in self._all if finding.status == "FAIL")
        if self._as_json:
            print(json.dumps({"ok": not failed, "checks": [finding._asdict() for finding in self._all]}))
        if failed:
            raise Unfinished(f"failed checks: {', '.join(failed)}")
