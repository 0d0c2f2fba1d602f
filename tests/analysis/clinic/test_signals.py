import asyncio

import numpy as np
import pytest

from prism_tui.analysis.intervals import auc_interval, harmonic_interval
from prism_tui.app import starts
from prism_tui.commands.support.verifier_report import quality_of
from prism_tui_storage.reader import Reader
from tests.app.driving import driving
from tests.app.problem.looking import seen
from tests.support.judging_model import JudgingModel


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    variants = {f"verifier={name}": {"verifier": name} for name in ("llm", "likelihood")}
    path = tmp_path_factory.mktemp("signals") / "a.db"
    return asyncio.run(JudgingModel().run(path, 8, variants, depth=0, token_confidence=True))


def test_each_signal_has_its_auc_and_its_price_on_the_same_traces(swept):
    found = {
        each["name"]: (each["within_auc"]["mean"], each["prompt_tokens"], each["completion_tokens"])
        for each in quality_of(Reader(swept)).data["signals"]
    }
    assert found == {
        "llm": (1, 50, 30),
        "likelihood": (1, 50, 1),
        "confidence, mean": (1, 0, 0),
        "confidence, tail": (0.5, 0, 0),
        "confidence, lowest": (0, 0, 0),
    }


async def test_the_clinic_has_a_tab_for_them(swept):
    async with driving(starts.replay([swept]), (100, 24)) as user:
        await user.press("c", "5")
        await user.until("confidence, lowest")
        await user.press("enter")
        assert "0.50 [0.50, 0.50]" in seen(user) and "48 graded traces" in seen(user)


async def test_the_dashboard_shows_a_failed_trial(tmp_path):
    path = await JudgingModel(blind=True).run(tmp_path / "a.db", verifier="likelihood", verifier_trial=True)
    async with driving(starts.replay([path]), (140, 24)) as user:
        await user.until("cannot tell sound solutions from flawed")


def test_the_intervals_of_an_auc_and_an_f1_hold_the_truth_about_95_times_in_100():
    random, true_auc = np.random.default_rng(1), 0.7602  # of normal scores that are one deviation apart
    aucs = [auc_interval(random.normal(1, 1, 30), random.normal(0, 1, 30)) for _ in range(400)]
    assert 0.92 < np.mean([low < true_auc < high for low, high in aucs]) < 0.98
    f1s = [
        harmonic_interval((random.binomial(30, 0.3), 30), (random.binomial(30, 0.9), 30)) for _ in range(60)
    ]
    assert np.mean([low < 0.45 < high for low, high in f1s]) > 0.85
    assert harmonic_interval((0, 15), (15, 15))[0] == 0
    assert auc_interval([2, 3], [0, 1]) is None
