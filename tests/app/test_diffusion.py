import pytest

from prism_tui.app.diffusion.denoising import DenoisingScreen
from prism_tui.app.diffusion.screen import DiagnosisScreen
from prism_tui.samples import samples_folder
from prism_tui_engine.diffusion.states import State
from prism_tui_storage.reader import Reader
from tests.app.driving import SIZES, driving

STATE = State(3, (5, 6, 7), (2, 1, 3), ("a[/", "i]", "\x1b[31m=4"))
BRANCH = State(3, (5, 6, 8), (2, 1, 3), ("a[/", "i]", "=5"))


@pytest.mark.parametrize("size", SIZES)
async def test_the_diagnosis_has_a_view_for_each_question(size):
    async with driving(
        lambda app: app.push_screen(DiagnosisScreen(Reader(samples_folder() / "diffusion.db"), 3)), size
    ) as user:
        await user.until("Accuracy by passes")
        for title in ("pool damage", "within a problem", "top-4", "at their cost"):
            await user.press("right")
            assert title in user.text


async def test_another_kind_of_experiment_says_that_it_has_none(stored):
    async with driving(lambda app: app.push_screen(DiagnosisScreen(stored, 1))) as user:
        await user.until("no diffusion run")


async def test_tokens_fill_in_step_by_step_and_stay_text():
    async with driving(lambda app: app.push_screen(DenoisingScreen(STATE, None))) as user:
        await user.press("0")
        for shown in ("░░░", "░i]░", "a[/i]░", "a[/i]\ufffd[31m=4"):
            assert shown in user.text
            await user.press("right")
        await user.press("space")
        await user.until("‖ step 3 of 3")


async def test_two_branches_show_where_they_part():
    async with driving(lambda app: app.push_screen(DenoisingScreen(STATE, BRANCH))) as user:
        await user.press("0", "p")
        assert "step 3 of 3 · the branches part at step 3 · unlike tokens: 1" in user.text
        assert "a[/i]=5" in user.text


async def test_a_branch_shows_its_own_steps_although_another_sample_has_the_same_text():
    reader = Reader(samples_folder() / "diffusion.db")
    async with driving(lambda app: app.open_problem(reader, 3, 0, 1, 0)) as user:
        await user.press("d", "t")
        assert "the branches do not part" in user.text
