import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.answers.extract import extract_answer
from prism_tui_engine.core.calls import Call, Reply
from prism_tui_engine.core.randomness import KeyedRandom
from prism_tui_engine.core.recorder import Recorder
from prism_tui_engine.core.registry import CREATIONS, VERIFIERS
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.templates import load_templates
from prism_tui_engine.methods.creation import solutions_in
from prism_tui_engine.settings.parse import make_settings
from prism_tui_storage.errors import BadInput
from tests.support.harness import experiment, query


def tagged(*answers):
    return "\n".join(f'<solution probability="0.2">\nSo \\boxed{{{a}}}\n</solution>' for a in answers)


@given(st.lists(st.text("ab <>/\n", min_size=1).map(str.strip).filter(bool)), st.text("ab \n"))
def test_verbalized_solutions_come_back_as_written_and_an_unclosed_one_never_does(texts, tail):
    reply = "Here: " + "\n".join(f"<Solution p=1> {text} </solution>" for text in texts) + f"<solution>{tail}"
    assert solutions_in(reply) == texts


def test_verbalized_sampling_fills_slots_in_order_and_samples_for_those_left_empty():
    requests = []
    replies = {
        "Write 3": Reply(tagged(1, 2) + "<solution>\\boxed{3}", finish_reason="length"),
        "Write 2": Reply(tagged(4, 5, 6)),
    }

    async def call(request, position):
        requests.append(request)
        return Call(
            position, "generator", "m", replies.get(request.messages[0].text[:7], Reply("\\boxed{9}"))
        )

    settings = make_settings(
        {"creation": "verbalized", "particles": 5, "verbalized_count": 3, "max_tokens": 100}
    )
    search = Search(
        settings,
        "Q",
        "q",
        0,
        load_templates(None),
        KeyedRandom(0, 0, "q"),
        {},
        Recorder(),
        call,
        extract_answer,
        CREATIONS["verbalized"],
        VERIFIERS["llm"],
        False,
        {},
    )
    population = asyncio.run(search.initial_population())
    assert [particle.trace.answer for particle in population] == ["1", "2", "9", "4", "5"]
    assert [request.sampling.max_tokens for request in requests] == [300, 200, 100]


@pytest.fixture
def source(tmp_path):
    rows = [
        {"problem": q, "answer": "1", "completions": [f"{q} \\boxed{{{k}}}" for k in range(5)]} for q in "AB"
    ]
    (path := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def test_each_repeat_imports_the_next_solutions_and_nothing_is_sampled(server, source, tmp_path):
    options = {"dataset": source, "creation": "import", "particles": 2, "repeats": 3}
    path = experiment(tmp_path / "a.db", server, method="vote,zero-shot", **options)
    rows = query(path, "SELECT answer FROM v_particles WHERE text LIKE 'B%' ORDER BY run, slot")
    assert "".join(row["answer"] for row in rows) == "012301" + "020"
    assert not query(path, "SELECT * FROM v_calls")


def test_an_import_that_cannot_serve_is_refused_before_the_file_is_made(server, source, tmp_path):
    with pytest.raises(BadInput, match=r"has 5 solutions for problem .*--particles is 6"):
        experiment(tmp_path / "a.db", server, dataset=source, creation="import", particles=6)
    with pytest.raises(BadInput, match="no row with the text of problem p000"):
        experiment(tmp_path / "a.db", server, population=source, creation="import")
    with pytest.raises(BadInput, match="--creation import"):
        experiment(tmp_path / "a.db", server, population=source)
    assert not (tmp_path / "a.db").exists()


def test_imported_solutions_lose_their_reasoning_and_a_cut_off_one_its_answer(tmp_path, server):
    rows = [
        {"id": "a", "problem": "4+5?", "response": r"[THINK]\boxed{8}[/THINK]Answer: 9"},
        {"id": "a", "problem": "4+5?", "response": r"\boxed{8}, or", "finish_reason": "length"},
    ]
    (dataset := tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    own = {"dataset": str(dataset), "creation": "import", "method": "vote", "particles": 2}
    found = query(experiment(tmp_path / "a.db", server, **own), "SELECT text, answer FROM v_particles")
    assert [tuple(row.values()) for row in found] == [("Answer: 9", "9"), (r"\boxed{8}, or", None)]
