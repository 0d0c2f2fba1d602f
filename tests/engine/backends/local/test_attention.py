import numpy as np
import pytest
import torch

from prism_tui_engine.backends.local import attention, kernels
from prism_tui_engine.backends.local.passes import SharedPasses, switch_to_pages
from tests.engine.backends.local.test_worker import ARCHITECTURES
from tests.support.dry_passes import DryPasses, Row
from tests.support.tiny_models import save_tiny_model

CPU = torch.device("cpu")
SHARED = [pytest.param(kind, options, id=kind) for kind, options, use in ARCHITECTURES if use is SharedPasses]


def flash_as_documented(q, k, v, q_starts, k_starts, most_q, most_k, *flags, scale, seqused_k):
    """Stands in for CUDA's kernel. It gives [queries, heads, width], and totals as [heads, queries]."""
    assert q.is_contiguous() and not any(flags) and len(q_starts) == len(k_starts) == len(seqused_k) + 1
    assert {q_starts.dtype, k_starts.dtype, seqused_k.dtype} == {torch.int32}
    outputs, totals = [], []
    for n, used in enumerate(seqused_k):
        rows, cells = q[q_starts[n] : q_starts[n + 1]], slice(k_starts[n], k_starts[n] + used)
        assert len(rows) <= most_q and used <= most_k
        scores = torch.einsum("qhw,khw->hqk", rows, k[cells]) * scale
        outputs.append(torch.einsum("hqk,khw->qhw", scores.softmax(-1), v[cells]))
        totals.append(scores.logsumexp(-1))
    return torch.cat(outputs).contiguous(), torch.cat(totals, 1)


@pytest.mark.parametrize("kernel", ["in_place_on_cpu", "in_place_on_cuda", "gathering"])
@pytest.mark.parametrize(("kind", "options"), SHARED)
def test_logits_equal_those_of_transformers(tmp_path, monkeypatch, kind, options, kernel):
    """Rows part within pages and at their edges, and prompts join while others decode."""
    monkeypatch.setattr(torch.ops.aten, "_flash_attention_forward", flash_as_documented)
    monkeypatch.setattr(attention, "choose_kernel", lambda *_: getattr(kernels, kernel))
    model, _ = save_tiny_model(tmp_path, kind, **options)
    draws = np.random.default_rng(0)
    opening = draws.integers(200, size=11).tolist()
    texts = [
        opening[:shared] + draws.integers(200, size=20 - shared).tolist() for shared in (11, 11, 8, 2, 0)
    ]
    with torch.inference_mode():
        expected = model(torch.tensor(texts)).logits
        assert switch_to_pages(model)
        passes, rows = SharedPasses(model, 4 * 64, 8, 0), []
        for step in range(10):
            if step < len(texts):
                rows.append(Row(texts[step][:10]))
            for n, (row, logits) in enumerate(passes.run(rows)):
                torch.testing.assert_close(logits, expected[n, len(row.tokens) - 1], atol=1e-3, rtol=1e-3)
                row.tokens.append(texts[n][len(row.tokens)])
    assert [len(row.tokens) for row in rows] == [20, 19, 18, 17, 16]


def test_a_row_as_long_as_the_cache_fits_however_its_prefix_was_cached(tmp_path):
    model, _ = save_tiny_model(tmp_path)
    with torch.inference_mode():
        expected = model(torch.tensor([[1] * 128])).logits[0, -1]
        switch_to_pages(model)
        passes = SharedPasses(model, 128, 8, 128)
        passes.run([other := Row([1, 2])])
        passes.release(other)
        ((_, logits),) = passes.run([Row([1] * 128)])
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_cpu_reads_the_cache_in_place(dtype):
    assert kernels.choose_kernel(CPU, dtype, 128, 128) is kernels.in_place_on_cpu


def test_a_kernel_that_cannot_run_or_is_wrong_is_not_used(monkeypatch):
    def unscaled(q, keys, values, runs, _):
        return kernels.in_place_on_cpu(q, keys, values, runs, 1.0)

    for kernel in (kernels.in_place_on_cuda, unscaled):
        monkeypatch.setitem(kernels.IN_PLACE, "cpu", kernel)
        assert kernels.choose_kernel.__wrapped__(CPU, torch.float32, 16, 16) is kernels.gathering


def test_a_longer_context_adds_no_operations_and_copies_no_cache():
    short, long = DryPasses(4, 300), DryPasses(4, 3000)
    (operations, _, _), (later, sent, copied) = short.traffic(), long.traffic()
    assert (later, copied) == (operations, 0)
    assert 0 < sent < 4 * 3000 / 4
    assert long.traffic(kernels.gathering)[2] >= 4 * 3000 * 4096
