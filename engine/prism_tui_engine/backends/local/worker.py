"""A model as a back end: calls join and leave its batch between passes, which run on one thread."""

import asyncio
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForCausalLM

from prism_tui_engine.backends.local.chat import Chat
from prism_tui_engine.backends.local.generation import Generation
from prism_tui_engine.backends.local.loading import (
    choose_device,
    context_length,
    decoding_precision,
    free_bytes,
    load_tokenizer,
    load_weights,
)
from prism_tui_engine.backends.local.packing import pack_linear_layers
from prism_tui_engine.backends.local.passes import Passes, SharedPasses, SinglePasses, switch_to_pages
from prism_tui_engine.backends.local.sampling import pick
from prism_tui_engine.core.calls import BackendError, Reply, Request, RoleSpec
from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import Description

_KEPT_BYTES = 3 * 2**28  # RAM is taken as it is written, and past this only for calls that are open
_TELL_EVERY = 0.1  # seconds; on a GPU, decoding each row's text at every step would slow the step


@dataclass(eq=False)
class _Call:
    request: Request
    future: asyncio.Future[Reply]
    row: Generation | None = None
    outcome: Reply | BackendError | None = None
    fresh: tuple[str, bool, int] | None = None
    told: float = 0.0  # when its listener last heard from it


class Worker:
    """The list of calls belongs to the event loop; the model, the tokenizer and the rows to the thread."""

    free = False  # a guess would slow the needed calls in its batch

    def __init__(self, spec: RoleSpec) -> None:
        role, self._settings = spec
        self._name = self._settings.model_for(role)
        device = choose_device(self._settings.device)
        tokenizer = load_tokenizer(self._name)
        self._model = load_weights(
            AutoModelForCausalLM, self._name, device, decoding_precision(self._name, device)
        )
        config = self._model.config
        if type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", True):
            raise BadInput(f"{self._name} fills in masks, and cannot write from left to right")
        self._chat = Chat(tokenizer, self._model.generation_config)
        own = context_length(self._model, tokenizer)
        self._context = min(own, self._settings.context_for(role, own) or own)
        self._thread = ThreadPoolExecutor(1, "model")
        self._calls: list[_Call] = []
        self._arrival = asyncio.Event()
        self._serving: asyncio.Task[None] | None = None

    @property
    def descriptions(self) -> list[Description]:
        return [Description(context=self._context)]

    async def start(self, sharing: int) -> None:
        """Begin to serve, as one of `sharing` models on the device."""
        self._passes = await asyncio.wrap_future(self._thread.submit(self._choose_passes, sharing))
        self._serving = asyncio.create_task(self._serve())

    async def close(self) -> None:
        if self._serving:
            self._serving.cancel()
        await asyncio.to_thread(self._thread.shutdown)

    async def complete(self, request: Request) -> Reply:
        call = _Call(request, asyncio.get_running_loop().create_future())
        self._calls.append(call)
        self._arrival.set()
        return await call.future

    async def gauges(self) -> Mapping[str, float]:
        running = min(len(self._calls), self._passes.width)
        return {
            "running": running,
            "waiting": len(self._calls) - running,
            "capacity": self._passes.width,
            "kv_cache": self._passes.fullness,
        }

    @torch.inference_mode()
    def _choose_passes(self, sharing: int) -> Passes:
        model, settings = self._model, self._settings
        if (bytes_per_token := switch_to_pages(model)) is None:
            return SinglePasses(model, self._context)
        gpu = model.device.type == "cuda"
        if model.device.type == "cpu":
            pack_linear_layers(model)
        width = settings.batch_size or (128 if gpu else 32)
        room = (
            settings.cache_gb * 2**30
            if settings.cache_gb
            else free_bytes(model.device) * (0.6 if gpu else 0.25)
        )
        capacity = max(1, min(int(room / sharing / bytes_per_token), width * self._context))
        kept = capacity if gpu or settings.cache_gb else _KEPT_BYTES // sharing // bytes_per_token
        return SharedPasses(model, capacity, width, kept)

    async def _serve(self) -> None:
        while True:
            await self._arrival.wait()
            over = [call for call in self._calls if call.future.done()]
            self._calls = [call for call in self._calls if not call.future.done()]
            self._calls.sort(key=lambda call: (call.request.guess, call.request.problem))
            calls = self._calls.copy()
            if not calls:
                self._arrival.clear()
            await asyncio.wrap_future(self._thread.submit(self._step, calls, over))
            for call in calls:
                if call.fresh and call.request.listener and not call.future.done():
                    text, reasoning, tokens = call.fresh
                    call.request.listener.add(text, reasoning=reasoning, tokens=tokens)
                call.fresh = None
                if call.outcome is None or call.future.done():
                    continue
                if isinstance(call.outcome, Reply):
                    call.future.set_result(call.outcome)
                else:
                    call.future.set_exception(call.outcome)

    @torch.inference_mode()
    def _step(self, calls: list[_Call], over: list[_Call]) -> None:
        for call in over:
            if call.row:
                self._passes.release(call.row)
        # Equal rows share a place in the pass, so more than its width are worth offering.
        for call in calls[: 2 * self._passes.width]:
            if call.row is None:
                self._advance(call, None)
        rows = {call.row: call for call in calls if call.row and call.outcome is None}
        try:
            tokens = self._next_tokens(list(rows))
        except Exception as error:
            self._passes.reset()
            for call in rows.values():
                call.outcome = self._trouble(error)
            return
        for row, token in tokens.items():
            if token is None:
                rows[row].outcome = self._trouble(ArithmeticError("its logits are not finite"))
            else:
                self._advance(rows[row], token)

    def _next_tokens(self, rows: list[Generation]) -> dict[Generation, int | None]:
        if not (ready := dict(self._passes.run(rows) if rows else ())):
            return {}
        for row, logits in ready.items():
            row.note(logits)
        allowed = torch.stack([row.constrain(logits) for row, logits in ready.items()])
        return dict(zip(ready, pick(allowed, [row.draw() for row in ready]), strict=True))

    def _advance(self, call: _Call, token: int | None) -> None:
        """Open the call's row or add a token to it. What goes wrong here fails no other call."""
        try:
            row = call.row = call.row or Generation(call.request, self._chat, self._context)
            if token is not None:
                row.add(token)
                if call.request.listener and (now := time.monotonic()) >= call.told + _TELL_EVERY:
                    call.fresh, call.told = row.fresh(), now
            if row.finish_reason:
                call.outcome = row.reply()
            elif len(row.tokens) > self._passes.capacity:
                raise MemoryError(f"its cache holds only {self._passes.capacity:,} tokens; raise --cache-gb")
        except Exception as error:
            call.outcome = self._trouble(error)

    def _trouble(self, error: Exception) -> BackendError:
        oom = isinstance(error, torch.OutOfMemoryError)
        cause = "it ran out of memory; lower --cache-gb or --batch-size" if oom else str(error) or repr(error)
        return BackendError(f"{self._name} could not answer: {cause}", retry=False)
