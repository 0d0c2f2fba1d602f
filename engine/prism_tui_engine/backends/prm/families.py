"""How each family of trained PRMs wants a trace laid out, and at which tokens it scores the steps."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from prism_tui_engine.core.calls import BackendError, Reply, Request
from prism_tui_engine.core.scoring import sigmoid

_HERE = "\ue000"  # follows each character at which a step is scored, until the text is tokenised
_QWEN_TAG = "<extra_0>"
_QWEN_SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."  # as it was trained


class Encoded(NamedTuple):
    tokens: list[int]
    positions: list[int]  # one for each step


def encode(family: str, tokenizer: Any, request: Request) -> Encoded:
    """A request's first message is the problem, and each later one a step."""
    question, *steps = (message.text.replace(_HERE, " ") for message in request.messages)
    return _LAYOUTS[family](tokenizer, question, steps)


def reply_of(logits: Sequence[Sequence[float]], encoded: Encoded) -> Reply:
    """The chance that each step is sound, as a JSON list. A row is one logit, or those of (wrong, sound)."""
    margins = [row[-1] - sum(row[:-1]) for row in logits if len(row) in (1, 2)]
    if len(margins) != len(encoded.positions) or not all(map(math.isfinite, margins)):
        raise BackendError(
            f"the PRM did not give one finite score for each of {len(encoded.positions)} steps; "
            "check --prm-family and how the model is served",
            retry=False,
        )
    chances = msgspec.json.encode([round(sigmoid(margin), 6) for margin in margins]).decode()
    return Reply(chances, prompt_tokens=len(encoded.tokens), completion_tokens=0)


def _locate(tokenizer: Any, marked: str, *, templated: bool) -> Encoded:
    """Tokenise the text whole, as in training. A step that quotes a tag gains no score by it."""
    parts = marked.split(_HERE)
    encoding = tokenizer("".join(parts), add_special_tokens=not templated)
    return Encoded(
        encoding.input_ids, [encoding.char_to_token(end - 1) for end in accumulate(map(len, parts[:-1]))]
    )


def _chat(tokenizer: Any, turns: Sequence[tuple[str, str]]) -> Encoded:
    messages = [{"role": role, "content": content} for role, content in turns]
    return _locate(tokenizer, tokenizer.apply_chat_template(messages, tokenize=False), templated=True)


def _qwen(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    question, *steps = (text.replace(_QWEN_TAG, " ") for text in (question, *steps))  # vLLM scores every tag
    solution = "".join(step + _QWEN_TAG + _HERE for step in steps)
    return _chat(tokenizer, [("system", _QWEN_SYSTEM), ("user", question), ("assistant", solution)])


def _skywork(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    """It scores the end of every line. A step takes the score of its last."""
    tokens = tokenizer.encode(f"{tokenizer.bos_token or ''}{question}\n")
    newline = tokenizer.encode("\n")[-1]
    positions = []
    for step in steps:
        for line in step.split("\n"):
            tokens += [*tokenizer.encode(line, add_special_tokens=False), newline]
        positions.append(len(tokens) - 1)
    return Encoded(tokens, positions)


def _shepherd(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    lines = [
        f"{'' if step.startswith('Step ') else f'Step {number}: '}{step} ки{_HERE}"
        for number, step in enumerate(steps, start=1)
    ]
    return _locate(tokenizer, question + " " + "\n".join(lines), templated=False)


def _rlhflow(tokenizer: Any, question: str, steps: Sequence[str]) -> Encoded:
    texts = [f"{question} {steps[0]}", *steps[1:]]
    turns = [turn for text in texts for turn in (("user", text), ("assistant", "+" + _HERE))]
    tokens, pluses = _chat(tokenizer, turns)
    return Encoded(tokens, [plus - 1 for plus in pluses])  # the token before a plus is what predicts it


_LAYOUTS: dict[str, Callable[[Any, str, Sequence[str]], Encoded]] = {
    "qwen": _qwen,
    "skywork": _skywork,
    "shepherd": _shepherd,
    "rlhflow": _rlhflow,
}
