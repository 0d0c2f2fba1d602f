"""What tokens cost, for each role."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from prism_tui_engine.settings.models import ROLES
from prism_tui_storage.errors import BadInput, unknown

_DEAREST = 1e6


class Prices(Struct, frozen=True):
    """In dollars for a million tokens."""

    prompt: float
    completion: float


def parse_prices(text: str) -> Prices:
    try:
        prompt, completion = (float(part.strip().removeprefix("$")) for part in text.split(","))
    except ValueError:
        prompt = completion = -1
    if not (0 <= prompt <= _DEAREST and 0 <= completion <= _DEAREST):
        raise BadInput(
            "--prices takes dollars for a million prompt tokens and for a million completion tokens, "
            f"such as 0.05,0.20, not {text!r}"
        )
    return Prices(prompt, completion)


def price_list(texts: Iterable[str]) -> dict[str, Prices]:
    """By role. Prices given without one are those of all the other roles."""
    roles, given = (*ROLES, "prm"), {}
    for text in texts:
        role, _, pair = (part.strip().lower() for part in text.rpartition("="))
        if role and role not in roles:
            raise unknown("role", role, roles)
        given[role] = parse_prices(pair)
    return {role: prices for role in roles if (prices := given.get(role, given.get("")))}


def dollars(prices: Mapping[str, Prices], tokens: Iterable[tuple[str, float, float]]) -> float | None:
    """For each role's prompt and completion tokens. None if one that has any has no price."""
    used = [each for each in tokens if any(each[1:])]
    if not prices or any(role not in prices for role, _, _ in used):
        return None
    return (
        sum(prices[role].prompt * read + prices[role].completion * written for role, read, written in used)
        / 1e6
    )
