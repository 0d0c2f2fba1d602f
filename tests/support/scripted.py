"""An experiment whose every answer is written down here, for working its metrics out by hand."""

import json

from prism_tui_engine.core.particles import Move, Position
from prism_tui_engine.core.registry import method
from tests.support.harness import experiment

# Populations 0, 1 and 2 of each repeat. The gold answer is 1, except that `open` has none.
SCRIPT = {
    "gain": (("1223", "1123", "1113"), ("2233", "1233", "1112")),
    "lose": (("1122", "1222", "2222"), ("1112", "1112", "1222")),
    "never": (("2233", "2223", "2222"), ("2222", "2222", "2222")),
    "easy": (("1111", "1111", "1111"), ("1111", "1112", "1111")),
    "open": (("1234", "1234", "1234"), ("2134", "1134", "1134")),
}


def _text(answer):
    return f"\\boxed{{{answer}}}"


@method("scripted")
async def _step(search, t, population):
    async def move(slot, answer):
        trace = search.trace(_text(answer))
        proposal = await search.particle(Position(t, slot, "refine"), trace)
        return Move("refine", slot, population[slot], proposal, True)

    return await search.settle(
        t, (move(*each) for each in enumerate(SCRIPT[search.problem][search.repeat][t]))
    )


def scripted(path, url, names=tuple(SCRIPT), **settings):
    rows = (
        {
            "id": name,
            "problem": f"[b]{name}?",
            "answer": None if name == "open" else "1",
            "completions": [_text(answer) for repeat in SCRIPT[name] for answer in repeat[0]],
        }
        for name in names
    )
    (dataset := path.with_name("answers.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    own = {"method": "scripted,vote", "creation": "import", "particles": 4, "depth": 2, "repeats": 2}
    return experiment(path, url, dataset=str(dataset), **own | settings)
