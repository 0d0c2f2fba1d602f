import json
import re
from pathlib import Path

import pytest

from prism_tui_engine.planning.plugins import load_plugins
from prism_tui_storage.errors import BadInput
from tests.support.harness import experiment, query

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"
EXAMPLE = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]


@pytest.fixture
def plugin(tmp_path):
    def write(source):
        (path := tmp_path / "mine.py").write_text("from prism_tui.extend import *\n" + source)
        return str(path)

    return write


def test_the_documented_plugin_runs_is_audited_and_is_reported_without_its_code(
    cli, server, problems, tmp_path
):
    assert len([line for line in EXAMPLE.splitlines() if line]) <= 30
    (tmp_path / "mine.py").write_text(EXAMPLE)
    common = ["--plugin", "mine.py", "--dataset", problems, "--model", "paced", "--base-url", server]
    done = cli("run", *common, "--method", "learn-from-best,prism", "--depth", 2, "--out", "a.db")
    assert done.returncode == 0, done.stderr
    assert cli("audit", "a.db", "--plugin", "mine.py").returncode == 0
    (tmp_path / "mine.py").unlink()
    own, prism = json.loads(cli("report", "a.db", "--json").stdout)["runs"]
    assert (own["method"], list(own["accuracy"])) == ("learn-from-best", ["prm-vote", "shortest"])
    assert own["pop_acc"][0] == prism["pop_acc"][0]
    moves = query(tmp_path / "a.db", "SELECT kind, sources FROM v_moves WHERE run = 1")
    assert {(move["kind"], len(json.loads(move["sources"]))) for move in moves} == {
        ("skipped", 0),
        ("refine", 1),
    }


@pytest.mark.parametrize(
    ("returned", "verdict", "score"),
    [
        ("[1] * len(steps)", "correct", 1),
        ("[-1] * len(steps)", "incorrect", 0),
        ("Labels([0] * len(steps), final=1, notes=steps)", "correct", 0.75),
        ("0.25", "missing", 0.25),
        ("True", "missing", 1),
        ("__import__('numpy').ones(len(steps))", "correct", 1),
    ],
)
def test_a_plain_function_verifies(plugin, server, tmp_path, returned, verdict, score):
    file = plugin(f"@verifier('own')\ndef check(problem, steps, answer): return {returned}")
    path = experiment(tmp_path / "a.db", server, 1, plugin=file, verifier="own", depth=1, particles=2)
    assert query(path, "SELECT DISTINCT verdict, score FROM v_particles") == [
        {"verdict": verdict, "score": score}
    ]
    assert not query(path, "SELECT * FROM v_calls WHERE role = 'verifier'")


VERIFIER = "@verifier('own')\ndef check(problem, steps, answer): return "
METHOD = "@method('own')\nasync def move(search, t, slot, population): return "


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (VERIFIER + "[1]", "one label.* for each of the"),
        (VERIFIER + "[2] * len(steps)", "1, 0 or -1"),
        (VERIFIER + "[False] * len(steps)", "1, 0 or -1"),
        (VERIFIER + "float('nan')", "from 0 to 1"),
        (VERIFIER + "None", "check returned None"),
        (VERIFIER + "1 / 0", "line 3: ZeroDivisionError"),
        (METHOD + "population[slot]", "must return kept"),
        (METHOD + "population[slot].score", "line 3.*scored=True"),
        ("@aggregator('own')\ndef pick(population): return -1", "a slot from 0 to 1"),
    ],
)
def test_a_fault_in_a_plugin_stops_the_run_with_its_place(plugin, server, tmp_path, source, message):
    options = {source[1 : source.index("(")]: "own", "particles": 2, "depth": 1}
    with pytest.raises(BadInput, match=rf"mine\.py.*{message}"):
        experiment(tmp_path / "a.db", server, 1, plugin=plugin(source), **options)
    assert query(tmp_path / "a.db", "SELECT * FROM v_calls")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(:", "line 2: SyntaxError"),
        ("import no_such_module", "line 2: ModuleNotFoundError"),
        ("@method\nasync def f(search, t, slot, population): pass", "line 2: the method needs a name"),
        ("@method('x')\ndef f(search, t, slot, population): pass", "must be async def"),
        ("@verifier('x')\ndef f(steps): pass", r"f\(problem, steps, answer\)"),
        ("@aggregator('majority')\ndef f(population): pass", "built-in aggregator"),
    ],
)
def test_a_plugin_that_cannot_load_is_refused_with_its_line(plugin, source, message):
    with pytest.raises(BadInput, match=rf"mine\.py.*{message}"):
        load_plugins([plugin(source)])
