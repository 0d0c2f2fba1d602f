import json

import pytest

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.settings.parse import make_settings
from prism_tui_engine.verifiers.prm import read_scores
from prism_tui_storage.errors import BadInput
from tests.support.harness import experiment, query
from tests.support.tiny_models import save_tiny_model


def run(tmp_path, server, context):
    save_tiny_model(tmp_path / "shepherd", "mistral", max_position_embeddings=context)
    settings = {"verifier": "prm", "prm_model": str(tmp_path / "shepherd"), "particles": 3, "depth": 1}
    return experiment(tmp_path / "run.db", server, count=1, **settings)


def test_labels_come_from_the_journalled_scores(tmp_path, server):
    path = run(tmp_path, server, context=100_000)
    for slot in range(3):
        where = f"WHERE iteration = 0 AND slot = {slot}"
        (call,) = query(
            path, f"SELECT reply FROM v_call_uses JOIN v_calls USING (call) {where} AND role = 'prm'"
        )
        labels = [row["label"] for row in query(path, f"SELECT label FROM v_steps {where} ORDER BY step")]
        assert labels == [1 if chance >= 0.5 else -1 for chance in json.loads(call["reply"])]
        share = labels.count(1) / len(labels)
        (particle,) = query(path, f"SELECT score FROM v_particles {where}")
        assert particle["score"] == pytest.approx(1 if share == 1 else 0.3 * share)


def test_an_overlong_trace_is_a_recorded_failure(tmp_path, server):
    path = run(tmp_path, server, context=20)
    assert query(path, "SELECT DISTINCT verdict, score FROM v_particles") == [
        {"verdict": "failed", "score": 0}
    ]
    assert query(path, "SELECT DISTINCT finish_reason AS why FROM v_calls WHERE role = 'prm'") == [
        {"why": "overflow"}
    ]


def test_the_verifier_needs_its_model_named():
    with pytest.raises(BadInput, match="--prm-model"):
        make_settings({"verifier": "prm", "model": "any"})


@pytest.mark.parametrize(("rule", "score"), [("last", 0.8), ("min", 0.4), ("mean", 0.7), ("product", 0.288)])
def test_a_trace_can_be_scored_from_the_uncut_chances(rule, score):
    feedback = read_scores(Reply("[0.9, 0.4, 0.8]"), 0.5, rule=rule)
    assert (feedback.score, feedback.labels) == (pytest.approx(score), (1, -1, 1))
