import gzip
import itertools
import json
import math
import random
import re
import tracemalloc

import pytest

from prism_tui_engine.core.loops import LoopDetector, find_loop

WORDS = re.findall(r"\S+", "so wait the sum of both roots is even but maybe check again × 因此 12 7 =")
DOUBT = "Wait, maybe I should check the sum again. "
HONEST = {
    "table": "".join(f"| {n} | not a perfect square | no | no |\n" for n in range(3000)),
    "cases": "".join(f"Case {n}: {DOUBT * 3}It fails.\n" for n in range(500)),
    "residues": "".join(f"n = {n}: the remainder is {n % 4}\n" for n in range(3000)),
    "expansion": " + ".join(f"{math.comb(300, k)}x^{{{k}}}" for k in range(301)),
    "decimal": "1/7 = 0." + "142857" * 1500,
    "power of ten": "1" + "0" * 10_000,
    "zeros": (" & ".join("0" * 50) + " \\\\\n") * 50,
    "dots": "0 & \\cdots & \\vdots & \\ddots \\\\\n" * 200,
    "grid": ("[" + "False, " * 30 + "],\n") * 30,
    "code": "".join(f"def test_{n}():\n    assert solve(read()) is not None\n\n" for n in range(900)),
    "unrolled code": "    total += weights.pop()\n" * 128,
    "verdicts": "<step>This step is correct. +1</step>\n" * 100,
}


def prose(draws, length):
    return " ".join(draws.choices(WORDS, k=length))[:length]


def cut_at(text, sizes=(1,)):
    """How much of the text has been fed when the detector first says that it loops."""
    detector, fed = LoopDetector(), 0
    for size in itertools.cycle(sizes):
        if fed >= len(text):
            break
        if detector.feed(text[fed : (fed := fed + size)]):
            return fed
    return None


@pytest.mark.parametrize("seed", range(30))
def test_a_loop_is_cut_soon_and_located_however_it_is_cut_into_pieces(seed):
    draws = random.Random(seed)
    start, period = draws.randrange(1, 20_000), round(50 * 80 ** (seed / 29))
    passage = DOUBT + prose(draws, period - len(DOUBT))
    text = prose(draws, start - 1) + "#" + passage * (20_000 // period)
    cut = cut_at(text)
    assert 0 <= cut - start - max(4000, 4 * period) < 500
    sizes = [draws.choice([0, 1, 3, 8, 700, 30_000]) for _ in range(50)]
    assert cut_at(text, sizes) == next(n for n in itertools.accumulate(itertools.cycle(sizes)) if n >= cut)
    assert find_loop(text) == find_loop(text[:cut]) == (start, period)
    assert find_loop(text + prose(draws, 20_000)) == (start, period)


@pytest.mark.parametrize("passage", ["\n", "0", "142857", "no, ", "\\quad "])
def test_even_data_is_cut_in_the_end(passage):
    text = "It is:" + passage * 20_000
    assert cut_at(text) == 12_500
    assert find_loop(text) == (6, len(passage))


def test_a_loop_that_repeats_within_its_passage_is_found():
    passage = DOUBT + "0, " * 900
    assert find_loop(passage * 6) == (0, len(passage))


def test_a_text_that_ends_in_a_loop_has_one_wherever_it_ends():
    assert find_loop("#" * 100 + (DOUBT * 100)[:4000]) == (100, len(DOUBT))
    assert find_loop("#" * 100 + (DOUBT * 100)[:3999]) is None
    assert find_loop("") is None


@pytest.mark.parametrize("kind", HONEST)
def test_honest_repetition_is_not_cut(kind):
    text = HONEST[kind] + prose(random.Random(0), 1000)
    assert cut_at(text, [4]) is None
    assert find_loop(text) is None


@pytest.mark.parametrize("seed", range(10))
def test_a_passage_may_be_written_three_times_or_quoted_often(seed):
    draws = random.Random(seed)
    passage = prose(draws, draws.randrange(1000, 4000))
    assert find_loop(passage * 3) is None
    assert find_loop("".join(passage + prose(draws, 40) for _ in range(20))) is None


def test_memory_does_not_grow_with_the_text():
    detector, text = LoopDetector(), prose(random.Random(0), 200_000)
    tracemalloc.start()
    try:
        assert not any(detector.feed(text[at : at + 50]) for at in range(0, len(text), 50))
        assert tracemalloc.get_traced_memory()[0] < 50_000
    finally:
        tracemalloc.stop()


def test_real_loops_are_cut_within_2000_tokens(shared):
    cases = list(map(json.loads, (shared / "cases/thinking_replies.jsonl").read_bytes().splitlines()))
    assert {case["loops"] for case in cases} == {True, False}
    for case in cases:
        text = case["reply"]
        if not case["loops"]:
            assert cut_at(text) is None
            continue
        period = next(n for n in itertools.count(1) if text[:-n].endswith(text[-2000:]))
        text += text[-period:] * 100
        loop = find_loop(text)
        assert loop.period == period
        assert loop.start < len(case["reply"]) - 4 * period
        assert len(re.findall(r"[^\W\d]{1,6}|\S|\n", text[loop.start : cut_at(text)])) < 2000  # overcounts


def texts_of(value):
    """Every text in a record, and each list of steps as one."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        parts = list(value.values() if isinstance(value, dict) else value)
        if isinstance(value, list) and parts and all(isinstance(part, str) for part in parts):
            yield "\n\n".join(parts)
        for part in parts:
            yield from texts_of(part)


def public_texts(shared):
    for path in sorted((shared / "data").glob("*/*.jsonl*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for line in data.splitlines():
            yield from texts_of(json.loads(line))


def test_no_public_text_is_cut(shared):
    texts = [text for text in public_texts(shared) if len(text) > 1000]
    assert len(texts) > 1000
    assert [text[:80] for text in texts if LoopDetector().feed(text)] == []
