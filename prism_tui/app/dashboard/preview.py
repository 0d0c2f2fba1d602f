"""The highlighted problem, in whatever room the table leaves."""

from typing import TYPE_CHECKING

from textual.content import Content

from prism_tui.app.base import ExperimentScreen
from prism_tui.app.widgets.base import Canvas
from prism_tui.app.widgets.chart import thinned
from prism_tui.app.widgets.text import fit, joined
from prism_tui.app.widgets.wrapping import clipped
from prism_tui_storage.queries.overview import Line
from prism_tui_storage.reader import Reader

if TYPE_CHECKING:
    from prism_tui.app.dashboard.story import Story

ROOMY = 4  # rows, from which the populations are shown too


class Preview(Canvas):
    def __init__(self, page: ExperimentScreen) -> None:
        super().__init__()
        self._page = page
        self._asked: tuple[int, Line, Reader | None] | None = None
        self._story: Story | None = None

    def show(self, run: int, line: Line | None, parent: Reader | None) -> None:
        before, asked = self._asked, (run, line, parent) if line else None
        self._asked = asked
        if line is None:
            self._tell(None)
        elif asked != before:
            same = before is not None and (before[0], before[1].problem) == (run, line.problem)

            def read() -> "Story":
                from prism_tui.app.dashboard.story import story  # slow to import, so not at start-up

                return story(self._page.reader, parent, run, line)

            self.call_after_refresh(
                self._page.in_background, read, self._tell, group="preview", throttled=same
            )

    def _tell(self, story: "Story | None") -> None:
        self._story = story if self._asked else None
        self.redraw()

    def draw(self, width: int, height: int) -> list[Content]:
        if not (story := self._story):
            return []
        left = thinned(story.populations, height) if height >= ROOMY else []
        indent = min(2 * width // 5, max(line.cell_length for line in left)) + 3 if left else 0
        right = clipped(joined(*story.paragraphs, by="\n"), width - indent, height)
        rows = zip([*left, *[Content()] * height], [*right, *[Content()] * height], strict=False)
        return [fit(fit(population, indent - 3), indent) + text for population, text in rows][:height]
