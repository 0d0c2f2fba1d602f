import json

import pytest

from prism_tui_engine.backends.vllm.checkpoint import inspect
from tests.support.fake_vllm import write_model
from tests.support.scripted_server import ask, backend_at, completion, scripted
from tests.support.thinking_models import HYBRID, MODELS, TAGS


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_only_a_model_that_can_think_gets_a_reasoning_parser(tmp_path, model):
    folder = write_model(tmp_path / model.name, 1, model.template, model.tokens, architectures=[model.kind])
    assert inspect(folder).reasoning_parser == model.parser


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("chat_template.jinja", HYBRID),
        ("chat_template.json", json.dumps({"chat_template": HYBRID})),
        ("tokenizer_config.json", json.dumps({"chat_template": [{"name": "default", "template": HYBRID}]})),
    ],
)
def test_a_template_is_found_wherever_it_is_kept(tmp_path, file, text):
    folder = write_model(tmp_path / "m", tokens=TAGS)
    (tmp_path / "m" / file).write_text(text)
    assert inspect(folder).reasoning_parser == "qwen3"


@pytest.mark.parametrize("template", ["{% if", "{{ 1 / 0 }}<think>", "{{ ''.__class__.__name__ }}<think>"])
def test_a_template_that_fails_or_leaves_its_sandbox_gives_no_parser(tmp_path, template):
    assert inspect(write_model(tmp_path / "m", 1, template, TAGS)).reasoning_parser is None


@pytest.mark.parametrize(("begun", "parts"), [("2 +", ("", " 2 = 4")), (None, (" 2 = 4", ""))])
async def test_a_continuation_that_a_parser_takes_for_reasoning_is_the_reply(begun, parts):
    async with scripted("vllm") as server, backend_at(server.url) as backend:
        server.answers.append(completion(None, reasoning=" 2 = 4"))
        reply = await backend.complete(ask(begun=begun))
    assert (reply.reasoning, reply.content) == parts
