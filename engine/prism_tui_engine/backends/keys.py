"""API keys: where they come from, and which addresses may be sent one."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from prism_tui_engine.settings.secrets import HIDDEN
from prism_tui_storage.errors import BadInput


class Key(NamedTuple):
    secret: str | None
    advice: str  # what to tell a user whom the server turns away
    others: tuple[str, ...] = ()  # the secrets in --extra-body

    def __repr__(self) -> str:
        return f"Key(advice={self.advice!r})"

    def hide(self, text: str, shortest: int = 1) -> str:
        for secret in (self.secret or "", *self.others):
            text = text.replace(secret, HIDDEN) if len(secret) >= shortest else text
        return text


def addresses(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of these settings that name servers."""
    return {name: urls for name, urls in values.items() if name.endswith("base_url")}


def named_in(typed: Iterable[Mapping[str, Any]]) -> frozenset[str]:
    """The addresses among settings that the user gave."""
    return frozenset(url for values in typed for urls in addresses(values).values() for url in urls)


def key_variable(role: str) -> str | None:
    variables = (f"PRISM_{role.upper()}_API_KEY", "PRISM_API_KEY", "OPENAI_API_KEY")
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def is_named(url: str, named: Iterable[str]) -> bool:
    return place(url) in map(place, {*named, os.environ.get("OPENAI_BASE_URL", "")})


def key_for(url: str, role: str, named: Iterable[str] = ()) -> Key:
    """The key to send to `url`. A stranger's file can hold any address, so only a named one gets it."""
    if (variable := key_variable(role)) is None:
        return Key(None, "set PRISM_API_KEY or OPENAI_API_KEY to its key")
    if not is_named(url, named):
        return Key(
            None,
            f"{variable} was not sent, because this address came from the experiment file; "
            f"if you trust it, name it with --base-url {url}",
        )
    secret = os.environ[variable].strip()
    if not (secret.isascii() and secret.isprintable()):
        raise BadInput(f"{variable} holds characters that cannot be part of an API key")
    return Key(secret, f"check the key in {variable}")


def place(url: str) -> tuple[str, str, str]:
    """The same for every spelling of one address."""
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower(), parts.path.rstrip("/").removesuffix("/v1")
