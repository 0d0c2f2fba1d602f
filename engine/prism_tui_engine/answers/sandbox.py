"""Running a generated program's tests inside bubblewrap: no network, none of the user's files, and limits."""

import asyncio
import errno
import os
import platform
import secrets
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from prism_tui_storage.errors import BadInput, Unfinished

CPU_SECONDS = 10
WALL_SECONDS = 60  # only a program that sleeps or blocks gets this far, so load changes no verdict
MEMORY_BYTES = 2**30
FILE_BYTES = 2**24
_SYSTEM = ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64")
_READY = "ready"
# Each machine's audit number, and its calls that make a process or shared memory: either escapes the limits.
_FORBIDDEN = {"x86_64": (0xC000003E, (29, 56, 57, 58, 435)), "aarch64": (0xC00000B7, (194, 220, 435))}
_places: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()

# A program can exit with status 0 before its tests, so a pass is a password written after the last one.
_HARNESS = f"""
import json, os, resource, sys
def main():
    parts, password, limits = json.load(sys.stdin)
    verdict, write, leave = os.dup(1), os.write, os._exit
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for name, limit in limits.items():
        resource.setrlimit(getattr(resource, name), (limit, limit))
    write(verdict, b"{_READY}")
    names = {{"__name__": "solution"}}
    for part in parts:
        exec(part, names)
    write(verdict, password.encode())
    leave(0)
main()
"""


def require() -> None:
    """Refuse before any model is called, if programs cannot be run safely here."""
    if not shutil.which("bwrap") or platform.machine() not in _FORBIDDEN:
        raise BadInput("--run-code needs the package bubblewrap, on Linux for x86-64 or ARM64")
    with _filter() as rules:
        trial = subprocess.run(_command(rules), input=_job([], ""), capture_output=True, pass_fds=[rules])
    if trial.stdout.decode() != _READY:
        cause = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInput(f"--run-code needs the bubblewrap sandbox, which cannot start here: {cause}")


async def passes_tests(program: str, details: Mapping[str, Any]) -> bool:
    """`details` are a problem's: its `tests`, and the `imports` that they need."""
    password = secrets.token_hex(16)
    job = _job([*details.get("imports", ()), program, *details["tests"]], password)
    places = _places.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(min(8, os.cpu_count() or 1)))
    async with places:
        with _filter() as rules, TemporaryFile() as output:  # unlike a pipe, it is held to the limit on files
            process = await asyncio.create_subprocess_exec(
                *_command(rules), stdin=subprocess.PIPE, stdout=output, stderr=output, pass_fds=[rules]
            )
            try:
                await asyncio.wait_for(process.communicate(job), WALL_SECONDS)
            except TimeoutError:
                return False
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()
            output.seek(0)
            written = output.read(1000).decode(errors="replace")
    if not written.startswith(_READY):
        raise Unfinished(f"the sandbox did not start, so a program is left ungraded: {written.strip()}")
    return written == _READY + password


def _job(parts: list[str], password: str) -> bytes:
    limits = {"CPU": CPU_SECONDS, "AS": MEMORY_BYTES, "FSIZE": FILE_BYTES, "NOFILE": 32, "CORE": 0}
    return msgspec.json.encode((parts, password, {f"RLIMIT_{name}": limit for name, limit in limits.items()}))


@contextmanager
def _filter() -> Iterator[int]:
    """A file of seccomp rules. A limit on processes would not do, since it does not bind root."""
    machine, calls = _FORBIDDEN[platform.machine()]
    load, if_equal, if_at_least, give = 0x20, 0x15, 0x35, 0x06
    refuse, allow = (give, 0, 0, 0x00050000 | errno.EPERM), (give, 0, 0, 0x7FFF0000)
    program = [(load, 0, 0, 4), (if_equal, 1, 0, machine), refuse, (load, 0, 0, 0)]
    program += [(if_at_least, 0, 1, 0x40000000), refuse]  # the x32 numbering
    program += [line for call in calls for line in ((if_equal, 0, 1, call), refuse)]
    with TemporaryFile(buffering=0) as file:
        file.write(b"".join(struct.pack("HBBI", *line) for line in (*program, allow)))
        file.seek(0)
        yield file.fileno()


def _command(rules: int) -> list[str]:
    """Only the system's programs and libraries and this Python's own are there, and read-only."""
    python = Path(sys.executable).resolve()
    visible = (*_SYSTEM, str(Path(sys.base_prefix, "lib")), str(python))
    return [
        *("bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv", "--cap-drop", "ALL"),
        *(word for path in visible for word in ("--ro-bind-try", path, path)),
        *("--dev", "/dev", "--remount-ro", "/dev", "--size", str(FILE_BYTES), "--tmpfs", "/tmp"),
        *("--remount-ro", "/", "--chdir", "/tmp", "--setenv", "PYTHONHASHSEED", "0"),
        *("--seccomp", str(rules), str(python), "-S", "-s", "-c", _HARNESS),
    ]
