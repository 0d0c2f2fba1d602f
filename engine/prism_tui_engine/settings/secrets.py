"""Finding keys and passwords in settings, which are stored in files that get passed round."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

HIDDEN = "[key]"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|secret)?keys?(?:_id)?|(?:api|access|auth)?token|secrets?|passw(?:or)?d"
    r"|credentials?|auth|authorization|bearer|cookie|jwt|signature)$"
)
_PLAIN_NAME = re.compile(r"cache_key$|(?:^|_)(?:[be]os|eot|pad|unk|sep|mask|stop|start|end|think\w*)_token$")
_SECRET_VALUE = re.compile(
    r"(?<![\w-])(?:sk-|hf_|gsk_|xai-|nvapi-|AIza)[\w-]{16,}|\bBearer \S{8,}"
    r"|://[^/\s]+@|[?&](?:\w*key|\w*token|sig|\w*signature)="
)


def names_secret(name: str) -> bool:
    """Whether a field or a flag is one for a secret, as `api_key`, `X-Api-Key` and `accessToken` are."""
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
    return bool(_SECRET_NAME.search(words)) and not _PLAIN_NAME.search(words)


def _hidden(value: Any, found: list[str], secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {name: _hidden(each, found, secret or names_secret(name)) for name, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, found, secret) for each in value]
    if isinstance(value, str) and value and (secret or _SECRET_VALUE.search(value)):
        found.append(value)
        return HIDDEN
    return value


@lru_cache(256)
def _split(text: str) -> tuple[str, tuple[str, ...]]:
    found: list[str] = []
    try:
        hidden = _hidden(msgspec.json.decode(text), found)
    except (ValueError, RecursionError):
        return (HIDDEN, (text,)) if _SECRET_VALUE.search(text) else (text, ())
    return msgspec.json.encode(hidden).decode() if found else text, tuple(found)


def without_secrets(text: str) -> str:
    """JSON with HIDDEN in place of each secret. Text that has none is left exactly as it is."""
    return _split(text)[0]


def secrets_in(text: str | None) -> Iterator[str]:
    return (secret for secret in _split(text or "")[1] if secret != HIDDEN)


def lacks_secrets(text: str | None) -> bool:
    """Whether it is the stored form of something that had some."""
    return HIDDEN in _split(text or "")[1]


def without_hidden(text: str | None) -> str | None:
    """A stored object less the fields that had secrets, for where nobody can be asked for those."""
    fields = msgspec.json.decode(text) if text and lacks_secrets(text) else None
    if not isinstance(fields, dict):
        return text
    kept = {
        name: value for name, value in fields.items() if HIDDEN.encode() not in msgspec.json.encode(value)
    }
    return msgspec.json.encode(kept).decode()
