"""JSON over HTTP to one server, with every way of failing turned into BackendError."""

import asyncio
import ipaddress
import json
import re
import sys
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from prism_tui_engine.backends.keys import Key
from prism_tui_engine.core.calls import BackendError, RequestFailed, Silence
from prism_tui_storage.pieces import storable

MAX_REPLY_BYTES = 16 * 2**20  # some thirty times a reply of 128K tokens
_CONNECT_SECONDS = 10.0
_NO_DEADLINE = aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS)
_LONGEST_WAIT = 600.0
_SECRET_LENGTH = 12
_STREAMED = "(streamed)"
_JSON_LINES = "application/x-ndjson"
_STREAMS = ("text/event-stream", _JSON_LINES)
_OF_A_REQUEST = (400, 403, 413, 422, 451, 500)
_PASSING = (408, 409, 425, 429)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (model|context|prompt|allowed( input)?) length"
    r"|(longer|greater|larger) than the (model's |max )?context|exceeds the (available )?context"
    r"|prompt is too long|input token count .* exceeds|`inputs` tokens \+ `max_new_tokens` must be <="
    r"|`inputs` must have less than|max_(completion_)?tokens.? is too large",
    re.IGNORECASE,
)


class ConnectError(BackendError):
    """No connection could be made."""


class HttpError(BackendError):
    """The server answered, with an error."""

    def __init__(self, message: str, status: int, wait: float | None = None) -> None:
        passing = (
            (status in _PASSING or status >= 500) and status != 501 and "insufficient_quota" not in message
        )
        crowded = 0.0 if status == 429 else None  # any wait makes the engine open fewer calls
        super().__init__(message, retry=passing, wait=crowded if wait is None else wait)
        self.status = status

    @property
    def overflow(self) -> bool:
        """Whether the input does not fit the model's context."""
        return self.status in (400, 413, 422, 500) and bool(_OVERFLOW.search(str(self)))


class _RequestError(HttpError, RequestFailed):
    """With a status that one request can earn, while the server is sound."""


@asynccontextmanager
async def open_session() -> AsyncIterator[aiohttp.ClientSession]:
    """Connections for any number of clients. The engine limits open calls, so this does not."""
    _allow_many_sockets()
    # vLLM and llama.cpp close an idle connection after 5 s, and a call sent just then would be lost.
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield session


