"""Having a model write the next step of a solution, and telling that from the end of its reply."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from prism_tui_engine.core.calls import CUT_OFF, Call
from prism_tui_engine.core.endings import early_end
from prism_tui_engine.core.particles import Trace
from prism_tui_engine.core.steps import split_steps
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import joined

_OPENING = 4  # tokens, which get past a mark and into the next step


class Continuer(NamedTuple):
    ask: Callable[[str, str, int | None], Awaitable[Call]]  # given the reply so far, a stop and a limit
    extract: Callable[[str], str | None]
    max_tokens: int | None  # of a whole solution

    async def step(self, trace: Trace, stop: str, tokens: int | None) -> tuple[Trace, Call]:
        """The trace up to the next `stop`, or longer by so many `tokens`, and the last call for it."""
        longer, call = await self._go_on(trace, stop, tokens)
        if not (trace.text and longer.partial and call.reply.stop_text) or call.reply.content.strip():
            return longer, call
        # The mark and nothing else: a chat template that trims the reply so far would get it again for ever.
        opened, call = await self._go_on(self._partial(trace.text, longer.tokens, call), "", _OPENING)
        opening = call.reply.content.strip().partition(stop)[0].rstrip()
        if not (opened.partial and opening):
            return opened, call
        return await self._go_on(
            self._partial(joined(trace.text, opening), opened.tokens, call), stop, tokens
        )

    async def _go_on(self, trace: Trace, stop: str, tokens: int | None) -> tuple[Trace, Call]:
        room = self.max_tokens and self.max_tokens - trace.tokens
        call = await self.ask(trace.text, stop, min(filter(None, (tokens, room)), default=None))
        reply, text = call.reply, joined(trace.text, call.reply.content)
        written, ending = trace.tokens + (reply.completion_tokens or 0), early_end(reply.finish_reason)
        stopped = (stop and not ending) or (tokens and reply.finish_reason == CUT_OFF)
        if stopped and reply.reasoning and not text.strip():
            raise BadInput(
                f"{call.model} thinks before it replies, and its first step ended inside the thinking. "
                "Search step by step with a model that does not think, or with its thinking off"
            )
        if ending:
            partial = reply.finish_reason == CUT_OFF and bool(tokens and reply.content)
        elif reply.stop_text is None:  # the server does not say why it stopped, so go by the text
            partial = bool(stop and reply.content.strip()) and self.extract(text) is None
        else:
            partial = bool(stop) and reply.stop_text == stop
        if partial and not (self.max_tokens and written >= self.max_tokens):
            return self._partial(text if ending else joined(text, stop), written, call), call
        answer = None if ending or partial else self.extract(text)
        return Trace(text, split_steps(text), answer, call.id, tokens=written), call

    @staticmethod
    def _partial(text: str, tokens: int, call: Call) -> Trace:
        return Trace(text, split_steps(text, partial=True), None, call.id, partial=True, tokens=tokens)
