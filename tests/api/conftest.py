import json
from contextlib import ExitStack

import pytest

import prism_tui
from tests.support.fixed_server import fixed_server


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(fixed_server(**options))


@pytest.fixture
def sums(tmp_path):
    path = tmp_path / "sums.jsonl"
    rows = [{"id": "a", "problem": "2 + 2?", "answer": "4"}, {"id": "b", "problem": "1 + 3?", "answer": "4"}]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def run(tmp_path, sums):
    """Two problems, with one call for each."""
    usual = {"dataset": sums, "model": "m", "method": "zero-shot", "look_ahead": False, "progress": False}
    return lambda **settings: prism_tui.run(out=tmp_path / "a.db", **usual | settings)


@pytest.fixture
def interrupted(tmp_path, run):
    """The same, with a second repeat still to be made."""

    def make(again=None, **settings):
        parent = run(**settings)
        with pytest.raises(prism_tui.Unfinished, match="waiting for"):
            parent.fork(tmp_path / "b.db", repeats=2, offline=True, progress=False, **again or {})
        return prism_tui.load(tmp_path / "b.db")

    return make