def _allow_many_sockets() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower ceiling than it reports
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Client:
    """A path that starts with a slash is taken from the server's root, and any other from its base URL."""

    def __init__(self, session: aiohttp.ClientSession, url: str, key: Key, timeout: float) -> None:
        self.url = url.rstrip("/")
        self.timeout = timeout
        self._session, self._key = session, key
        self._heard = 0.0  # when the server last wrote any of our replies
        self._headers = {"Content-Type": "application/json"}
        if key.secret:
            self._headers["Authorization"] = f"Bearer {key.secret}"
        address = URL(self.url)
        host = address.host or ""
        self.loopback = _is_loopback(host)
        # Looked up once: aiohttp's own lookup costs a thread hop per call, and sends ~/.netrc along.
        direct = self.loopback or urllib.request.proxy_bypass(host)
        self._proxy = None if direct else urllib.request.getproxies().get(address.scheme)

    async def post(self, path: str, body: object, timeout: float | None = None) -> Any:
        return self._decode(
            await self._send("POST", path, msgspec.json.encode(body), timeout or self.timeout)
        )

    async def stream(
        self, path: str, body: object, on_event: Callable[[bytes], bool], patience: float
    ) -> Any:
        """Hand over each server-sent event, and return None; or return the body if it is not a stream.

        `on_event` says whether the event held any progress, and raises ValueError if it is no completion's.
        """
        text = await self._send("POST", path, msgspec.json.encode(body), self.timeout * patience, on_event)
        return None if text is _STREAMED else self._decode(text)

    async def get(self, path: str, timeout: float) -> Any:
        return self._decode(await self.get_text(path, timeout))

    async def get_text(self, path: str, timeout: float) -> str:
        return await self._send("GET", path, None, timeout)

    @contextmanager
    def _watched(self, scope: asyncio.Timeout, seconds: float, *, patient: bool) -> Iterator[None]:
        """A `patient` request is not late while the server is writing it, or any other of ours."""
        loop = asyncio.get_running_loop()

        timer: asyncio.TimerHandle

        def check() -> None:
            nonlocal timer
            if patient and (due := self._heard + seconds) > loop.time():
                timer = loop.call_at(due, check)
            else:
                scope.reschedule(0)

        timer = loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()

    async def _send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        timeout: float,
        on_event: Callable[[bytes], bool] | None = None,
    ) -> str:
        target = self.url.removesuffix("/v1") + path if path.startswith("/") else f"{self.url}/{path}"
        try:
            async with asyncio.timeout(None) as scope:
                with self._watched(scope, timeout, patient=method == "POST"):
                    async with self._session.request(
                        method,
                        target,
                        data=body,
                        headers=self._headers,
                        proxy=self._proxy,
                        allow_redirects=False,  # the user named this address, and no other
                        timeout=_NO_DEADLINE,
                    ) as response:
                        if on_event and response.status == 200 and response.content_type in _STREAMS:
                            await self._read_events(response, on_event)
                            return _STREAMED
                        text = await self._read(response)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise ConnectError(f"cannot reach {self.url}: {self.quote(_cause(error))}") from None
        except TimeoutError:
            raise Silence(f"{self.url} was silent for {timeout:g} s") from None
        except (aiohttp.ClientError, OSError) as error:
            raise BackendError(f"the connection to {self.url} broke: {self.quote(_cause(error))}") from None
        if response.status != 200:
            raise self._refusal(response.status, text, _seconds(response.headers.get("Retry-After")))
        if method == "POST":
            self._heard = asyncio.get_running_loop().time()
        return self.hidden(text)

    def hidden(self, text: str) -> str:
        """A short key, such as the customary EMPTY, is no secret and may be an honest word of a reply."""
        return self._key.hide(text, shortest=_SECRET_LENGTH)

    async def _read_events(self, response: aiohttp.ClientResponse, on_event: Callable[[bytes], bool]) -> None:
        clock, rest = asyncio.get_running_loop().time, b""
        prefix = b"data:" if response.content_type == _JSON_LINES else b""
        while True:
            chunk = await response.content.readany()
            *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
            for line in lines:
                field, _, data = (prefix + line).partition(b":")
                if field in (b"data", b"error") and (data := data.strip()):
                    try:
                        if on_event(data):
                            self._heard = clock()
                    except ValueError:
                        text = data.decode(errors="replace")
                        self._decode(text if field == b"data" else f'{{"error": {text}}}', late=500)
                        raise BackendError(f"{self.url} sent no completion: {self.quote(text)}") from None
            if not chunk:
                return
            self.check_size(len(rest))

    def check_size(self, size: int) -> None:
        if size > MAX_REPLY_BYTES:
            raise BackendError(f"{self.url} sent a reply of over {MAX_REPLY_BYTES >> 20} MB", retry=False)

    async def _read(self, response: aiohttp.ClientResponse) -> str:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            self.check_size(len(body))
        return body.decode(errors="replace")

    def _decode(self, text: str, late: int = 502) -> Any:
        try:
            value = json.loads(text)  # msgspec refuses the lone surrogates that a cut-off reply can hold
        except (ValueError, RecursionError):
            raise BackendError(f"{self.url} did not answer in JSON: {self.quote(text)}") from None
        if isinstance(value, dict) and value.get("error"):  # gateways report late errors under status 200
            code = value["error"].get("code") if isinstance(value["error"], dict) else None
            raise self._refusal(code if isinstance(code, int) else late, text, None)
        return value

    def _refusal(self, status: int, text: str, wait: float | None) -> HttpError:
        if status == 401:  # OpenAI's own message quotes a part of the key
            return HttpError(f"{self.url} wants a valid API key (401): {self._key.advice}", status)
        message = f"{self.url} answered {status}: {self.quote(_complaint(text))}"
        kind = _RequestError if status in _OF_A_REQUEST else HttpError
        return kind(f"{message}; {self._key.advice}" if status == 403 else message, status, wait)

    def quote(self, text: str) -> str:
        """A server's words, fit to be stored and printed."""
        line = " ".join(storable(self._key.hide(text))[:600].split())
        return "".join(filter(str.isprintable, line)) or "(nothing)"


def _complaint(text: str) -> str:
    """The message in an error's body, with the codes by which OpenAI and llama.cpp name its kind."""
    try:
        body = json.loads(text)
        error = body.get("error", body)
        kinds = [kind for name in ("code", "type") if isinstance(kind := error.get(name), str)]
        return f"{error['message']} ({kinds[0]})" if kinds else str(error["message"])
    except (ValueError, RecursionError, AttributeError, KeyError):
        return text


def _cause(error: Exception) -> str:
    cause = getattr(error, "os_error", error)
    if isinstance(cause, ConnectionRefusedError):
        return "connection refused"
    return str(cause) or type(cause).__name__


def _seconds(header: str | None) -> float | None:
    if header and re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), _LONGEST_WAIT)
    return None


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
