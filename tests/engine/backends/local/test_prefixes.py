from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.backends.local.prefixes import Path, PrefixTree

TURNS = st.lists(st.tuples(st.integers(0, 3), st.lists(st.integers(0, 2), max_size=8)), max_size=40)


@given(TURNS, st.integers(1, 4), st.integers(0, 8))
def test_a_held_cell_always_holds_its_own_prefix(turns, page_size, kept):
    tree, written, held, most_held = PrefixTree(8, page_size, kept), {}, {}, 0
    for holder, tokens in turns:
        tree.release(held.get(holder, (Path(), []))[0])
        path = Path()
        tree.follow(path, tokens)
        promised = tree.fits(path, len(tokens) - path.length)
        while path.length < len(tokens) and tree.fits(path, 1):
            tree.grow(path, tokens[path.length])
            written[path.last] = tokens[: path.length]
        assert promised == (path.length == len(tokens))
        held[holder] = path, tokens
        for each, sequence in held.values():
            prefixes = [sequence[: n + 1] for n in range(each.length)]
            assert [written[cell] for cell in each.cells(page_size)] == prefixes
        pages = {end // page_size for each, _ in held.values() for end in each.ends}
        assert tree.room == 8 - len(pages)
        most_held = max(most_held, len(pages))
        assert all(cell < max(kept, most_held) * page_size for cell in written)
