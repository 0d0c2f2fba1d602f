"""Files are passed round, so a key given with a setting is in none of them."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prism_tui
from prism_tui import BadInput
from prism_tui_engine import settings
from prism_tui_engine.running.retrial import plan_trial
from prism_tui_engine.settings.parse import make_settings
from prism_tui_storage.reader import Reader

KEY = "c0ffee-not-a-real-key"
BODY = json.dumps({"top_k": 20, "api_key": KEY})


def holders(folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key": KEY},
        {"extra_headers": {"X-Api-Key": KEY}},
        {"auth": {"user": KEY}},
        {"accessToken": KEY},
        {"fallbacks": [{"aws_secret_access_key": KEY}]},
        {"user": f"sk-{KEY}"},
        {"api_base": f"https://me:{KEY}@example.org"},
    ],
    ids=str,
)
def test_a_key_in_extra_body_is_sent_and_not_stored(run, serve, tmp_path, fields):
    done = run(base_url=(server := serve()).url, extra_body=json.dumps(fields))
    assert [{name: body[name] for name in fields} for body in server.bodies] == [fields] * 2
    assert (holders(tmp_path), done.audit().searches) == ([], 2)


@given(
    st.sampled_from(["eos_token", "prompt_cache_key", "stop_token_ids", "top_k", "tokenizer", "monkey"]),
    st.text("ab <|>/:") | st.integers(0, 9) | st.lists(st.integers(0, 9)),
)
def test_other_fields_are_stored_as_they_were_written(name, value):
    values = {"extra_body": json.dumps({name: value}, indent=1)}
    assert settings.Settings().public(values) == values


def test_a_sweep_names_its_variants_without_their_keys(run, serve, tmp_path):
    run(base_url=(server := serve()).url, sweep={"extra_body": [BODY, BODY.replace("20", "40")]})
    assert sorted((body["top_k"], body["api_key"]) for body in server.bodies)[1:3] == [(20, KEY), (40, KEY)]
    assert holders(tmp_path) == []


def test_a_resume_is_given_the_key_again_and_it_may_be_a_new_one(interrupted, serve, tmp_path):
    waiting = interrupted({"extra_body": BODY}, base_url=(server := serve()).url, extra_body=BODY)
    for flags, cause in [
        ({"base_url": server.url}, "Give it again"),
        ({"extra_body": BODY}, "name it with --base-url"),
        ({"extra_body": BODY.replace("20", "40"), "base_url": server.url}, "use prism-tui fork"),
    ]:
        with pytest.raises(BadInput, match=cause) as refusal:
            waiting.resume(**flags)
        assert KEY not in str(refusal.value)
    waiting.resume(base_url=server.url, extra_body=BODY.replace(KEY, f"{KEY}-2"))
    assert [body["api_key"] for body in server.bodies] == [KEY, KEY, f"{KEY}-2", f"{KEY}-2"]
    assert holders(tmp_path) == []


def test_a_server_that_repeats_the_key_does_not_get_it_stored_or_shown(serve, sums, cli, tmp_path):
    url = serve(complaint="cannot take").url
    failed = cli(
        "run", f"--dataset={sums}", "--model=m", f"--base-url={url}", f"--extra-body={BODY}", "--out=a.db"
    )
    assert ("cannot take" in failed.stderr, "--extra-body=" in failed.stderr) == (True, True)
    assert (KEY in failed.stderr + failed.stdout, holders(tmp_path)) == (False, [])


@pytest.mark.parametrize(
    "flags",
    [
        f"--api-k {KEY}",
        f"-tp 2 --api={KEY}",
        f"--hf_tok {KEY}",
        f"--model-loader-extra-config.s3_secret_access_key {KEY}",
        f"""--model-loader-extra-config '{{"s3_secret_access_key": "{KEY}"}}'""",
        f"--otlp-traces-endpoint https://me:{KEY}@example.org",
    ],
)
def test_a_key_in_vllm_args_is_refused_and_not_repeated(sums, flags):
    for options in ({"vllm_args": flags}, {"sweep": {"vllm_args": [flags, flags]}}):
        with pytest.raises(BadInput, match="--vllm-args") as refusal:
            prism_tui.estimate(dataset=sums, model="m", **options)
        assert KEY not in str(refusal.value)


def test_flags_that_only_look_alike_are_taken():
    flags = '--model-impl vllm --tokenizer org/x --hf-overrides \'{"eos_token": "x"}\' --api-server-count 2'
    assert make_settings({"vllm_args": flags}).vllm_args == flags


def test_an_old_file_that_holds_a_key_still_works_and_says_so(interrupted, serve, monkeypatch, tmp_path, cli):
    with monkeypatch.context() as old:
        old.setattr(settings, "without_secrets", lambda text: text)
        waiting = interrupted(base_url=(server := serve()).url, extra_body=BODY)
    with closing(sqlite3.connect(waiting.path)) as connection, connection:
        connection.execute("UPDATE experiment SET first_format = 1")
    assert waiting.resume(extra_body=BODY).audit().searches == 4
    for command in (["fork", "--offline", "--out=c.db"], ["export"]):
        done = cli(*command, waiting.path)
        assert (done.returncode, "Revoke the key" in done.stderr) == (0, True)
    assert len(server.bodies) == 4


def test_the_clinics_retry_leaves_out_the_fields_that_it_cannot_fill(run, serve):
    reader = Reader(run(base_url=serve().url, extra_body=BODY).path)
    templates = reader.experiment.templates
    trial = plan_trial(reader.runs[0].config, templates, templates["verifier"], "")
    assert json.loads(trial.settings.extra_body) == {"top_k": 20}
