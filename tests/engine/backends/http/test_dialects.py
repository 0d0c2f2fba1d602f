import pytest

from prism_tui_engine.backends.http.gauges import read_metrics
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from tests.support.scripted_server import ask, backend_at, completion, error, scripted


async def sent(owner, request):
    async with scripted(owner) as server, backend_at(server.url) as backend:
        await backend.complete(request)
    return server.bodies[0]


@pytest.mark.parametrize(("owner", "limit"), [("system", "max_completion_tokens"), ("other", "max_tokens")])
async def test_other_servers_get_only_openais_fields(owner, limit):
    body = await sent(owner, ask(begun="2 +", regex="4", seed=3, problem=2, max_tokens=9))
    assert set(body) == {
        "model",
        "messages",
        "temperature",
        "top_p",
        "seed",
        limit,
        "stream",
        "stream_options",
    }
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]


@pytest.mark.parametrize("owner", ["vllm", "sglang", "llamacpp", "system", "other"])
async def test_no_token_limit_is_sent_unasked(owner):
    assert not {"max_tokens", "max_completion_tokens"} & set(await sent(owner, ask()))


@pytest.mark.parametrize(
    ("owner", "field", "value"),
    [
        ("vllm", "structured_outputs", {"regex": "4"}),
        ("sglang", "regex", "4"),
        ("llamacpp", "grammar", 'root ::= "4"\n'),
    ],
)
async def test_a_constraint_is_asked_for_in_the_servers_way(owner, field, value):
    assert (await sent(owner, ask(regex="4")))[field] == value


async def test_an_ignored_constraint_is_reported_once():
    notes = []
    async with scripted("vllm") as server, backend_at(server.url, notify=notes.append) as backend:
        for _ in range(2):
            await backend.complete(ask(regex="yes|no"))
    assert len(notes) == 1 and "ignored a constraint" in notes[0]


async def test_older_problems_go_first_and_guesses_last():
    requests = [ask(problem=0), ask(problem=19_999), ask(problem=0, guess=True), ask(problem=1, guess=True)]
    priorities = [(await sent("vllm", request))["priority"] for request in requests]
    assert priorities == sorted(set(priorities)) and priorities[-1] < 2**31


async def test_priority_is_dropped_for_a_server_that_refuses_it():
    async with scripted("vllm") as server, backend_at(server.url) as backend:
        server.answers.append(error(400, "Got priority 2 but Priority scheduling is not enabled."))
        assert (await backend.complete(ask(problem=2))).content == "4"
        await backend.complete(ask(problem=3))
    assert ["priority" in body for body in server.bodies] == [True, False, False]


@pytest.mark.parametrize(("owner", "written"), [("vllm", " 2 = 4"), ("llamacpp", "2 + 2 = 4")])
async def test_a_continued_reply_holds_only_what_is_new(owner, written):
    async with scripted(owner) as server, backend_at(server.url) as backend:
        server.answers.append(completion(written))
        assert (await backend.complete(ask(begun="2 +"))).content == " 2 = 4"
    assert server.bodies[0]["messages"][-1] == {"role": "assistant", "content": "2 +"}


async def test_gpt_oss_is_asked_to_go_on_since_it_cannot_be_continued():
    body = await sent("vllm", ask(begun="2 +", model="openai/gpt-oss-20b"))
    assert body["messages"][-1]["role"] == "user" and "continue_final_message" not in body


async def test_a_model_without_a_chat_template_is_prompted_as_text():
    async with scripted("vllm") as server, backend_at(server.url) as backend:
        server.answers += [error(400, "so you must provide a chat template"), {"choices": [{"text": "4"}]}]
        assert (await backend.complete(ask("Sum?"))).content == "4"
        await backend.complete(ask("Sum?", begun="It is"))
    assert server.paths == ["/v1/chat/completions", "/v1/completions", "/v1/completions"]
    assert server.bodies[2]["prompt"] == "User:\nSum?\n\nAssistant:\nIt is"
    assert server.bodies[2]["max_tokens"] == 8192


@pytest.mark.parametrize(("extra", "second"), [({}, None), ({"plain": True}, 4000)])
async def test_a_limit_that_reaches_past_the_context_is_no_overflow(extra, second):
    words = "This model's maximum context length is 8192 tokens. You requested 900 in the messages, "
    async with scripted("sglang") as server, backend_at(server.url) as backend:
        server.answers.append(error(400, words + "8000 in the completion"))
        assert (await backend.complete(ask(max_tokens=8000, extra=extra))).content == "4"
        server.answers += [error(400, words + "1 in the completion") for _ in range(20)]
        assert (await backend.complete(ask(max_tokens=8000, extra=extra))).finish_reason == "overflow"
    assert [body.get("max_tokens") for body in server.bodies[:2]] == [8000, second]


async def test_extra_fields_are_added_and_null_removes_one():
    extra = Settings(extra_body='{"top_k": 20, "top_p": null}').sampling_options("generator")["extra"]
    body = await sent("vllm", ask(extra=extra))
    assert body["top_k"] == 20 and "top_p" not in body


@pytest.mark.parametrize("text", ["top_k=20", "[1]", '{"stream": true}', '{"top_k": NaN}'])
def test_bad_extra_fields_are_refused(text):
    with pytest.raises(BadInput, match="--extra-body"):
        Settings(extra_body=text).sampling_options("generator")


def test_each_role_samples_as_the_paper_says():
    settings = Settings(model="openai/gpt-oss-20b", verifier_model="Qwen/Qwen3-4B", max_tokens=9, stop=("x",))
    generator, verifier = settings.sampling_options("generator"), settings.sampling_options("verifier")
    assert (generator["temperature"], generator["top_p"], generator["reasoning_effort"]) == (
        0.8,
        0.9,
        "medium",
    )
    assert verifier == {"model": "Qwen/Qwen3-4B", "max_tokens": None, "extra": {}}
    assert [settings.context_for("verifier", own) for own in (262144, 4096)] == [32768, 4096]
    assert settings.context_for("generator", 131072) == 131072


def test_engines_counts_are_added_and_their_caches_averaged():
    text = """# HELP vllm:num_requests_running Number of requests.
vllm:num_requests_running{engine="0",model_name="a} 9"} 3.0
vllm:num_requests_running{engine="1",model_name="m"} 4.0
vllm:num_requests_waiting_by_reason{engine="0"} 50.0
vllm:num_requests_waiting{engine="0"} NaN
vllm:kv_cache_usage_perc{engine="0"} 0.5
vllm:kv_cache_usage_perc{engine="1"} 2.5e-01
"""
    assert read_metrics(text) == {"running": 7, "kv_cache": 0.375}


@pytest.mark.parametrize("rest", ["", " NaN", '{engine="} 1', " one", " " + "9" * 400], ids=len)
def test_a_broken_line_of_metrics_costs_only_itself(rest):
    assert read_metrics(f"vllm:num_requests_running{rest}\nvllm:num_requests_waiting 2") == {"waiting": 2}
