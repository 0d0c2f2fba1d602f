"""Choosing vLLM's reasoning parser, which holds a constraint back until the model has thought.

Most parsers take all that is written before a closing tag for reasoning, and so would lose the replies of a
model that does not think. In doubt there is none.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from jinja2.sandbox import ImmutableSandboxedEnvironment

from prism_tui_engine.settings.models import NAMED_A_THINKER

_OPEN, _CLOSE = "<think>", "</think>"
_QUESTION = "What is 2 + 2?"

# By how the architecture's name begins: families with a format of their own, and often no template.
BY_ARCHITECTURE = {
    "GptOss": "openai_gptoss",
    "DeepseekV32": "deepseek_v3",
    "DeepseekV41": "deepseek_v41",
    "DeepseekV4": "deepseek_v4",
    "KimiK3": "kimi_k3",
    "Qwen4Moe": "qwen4",
    "HYV3": "hy_v3",
    "HYV4": "hy_v4",
    "Inkling": "inkling",
    "Muse": "muse",
    "Ergo": "ergo",
    "Beam": "beam",
    "Ricursive": "ripple",
}
BY_MARKER = {
    "<seed:think>": "seed_oss",
    "<mm:think>": "minimax_m3",
    "<ifm|think>": "k2_horizon",
    "<|plamo:begin_think:plamo|>": "plamo3",
    "<|channel>": "gemma4",
}
# These write <think>, but not as one token, or wrap the reply in further tags.
BY_THINKING_ARCHITECTURE = {"Olmo": "olmo3", "HunYuanMoE": "hunyuan_a13b", "Ernie4_5": "ernie45"}


class Chat(NamedTuple):
    """What a model's files say of how it replies."""

    name: str  # without its owner or folder
    architecture: str
    template: str
    has_token: Callable[[str], bool]


def reasoning_parser(chat: Chat) -> str | None:
    if re.search(r"(?i)\bbase\b", chat.name):  # it often ships with the template of its tuned sibling
        return None
    marked = next((parser for marker, parser in BY_MARKER.items() if marker in chat.template), None)
    if own := _of_architecture(chat, BY_ARCHITECTURE) or marked:
        return own
    named = bool(NAMED_A_THINKER.search(chat.name))
    if named and chat.has_token("[THINK]"):
        return "mistral"
    usual, on, off = (_reply_opening(chat.template, thinking) for thinking in (None, True, False))
    if usual.endswith(_OPEN):
        thinks = True
    elif on != off:
        thinks = usual == on and _CLOSE in off
    else:  # a template that only strips earlier reasoning is also given to models that do not think
        thinks = named and _CLOSE in chat.template and _CLOSE not in usual
    if thinks and (own := _of_architecture(chat, BY_THINKING_ARCHITECTURE)):
        return own
    if (thinks or on != off) and chat.has_token(_OPEN) and chat.has_token(_CLOSE):
        # Both read plain tags and heed enable_thinking, as a begun reply needs. They differ in its default.
        return "qwen3" if thinks else "deepseek_v3"
    return None


def _of_architecture(chat: Chat, parsers: dict[str, str]) -> str | None:
    return next((parser for start, parser in parsers.items() if chat.architecture.startswith(start)), None)


def _reply_opening(template: str, thinking: bool | None) -> str:
    """What the template puts after a question, with thinking switched on, off or left alone."""
    switches = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
    sandbox = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
    sandbox.filters["tojson"] = lambda value, *_, **__: str(value)
    try:
        prompt = sandbox.from_string(re.sub(r"\{%-?\s*(end)?generation\s*-?%\}", "", template)).render(
            messages=[{"role": "user", "content": _QUESTION}],
            add_generation_prompt=True,
            bos_token="",
            eos_token="",
            strftime_now=str,
            **switches,
        )
    except Exception:  # a template is a program, and may fail in any way; vLLM will say how
        return ""
    return prompt.rpartition(_QUESTION)[2].rstrip()
