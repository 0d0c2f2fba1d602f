"""What the engine sends to vLLM, judged by vLLM's own code. None of this needs a GPU."""

import json
import os
import subprocess
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from prism_tui_engine.backends.vllm import reasoning
from prism_tui_engine.backends.vllm.launch import plan
from prism_tui_engine.core.calls import OVERFLOW, RoleSpec
from prism_tui_engine.settings import Settings
from prism_tui_engine.verifiers.prompting import constraint
from tests.support import fake_vllm
from tests.support.harness import experiment_async, paced_server, query, write_problems
from tests.support.real_servers import SMALL_MODEL, VLLM_ENVIRONMENT, install_vllm, vllm_render_server
from tests.support.scripted_server import ask, backend_at
from tests.support.thinking_models import HYBRID, MODELS, TAGS

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1800)]

PARSE = """
import json, sys
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.reasoning import ReasoningParserManager
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.structured_output.backend_xgrammar import validate_xgrammar_grammar

commands, regexes = json.load(sys.stdin)
parser, serve, parsed = FlexibleArgumentParser(), ServeSubcommand(), []
serve.subparser_init(parser.add_subparsers(dest="subparser"))
for command in commands:
    arguments = parser.parse_args(command)
    serve.validate(arguments)
    engine = AsyncEngineArgs.from_cli_args(arguments)
    if engine.reasoning_parser:
        ReasoningParserManager.get_reasoning_parser(engine.reasoning_parser)
    parsed.append(vars(arguments))
for regex in regexes:
    validate_xgrammar_grammar(SamplingParams(structured_outputs=StructuredOutputsParams(regex=regex)))
print(json.dumps(parsed, default=str))
"""
THINK = """
import json, sys
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.model_executor.models.registry import ModelRegistry
from vllm.parser.parser_manager import ParserManager
from vllm.reasoning import ReasoningParserManager

base, cases = json.load(sys.stdin)
results = []
for name, tokens, switches, prompt, output in cases:
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(tokens)
    make = ParserManager.get_parser(reasoning_parser_name=name, tokenizer=tokenizer)
    parser, gate = (make(tokenizer, chat_template_kwargs=dict(switches)) for _ in range(2))
    request = ChatCompletionRequest(model="m", messages=[], stream=True)
    prompt, output = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, output))
    deltas = [
        parser.parse_delta(tokenizer.decode([token]), [token], request, prompt, finished=n == len(output))
        for n, token in enumerate(output, 1)
    ]
    parts = ["".join(getattr(d, part, "") or "" for d in deltas).strip() for part in ("reasoning", "content")]
    results.append([*parts, *map(gate.reasoning_parser.is_reasoning_end, (prompt, prompt + output))])
known = ReasoningParserManager.list_registered(), list(ModelRegistry.get_supported_archs())
print(json.dumps([results, *known]))
"""


