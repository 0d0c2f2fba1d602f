"""Where experiment files are kept, whether an engine is at work on one, and how to pause or stop it."""

import hashlib
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil

from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import EngineStatusRow, Status

State = Status | Literal["dead"]
Order = Literal["pause", "drain", "stop"]  # to drain is to stop once the open calls have finished

SILENCE = 120.0  # seconds without a heartbeat from another host; NFS can cache a file for 60
HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]  # files get shared: keep the name out
AT_WORK = ("running", "paused")  # the states of an engine that is alive


def beside(path: Path, suffix: str) -> Path:
    """A side file, the same through whichever link the experiment is reached."""
    path = path.resolve()
    return path.with_name(path.name + suffix)


def state(engine_status: EngineStatusRow) -> State:
    if engine_status.status not in AT_WORK:
        return engine_status.status
    if engine_status.host != HOST:
        return engine_status.status if time.time() - engine_status.heartbeat < SILENCE else "dead"
    try:
        engine = psutil.Process(engine_status.pid)
        alive = (
            engine.status() != psutil.STATUS_ZOMBIE and engine.create_time() <= engine_status.heartbeat + 2
        )
    except psutil.Error:
        alive = False
    return engine_status.status if alive else "dead"


def give_order(path: Path, order: Order | None) -> None:
    """None lets a paused engine go on. A side file works across hosts, which a signal does not."""
    control = beside(path, ".control")
    try:
        if order:
            control.write_text(order)
        else:
            control.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write {control}: {error.strerror}") from error


def standing_order(path: Path) -> str:
    try:
        return beside(path, ".control").read_text().strip()
    except FileNotFoundError:
        return ""


_LOCAL_DISKS = {
    "apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs", "overlay", "tmpfs", "xfs",
    "zfs",
}  # fmt: skip


def runs_folder() -> Path:
    return Path(os.environ.get("PRISM_RUNS") or "runs")


def on_local_disk(path: Path) -> bool:
    """WAL needs shared memory, so it is used only on file systems known to belong to one host."""
    parents = set(path.resolve().parents)
    mounts = [mount for mount in psutil.disk_partitions(all=True) if Path(mount.mountpoint) in parents]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts) and mounts[-1].fstype.lower() in _LOCAL_DISKS


def date_of(file: Path) -> float:
    with suppress(OSError):
        found = file.stat()
        return found.st_mtime if found.st_size else 0.0  # a reader may leave an empty log
    return 0.0


def changed_at(path: Path) -> float:
    """A live file's newest rows are in its write-ahead log."""
    return max(date_of(path), date_of(beside(path, "-wal")))
