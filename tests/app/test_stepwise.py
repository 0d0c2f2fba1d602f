import re

import prism_tui
from prism_tui.app import starts
from prism_tui.extend import Position, method
from tests.app.driving import LARGE, driving
from tests.app.problem.looking import seen
from tests.support.stepwise_server import stepwise_server


async def test_a_search_by_steps_is_never_worded_as_diffusion(tmp_path):
    @method("greedy-steps", scored=True, stepwise=True, aggregators=["prm-vote"])
    async def greedy(search):
        await search.populate(search.extend(Position(0, slot, "extend")) for slot in range(2))
        for t in (1, 2):
            best = max((0, 1), key=lambda slot: search.population[slot].score)
            await search.advance(t, search.select(t, [best, best]))

    with stepwise_server(slips=0) as url:
        problems = [{"problem": "Start at 1 and add 3, 2 times.", "answer": 7}]
        settings = {"model": "paced", "base_url": url, "verifier": "arithmetic", "particles": 2}
        experiment = prism_tui.run(method=greedy, dataset=problems, out=tmp_path / "steps.db", **settings)
    tour = {
        "": "✓ 7",
        "?": "~ partial",
        "escape enter home l g": "Only the best trace went on",
        "l": "2 partial traces were extended.",
        "h j": "Extending its parent gave a partial trace",
        "enter": "4 + 3 = 7",
        "d": "steps: 1 added",
        "escape c": "1 + 3 = 4",
        "escape escape escape c 4": "scored trace",
        "escape m t": "greedy-steps +prm-vote +100.0",
    }
    async with driving(starts.replay([experiment.path]), LARGE) as user:
        for keys, expected in tour.items():
            await user.press(*keys.split())
            assert re.search(expected.replace(" + ", r" \+ "), seen(user)), seen(user)
            assert not re.search(
                r"mask|denois|best state|\bstates\b", seen(user).partition("Of a diffusion")[0], re.I
            )
