"""The experiments that come with prism-tui."""

import glob
from pathlib import Path

from prism_tui_storage.errors import BadInput
from prism_tui_storage.presence import runs_folder


def samples_folder() -> Path:
    """Inside the package when installed, and beside it in a checkout."""
    package = Path(__file__).parent
    return inside if (inside := package / "sample_runs").is_dir() else package.parent / "sample_runs"


def newest_or(file: Path | None) -> Path:
    """With no `file`, the experiment in ./runs that was written last. A live one's rows are in its log."""
    files = [file] if file else list(runs_folder().glob("*.db"))
    if not files:
        raise BadInput(f"there is no experiment in {runs_folder()}; name a file")
    return file or max(
        files,
        key=lambda path: max(each.stat().st_mtime for each in path.parent.glob(f"{glob.escape(path.name)}*")),
    )


def found(place: Path) -> Path:
    """A sample can be named from any folder, as `demo` or `sample_runs/demo.db`."""
    if place.exists():
        return place
    sample = samples_folder() / f"{place.name.removesuffix('.db')}.db"
    if place in (Path(sample.stem), Path("sample_runs", sample.name)) and sample.exists():
        return sample
    raise BadInput(f"{place}: no such file or folder")
