"""What a server says of itself, and whether two such statements are of one model."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from prism_tui_storage.records import Description

SAME_MODEL = "if it is the same model all the same, add --same-model"


@runtime_checkable
class Described(Protocol):
    """A back end that can say what it serves."""

    @property
    def descriptions(self) -> Sequence[Description]:
        """One for each replica that has answered."""


def described(backend: object) -> Sequence[Description]:
    return backend.descriptions if isinstance(backend, Described) else ()


def other_weights(then: Description, now: Description) -> str:
    """How they differ, or blank. Only what both state is compared."""
    for name, value in then.identity.items():
        if (new := now.identity.get(name, value)) != value:
            return f"its {name}: {new or 'none'}, not {value or 'none'}"
    return ""


def mismatch(then: Description, now: Description) -> str:
    """Why the replies of `now` cannot stand beside those of `then`, or blank."""
    if how := other_weights(then, now):
        return f"another model ({how})"
    if then.context and now.context and now.context < then.context:
        return f"a smaller context ({now.context:,} tokens, not {then.context:,})"
    return ""


def merged(descriptions: Sequence[Description]) -> Description:
    """All that is known of one model: the latest word on its weights, and the least context it has had."""
    return Description(
        identity={name: value for each in descriptions for name, value in each.identity.items()},
        context=min((each.context for each in descriptions if each.context), default=None),
    )