def in_vllm(script, given):
    done = subprocess.run(
        [install_vllm() / "bin/python", "-c", script],
        input=json.dumps(given),
        env=os.environ | VLLM_ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def write_twin(folder, *, thinks):
    """SmolLM2's tokenizer, either with Qwen3's tags or, like a base model's, with no chat template."""
    from transformers import AutoConfig, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    tokenizer.chat_template = tokenizer.chat_template if thinks else None
    tokenizer.save_pretrained(folder)
    config = AutoConfig.from_pretrained(SMALL_MODEL, vocab_size=len(tokenizer))
    config.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    model = write_twin(tmp_path_factory.mktemp("thinker"), thinks=True)
    with vllm_render_server(model, "--served-model-name", "m", "--reasoning-parser", "qwen3") as url:
        yield url


@asynccontextmanager
async def bridged(vllm, write):
    """vLLM with `write(body)` in the place of its model: it checks each request, and builds each reply."""
    rendered = []

    async def handle(request):
        path = root + request.path
        if request.method == "GET":
            async with session.get(path) as page:
                return web.Response(body=await page.read(), status=page.status)
        body = json.loads(await request.content.read())  # of any size
        async with session.post(f"{path}/render", json=body) as response:
            result = await response.json()
            if response.status != 200:
                return web.json_response(result, status=response.status)
        chat = "messages" in body
        rendered.append(result if chat else result[0])
        if isinstance(tokens := await write(body), str):
            text = {"prompt": tokens, "add_special_tokens": False}
            async with session.post(f"{root}/tokenize", json=text) as response:
                tokens = (await response.json())["tokens"]
        made = {"choices": [{"index": 0, "finish_reason": "stop", "token_ids": tokens}]}
        back = (
            {"generate_response": made, "chat_request": body}
            if chat
            else {"generate_responses": [made], "completion_request": body}
        )
        async with session.post(f"{path}/derender", json=back | {"model": body["model"]}) as response:
            return web.json_response(await response.json(), status=response.status)

    root = vllm.removesuffix("/v1")
    async with aiohttp.ClientSession() as session, RawTestServer(handle) as bridge:
        yield str(bridge.make_url("/v1")), rendered


def writing(text):
    async def write(body):
        return text

    return write


async def test_every_field_reaches_vllms_sampler(thinker):
    request = ask(
        seed=2**31 - 1, problem=7, guess=True, temperature=0.8, top_p=0.9, max_tokens=50, stop=("END",),
        regex=constraint(2), reasoning_effort="medium", extra={"body": {"top_k": 20}},
    )  # fmt: skip
    async with (
        bridged(thinker, writing("<think>hm</think>\n\n4")) as (url, rendered),
        backend_at(url) as backend,
    ):
        reply = await backend.complete(request)
    sampler = rendered[0]["sampling_params"]
    wanted = {
        "seed": 2**31 - 1,
        "temperature": 0.8,
        "top_p": 0.9,
        "top_k": 20,
        "max_tokens": 50,
        "stop": ["END"],
    }
    assert {name: sampler[name] for name in wanted} == wanted
    assert sampler["structured_outputs"]["regex"] == constraint(2) and rendered[0]["priority"] == 2**30 + 7
    assert (reply.reasoning, reply.content) == ("hm", "4") and reply.completion_tokens


async def test_a_reply_that_is_all_reasoning_has_no_content(thinker):
    async with bridged(thinker, writing("<think>hm")) as (url, _), backend_at(url) as backend:
        reply = await backend.complete(ask())
    assert (reply.reasoning, reply.content) == ("hm", "")


async def test_a_continuation_is_not_taken_for_reasoning(thinker):
    async with bridged(thinker, writing(" 2 = 4")) as (url, rendered), backend_at(url) as backend:
        reply = await backend.complete(ask(begun="2 +"))
    assert (reply.reasoning, reply.content) == ("", " 2 = 4")
    async with aiohttp.ClientSession() as session:
        tokens = {"tokens": rendered[0]["token_ids"]}
        async with session.post(thinker.replace("/v1", "/detokenize"), json=tokens) as response:
            assert (await response.json())["prompt"].endswith("assistant\n2 +")


@pytest.mark.parametrize("words", [9000, 1_200_000])
async def test_an_over_long_prompt_is_an_outcome(thinker, words):
    async with bridged(thinker, writing("")) as (url, _), backend_at(url) as backend:
        assert (await backend.complete(ask("a " * words))).finish_reason == OVERFLOW


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "all", "aggregator": "majority,llm", "keep_sound_steps": True, "look_ahead": True},
        {"verifier_format": "constrained", "max_tokens": 4000, "verifier_max_tokens": 4000, "stop": "END"},
        {"creation": "verbalized", "verifier_format": "strict", "reasoning_effort": "low"},
    ],
)
async def test_every_request_of_an_experiment_is_accepted(thinker, tmp_path, settings):
    async def write(body):
        async with session.post(f"{paced}/chat/completions", json=body) as response:
            text = (await response.json())["choices"][0]["message"]["content"]
        return text if body.get("continue_final_message") else f"<think>hm</think>{text}"

    with paced_server(garble=0.3, slip=0.2) as paced:
        async with aiohttp.ClientSession() as session, bridged(thinker, write) as (url, rendered):
            dataset = str(write_problems(tmp_path / "problems.jsonl", 2))
            path = await experiment_async(
                tmp_path / "run.db",
                model="m",
                base_url=url,
                dataset=dataset,
                particles=4,
                depth=2,
                **settings,
            )
    assert query(path, "SELECT error FROM v_calls WHERE error IS NOT NULL AND error != 'cancelled'") == []
    assert query(path, "SELECT reply FROM v_calls WHERE reply = '' AND error IS NULL") == []
    assert rendered and {row["status"] for row in query(path, "SELECT status FROM v_runs")} == {"finished"}


async def test_a_base_model_is_prompted_as_text_with_no_limit(tmp_path):
    with vllm_render_server(write_twin(tmp_path, thinks=False), "--served-model-name", "m") as vllm:
        async with bridged(vllm, writing("4")) as (url, rendered), backend_at(url) as backend:
            assert (await backend.complete(ask(seed=1, temperature=0.8, regex="4", problem=3))).content == "4"
    assert rendered[0]["sampling_params"]["max_tokens"] > 8000


