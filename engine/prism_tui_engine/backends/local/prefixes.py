"""Which cell of the key-value cache holds which token. Equal prefixes share their cells.

Cells come in pages. A sequence that parts from the others goes on in a new page, so what it has of any page
is one run of cells from the page's start, which attention can read where it lies.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field

_ROOT = -1


@dataclass
class Path:
    """The cells of one token sequence."""

    ends: list[int] = field(default_factory=list)  # its last cell in each of its pages
    length: int = 0

    @property
    def last(self) -> int:
        return self.ends[-1] if self.ends else _ROOT

    def cells(self, page_size: int) -> list[int]:
        return [cell for end in self.ends for cell in range(end - end % page_size, end + 1)]


class PrefixTree:
    """Released pages stay until space is needed. More than `kept` are used only while all are held."""

    def __init__(self, pages: int, page_size: int, kept: int) -> None:
        self._pages, self._page_size, self._kept = pages, page_size, min(kept, pages)
        self._cell_after: dict[tuple[int, int], int] = {}
        self._edges: list[list[tuple[int, int]]] = []  # by page, the cell before and the token of each cell
        self._holders: list[int] = []
        self._idle: OrderedDict[int, None] = OrderedDict()

    @property
    def room(self) -> int:
        """The pages that nothing holds."""
        return self._pages - len(self._edges) + len(self._idle)

    def fits(self, path: Path, count: int) -> bool:
        return count <= self._spare(path) + self.room * self._page_size

    def follow(self, path: Path, tokens: Sequence[int]) -> None:
        """Extend the path over as many of the tokens as are cached."""
        while path.length < len(tokens):
            if (cell := self._cell_after.get((path.last, tokens[path.length]))) is None:
                return
            self._extend(path, cell)

    def grow(self, path: Path, token: int) -> None:
        """Extend the path by a new cell. It must fit, and the token must not be cached there."""
        page = path.last // self._page_size if self._spare(path) else self._empty_page()
        cell = self._cell_after[path.last, token] = page * self._page_size + len(self._edges[page])
        self._edges[page].append((path.last, token))
        self._extend(path, cell)

    def release(self, path: Path) -> None:
        """Empty the path, from its end, so that no page is reused before those that follow it."""
        path.length = 0
        while path.ends:
            page = path.ends.pop() // self._page_size
            self._holders[page] -= 1
            if not self._holders[page]:
                self._idle[page] = None

    def _spare(self, path: Path) -> int:
        """The empty cells that directly follow the path's last."""
        page, used = divmod(path.last + 1, self._page_size)
        return self._page_size - used if used and len(self._edges[page]) == used else 0

    def _extend(self, path: Path, cell: int) -> None:
        page, offset = divmod(cell, self._page_size)
        path.length += 1
        if offset:
            path.ends[-1] = cell
        else:
            path.ends.append(cell)
            self._holders[page] += 1
            self._idle.pop(page, None)

    def _empty_page(self) -> int:
        if not self._idle or len(self._edges) < self._kept:
            self._edges.append([])
            self._holders.append(0)
            return len(self._edges) - 1
        page, _ = self._idle.popitem(last=False)
        while self._edges[page]:
            del self._cell_after[self._edges[page].pop()]
        return page
