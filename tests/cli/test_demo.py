import pytest

from prism_tui.api.launch import run_experiment
from prism_tui.commands import demo
from prism_tui_engine.planning.plan import plan_experiment
from tests.support.harness import query


@pytest.mark.parametrize(
    ("gpu", "small", "verifier", "said"),
    [
        (False, False, "arithmetic", "cannot verify"),
        (True, True, "arithmetic", "cannot verify"),
        (True, False, "llm", "verifies them"),
    ],
)
def test_the_demo_says_what_verifies_and_its_settings_make_a_plan(
    monkeypatch, capsys, gpu, small, verifier, said
):
    plans = []
    monkeypatch.setattr(demo, "_has_roomy_gpu", lambda: gpu)
    monkeypatch.setattr(
        "prism_tui.commands.support.launching.run",
        lambda flags, *_, **__: plans.append(plan_experiment(flags)),
    )
    demo.command(small=small)
    assert plans[0].settings.verifier == verifier
    assert said in capsys.readouterr().err


@pytest.mark.model
def test_a_real_model_writes_traces_that_are_verified_and_refined(tmp_path):
    brief = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "limit": 1, "particles": 6, "depth": 1, "eta": 0}
    path = run_experiment(demo.ON_CPU | brief, tmp_path / "demo.db")
    assert query(path, "SELECT status FROM v_runs") == [{"status": "finished"}]
    first = query(path, "SELECT text, answer FROM v_particles WHERE iteration = 0")
    assert len({particle["text"] for particle in first}) >= 3
    assert sum(particle["answer"] is not None for particle in first) >= 3
    assert query(path, "SELECT 1 FROM v_steps WHERE label = -1 AND note LIKE '% is not %'")
    assert query(path, "SELECT 1 FROM v_moves WHERE kind = 'refine' AND proposal_score > 0")
