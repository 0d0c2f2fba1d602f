"""The shapes of public sets, repeated rows, and limits."""

import pytest

from prism_tui_engine.problems import load_problems, repeats
from prism_tui_engine.problems.rows import InputRow
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from tests.engine.problems.test_files import load
from tests.engine.problems.test_kinds import lines
from tests.support.harness import experiment_async, query
from tests.support.scripted_server import completion, scripted

LONG = "a^2 + b^2 + c^2 + 2 a b + 2 a c + 2 b c + 1"
LISTED = "Which?\n\n(A) 4\n(B) 6\n(C) 7\n\n"
CHAT = [{"role": "system", "content": "Think."}, {"role": "user", "content": "4+5?"}]


@pytest.mark.parametrize(
    ("row", "question", "gold"),
    [
        ({"Body": "Ada has 9.", "Question": "How many?", "Answer": 9.0}, "Ada has 9.\n\nHow many?", "9.0"),
        ({"context": "x = 2", "question": "x?", "final_answer": ["2"]}, "x = 2\n\nx?", "2"),
        ({"table": "a | 1", "question": "a?", "choices": None, "answer": 1}, "a | 1\n\na?", "1"),
        ({"body": "Ada has 9.", "problem": "Ada has 9. So?", "answer": 9}, "Ada has 9. So?", "9"),
        ({"problem": "Expand.", "solution": f"So\n$\\boxed{{{LONG}}}$"}, "Expand.", LONG),
        ({"content": "1+1?", "answer": "2"}, "1+1?", "2"),
        ({"prompt": CHAT, "reward_model": {"ground_truth": "9", "style": "rule"}}, "4+5?", "9"),
        ({"question": "A.1 B.2 C.3", "answer": "two", "choice_answer": "B"}, "A.1 B.2 C.3", "B"),
        ({"question": "Which?", "options": ["A)4", "B)6", "C)7"], "correct": "C"}, LISTED, "C"),
        ({"question": "Which?", "options": ["A)4", "B)6", "C)7"], "answer": "C)7"}, LISTED, "C"),
        ({"question": "Which?", "options": "A) 4 B) 6 C) 7", "Answer": "C"}, LISTED, "C"),
        (
            {"question": "Which?", "options": {"A": 4, "B": 6, "C": 7}, "label": "A B", "answer": None},
            LISTED,
            "AB",
        ),
        ({"question": "1+1?", "label": "easy", "correct": True}, "1+1?", None),
    ],
)
def test_a_problem_is_loaded_whole_with_its_gold_answer(tmp_path, row, question, gold):
    (problem,) = load(tmp_path, "p.jsonl", lines([row]))
    posed = problem.question[: len(LISTED)] if problem.details else problem.question
    assert (posed, problem.gold) == (question, gold)


def test_a_chat_of_several_turns_is_refused(tmp_path):
    with pytest.raises(BadInput, match="one message from the user"):
        load(tmp_path, "p.jsonl", lines([{"prompt": [*CHAT, {"role": "assistant", "content": "9"}]}]))


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize(
    ("order", "id", "names"),
    [
        ("abc" * 32, lambda place, text: text, "abc"),
        (sorted("abc" * 32), lambda place, text: None, "123"),
        (sorted("abc" * 2), lambda place, text: place, "024"),
        ("abcda", lambda place, text: text, "abcd"),
    ],
)
def test_a_problem_that_is_repeated_counts_once(tmp_path, caplog, order, id, names, limit):
    rows = [{"id": id(place, text), "problem": text, "answer": 1} for place, text in enumerate(order)]
    problems = load(tmp_path, "p.jsonl", lines(rows), limit=limit)
    assert [(p.name, p.question) for p in problems] == list(zip(names, "abcd", strict=False))[:limit]
    assert "each counts as one problem" in caplog.text


def test_a_sets_own_few_doubles_are_kept_and_told(tmp_path, caplog):
    assert len(load(tmp_path, "p.jsonl", lines({"problem": text} for text in "abcda"))) == 5
    assert "1 of 5 problems repeat an earlier one" in caplog.text


def test_a_limit_reads_only_the_start_of_an_endless_source(monkeypatch):
    monkeypatch.setattr(repeats, "READ_AHEAD", 1000)

    def rows():
        for place in range(100):
            yield InputRow(
                "", {"problem": f"Which of {place}?", "options": [7, 8, 9], "answer": 2 - place % 3}
            )
        pytest.fail("read too far")

    assert [problem.gold for problem in load_problems(Settings(limit=1), rows())] == ["C"]


def test_a_fault_counts_only_within_the_limit(tmp_path):
    text = lines([{"problem": "a", "answer": 1}]) + "{broken\n"
    assert len(load(tmp_path, "p.jsonl", text, limit=1)) == 1
    with pytest.raises(BadInput, match="line 2"):
        load(tmp_path, "p.jsonl", text, limit=2)


async def test_a_code_problem_is_asked_for_a_program_and_the_flag_is_named_first(tmp_path, caplog):
    (dataset := tmp_path / "p.jsonl").write_text(lines([{"prompt": "Add.", "test_list": ["assert f()"]}]))
    async with scripted() as server:
        server.answers += [completion("<step>```python\ndef f(): pass\n```</step>") for _ in range(20)]
        settings = {"method": "prism,rsa", "particles": 1, "depth": 1, "verifier_format": "strict"}
        path = await experiment_async(
            tmp_path / "a.db", dataset=str(dataset), model="m", base_url=server.url, **settings
        )
    prompts = {" ".join(message["content"] for message in body["messages"]) for body in server.bodies}
    asked = [text for text in prompts if "the whole program" in text]
    assert len(asked) == 3 and not any("box" in text for text in asked)
    assert {row["answer"] for row in query(path, "SELECT answer FROM v_particles")} == {"def f(): pass"}
    assert "--run-code" in caplog.text
