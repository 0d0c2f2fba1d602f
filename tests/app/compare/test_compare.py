import pytest

from prism_tui.app.compare.screen import CompareScreen
from prism_tui.samples import samples_folder
from prism_tui_storage.reader import Reader
from tests.app.driving import SIZES, driving
from tests.support.scripted import scripted


@pytest.fixture(scope="module")
def reader(server, tmp_path_factory):
    return Reader(scripted(tmp_path_factory.mktemp("compare") / "scripted.db", server))


@pytest.mark.parametrize("size", SIZES)
async def test_a_row_leads_to_the_problems_where_it_and_a_disagree(reader, size):
    async with driving(lambda app: app.push_screen(CompareScreen(reader)), size) as user:
        await user.press("j")
        assert "4 problems cannot tell" in user.text
        user.matches("compare")
        await user.press("enter")
        listed = [line.strip("▸ ").split()[0] for line in user.text.splitlines()[3:8]]
        assert listed == ["gain", "gain", "lose", "lose", "open"]
        assert "[b]gain?" in user.text
        user.matches("disagreements")


async def test_enter_opens_the_run_that_was_wrong_and_a_letter_either(reader):
    async with driving(lambda app: app.push_screen(CompareScreen(reader))) as user:
        opened = []
        user.app.open_problem = lambda reader, run, problem: opened.append((run, problem))
        await user.press("j", "enter", "enter", "a", "j", "j", "j", "enter", "b")
        assert opened == [(3, 0), (1, 0), (2, 1), (4, 1)]


async def test_any_row_can_be_a_and_the_tables_follow_it(reader):
    async with driving(lambda app: app.push_screen(CompareScreen(reader))) as user:
        await user.press("enter")
        assert user.messages == ["Choose another row to set against A."]
        await user.press("j", "a", "t")
        assert "Paired differences from vote (majority)" in user.text


@pytest.mark.parametrize("size", SIZES)
async def test_the_sample_shows_its_curves_and_what_prism_could_have_saved(size):
    reader = Reader(samples_folder() / "scaling.db")
    async with driving(lambda app: app.push_screen(CompareScreen(reader)), size) as user:
        await user.press("s")
        user.matches("scaling")
        assert user.app.screen.copyable().startswith("prism-tui fork ")
        await user.press("end", "k", "k")
        assert "T=3" in user.text
        assert "The cheapest rule" in user.text or "No rule saved" in user.text
