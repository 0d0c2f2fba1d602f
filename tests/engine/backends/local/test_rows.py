"""Rows driven by scripted logits, for text that a random model would never write."""

from collections import Counter

import pytest
import torch
from transformers import GenerationConfig

from prism_tui_engine.backends.local.chat import Chat
from prism_tui_engine.backends.local.generation import Generation
from prism_tui_engine.backends.local.sampling import Draw, pick
from tests.engine.backends.local.test_worker import ask
from tests.support.tiny_models import TEMPLATE, byte_tokenizer

THINKER = byte_tokenizer(words=["<think>", "</think>"])
OPENED = byte_tokenizer(TEMPLATE + "<think>", words=["<think>", "</think>"])
CHANNELS = byte_tokenizer(special=["<|channel|>", "<|message|>", "<|start|>"])


def reply(tokenizer, script, **options):
    """The model prefers the script's next token, and otherwise the end."""
    row = Generation(ask("x", max_tokens=99, **options), Chat(tokenizer, GenerationConfig()), 400)
    wanted = iter(tokenizer.encode(script))
    while not row.finish_reason:
        logits = torch.zeros(len(tokenizer))
        logits[tokenizer.eos_token_id] = 1
        logits[next(wanted, tokenizer.eos_token_id)] = 2
        row.add(int(row.constrain(logits).argmax()))
    return row.reply()


@pytest.mark.parametrize(
    ("tokenizer", "script"),
    [
        (THINKER, "<think>hm. STOP</think>"),
        (OPENED, "hm. STOP</think>"),
        (CHANNELS, "<|channel|>analysis<|message|>hm. STOP<|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_reasoning_is_kept_apart_and_escapes_constraints_and_stops(tokenizer, script):
    for rest, options in (("yes", {}), ("yesSTOPno", {"stop": ("STOP",)}), ("no", {"regex": "yes"})):
        found = reply(tokenizer, script + rest, **options)
        assert (found.reasoning, found.content) == ("hm. STOP", "yes")


def test_reasoning_that_never_ends_leaves_no_content():
    found = reply(OPENED, "hm")
    assert (found.reasoning, found.content) == ("hm", "")


def test_a_continuation_is_visible_even_where_the_template_opens_reasoning():
    found = reply(OPENED, " 4", begun="2 + 2 =")
    assert (found.reasoning, found.content) == ("", " 4")


@pytest.mark.parametrize(("top_p", "slope"), [(1.0, 0.01), (0.9, 0.01), (0.9, 0.5), (0.001, 0.5)])
def test_evenly_spread_draws_give_the_nucleus_distribution(top_p, slope):
    logits = -slope * torch.arange(200.0)
    expected = (logits.double() / 0.8).softmax(0)
    expected[expected.cumsum(0) - expected >= top_p] = 0
    expected /= expected.sum()
    counts = Counter(pick(logits.expand(2000, -1), [Draw(0.8, top_p, (k + 0.5) / 2000) for k in range(2000)]))
    assert all(expected[token] > 0 for token in counts)
    assert all(abs(counts[token] - 2000 * p) <= 1.01 for token, p in enumerate(expected))


def test_logits_that_are_not_finite_give_no_token_and_spare_the_other_rows():
    logits = torch.tensor([[0, torch.nan], [torch.inf, 0], [-torch.inf, -torch.inf], [-torch.inf, 0]])
    for temperature in (0, 0.8):
        assert pick(logits, [Draw(temperature, 0.9, 0.5)] * 4) == [None, None, None, 1]
