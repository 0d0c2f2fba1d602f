"""However a failed write falls among the engine's tasks, the user gets one error and nothing else."""

import gc
import itertools

import pytest

from prism_tui_engine.running.runner import TICK
from prism_tui_storage.errors import Unfinished
from prism_tui_storage.writer import Writer
from tests.support import simulation


def fill_disk(patch, after):
    """Let so many commits through."""
    commits, commit = itertools.count(), Writer._commit

    def commit_or_fail(writer, *batches, **options):
        if next(commits) >= after:
            raise Unfinished("the disk is full")
        commit(writer, *batches, **options)

    patch.setattr(Writer, "_commit", commit_or_fail)


def tick_every(patch, turns):
    """Make each turn of the event loop take time, so that the periodic commit falls among the others."""
    select = simulation._Selector.select

    def slow_select(selector, timeout=None):
        selector.time += TICK / turns
        return select(selector, timeout)

    patch.setattr(simulation._Selector, "select", slow_select)


@pytest.mark.parametrize(
    "settings",
    [{"verifier": "arithmetic", "method": "prism,rsa"}, {"creation": "verbalized"}],
    ids=["shared verifications", "shared replies"],
)
def test_a_full_disk_raises_one_error_and_prints_no_other(tmp_path, caplog, recwarn, settings):
    gc.collect()  # asyncio complains of a task as it is collected
    caplog.clear()
    recwarn.clear()
    for turns in range(1, 40, 2):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Unfinished, match="disk is full"):
            fill_disk(patch, after=8)
            tick_every(patch, turns)
            path = tmp_path / f"{turns}.db"
            simulation.simulate(path, 2, ["--ms-per-token=0"], depth=2, particles=3, **settings)
    gc.collect()
    assert caplog.messages == []
    assert [str(each.message) for each in recwarn if each.category is RuntimeWarning] == []
