"""One backbone and its scorers, answering batches of requests. Forward passes are counted here."""

import time
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import msgspec
import torch

from prism_tui_engine.backends.local.loading import choose_device
from prism_tui_engine.backends.local.packing import pack_linear_layers
from prism_tui_engine.core.calls import Reply, Request
from prism_tui_engine.diffusion import scorer_metadata
from prism_tui_engine.diffusion.calls import Rating
from prism_tui_engine.diffusion.model.backbone import load_backbone
from prism_tui_engine.diffusion.model.denoising import Start, denoise
from prism_tui_engine.diffusion.model.scorers import load_scorer
from prism_tui_engine.diffusion.states import Sampler, decode_state, write_state
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput

TOKENS_AT_ONCE = {"cpu": 4096, "mps": 8192, "cuda": 32768}


class Job(NamedTuple):
    request: Request
    start: Start
    length: int

    @property
    def kind(self) -> Hashable:
        """Jobs of one kind can share a batch."""
        step = self.start.state.step if self.start.state else 0
        return self.request.role, msgspec.json.encode(self.request.sampling), step, self.length

    @property
    def size(self) -> int:
        return len(self.start.prompt.before) + self.length + len(self.start.prompt.after)


class Models:
    OutOfMemory = torch.OutOfMemoryError

    def __init__(self, runs: Sequence[Settings]) -> None:
        names = dict.fromkeys(name for run in runs for name in (run.prm, run.final_scorer) if name)
        self._seen = {name: scorer_metadata.trained_on(scorer_metadata.scorer_folder(name)) for name in names}
        self.backbone = load_backbone(runs[0].model, choose_device(runs[0].device))
        self._scorers = {name: load_scorer(name, self.backbone) for name in names}
        if self.backbone.device.type == "cpu":
            pack_linear_layers(self.backbone.model)
        self._batch_size = runs[0].batch_size
        if (longest := max(run.max_tokens or 0 for run in runs)) >= self.backbone.context:
            raise BadInput(
                f"no prompt fits beside a solution of {longest:,} tokens in the {self.backbone.context:,} "
                f"that {self.backbone.name} takes; lower --max-tokens"
            )

    def width(self, size: int) -> int:
        """How many rows of `size` tokens a batch holds."""
        return self._batch_size or max(1, TOKENS_AT_ONCE[self.backbone.device.type] // size)

    def job(self, request: Request) -> Job:
        """Raises BadInput for a request that cannot be served."""
        messages, state = request.messages, None
        if request.role == "scorer" or messages[-1].role == "assistant":
            messages, state = messages[:-1], decode_state(messages[-1].text)
        if request.role == "scorer":
            pieces = (str(piece) for message in messages for piece in message.pieces)
            scorer_metadata.refuse_seen(request.sampling.model, self._seen[request.sampling.model], pieces)
        length = len(state.tokens) if state else request.sampling.extra["sampler"]["length"]
        return Job(request, Start(self.backbone.prompt(messages, length), state, request.seed or 0), length)

    def answer(self, jobs: Sequence[Job], carry_on: Callable[[], None]) -> list[Reply]:
        """The jobs are of one kind. `carry_on` runs after each pass, and may raise to end the batch."""
        passes, began = 0, time.perf_counter()

        def passed() -> None:
            nonlocal passes
            passes += 1
            carry_on()

        sampling, starts = jobs[0].request.sampling, [job.start for job in jobs]
        if jobs[0].request.role == "scorer":
            contents = self._rate(sampling.model, starts, sampling.extra["steps"], passed)
        else:
            sampler = msgspec.convert(sampling.extra["sampler"], Sampler)
            states = denoise(self.backbone, starts, sampler, sampling.extra["until"], passed)
            contents = [write_state(state) for state in states]
        seconds = (time.perf_counter() - began) / len(jobs)
        return [Reply(content, passes=passes, seconds=seconds) for content in contents]

    @torch.no_grad()
    def _rate(
        self, name: str, starts: Sequence[Start], steps: Sequence[int], passed: Callable[[], None]
    ) -> list[str]:
        scorer, backbone = self._scorers[name], self.backbone
        prompts, states = [start.prompt for start in starts], [start.state for start in starts if start.state]
        columns = []
        with scorer.active():
            for step in steps:
                logits = scorer(backbone.canvas(prompts, [s.tokens_at(step, backbone.mask) for s in states]))
                passed()
                if not logits.isfinite().all():
                    raise FloatingPointError(f"the scores of {name} are not numbers")
                rated = zip(states, logits.tolist(), strict=True)
                columns.append([Rating(round(s.mask_ratio_at(step), 3), round(x, 4)) for s, x in rated])
        return [msgspec.json.encode(row).decode() for row in zip(*columns, strict=True)]
