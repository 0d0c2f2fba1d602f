import asyncio
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
import torch
from msgspec.structs import replace
from transformers import AutoConfig, AutoModelForCausalLM

from prism_tui_engine.backends import local
from prism_tui_engine.backends.local import loading, passes, worker
from prism_tui_engine.backends.local.packing import pack_linear_layers
from prism_tui_engine.backends.local.passes import SharedPasses, SinglePasses
from prism_tui_engine.core.calls import CUT_OFF, OVERFLOW, BackendError, Request, RoleSpec, Sampling
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message
from tests.support.harness import experiment_async, query
from tests.support.tiny_models import byte_tokenizer, save_tiny_model

MIXED = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = [
    ("llama", {}, SharedPasses),
    ("qwen3", {}, SharedPasses),
    ("gpt2", {}, SharedPasses),
    ("mistral", {"sliding_window": 6}, SharedPasses),
    ("gemma2", {**MIXED, "attn_logit_softcapping": 0.5, "attn_implementation": "eager"}, SharedPasses),
    ("gpt_oss", {**MIXED, "num_local_experts": 2, "num_experts_per_tok": 1}, SharedPasses),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, SinglePasses),
    ("bloom", {}, SinglePasses),
    ("mamba", {}, SinglePasses),
]
PROMPTS = ["Shared opening, then one thing", "Shared opening, then another", "x", "x", "long " * 58]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    save_tiny_model(folder)
    return folder


@asynccontextmanager
async def serve(folder, **settings):
    need = RoleSpec("generator", Settings(model=str(folder), device="cpu", **settings))
    async with local.connect([need], lambda _: None) as backends:
        yield backends[need]


def ask(text, *, begun=None, seed=None, problem=0, max_tokens=12, **sampling):
    messages = [Message("user", (text,))] + [Message("assistant", (begun,))] * (begun is not None)
    sampling = Sampling("tiny", max_tokens=max_tokens, **sampling)
    return Request("generator", tuple(messages), sampling, seed, problem)


