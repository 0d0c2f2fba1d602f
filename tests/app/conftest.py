from pathlib import Path

import pytest

from prism_tui_storage.reader import Reader
from prism_tui_storage.writer import Writer
from tests.support import steady_server
from tests.support.harness import experiment, paced_server

FORMAT_1 = Path(__file__).parents[1] / "storage" / "format-1.db"


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """A finished experiment of 12 problems, with verifier failures. Do not change the file."""
    # The stand-in's replies follow from the wording of the prompts, so snapshots keep to one wording.
    prompts, wording = tmp_path_factory.mktemp("prompts"), Reader(FORMAT_1).experiment.templates
    for name in ("verifier", "refine", "comparator"):
        (prompts / f"{name}.txt").write_text(wording[name], encoding="utf-8")
    settings = {"verifier_format": "strict", "verifier_trial": False, "prompts": str(prompts)}
    with paced_server(steady_server.SCRIPT, garble=0.2) as url:
        path = tmp_path_factory.mktemp("stored") / "sums.db"
        writer = Writer(experiment(path, url, count=12, **settings))
    writer.beat(seconds=90.0)  # so that snapshots do not depend on the machine
    writer.close("finished")
    return Reader(path)
