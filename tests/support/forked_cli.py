"""Running a command in a process forked from one that has the libraries loaded, but none of the product."""

import multiprocessing
import os
import sys
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

_LIBRARIES = ["aiohttp", "filelock", "msgspec", "numpy", "psutil", "sqlalchemy.dialects.sqlite", "typer"]
_STREAMS = ("stdin", "stdout", "stderr")
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([*_LIBRARIES, "pytest", __name__])  # a child imports the main script again


def run_forked(arguments, cwd, input):
    """As subprocess.run of prism-tui, with its output captured as text."""
    with TemporaryDirectory() as folder:
        files = stdin, stdout, stderr = [Path(folder, stream) for stream in _STREAMS]
        stdin.write_text(input, encoding="utf-8")
        process = _context.Process(target=_command, args=(arguments, cwd, dict(os.environ), files))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return CompletedProcess(arguments, process.exitcode, stdout.read_text(), stderr.read_text())


def _command(arguments, cwd, environment, files):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
    sys.stdin, sys.argv = open(0, closefd=False), ["prism-tui", *arguments]  # noqa: SIM115
    from prism_tui.cli import main

    main()
