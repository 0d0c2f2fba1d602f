"""One model's text conventions: messages to tokens, tokens to a reply, and constraints."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import llguidance
import llguidance.hf

from prism_tui_engine.backends.plain import PLAIN_STOP, plain_prompt
from prism_tui_engine.core.calls import Request
from prism_tui_engine.core.thinking import MARKS

_ANALYSIS, _FINAL = "<|channel|>analysis<|message|>", "<|channel|>final<|message|>"  # gpt-oss


class Chat:
    def __init__(self, tokenizer: Any, generation_config: Any) -> None:
        self._tokenizer = tokenizer
        stated = generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])]
        self.ends = [token for token in dict.fromkeys(ends) if token is not None]
        added = tokenizer.get_added_vocab()
        self._channels = "<|channel|>" in added
        self._think, thought = next((pair for pair in MARKS if pair[0] in added), MARKS[0])
        self.opening: int | None = added.get(self._think)
        self.closing = _FINAL if self._channels else thought
        special = {token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
        markers = {added.get(text) for text in (self._think, thought, "<|channel|>", "<|message|>")}
        self._unseen = (special | set(self.ends)) - markers

    def prompt(self, request: Request) -> tuple[list[int], bool]:
        """The prompt's tokens, and whether the model starts inside its reasoning."""
        if self._plain(request):
            return self._tokenizer.encode(plain_prompt(request.messages)), False
        turns = [{"role": message.role, "content": message.text} for message in request.messages]
        begun = turns.pop()["content"] if turns[-1]["role"] == "assistant" else None
        options = dict(request.sampling.extra.get("body", {}).get("chat_template_kwargs", {}))
        if request.sampling.reasoning_effort:
            options["reasoning_effort"] = request.sampling.reasoning_effort
        if (thinking := request.sampling.thinking if begun is None else False) is not None:
            options["enable_thinking"] = thinking
        text = self._tokenizer.apply_chat_template(
            turns, tokenize=False, add_generation_prompt=True, **options
        )
        reasoning = self._channels or text.rstrip().endswith(self._think)
        if thinking is False:
            text, reasoning = text + (self.closing if reasoning else "") + (begun or ""), False
        elif thinking and not reasoning and self.opening is not None:  # allowed to, it may yet not
            text, reasoning = f"{text}{self._think}\n", True
        return self._tokenizer.encode(text, add_special_tokens=False), reasoning

    def stops(self, request: Request) -> tuple[str, ...]:
        return (*request.sampling.stop, PLAIN_STOP) if self._plain(request) else request.sampling.stop

    def text(self, tokens: Sequence[int], after: Sequence[int] = ()) -> str:
        """Some tokenizers drop a leading space unless they see what comes before it."""
        before, whole = (
            self._tokenizer.decode(
                [t for t in part if t not in self._unseen], clean_up_tokenization_spaces=False
            )
            for part in (after, [*after, *tokens])
        )
        return str(whole[len(before) :])

    def tagged(self, text: str, began_reasoning: bool) -> str:
        """With the opening mark that the prompt held, and without what is left of a change of turn."""
        if self._channels:
            text = text.replace(_ANALYSIS, "").replace("assistant" + _FINAL, _FINAL)
        return self._think + text if began_reasoning else text

    def matcher(self, regex: str) -> llguidance.LLMatcher:
        matcher = llguidance.LLMatcher(
            self._vocabulary, llguidance.LLMatcher.grammar_from_regex(regex), log_level=0
        )
        if matcher.is_error():
            raise ValueError(f"the constraint cannot be used: {matcher.get_error()}")
        return matcher

    def _plain(self, request: Request) -> bool:
        return bool(request.sampling.extra.get("plain") or not self._tokenizer.chat_template)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self._tokenizer, eos_token=self.ends or None)
