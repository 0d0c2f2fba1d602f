"""What a report reads: a few numbers for each finished problem, as whole columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from prism_tui_storage import records as r
from prism_tui_storage import schema
from prism_tui_storage.reader import Reader, as_records

Columns = dict[str, list[Any]]


def _columns(reader: Reader, query: sa.Select[Any]) -> Columns:
    """Each column leaves SQLite as one JSON array, which is several times quicker than row by row."""
    names = [column.name for column in query.selected_columns]
    arrays = query.with_only_columns(*(sa.func.json_group_array(column) for column in query.selected_columns))
    with reader.snapshot() as connection:
        return dict(zip(names, map(msgspec.json.decode, connection.execute(arrays).one()), strict=True))


def finished(reader: Reader) -> Columns:
    progress = schema.progress.c
    return _columns(reader, sa.select(progress.run, progress.problem).where(progress.phase == "finished"))


def tallies(reader: Reader) -> Columns:
    """Those of unfinished problems too."""
    names = ("run", "problem", "iteration", "graded", "right", "to_right", "to_wrong", "resample_flip")
    return _columns(reader, sa.select(*(schema.tallies.c[name] for name in names)))


def answers(reader: Reader) -> Columns:
    """Those of unfinished problems too."""
    costs = ("prompt_tokens", "completion_tokens", "passes", "estimated")
    names = ("run", "problem", "aggregator", "correct", *costs)
    return _columns(reader, sa.select(*(schema.answers.c[name] for name in names)))


def finished_totals(reader: Reader) -> list[r.TallyTotal]:
    """The running totals, less what unfinished problems have added to them."""
    progress, table = schema.progress.c, schema.tallies
    open_ = sa.select(progress.problem, progress.run).where(progress.phase != "finished")
    query = table.select().where(sa.tuple_(table.c.problem, table.c.run).in_(open_))
    with reader.snapshot() as connection:
        totals = {(t.run, t.iteration): msgspec.structs.asdict(t) for t in reader.rows(r.TallyTotal)}
        for tally in as_records(r.TallyRow, connection.execute(query)):
            total = totals[tally.run, tally.iteration]
            total["count"] -= 1
            for name in r.Counts.__struct_fields__:
                total[name] -= getattr(tally, name)
    return [r.TallyTotal(**total) for total in totals.values() if total["count"]]


def _each_problem(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """True of every row, but it lets SQLite seek by a key that begins with the problem."""
    return table.c.problem.in_(sa.select(schema.problems.c.problem))


def sample_tokens(reader: Reader, run: int) -> Columns:
    """For each problem, the tokens that one of a run's initial samples cost on average."""
    uses, calls = schema.uses, schema.calls
    tokens = sa.func.avg(calls.c.prompt_tokens + calls.c.completion_tokens).label("tokens")
    query = (
        sa.select(uses.c.problem, tokens)
        .join(calls, calls.c.id == uses.c.call)
        .where(_each_problem(uses), uses.c.run == run, uses.c.iteration == 0, uses.c.purpose == "sample")
        .group_by(uses.c.problem)
    )
    return _columns(reader, sa.select(query.subquery()))


def initial_answers(reader: Reader, run: int) -> Columns:
    """The members of a run's initial populations, by problem and slot."""
    particles, traces = schema.particles, schema.traces
    query = sa.select(particles.c.problem, particles.c.group, traces.c.answer, traces.c.correct).where(
        _each_problem(particles),
        particles.c.run == run,
        particles.c.iteration == 0,
        traces.c.problem == particles.c.problem,
        traces.c.trace == particles.c.trace,
    )
    ordered = query.order_by(particles.c.problem, particles.c.slot)
    return _columns(reader, sa.select(ordered.subquery()))


def questions(reader: Reader) -> Sequence[tuple[str, str, str | None]]:
    """Each problem's name, text and gold answer, in order."""
    problems, texts = schema.problems, schema.texts
    query = sa.select(problems.c.name, texts.c.body, problems.c.gold).join(
        texts, texts.c.id == problems.c.text
    )
    with reader.snapshot() as connection:
        return [
            (name, text, gold) for name, text, gold in connection.execute(query.order_by(problems.c.problem))
        ]


Side = tuple[int, str]  # a run, and one of its aggregators


class Disagreement(NamedTuple):
    problem: int
    runs: tuple[int, int]
    answers: tuple[str | None, str | None]
    correct: tuple[bool | None, bool | None]


def disagreements(reader: Reader, first: Side, second: Side) -> list[Disagreement]:
    """One is right and the other wrong or, without a gold answer, their answers are written differently."""
    a, b = schema.answers.alias(), schema.answers.alias()
    query = sa.select(a.c.problem, a.c.answer, b.c.answer, a.c.correct, b.c.correct).where(
        _each_problem(a),
        b.c.problem == a.c.problem,
        (a.c.correct != b.c.correct) | (a.c.correct.is_(None) & a.c.answer.is_distinct_from(b.c.answer)),
    )
    for answers, (run, aggregator) in ((a, first), (b, second)):
        query = query.where(answers.c.run == run, answers.c.aggregator == aggregator)
    with reader.snapshot() as connection:
        rows = connection.execute(query.order_by(a.c.problem))
        return [Disagreement(p, (first[0], second[0]), (x, y), (u, v)) for p, x, y, u, v in rows]
