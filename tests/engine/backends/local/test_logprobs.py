import pytest
import torch

from tests.engine.backends.local.test_worker import ask, chat, serve
from tests.support.tiny_models import byte_tokenizer, save_tiny_model


async def test_log_probabilities_are_the_models_own_at_any_temperature_and_thinking_can_be_forced(tmp_path):
    model, tokenizer = save_tiny_model(tmp_path, tokenizer=byte_tokenizer(words=["<think>", "</think>"]))
    with torch.inference_mode():
        top = model(torch.tensor([tokenizer.encode(chat("Hi"))])).logits[0, -1].log_softmax(-1).topk(5)
    async with serve(tmp_path) as backend:
        reply = await backend.complete(ask("Hi", max_tokens=1, logprobs=5, temperature=0.3, seed=1))
        forced = await backend.complete(ask("Hi", max_tokens=4, thinking=True))
    assert [value for _, value in reply.logprobs.first] == pytest.approx(top.values.tolist(), abs=1e-3)
    assert reply.logprobs.first[0][0] == tokenizer.decode(top.indices[:1])
    assert reply.logprobs.mean == pytest.approx(-float(top.values.mean()), abs=1e-3)
    assert (forced.content, bool(forced.reasoning.strip()), forced.logprobs) == ("", True, None)
