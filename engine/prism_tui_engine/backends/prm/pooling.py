"""Trained PRMs behind vLLM's pooling endpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.prm.families import encode, reply_of
from prism_tui_engine.core.calls import OVERFLOW, BackendError, Reply, Request
from prism_tui_storage.records import Description


class _Pooled(Struct):
    data: list[list[float] | float]


class _Response(Struct):
    data: tuple[_Pooled]


class ServedPrm:
    def __init__(
        self, clients: Sequence[Client], family: str, tokenizer: Any, descriptions: Sequence[Description] = ()
    ) -> None:
        self.descriptions = descriptions
        self._clients, self._family, self._tokenizer = clients, family, tokenizer
        self.free = all(client.loopback for client in clients)
        self._turn = 0

    async def complete(self, request: Request) -> Reply:
        encoded = encode(self._family, self._tokenizer, request)
        self._turn += 1
        client = self._clients[self._turn % len(self._clients)]
        body = {
            "model": request.sampling.model,
            "input": encoded.tokens,
            "task": "token_classify",
            "use_activation": False,  # which one a server applies depends on how it was started
        }
        try:
            (pooled,) = msgspec.convert(await client.post("/pooling", body), _Response).data
        except HttpError as error:
            if error.overflow:
                return Reply("", finish_reason=OVERFLOW, prompt_tokens=len(encoded.tokens))
            raise
        except msgspec.ValidationError as error:
            raise BackendError(f"{client.url} did not answer as a PRM: {error}", retry=False) from None
        rows = [row if isinstance(row, list) else [row] for row in pooled.data]
        if len(rows) == len(encoded.tokens):  # else the server has picked out the steps, as for Qwen
            rows = [rows[position] for position in encoded.positions]
        return reply_of(rows, encoded)

    async def gauges(self) -> Mapping[str, float]:
        return {}
