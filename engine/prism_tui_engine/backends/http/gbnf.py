"""Regular expressions as GBNF, the only kind of constraint on free text that llama.cpp takes."""

import re
import sys
from functools import cache, lru_cache

_MOST_REPEATS = 1999
_TOKEN = re.compile(
    r"""(?P<ignored>[$^]|\\[AZbB]|\(\?[aims]+\))
      | (?P<open>\((?:\?s?:|\?P<\w+>|(?!\?))) | (?P<close>\)) | (?P<choice>\|)
      | (?P<repeat>[?*+]|\{(?:\d+|\d*,\d*)\})[?+]?
      | (?P<character>\[\^?\]?(?:\\.|[^]\\])*\]|\\(?:x\w\w|u\w{4}|U\w{8}|N\{.*?\}|\D)|[^(\\])
      | (?P<other>\(\?.|\\.)""",
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=256)
def to_gbnf(regex: str) -> str:
    """A grammar for the texts that match all of `regex`. Look-arounds and back-references have none.

    llama.cpp drops, without telling its client, a grammar in which a count of repeats reaches 2000,
    multiplying counts that are nested in one rule. So what repeats gets a rule of its own.
    """
    rules: dict[str, str] = {}
    groups = [(re.compile(regex).flags & re.DOTALL, list[str]())]  # those still open: flags and items
    for token in _TOKEN.finditer(regex):
        flags, items = groups[-1]
        match token.lastgroup:
            case "character":
                items.append(_characters(token[0], flags))
            case "choice":
                items += ["|"] if items and items[-1] != "|" else ['""', "|"]
            case "open":
                groups.append((re.DOTALL if token[0] == "(?s:" else flags, []))
            case "close":
                groups.pop()
                groups[-1][1].append(f"({_joined(items)})")
            case "repeat":
                items[-1] = rules.setdefault(items[-1], f"part{len(rules)}") + _counts(token["repeat"])
            case "other":
                raise ValueError(f"a grammar cannot express {token[0]}")
    return "".join(f"{name} ::= {body}\n" for body, name in [(_joined(groups[0][1]), "root"), *rules.items()])


def _joined(items: list[str]) -> str:
    return " ".join(items if items and items[-1] != "|" else [*items, '""'])


def _counts(repeat: str) -> str:
    bounds = {"?": "0,1", "*": "0,", "+": "1,"}.get(repeat, repeat.strip("{}")).split(",")
    low, high = int(bounds[0] or 0), int(bounds[-1] or sys.maxsize)
    return f"{{{min(low, _MOST_REPEATS)},{high if high <= _MOST_REPEATS else ''}}}"


@cache
def _characters(pattern: str, flags: int) -> str:
    """One character, class or escape. `re` itself is asked which characters it takes."""
    if len(pattern) == 1 and pattern != ".":
        return f'"{_escaped(ord(pattern))}"'
    runs = re.finditer(f"{pattern}+", _all_characters(), flags | re.ASCII)
    return "[" + "".join(f"{_escaped(run.start())}-{_escaped(run.end() - 1)}" for run in runs) + "]"


@cache
def _all_characters() -> str:
    return "".join(map(chr, range(sys.maxunicode + 1)))


def _escaped(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else f"\\U{code:08X}"
