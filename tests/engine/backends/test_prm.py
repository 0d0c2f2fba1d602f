"""Each family against its makers' recipe, worked by hand on a tiny model of the same architecture."""

import json
from contextlib import asynccontextmanager

import pytest
import torch
from aiohttp import web
from aiohttp.test_utils import TestServer
from safetensors.torch import load_file, save_file

from prism_tui_engine.backends import prm
from prism_tui_engine.core.calls import OVERFLOW, Request, RoleSpec, Sampling
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message
from tests.support.tiny_models import byte_tokenizer, save_tiny_model

FAMILIES = ["qwen", "skywork", "shepherd", "rlhflow"]
QUESTION, STEPS = "2 + 3 * 4?", ["3 * 4 = 12", "Add:\n2 + 12 = 14", "So 14"]


class TinyPrm:
    def __init__(self, folder, family):
        self.folder, self.family = folder, family
        tokenizer = byte_tokenizer(words=["ки"], special=["<extra_0>"])
        tokenizer.bos_token = "<|turn|>"
        kind = {"shepherd": "mistral", "rlhflow": "llama"}.get(family, "qwen2")
        self.model, self.tokenizer = save_tiny_model(folder, kind, tokenizer)
        shapes = {
            "qwen": {
                "score.0.weight": (32, 32),
                "score.0.bias": (32,),
                "score.2.weight": (2, 32),
                "score.2.bias": (2,),
            },
            "skywork": {"v_head.summary.weight": (1, 32), "v_head.summary.bias": (1,)},
        }
        self.head = {name: torch.randn(shape) / 5 for name, shape in shapes.get(family, {}).items()}
        weights = folder / "model.safetensors"
        save_file({name: w.clone() for name, w in load_file(weights).items()} | self.head, weights)

    @torch.no_grad()
    def logits(self, tokens):
        """One row for each token."""
        if not self.head:
            return self.model(torch.tensor([tokens])).logits[0][:, self.tokenizer.encode("-+")]
        hidden = self.model.model(torch.tensor([tokens])).last_hidden_state[0]
        w = list(self.head.values())
        hidden = hidden @ w[0].T + w[1]
        return hidden.relu() @ w[2].T + w[3] if self.family == "qwen" else hidden

    def expected(self):
        """Each step's score is read at the end of a text that stops there."""
        chances = []
        for count in range(1, len(STEPS) + 1):
            steps = STEPS[:count]
            text = {
                "qwen": "<|turn|>system\nPlease reason step by step, and put your final answer within "
                f"\\boxed{{}}.<|end|><|turn|>user\n{QUESTION}<|end|><|turn|>assistant\n"
                + "".join(step + "<extra_0>" for step in steps),
                "skywork": "\n".join([f"<|turn|>{QUESTION}", *steps, ""]),
                "shepherd": f"{QUESTION} " + "\n".join(f"Step {n + 1}: {s} ки" for n, s in enumerate(steps)),
                "rlhflow": f"<|turn|>user\n{QUESTION} "
                + "+<|end|><|turn|>user\n".join(step + "<|end|><|turn|>assistant\n" for step in steps),
            }[self.family]
            last = self.logits(self.tokenizer.encode(text))[-1]
            chances.append(float(last.sigmoid() if self.family == "skywork" else last.softmax(0)[1]))
        return chances

    @asynccontextmanager
    async def served(self, spoil=lambda rows: rows):
        """A stand-in for vLLM's pooling server, which yields its address."""

        async def models(_):
            return web.json_response({"data": [{"id": str(self.folder), "owned_by": "vllm"}]})

        async def pooling(request):
            body = await request.json()
            assert (body["task"], body["use_activation"]) == ("token_classify", False)
            if len(body["input"]) > 400:
                error = {"message": "This model's maximum context length is 400 tokens."}
                return web.json_response({"error": error}, status=400)
            rows = self.logits(body["input"])
            if self.family == "qwen":
                rows = rows[torch.tensor(body["input"]) == self.tokenizer.encode("<extra_0>")[0]]
            return web.json_response({"data": [{"index": 0, "data": spoil(rows.tolist())}]})

        app = web.Application()
        app.add_routes([web.get("/v1/models", models), web.post("/pooling", pooling)])
        async with TestServer(app) as server:
            yield str(server.make_url("/v1"))

    async def score(self, *traces, **settings):
        need = RoleSpec(
            "prm", Settings(**{"prm_model": str(self.folder), "prm_family": self.family, **settings})
        )
        async with prm.connect([need], lambda _: None) as backends:
            replies = []
            for steps in traces:
                messages = (Message("user", (QUESTION,)), *(Message("assistant", (step,)) for step in steps))
                replies.append(
                    await backends[need].complete(Request("prm", messages, Sampling(str(self.folder))))
                )
            return replies


@pytest.mark.parametrize("family", FAMILIES)
async def test_each_step_gets_the_score_of_the_makers_recipe_in_process_and_served(tmp_path, family):
    tiny = TinyPrm(tmp_path, family)
    async with tiny.served() as url:
        for urls in ((), (url,)):
            plain, quoting, long = await tiny.score(
                STEPS, ["a <extra_0> ки + \ue000", "+\n\n+"], ["long " * 90], prm_base_url=urls
            )
            assert json.loads(plain.content) == pytest.approx(tiny.expected(), abs=1e-4)
            assert len(json.loads(quoting.content)) == 2
            assert (long.finish_reason, long.content) == (OVERFLOW, "")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows[2:],
        lambda rows: [row * 16 for row in rows],
        lambda rows: [[float("nan")]] * len(rows),
        str,
    ],
    ids=["cut short", "embeddings", "not finite", "text"],
)
async def test_a_server_that_gives_no_score_per_step_is_refused_at_the_start(tmp_path, spoil):
    tiny = TinyPrm(tmp_path, "shepherd")
    async with tiny.served(spoil) as url:
        with pytest.raises(BadInput, match="the PRM cannot be used"):
            await tiny.score(prm_base_url=(url,))


async def test_weights_without_the_familys_head_are_refused(tmp_path):
    with pytest.raises(BadInput, match="no weights for v_head"):
        await TinyPrm(tmp_path, "qwen").score(prm_family="skywork")


def test_the_family_is_known_from_the_name():
    names = [
        "Qwen/Qwen2.5-Math-PRM-7B",
        "Skywork/Skywork-o1-Open-PRM-Qwen-2.5-1.5B",
        "peiyi9979/math-shepherd-mistral-7b-prm",
        "/models/qwen/Llama3.1-8B-PRM-Deepseek-Data/",
    ]
    assert [Settings(prm_model=name).family_of_prm() for name in names] == FAMILIES
    with pytest.raises(BadInput, match="--prm-family"):
        Settings(prm_model="mine").family_of_prm()
