import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.planning.plan import plan_experiment
from prism_tui_engine.planning.sweeps import read_config
from prism_tui_storage.errors import BadInput
from tests.support.harness import query, write_problems


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "sweep.toml"

    def read(text):
        path.write_bytes(text.encode())
        return read_config(path)

    return read


def test_each_named_variant_is_run_with_every_swept_combination(read):
    values, variants = read("""
        depth = 2
        [variants.big]
        verifier-model = "b"
        [variants.own]
        [sweep]
        t_smc = [0.5, 1]
        arbitration = [false]
    """)
    assert values == {"depth": 2}
    assert list(variants) == [
        f"{name} t_smc={t} arbitration=false" for name in ("big", "own") for t in (0.5, 1)
    ]
    assert variants["big t_smc=1 arbitration=false"] == {
        "verifier_model": "b",
        "t_smc": 1,
        "arbitration": False,
    }


def test_a_config_saved_on_windows_reads_the_same(read):
    assert read("\ufeffDepth = 2\r\n\r\n[Sweep]\r\nETA = [0]\r\n") == read("depth = 2\n[sweep]\neta = [0]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("partciles = 4", "did you mean 'particles'"),
        ("[sweep]\ntsmc = [1]", "did you mean 't_smc'"),
        ("[sweeps]\neta = [1]", "did you mean 'sweep'"),
        ("[prism]\neta = 1", "settings go at the top"),
        ("[sweep]\neta = 0.1", "eta must be a list"),
        ("[sweep]\neta = [2]", "from 0 to 1"),
        ("[sweep]\neta = [1, 1.0]", "twice"),
        ("[sweep]\ndataset = ['a', 'b']", "same for a whole experiment"),
        ("[sweep]\neta = [1]\n[variants.a]\neta = 0", "set by both"),
        ("[[variants]]\neta = 0", r"written \[variants.NAME\]"),
        ("[variants]\neta = 0", "must be a table"),
        ("model = gpt", "line 1.*quotes"),
        (f"[sweep]\nseed = {list(range(20))}\ndepth = {list(range(20))}", "400 variants"),
        ("stop = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_config_is_refused_with_its_cause(read, text, message):
    with pytest.raises(BadInput, match=rf"sweep\.toml.*{message}"):
        read(text)


KEYS = st.sampled_from(
    [
        "depth",
        "method",
        "plugin",
        "dataset",
        "arbitration",
        "sweep",
        "variants",
        "sweep.eta",
        "variants.a.seed",
    ]
)
VALUES = st.sampled_from(
    ["1", "-1", "nan", "'a'", "[]", "[[1]]", "[{a=1}]", "{}", "true", "2020-01-01", f"'{'x' * 5000}'"]
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_config_is_read_or_refused_plainly(read, document):
    try:
        values, _ = read("\n".join(f"{key} = {value}" for key, value in document.items()))
    except BadInput as error:
        assert "sweep.toml" in str(error)
    else:
        assert values.keys() <= document.keys()


def test_a_sweep_shares_its_samples_and_finds_files_beside_it(cli, server, tmp_path):
    (folder := tmp_path / "my study").mkdir()
    write_problems(folder / "p.jsonl", 2)
    (folder / "s.toml").write_text(
        "dataset = 'p.jsonl'\nmethod = 'rsa'\ndepth = 9\n[sweep]\nrsa_subset = [2, 3]"
    )
    done = cli(
        "run",
        "--config",
        "my study/s.toml",
        "--depth",
        1,
        "--model",
        "paced",
        "--base-url",
        server,
        "--out",
        "a.db",
    )
    assert done.returncode == 0, done.stderr
    runs = {
        row["name"]: json.loads(row["config"]) for row in query(tmp_path / "a.db", "SELECT * FROM v_runs")
    }
    assert {name: (c["rsa_subset"], c["depth"]) for name, c in runs.items()} == {
        "rsa rsa_subset=2": (2, 1),
        "rsa rsa_subset=3": (3, 1),
    }
    assert len(query(tmp_path / "a.db", "SELECT * FROM v_calls WHERE role = 'generator'")) == 20


def test_a_baseline_is_not_repeated_for_a_setting_that_it_never_reads(read):
    values, variants = read("method = 'prism,vote'\n[sweep]\nt_smc = [0.4, 0.8]\nparticles = [2, 4]")
    plan = plan_experiment(values | {"model": "m", "dataset": "demo"}, variants)
    assert [run.name for run in plan.runs if run.method == "vote"] == ["vote particles=2", "vote particles=4"]
    assert sum(run.method == "prism" for run in plan.runs) == 4
