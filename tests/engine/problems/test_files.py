import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.problems import files, load_problems
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput

CLEAN = [Problem("a", "Zürich, 7×10?", "070"), Problem("b", "Half\nof 1?", "1/2")]
ROWS = [{"id": p.name, "problem": p.question, "answer": p.gold} for p in CLEAN]
CSV = 'id,problem,answer\na,"Zürich, 7×10?",070\nb,"Half\nof 1?",1/2\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def load(folder, name, content, **settings):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_problems(Settings(dataset=str(path), **settings))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", CSV),
        ("my problems (2).CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("p.csv", CSV.replace("\n", "\r")),
        ("p.csv", "Problems, week 3\nQuestion\n,,\n" + CSV + "\n  \n,,\n"),
        ("p.csv", 'sep=;\nID ; Question;Gold Answer;\na;Zu\u0308rich, 7×10?; 070 ;\nb;"Half\nof 1?";1/2;'),
        ("p.tsv", 'answer\tproblem\tid\n070\tZürich, 7×10?\ta\n1/2\t"Half\nof 1?"\tb\n'),
        ("p.csv", CSV.replace("070\n", "070\nid,problem,answer\n")),
        ("p.csv", "[Draft] set 2\n" + CSV),
        ("p.jsonl", "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n")),
        ("p.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)),
        ("p.json", JSONL),
        ("p.json", json.dumps(ROWS)),
        ("p.jsonl", json.dumps(ROWS, indent=2)),
        ("p.json", json.dumps({"version": 2, "data": ROWS}, indent=1)),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_problems(tmp_path, name, content):
    assert load(tmp_path, name, content) == CLEAN


def test_parquet_gives_the_same_problems(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.Table.from_pylist(ROWS), buffer := io.BytesIO())
    assert load(tmp_path, "p.parquet", buffer.getvalue()) == CLEAN
    with pytest.raises(BadInput, match="not a readable Parquet file"):
        load(tmp_path, "cut.parquet", buffer.getvalue()[:-20])


@pytest.mark.parametrize(
    ("typed", "gold"),
    [
        ("0", "0"),
        ("3.10", "3.10"),
        ("1" * 40, "1" * 40),
        ("1e-7", "1e-7"),
        ("null", None),
        ("NaN", None),
        ("false", "false"),
        ('"NA"', "NA"),
        ('["1", 2]', "1, 2"),
        ('"2 + 3 = 5\\n#### 5"', "5"),
        (r'"So it is $\\boxed{\\frac{1}{2}}$."', r"\frac{1}{2}"),
    ],
)
def test_an_answer_is_never_retyped(tmp_path, typed, gold):
    assert load(tmp_path, "p.jsonl", f'{{"problem": "?", "answer": {typed}}}')[0].gold == gold


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "", "is empty"),
        ("p.csv", "problem,answer\n", "holds no problems"),
        ("p.csv", "problem,answer\nx,1\n,2\n", "line 3: 'problem' is empty"),
        ("p.csv", CSV + "c,1, 2 or 3?,2\n", "line 5: the header has 3 cells and this row 4"),
        ("p.csv", CSV + "c,cut sho", "line 5: .*this row 2"),
        ("p.csv", 'problem,answer\n"open,1\nx,2\n', "line 2: a cell has a double quote"),
        ("p.csv", "Aufgabe,Lösung\nx,1\n", "'aufgabe', 'lösung'.*--question-column"),
        ("p.csv", "problem,answer,Answer\nx,1,2\n", "two columns are named 'answer'"),
        ("p.csv", "problem;answer\nx;3,75\n", "line 2: .*write 3.75 or 3, 75"),
        ("p.csv", "problem,answer\nx,2-Jan\n", "turned into a date"),
        ("p.csv", "problem,answer\nx,#N/A\n", "line 2: .*error value"),
        ("p.csv", "problem,answer\nx,#DIV/0!\n", "line 2: .*error value"),
        ("p.csv", CSV.encode("cp1252"), "line 2: this is not UTF-8"),
        ("p.xlsx", b"PK", "save its sheet as CSV"),
        ("p.jsonl", JSONL + '{"problem": "cut', "line 3: this is not valid JSON"),
        ("p.jsonl", JSONL + "[1]\n", "line 3: expected a JSON object"),
        ("p.jsonl", '{"problem": {"a": 1}}', "holds an object"),
        ("p.jsonl", '{"problem": "x", "y": ' + "[" * 101 + "]" * 101 + "}", "limit of 100 levels"),
        pytest.param("p.json", "[" * 100_000, "limit of 100 levels", id="deep"),
        ("p.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)[:-9], "ended before"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line_and_cause(tmp_path, name, content, message):
    with pytest.raises(BadInput, match=f"{name}.*{message}"):
        load(tmp_path, name, content)


def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROW", 200)
    monkeypatch.setattr(files, "MAX_VALUES", 20)
    with pytest.raises(BadInput, match="line 1: it holds more than the limit of 20 values"):
        load(tmp_path, "p.jsonl", json.dumps({"problem": "x", "tokens": [0] * 30}))
    with pytest.raises(BadInput, match="line 3: it is longer than the limit"):
        load(tmp_path, "p.jsonl", JSONL + json.dumps({"problem": "x" * 200}))


def test_named_columns_win_and_must_exist(tmp_path):
    table = "Nr,Aufgabe,Lösung,answer\n7,x,1,2\n"
    named = {"question_column": "aufgabe", "answer_column": "Lösung", "id_column": "Nr"}
    assert load(tmp_path, "p.csv", table, **named) == [Problem("7", "x", "1", columns={"answer": 2})]
    with pytest.raises(BadInput, match="no column 'result'"):
        load(tmp_path, "p.csv", table, **named | {"answer_column": "result"})


def test_repeated_ids_give_way_to_places_whatever_the_limit(tmp_path):
    table = "id,problem\n5,x\n6,y\n5,z\n"
    assert [problem.name for problem in load(tmp_path, "p.csv", table, limit=2)] == ["1", "2"]


def test_problems_without_answers_load_with_a_warning(tmp_path, caplog):
    assert load(tmp_path, "p.csv", "problem,result\nx,1\n") == [Problem("1", "x", columns={"result": 1})]
    assert "--answer-column" in caplog.text


def test_a_backslash_that_json_swallowed_gets_a_warning(tmp_path, caplog):
    load(tmp_path, "p.jsonl", r'{"problem": "Half?", "answer": "\frac{1}{2}"}')
    assert "line 1: a LaTeX command has lost its backslash" in caplog.text


CELL = st.text('ab ,;\t"\n|π', min_size=1).map(str.strip).filter(bool)


@given(st.lists(CELL, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_spreadsheet_writes_is_read_back(questions, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("answer", "problem"), *enumerate(questions)])
    with tempfile.TemporaryDirectory() as folder:
        assert [problem.question for problem in load(Path(folder), "p.csv", text.getvalue())] == questions


@pytest.mark.parametrize(
    ("name", "count", "last"),
    [
        ("aime_2025", 30, "240"),
        ("hmmt_feb_2025", 30, r"\sqrt{\frac{95}{24}}"),
        ("gsm8k_test", 1319, "14"),
        ("gsm8k_train_2000", 2000, "5"),
        ("math500", 500, r"106^\circ"),
    ],
)
def test_public_sets_load_as_they_are(shared, name, count, last):
    problems = load_problems(Settings(dataset=str(shared / "data/problems" / f"{name}.jsonl")))
    assert len({problem.name for problem in problems}) == count
    assert all(problem.gold and len(problem.gold) < 100 for problem in problems)
    assert problems[-1].gold == last
