"""Checks of this machine: libraries, GPUs, the key and the folder for experiments."""

import os
import platform
import shutil
from importlib import metadata

from prism_tui.commands.support.doctor.findings import Findings
from prism_tui_engine.backends.keys import key_variable
from prism_tui_engine.backends.vllm.machine import GIB, find_program, visible_gpus
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.presence import on_local_disk, runs_folder

_EXTRAS = {"local": ("torch", "transformers", "llguidance"), "hub": ("datasets",)}


def check_machine(settings: Settings, findings: Findings) -> None:
    findings.add("ok", "prism-tui", f"{metadata.version('prism-tui')} on Python {platform.python_version()}")
    for extra, packages in _EXTRAS.items():
        try:
            findings.add(
                "ok", f"[{extra}]", ", ".join(f"{each} {metadata.version(each)}" for each in packages)
            )
        except metadata.PackageNotFoundError:
            findings.add("note", f"[{extra}]", "this extra is not installed")
    _check_gpus(settings, findings)
    variable = key_variable("generator")
    findings.add("note", "API key", f"taken from {variable}" if variable else "none is set")
    _check_folder(findings)


def _check_gpus(settings: Settings, findings: Findings) -> None:
    gpus = visible_gpus()
    for gpu in gpus:
        memory = f", {(gpu.free or 0) / GIB:.0f} of {gpu.total / GIB:.0f} GiB free" if gpu.total else ""
        findings.add("ok" if gpu.idle else "warn", "GPU", f"{gpu.id}: {gpu.name}{memory}")
    if not gpus:
        findings.add("note", "GPU", "nvidia-smi shows none that this process may use")
    try:
        program = find_program(settings.vllm)
    except BadInput as error:
        findings.add("FAIL", "vLLM", str(error))
        return
    if program:
        findings.add("ok", "vLLM", str(program))
    else:
        findings.add("warn" if gpus else "note", "vLLM", "not found; see the [vllm] extra and --vllm")


def _check_folder(findings: Findings) -> None:
    folder = runs_folder().absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        findings.add("FAIL", "runs", f"cannot write to {folder}; name another folder in PRISM_RUNS")
        return
    free = shutil.disk_usage(nearest).free / GIB
    kind = "a local disk" if on_local_disk(folder / "any.db") else "a shared disk"
    findings.add("ok" if free >= 1 else "warn", "runs", f"{folder}, on {kind} with {free:.1f} GiB free")