def greedy(model, tokenizer, prompt, count=12):
    """No cache, no batch: the whole sequence is computed again for each token."""
    tokens = tokenizer.encode(prompt)
    start = len(tokens)
    with torch.inference_mode():
        while len(tokens) < start + count and tokens[-1:] != [tokenizer.eos_token_id]:
            tokens.append(int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
    return tokenizer.decode(tokens[start:], skip_special_tokens=True)


def chat(text):
    return f"<|turn|>user\n{text}<|end|><|turn|>assistant\n"


@pytest.mark.parametrize(("kind", "options", "passes"), ARCHITECTURES, ids=[a[0] for a in ARCHITECTURES])
async def test_batched_calls_equal_plain_greedy_decoding(tmp_path, kind, options, passes):
    model, tokenizer = save_tiny_model(tmp_path, kind, **options)
    prompts = PROMPTS if passes is SharedPasses else PROMPTS[:3]
    async with serve(tmp_path) as backend:
        assert type(backend._passes) is passes
        replies = await asyncio.gather(*(backend.complete(ask(text)) for text in prompts))
    assert [reply.content for reply in replies] == [greedy(model, tokenizer, chat(text)) for text in prompts]


async def test_a_sample_depends_on_its_seed_and_not_on_batch_mates_or_cache_size(llama):
    requests = [ask(PROMPTS[n % 4], seed=n, problem=-n, temperature=0.8, top_p=0.9) for n in range(20)]
    async with serve(llama, batch_size=1) as backend:
        alone = [await backend.complete(request) for request in requests]
    assert len({reply.content for reply in alone}) > 15
    for settings in ({}, {"cache_gb": 70 * 256 / 2**30}):  # 70 tokens, so rows keep losing their cells
        async with serve(llama, **settings) as backend:
            together = await asyncio.gather(*map(backend.complete, requests))
        assert [
            replace(a, cached_tokens=b.cached_tokens) for a, b in zip(together, alone, strict=True)
        ] == alone


async def test_half_precision_as_on_a_gpu_shares_passes_too(llama, monkeypatch):
    load = worker.load_weights
    monkeypatch.setattr(worker, "load_weights", lambda *arguments: load(*arguments).bfloat16())
    async with serve(llama) as backend:
        reply = await backend.complete(ask("x", seed=1, temperature=0.8, regex="[ab]{3}"))
        assert type(backend._passes) is SharedPasses
    assert re.fullmatch("[ab]{3}", reply.content)


async def test_a_shared_prefix_is_computed_once(llama):
    computed = []
    async with serve(llama) as backend:
        backend._model.get_input_embeddings().register_forward_hook(
            lambda _, inputs, __: computed.append(inputs[0].numel())
        )
        replies = await asyncio.gather(*(backend.complete(ask("p" * 200, max_tokens=1)) for _ in range(8)))
        await backend.complete(ask("p" * 200, begun="abc", max_tokens=1))
    assert sum(computed) == replies[0].prompt_tokens + len("abc")


async def test_older_problems_finish_first(llama):
    async with serve(llama, batch_size=1) as backend:
        order = []

        async def call(problem):
            await backend.complete(ask(str(problem), problem=problem))
            order.append(problem)

        await asyncio.gather(*map(call, [3, 1, 2, 0]))
    assert order == [0, 1, 2, 3]


async def test_a_regex_binds_the_reply_and_a_bad_one_fails_only_its_call(llama):
    regex = r"<s>[+-]1</s>\n[ab]{2,5}é"
    requests = [ask("x", seed=n, temperature=1.0, regex=regex, max_tokens=50) for n in range(6)]
    async with serve(llama) as backend:
        bad, *good = await asyncio.gather(
            *map(backend.complete, [ask("x", regex="("), *requests]), return_exceptions=True
        )
    assert isinstance(bad, BackendError) and not bad.retry and "constraint" in str(bad)
    assert all(re.fullmatch(regex, reply.content) and reply.finish_reason == "stop" for reply in good)


async def test_a_stop_string_ends_the_reply_and_is_left_out(llama):
    async with serve(llama) as backend:
        reply = await backend.complete(ask("x", regex="one two three", stop=("zz", " tw")))
    assert (reply.content, reply.finish_reason, reply.completion_tokens) == ("one", "stop", 6)


async def test_a_last_assistant_message_is_continued(tmp_path):
    model, tokenizer = save_tiny_model(tmp_path)
    async with serve(tmp_path) as backend:
        reply = await backend.complete(ask("x", begun="So far\n"))
    assert reply.content == greedy(model, tokenizer, chat("x") + "So far\n")


async def test_a_base_model_is_prompted_as_plain_text(tmp_path):
    model, tokenizer = save_tiny_model(tmp_path, tokenizer=byte_tokenizer(template=None))
    async with serve(tmp_path) as backend:
        reply = await backend.complete(ask("x"))
        turn = await backend.complete(ask("x", regex="4\nUser: more"))
    assert reply.content == greedy(model, tokenizer, "User:\nx\n\nAssistant:\n")
    assert turn.content == "4"


async def test_the_context_cuts_a_reply_off_and_an_overlong_prompt_overflows(llama):
    async with serve(llama, context_length=40) as backend:
        cut = await backend.complete(ask("x", regex="a{99}", max_tokens=None))
        over = await backend.complete(ask("x" * 40))
    assert (cut.finish_reason, cut.prompt_tokens + cut.completion_tokens) == (CUT_OFF, 40)
    assert (over.finish_reason, over.content, over.completion_tokens) == (OVERFLOW, "", 0)


async def test_a_cache_that_is_too_small_is_trouble_and_never_a_result(llama):
    async with serve(llama, cache_gb=30 * 256 / 2**30) as backend:
        with pytest.raises(BackendError, match="30 tokens; raise --cache-gb"):
            await backend.complete(ask("x", regex="a{99}", max_tokens=None))


async def test_cancelling_a_call_frees_its_row(llama):
    async with serve(llama) as backend:
        call = asyncio.create_task(backend.complete(ask("x", regex="a{350}", max_tokens=None)))
        while not (await backend.gauges())["kv_cache"]:
            await asyncio.sleep(0)
        row = backend._calls[0].row
        call.cancel()
        while (await backend.gauges())["kv_cache"]:
            await asyncio.sleep(0)
        assert (await backend.gauges())["running"] == 0
        assert row.finish_reason is None


async def test_a_failed_pass_is_trouble_and_the_next_call_is_sound(llama):
    def fail(*_):
        raise torch.OutOfMemoryError

    async with serve(llama) as backend:
        expected = await backend.complete(ask("x"))
        hook = backend._model.model.layers[1].register_forward_pre_hook(fail)
        with pytest.raises(BackendError, match="out of memory"):
            await backend.complete(ask("y"))
        hook.remove()
        assert await backend.complete(ask("x")) == expected


async def test_roles_with_one_model_share_it(llama):
    needs = [RoleSpec(role, Settings(model=str(llama))) for role in ("generator", "verifier")]
    async with local.connect(needs, lambda _: None) as backends:
        assert backends[needs[0]] is backends[needs[1]]


async def test_a_folder_without_a_model_and_a_missing_device_are_bad_input(tmp_path, llama):
    with pytest.raises(BadInput, match="cannot load the model"):
        async with serve(tmp_path):
            pass
    with pytest.raises(BadInput, match="no device 'cuda:99'"):
        async with local.connect(
            [RoleSpec("generator", Settings(model=str(llama), device="cuda:99"))], print
        ):
            pass


async def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "llguidance", None)
    with pytest.raises(BadInput, match=r"\[local\] extra"):
        async with serve("any"):
            pass


