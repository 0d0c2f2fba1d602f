"""Writing a report: to standard output, or to a folder with its figures."""

from pathlib import Path
from typing import Any

import msgspec

from prism_tui.analysis.report.build import Report
from prism_tui.analysis.report.tables import report_tables
from prism_tui.console import counting
from prism_tui.text import formats
from prism_tui_storage.errors import BadInput, require, unknown

FORMATS = ("text", "markdown", "latex", "json")
MARKER = "report.json"


class Reported:
    """A report. It prints as text, and `data` is what `--json` gives."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def __repr__(self) -> str:
        return self.written("text")

    @property
    def data(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(self.written("json")))

    def written(self, format: str) -> str:
        """As text, markdown, latex or json."""
        if format == "json":
            return msgspec.json.format(msgspec.json.encode(self._report)).decode() + "\n"
        tables = report_tables(self._report)
        if format == "text":
            return formats.for_output(tables)
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        return "\n".join(map(formats.as_latex if format == "latex" else formats.as_markdown, tables))

    def save(self, folder: str | Path) -> str:
        """Write the figures, and the tables in every format. Returns a line that says what was written."""
        check_folder(folder := Path(folder).expanduser())
        texts = {MARKER: self.written("json"), "report.md": self.written("markdown")}
        return _save(self._report, texts, folder)


def check_folder(folder: Path) -> None:
    """An earlier report may be written over, and nothing else."""
    require("paper", "--out draws figures, which", "matplotlib")
    if folder.is_file():
        raise BadInput(f"--out {folder} is a file; name a folder")
    if folder.is_dir() and not (folder / MARKER).is_file() and any(folder.glob("[!.]*")):
        raise BadInput(
            f"{folder} holds other files; name a new or empty folder, or that of an earlier report"
        )


def _earlier(folder: Path) -> list[Path]:
    """What the last report wrote here. Any of it that is not written again would pass for the new one's."""
    from prism_tui.analysis.report.figures import FIGURES, stem_of

    try:
        count = len(msgspec.json.decode((folder / MARKER).read_bytes())["datasets"])
    except (OSError, ValueError, LookupError, TypeError):
        return []
    stems = [stem_of(name, k + 1, count) for name in FIGURES for k in range(count)]
    tables = [
        file
        for file in folder.glob("*.tex")
        if rf"\label{{tab:{file.stem}}}\smallskip" in file.read_text(errors="replace")
    ]
    return [*tables, *(folder / f"{stem}.{ending}" for stem in stems for ending in ("pdf", "png"))]


def _save(report: Report, texts: dict[str, str], folder: Path) -> str:
    from prism_tui.analysis.report.figures import save_figures

    tables = {f"{table.name}.tex": formats.as_latex(table) for table in report_tables(report)}
    figures = 0
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in _earlier(folder):
            file.unlink(missing_ok=True)
        for name, text in (texts | tables).items():
            (folder / name).write_text(text, encoding="utf-8")
        with counting("figures drawn") as count:
            for _ in save_figures(report, folder):
                figures += 1
                count()
    except OSError as error:
        raise BadInput(f"cannot write to {folder}: {error.strerror}") from error
    return f"Wrote report.md, {MARKER}, {len(tables)} LaTeX tables and {figures} figures to {folder}"