async def test_gpt_oss_is_told_its_effort_and_only_its_final_channel_is_constrained(tmp_path):
    """vLLM builds gpt-oss's prompts with a vocabulary of its own, so any tokenizer will do."""
    from transformers import GptOssConfig

    write_twin(tmp_path, thinks=True)
    GptOssConfig(architectures=["GptOssForCausalLM"]).save_pretrained(tmp_path)
    flags = ["--served-model-name", "gpt-oss", "--reasoning-parser", "openai_gptoss"]
    with vllm_render_server(tmp_path, *flags) as vllm:
        async with (
            bridged(vllm, writing([19])) as (url, rendered),
            backend_at(url, model="gpt-oss") as backend,
        ):
            for effort in ("medium", "high"):
                await backend.complete(ask(model="gpt-oss", begun="2 +", reasoning_effort=effort, regex="4"))
            assert (await backend.complete(ask("a " * 140_000, model="gpt-oss"))).finish_reason == OVERFLOW
    assert rendered[0]["token_ids"] != rendered[1]["token_ids"]
    final = json.loads(rendered[0]["sampling_params"]["structured_outputs"]["structural_tag"])["format"][
        "elements"
    ][-1]
    assert (final["begin"], final["content"]["pattern"]) == ("<|channel|>final<|message|>", "4")


def test_vllms_own_parser_takes_the_launch_flags_and_its_grammar_compiler_the_constraints(
    tmp_path, monkeypatch
):
    fake_vllm.install(tmp_path, [(81559, 81000)] * 8)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    oss = fake_vllm.write_model(tmp_path / "gpt-oss", 61, architectures=["GptOssForCausalLM"])
    qwen = fake_vllm.write_model(tmp_path / "Qwen3", 8, HYBRID, TAGS, max_position_embeddings=40960)
    commands = []
    for extra in ("", "-tp 2 -dp 2 --gpu-memory-utilization 0.5 --load-format dummy"):
        settings = Settings(model=oss, verifier_model=qwen, vllm=str(tmp_path), vllm_args=extra)
        launches = plan([RoleSpec("generator", settings), RoleSpec("verifier", settings)])
        commands += [launch.command(8000)[1:] for launch in launches.values()]
    parsed = in_vllm(PARSE, [commands, [constraint(1), constraint(60)]])
    names = (
        "reasoning_parser",
        "max_model_len",
        "tensor_parallel_size",
        "data_parallel_size",
        "gpu_memory_utilization",
    )
    assert [[each[name] for name in names] for each in parsed] == [
        ["openai_gptoss", -1, 2, 1, 0.92],
        ["qwen3", 32768, 1, 1, 0.92],
        ["openai_gptoss", -1, 2, 2, 0.5],
        ["qwen3", 32768, 2, 2, 0.5],
    ]
    assert all(each["scheduling_policy"] == "priority" and each["enable_prefix_caching"] for each in parsed)


def test_the_chosen_parsers_let_a_model_think_before_it_is_constrained_and_lose_no_reply():
    """Each result is the reasoning, the reply, and whether a constraint binds at the start and at the end."""
    on, off, turn = {"enable_thinking": True}, {"enable_thinking": False}, "<|im_start|>assistant\n"
    thought, direct = ["hm", "4", False, True], ["", "4", True, True]
    tokens = {model.parser: model.tokens for model in MODELS} | {"qwen3": TAGS}
    cases = [
        ("qwen3", {}, turn, "<think>hm</think>4", thought),
        ("qwen3", {}, turn + "<think>", "hm</think>4", thought),
        ("qwen3", {}, "Use <think> and </think>." + turn, "<think>hm</think>4", thought),
        ("qwen3", {}, turn + "<think></think>", "4", direct),
        ("deepseek_v3", {}, turn, "4", direct),
        ("deepseek_v3", on, turn + "<think>", "hm</think>4", thought),
        ("ernie45", {}, turn + "<think>", "hm</think>4", thought),
        ("olmo3", {}, turn + "<think>", "hm </think>4", thought),
        ("seed_oss", {}, turn, "<seed:think>hm</seed:think>4", thought),
        ("minimax_m3", {}, turn, "<mm:think>hm</mm:think>4", thought),
        ("mistral", {}, turn, "[THINK]hm[/THINK]4", thought),
        ("gemma4", {}, turn, "4", direct),
        ("gemma4", on, turn, "<|channel>thought\nhm<channel|>4", thought),
    ]
    for names, continued in [
        (("qwen3", "deepseek_v3", "seed_oss", "gemma4"), direct),
        (("minimax_m3", "mistral"), ["", "4", False, False]),
        (("ernie45", "olmo3"), ["4", "", False, False]),  # which the engine takes for the reply
    ]:
        cases += [(name, off, turn + "2 + 2 =", " 4", continued) for name in names]
    given = [(name, tokens[name], *rest) for name, *rest, _ in cases]
    results, parsers, architectures = in_vllm(THINK, [SMALL_MODEL, given])
    assert [(case, result) for case, result in zip(cases, results, strict=True) if result != case[-1]] == []
    by_architecture = reasoning.BY_ARCHITECTURE | reasoning.BY_THINKING_ARCHITECTURE
    assert {*by_architecture.values(), *reasoning.BY_MARKER.values()} <= set(parsers)
    assert all(any(name.startswith(start) for name in architectures) for start in by_architecture)
