import asyncio
import json
import socket

import pytest

from prism_tui_engine.answers import sandbox
from prism_tui_storage.errors import BadInput, Unfinished
from tests.engine.diffusion import tiny
from tests.support.harness import query

DOUBLE = "def double(x):\n    return 2 * x\n"
TESTS = {
    "imports": ["import math"],
    "tests": ["assert double(2) == 4", "assert math.isclose(double(0.5), 1)"],
}


@pytest.fixture
def passes():
    try:
        sandbox.require()
    except BadInput as error:
        pytest.skip(str(error))
    return lambda program, details=TESTS: asyncio.run(sandbox.passes_tests(program, details))


@pytest.mark.parametrize(
    ("program", "verdict"),
    [
        (DOUBLE, True),
        (DOUBLE + "print('noise' * 100000)\nopen('scratch', 'w').write('x')", True),
        (DOUBLE + "if __name__ == '__main__':\n    input()", True),
        ("def double(x):\n    return x + 2", False),
        ("def double(x:", False),
        ("import sys\nsys.exit(0)", False),
        ("import os\nos._exit(0)", False),
        (DOUBLE + "hoard = bytearray(2**31)", False),
        (DOUBLE + "open('big', 'wb').write(bytes(2**25))", False),
        (DOUBLE + "import os\nos.fork() or os._exit(0)", False),
    ],
)
def test_a_program_passes_only_by_getting_through_its_tests_within_the_limits(passes, program, verdict):
    assert passes(program) is verdict


@pytest.mark.parametrize(
    ("limit", "program"),
    [("CPU_SECONDS", "while True: pass"), ("WALL_SECONDS", "import time\ntime.sleep(600)")],
)
def test_a_program_that_never_ends_fails(passes, monkeypatch, limit, program):
    monkeypatch.setattr(sandbox, limit, 1)
    assert not passes(DOUBLE + program)


def test_a_program_sees_neither_the_users_files_nor_their_environment(passes, tmp_path, monkeypatch):
    (notes := tmp_path / "notes.txt").write_text("mine")
    monkeypatch.setenv("PRISM_TEST_VALUE", "mine")
    unseen = [f"assert not os.path.exists({str(path)!r})" for path in (notes, __file__)]
    assert passes("import os", {"tests": [*unseen, "assert 'PRISM_TEST_VALUE' not in os.environ"]})


def test_a_program_cannot_reach_a_server_that_the_test_can(passes):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        assert passes(
            "import socket", {"tests": [f"assert socket.socket().connect_ex({server.getsockname()})"]}
        )


def test_a_sandbox_that_does_not_start_gives_no_verdict(passes, monkeypatch):
    monkeypatch.setattr(sandbox, "_command", lambda rules: ["false"])
    with pytest.raises(Unfinished, match="left ungraded"):
        passes(DOUBLE)


def test_without_bubblewrap_nothing_runs(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(BadInput, match="needs the package bubblewrap"):
        sandbox.require()


@pytest.mark.parametrize(("run_code", "correct"), [(True, 1), (False, None)])
def test_a_run_grades_programs_only_when_asked(passes, folders, tmp_path, monkeypatch, run_code, correct):
    monkeypatch.setattr("prism_tui_engine.running.grading.extract_code", lambda text: DOUBLE)
    (tmp_path / "p.jsonl").write_text(json.dumps({"prompt": "Double it.", "test_list": TESTS["tests"][:1]}))
    settings = {"model": str(folders["dream"]), "dataset": str(tmp_path / "p.jsonl"), "run_code": run_code}
    path = tiny.run(tmp_path / "x.db", method="vanilla", **settings)
    assert query(path, "SELECT correct FROM v_answers") == [{"correct": correct}]
