"""`prism-tui grade`."""

PANEL = "Check"


def command() -> None:
    """Grade responses exactly as a run does.

    Reads JSONL of {"gold", "response"} on standard input, and writes {"answer", "correct", "suspect"} for
    each line. A suspect response is wrong, yet holds the gold answer: a possible extraction miss.

    \b
    Example:
      echo '{"gold": "1/2", "response": "The answer is 0.5"}' | prism-tui grade
    """
    import asyncio

    asyncio.run(_grade_lines())


async def _grade_lines() -> None:
    import json
    import signal

    from prism_tui.commands.support.piped import piped_rows
    from prism_tui_engine.answers.extract import extract_answer, mentions
    from prism_tui_engine.answers.grader import Grader
    from prism_tui_engine.problems.columns import Columns

    signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own would wait for the next line
    columns = Columns(answer=("gold",))
    async with Grader() as grader:
        for row in piped_rows("grade", "responses.jsonl", "gold", "response"):
            gold, response = columns.gold_of(row), row.as_text(row.value("response"), "response")
            answer = extract_answer(response)
            correct = None if gold is None else answer is not None and bool(await grader.equal(gold, answer))
            suspect = gold is not None and not correct and mentions(response, gold)
            print(json.dumps({"answer": answer, "correct": correct, "suspect": suspect}), flush=True)
