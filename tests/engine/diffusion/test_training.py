from collections import Counter

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file

from prism_tui.analysis.diffusion.signal import auc_by_mask_ratio
from prism_tui.commands.support.diffusion.training import check_unfinished
from prism_tui_engine.diffusion import scorer_metadata
from prism_tui_engine.diffusion.model.backbone import Prompt
from prism_tui_engine.diffusion.model.denoising import Start, denoise
from prism_tui_engine.diffusion.model.scorers import load_scorer
from prism_tui_engine.diffusion.states import Sampler, read_state
from prism_tui_engine.diffusion.training import loop
from prism_tui_engine.diffusion.training.recipes import Recipe, Schedule
from prism_tui_engine.diffusion.training.scorer import train_scorer
from prism_tui_engine.diffusion.training.snapshots import labels, read_corpus
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader
from tests.engine.diffusion import tiny
from tests.support.harness import query

BRIEF = Recipe(snapshot_every=2, schedule=Schedule(6, 8, 1e-3))


def lucky(text):
    return text.isascii()


@pytest.fixture(scope="module")
def samples(models, tmp_path_factory):
    """A random model adds nothing right, so here a sample counts as right if it is plain ASCII."""
    folder = tmp_path_factory.mktemp("samples")
    (folder / "p.jsonl").write_text("".join(f'{{"problem": "Case {k}", "answer": 1}}\n' for k in range(40)))
    settings = {"max_tokens": 3, "denoising_steps": 4, "temperature": 2, "snapshot_every": 3, "rollouts": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "prism_tui_engine.running.grading.extract_answer", lambda text, lettered: str(+lucky(text))
        )
        return tiny.run(
            folder / "x.db",
            method="rerank",
            model=models["model"],
            dataset=str(folder / "p.jsonl"),
            **settings,
        )


def trained(samples, recipe, folder, progress=lambda *_: None):
    corpus = read_corpus(Reader(samples))
    return train_scorer(tiny.load(corpus.model), corpus.sources, recipe, folder, progress)


def test_a_snapshot_inherits_its_samples_outcome_or_takes_the_share_of_its_own_rollouts(samples):
    sql = "SELECT reply FROM v_call_uses u JOIN v_calls USING (call) WHERE purpose LIKE 'rollout%'"
    endings = [read_state(row["reply"]) for row in query(samples, f"{sql} ORDER BY 0 + u.problem, slot")]
    trajectories = [each for source in read_corpus(Reader(samples)).sources for each in source.trajectories]
    for each, *own in zip(trajectories, endings[::2], endings[1::2], strict=True):
        outcome = float(lucky(each.state.text))
        assert {ending.at(3).tokens for ending in own} == {each.state.at(3).tokens}
        assert labels(each, 2, fresh=True) == {3: sum(lucky(end.text) for end in own) / 2, 4: outcome}
        assert labels(each, 2, fresh=False) == {2: outcome, 4: outcome}
        assert labels(each, None, fresh=True) == {4: outcome}
    assert {each.fresh[3] for each in trajectories} == {0, 0.5, 1}


def test_a_scorer_learns_what_holds_on_problems_that_it_did_not_see(samples, tmp_path):
    model, sources = read_corpus(Reader(samples))
    tokens = Counter(
        token for source in sources for each in source.trajectories for token in each.state.tokens
    )
    [(sign, _)] = tokens.most_common(1)
    for source in sources:
        source.trajectories[:] = [t._replace(correct=sign in t.state.tokens) for t in source.trajectories]
    recipe = Recipe("orm", lora_layers="all", schedule=Schedule(60, 48, 5e-3))
    [band] = auc_by_mask_ratio(train_scorer(tiny.load(model), sources, recipe, tmp_path, lambda *_: None))
    assert band.auc > 0.8


@pytest.mark.parametrize(
    "options",
    [{"kind": "orm"}, {"kind": "final-prm", "causal": True, "pooling": "last-token"}, {"labels": "rollouts"}],
)
def test_a_trained_scorer_loads_onto_its_backbone_and_knows_its_problems(samples, models, tmp_path, options):
    held_out = trained(samples, replace(BRIEF, **options), tmp_path)
    scorer = load_scorer(str(tmp_path), tiny.load(models["model"]))
    assert scorer.card.causal == ("causal" in options)
    assert any(each.mask_ratio for each in held_out) == ("kind" not in options)
    assert scorer_metadata.trained_on(tmp_path) == {
        scorer_metadata.question_digest(f"Case {k}") for k in range(40)
    }
    with pytest.raises(BadInput, match="never overwritten"):
        check_unfinished(tmp_path)


def test_a_backbone_in_half_precision_as_on_a_gpu_trains_a_scorer_for_any_precision(
    samples, folders, tmp_path
):
    backbone = tiny.load(folders["dream"])
    backbone.model.bfloat16()
    train_scorer(backbone, read_corpus(Reader(samples)).sources, replace(BRIEF, causal=True), tmp_path, print)
    [state] = denoise(backbone, [Start(Prompt([1, 2], []), None, 0)], Sampler(4, 2, 0.5), 2)
    weights = load_scorer(str(tmp_path), tiny.load(folders["dream"])).weights()
    assert state.finished
    assert all(each.any() and each.dtype == torch.float32 for each in weights.values())


def test_interrupted_training_goes_on_to_the_same_weights(samples, tmp_path, monkeypatch):
    def interrupt(done, *_):
        if done == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    trained(samples, BRIEF, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        trained(samples, BRIEF, tmp_path / "parts", interrupt)
    with pytest.raises(BadInput, match="other data or options"):
        trained(samples, replace(BRIEF, causal=True), tmp_path / "parts")
    steps = []
    trained(samples, BRIEF, tmp_path / "parts", lambda done, *_: steps.append(done))
    whole, parts = (load_file(tmp_path / name / scorer_metadata.WEIGHTS) for name in ("whole", "parts"))
    assert steps == [4, 5, 6]
    assert all(whole[name].equal(parts[name]) for name in whole)


def test_samples_that_teach_nothing_are_refused(samples, models, tmp_path):
    with pytest.raises(BadInput, match="lower --snapshot-every"):
        trained(samples, Recipe(), tmp_path)
    with pytest.raises(BadInput, match="every training sample is wrong"):
        trained(tiny.run(tmp_path / "x.db", method="rerank", model=models["model"]), BRIEF, tmp_path)
    with pytest.raises(BadInput, match="run --method rerank"):
        read_corpus(Reader(tiny.run(tmp_path / "y.db", method="smc", **models)))