def test_importing_the_package_does_not_load_torch():
    code = "import sys, prism_tui_engine.backends.local; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_a_missing_folder_is_called_that(tmp_path):
    with pytest.raises(BadInput, match="no such folder"):
        async with serve(tmp_path / "absent"):
            pass


async def test_a_masked_language_model_is_refused(tmp_path):
    save_tiny_model(tmp_path, "bert")
    with pytest.raises(BadInput, match="fills in masks"):
        async with serve(tmp_path):
            pass


@pytest.mark.parametrize(
    ("size", "saved", "fast", "expected"),
    [
        (36, "bfloat16", True, torch.bfloat16),
        (36, "bfloat16", False, None),
        (36, "float32", True, None),
        (4, "bfloat16", True, None),
    ],
)
def test_a_cpu_uses_bfloat16_for_large_models_if_it_is_fast(
    tmp_path, monkeypatch, size, saved, fast, expected
):
    AutoConfig.for_model("smollm3", num_hidden_layers=size, dtype=saved).save_pretrained(tmp_path)
    monkeypatch.setattr(loading, "fast_in_bfloat16", lambda: fast)
    assert loading.decoding_precision(str(tmp_path), torch.device("cpu")) == expected


@pytest.mark.parametrize("tied", [False, True])
def test_packing_bfloat16_weights_keeps_the_logits(tmp_path, tied):
    save_tiny_model(tmp_path, hidden_size=128, tie_word_embeddings=tied, initializer_range=0.05)
    model = loading.load_weights(AutoModelForCausalLM, str(tmp_path), torch.device("cpu"), torch.bfloat16)
    tokens = torch.arange(0, 250, 10)[None]
    with torch.inference_mode():
        expected = model(tokens).logits
        pack_linear_layers(model)
        torch.testing.assert_close(model(tokens).logits, expected, atol=0.05, rtol=0.05)


async def test_a_search_by_steps_computes_no_prefix_twice(tmp_path, monkeypatch):
    save_tiny_model(tmp_path, tokenizer=byte_tokenizer(template=None))
    computed, prefixes, forward, plan = [], set(), passes._forward, SharedPasses._plan

    def planned(self, rows):
        made = plan(self, rows)
        prefixes.update(
            tuple(row.tokens[:k]) for row, (path, _) in made[0] for k in range(1, path.length + 1)
        )
        return made

    monkeypatch.setattr(SharedPasses, "_plan", planned)
    (dataset := tmp_path / "one.jsonl").write_text('{"problem": "2 + 2?", "answer": 4}')
    own = {"method": "beam", "particles": 8, "step_tokens": 5, "max_tokens": 30, "verifier": "arithmetic"}
    monkeypatch.setattr(
        passes, "_forward", lambda *given: (prefixes and computed.extend(given[1])) or forward(*given)
    )
    path = await experiment_async(
        tmp_path / "a.db", model=str(tmp_path), device="cpu", backend="local", dataset=str(dataset), **own
    )
    [spent] = query(path, "SELECT calls, prompt_tokens, cached_tokens FROM v_answers LIMIT 1")
    print(len(computed), len(prefixes), spent)
    assert len(prefixes) <= len(computed) <= len(prefixes) + spent["calls"]  # logits are not cached
    assert 0 < spent["prompt_tokens"] - spent["cached_tokens"] <= len(prefixes) < spent["prompt_tokens"] / 5
