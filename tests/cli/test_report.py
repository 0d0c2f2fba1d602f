import json

import pytest

import prism_tui
from tests.support.harness import experiment


@pytest.fixture(scope="module")
def file(server, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "$\\frac{ & 中.db"
    return experiment(path, server, 4, {"_$x^$": {}}, method="prism,rsa", depth=2, particles=4)


def test_json_is_all_that_is_printed_and_keeps_its_promised_names(cli, file):
    done = cli("report", file, file, "--json")
    prism, _ = json.loads(done.stdout)["runs"]
    assert (prism["method"], prism["problems"], len(prism["pop_acc"])) == ("prism", 4, 3)
    assert prism["net_flip"] == pytest.approx(4 * (prism["pop_acc"][2] - prism["pop_acc"][0]))
    assert 0 <= prism["accuracy"]["prm-vote"] <= prism["oracle"] <= 1


def test_a_folder_gets_every_table_and_figure(cli, file, tmp_path):
    pytest.importorskip("matplotlib")
    done = cli("report", file, "--prices", "$0.05, 0.2", "--out", "paper")
    assert done.returncode == 0, done.stderr
    assert "Cost ($)" in done.stdout
    names = {path.name for path in (tmp_path / "paper").iterdir()}
    assert {"report.md", "report.json", "accuracy.tex", "resampling.tex", "acceptance.tex"} <= names
    for figure in ("accuracy", "frontier", "depth", "net-flip", "by-initial", "losses"):
        assert (tmp_path / "paper" / f"{figure}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prices", "1"], "such as 0.05,0.20"),
        (["--prices", "nan,1"], "such as 0.05,0.20"),
        (["--format", "latx"], "did you mean 'latex'"),
        (["--out", "."], "holds other files"),
        (["absent.db"], "no such file"),
    ],
)
def test_bad_input_gets_one_plain_line(cli, file, tmp_path, arguments, message):
    (tmp_path / "accuracy.tex").write_text("mine")
    done = cli("report", file, *arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_a_report_leaves_nothing_of_the_one_that_it_writes_over(file, tmp_path, monkeypatch):
    figures = pytest.importorskip("prism_tui.analysis.report.figures")
    monkeypatch.setattr(figures, "save_figures", lambda report, folder: iter(()))
    prism_tui.report(file).save(tmp_path)
    before = {path.name for path in tmp_path.iterdir()}
    stale = (tmp_path / "accuracy.tex").read_text().replace("tab:accuracy", "tab:accuracy-2")
    files = {"accuracy-2.tex": stale, "frontier.pdf": "", "paper.tex": stale, "depth-2025.pdf": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    prism_tui.report(file).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == before | {"paper.tex", "depth-2025.pdf"}
