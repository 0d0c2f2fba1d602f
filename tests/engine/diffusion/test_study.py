import json

import pytest

from prism_tui.commands.support.diffusion.study import run_study
from prism_tui_engine.diffusion.training import tiny_task
from prism_tui_storage.errors import BadInput
from tests.support.harness import results


def test_a_chain_keeps_the_last_digit_of_each_result():
    chain = tiny_task.Chain(7, ("×3", "+9", "+4", "×7", "×2"))
    assert "".join(chain.solution()) == "×3 → 1\n+9 → 0\n+4 → 4\n×7 → 8\n×2 → 6\nAnswer: 6"
    assert chain.problem("a").gold == "6"


def test_no_chain_is_drawn_twice():
    assert len(set(tiny_task.chains(5000, 0))) == 5000


@pytest.mark.model
def test_the_quick_study_runs_every_stage_and_goes_on_from_those_that_are_done(cli, tmp_path, monkeypatch):
    ran = cli("diffusion-study", "small", "--quick")
    assert ran.returncode == 0, ran.stderr
    assert "Risk that a cut removes every right lineage" in ran.stdout
    assert cli("audit", "small/study.db").returncode == 0
    report = json.loads(cli("report", "small/study.db", "--json").stdout)
    passes = {pool["name"]: pool["passes"] for pool in report["diffusion"][0]["pools"]}
    assert passes == {"vanilla": 8, "rerank": 54, "prm-guided": 50, "smc": 50, "smc final-prm": 50}

    monkeypatch.chdir(tmp_path)
    folder = (tmp_path / "small").relative_to(tmp_path)
    before, trained = results(folder / "study.db"), (folder / "prm/adapter.safetensors").stat().st_mtime_ns
    (folder / "study.db").unlink()
    again = results(run_study(folder, 0, quick=True))
    assert [row["text"] for row in again["v_particles"]] == [row["text"] for row in before["v_particles"]]
    assert (folder / "prm/adapter.safetensors").stat().st_mtime_ns == trained
    with pytest.raises(BadInput, match="a study with other options"):
        run_study(folder, 1, quick=True)
