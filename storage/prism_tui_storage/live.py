"""What a running engine shows of its calls in flight, and what people ask of it: files in FILE.live/.

None of it is in the experiment, and it goes when the engine does. Plain files work on a shared disk.
"""

import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from prism_tui_storage import presence
from prism_tui_storage.errors import BadInput

CallState = Literal["queued", "writing", "silent", "retrying"]
Action = Literal["retry", "give-up", "set-aside", "restore"]


class OpenCall(Struct, frozen=True):
    call: int  # the id that this attempt has, or will have, in `calls`
    problem: int
    role: str
    places: tuple[tuple[int, int, int], ...]  # the (run, iteration, slot) of each that waits for it
    purpose: str
    guess: bool
    state: CallState  # queued: nothing has come yet. silent: the others go on, and this one does not
    seconds: float
    quiet: float  # seconds since its last token, or since it was sent
    tokens: int
    pace: float | None  # tokens a second, since its first
    usual: int | None  # the tokens of this role's calls, on average
    error: str  # of the attempt before
    spooled: int  # bytes of its text that are in its own file
    recent: str  # the text after those
    reasoning: int  # characters at the start of its text that are reasoning
    earlier: tuple[int, ...] = ()  # the ids of its attempts that failed; an order may name any of them


class Bill(Struct, frozen=True):
    """Completion tokens and dollars, open calls included. None is unknown."""

    tokens: int = 0
    dollars: float | None = None
    projected_tokens: int | None = None
    projected_dollars: float | None = None
    cap_tokens: int | None = None
    cap_dollars: float | None = None


class Snapshot(Struct, frozen=True):
    calls: tuple[OpenCall, ...] = ()
    unsent: int = 0  # calls that wait for a place under the limit
    outage: str = ""  # what the engine is waiting out
    bill: Bill = Bill()


class Steer(Struct, frozen=True):
    action: Action
    target: int  # a call's id, or a problem's position


def folder(path: Path) -> Path:
    return presence.beside(path, ".live")


def snapshot_file(path: Path) -> Path:
    return folder(path) / "calls.json"


def clear(path: Path) -> None:
    shutil.rmtree(folder(path), ignore_errors=True)


class Publisher:
    """The engine's side. A call's older text is appended to a file of its own, a kilobyte at a time."""

    def __init__(self, path: Path) -> None:
        self._folder, self._snapshot, self._spooled = folder(path), snapshot_file(path), set[int]()
        with suppress(OSError):  # here and below: trouble with the live view must not stop a run
            (self._folder / "orders").mkdir(parents=True, exist_ok=True)

    def spool(self, call: int, offset: int, text: bytes) -> bool:
        self._spooled.add(call)
        with suppress(OSError), (self._folder / f"{call}.txt").open("r+b" if offset else "wb") as file:
            file.seek(offset)
            file.write(text)
            file.flush()
            return True
        return False

    def publish(self, snapshot: Snapshot) -> None:
        with suppress(OSError):
            (draft := self._folder / "calls.new").write_bytes(msgspec.json.encode(snapshot))
            draft.replace(self._snapshot)
            for call in self._spooled - {each.call for each in snapshot.calls}:
                self._spooled.remove(call)
                (self._folder / f"{call}.txt").unlink()

    def take_orders(self) -> list[Steer]:
        orders = []
        with suppress(OSError):
            for file in sorted((self._folder / "orders").glob("*.json")):
                with suppress(msgspec.MsgspecError):
                    orders.append(msgspec.json.decode(file.read_bytes(), type=Steer))
                file.unlink()
        return orders


def read_snapshot(path: Path) -> Snapshot | None:
    """None if there is none just now. One that a killed engine left is stale, so ask `presence` first."""
    try:
        return msgspec.json.decode(snapshot_file(path).read_bytes(), type=Snapshot)
    except (OSError, msgspec.MsgspecError):
        return None


def read_text(path: Path, call: OpenCall) -> str | None:
    """All that it had written at that snapshot, reasoning first. None if it has ended since."""
    older = b""
    if call.spooled:
        with suppress(OSError), (folder(path) / f"{call.call}.txt").open("rb") as file:
            older = file.read(call.spooled)
    return older.decode(errors="replace") + call.recent if len(older) == call.spooled else None


def steer(path: Path, order: Steer) -> Path:
    """Leave an order for the engine. The file that is returned goes once the engine has taken it."""
    draft = folder(path) / "orders" / f"{time.time_ns()}-{secrets.token_hex(4)}.new"
    try:
        draft.write_bytes(msgspec.json.encode(order))
        return draft.rename(draft.with_suffix(".json"))
    except OSError as error:
        raise BadInput(f"cannot write to {draft.parent}: {error.strerror}") from error
