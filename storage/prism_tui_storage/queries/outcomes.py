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


def _each_problem(table: sa.FromClause, every: int = 1) -> sa.ColumnElement[bool]:
    """It lets SQLite seek by a key that begins with the problem. `every` takes evenly spaced ones."""
    problem = schema.problems.c.problem
    return table.c.problem.in_(sa.select(problem).where(problem % every == 0))


def _members(run: int, every: int, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    """A run's particles in order, each with its trace and any verification."""
    p, t, v = schema.particles, schema.traces, schema.verifications
    joined = p.join(t, (t.c.problem == p.c.problem) & (t.c.trace == p.c.trace)).outerjoin(
        v, (v.c.problem == p.c.problem) & (v.c.verification == p.c.verification)
    )
    query = sa.select(*columns).select_from(joined).where(_each_problem(p, every), p.c.run == run)
    return query.order_by(p.c.problem, p.c.iteration, p.c.slot)


def initial_samples(reader: Reader, run: int, *, scores: bool) -> Columns:
    """The members of a run's initial populations. With `scores`, their tokens include their verifiers'.

    An imported sample's prompt is unknown, and is not counted.
    """
    p, t, uses, calls = schema.particles.c, schema.traces.c, schema.uses.c, schema.calls.c

    def over_calls(value: sa.ColumnElement[Any], sample: bool) -> sa.ColumnElement[Any]:
        place = (uses[name] == p[name] for name in ("problem", "run", "iteration", "slot"))
        purpose = (uses.purpose == "sample") if sample else (uses.purpose != "sample")
        return sa.select(sa.func.sum(value)).where(*place, purpose, calls.id == uses.call).scalar_subquery()

    cost = sa.func.coalesce(calls.prompt_tokens, 0) + calls.completion_tokens
    tokens = over_calls(cost, True) + (sa.func.coalesce(over_calls(cost, False), 0) if scores else 0)
    score = schema.verifications.c.score if scores else sa.null().label("score")
    query = _members(run, 1, p.problem, p.slot, p.group, t.answer, t.correct, score, tokens.label("tokens"))
    return _columns(reader, sa.select(query.where(p.iteration == 0).subquery()))


def members(reader: Reader, run: int, every: int) -> Sequence[Sequence[Any]]:
    """Of all of a run's populations, as rows: JSON columns would round the scores."""
    p, t = schema.particles.c, schema.traces.c
    columns = (
        p.problem,
        p.iteration,
        p.group,
        sa.func.coalesce(schema.verifications.c.score, 0.0),
        t.text,
        t.correct,
    )
    with reader.snapshot() as connection:
        return connection.execute(_members(run, every, *columns)).all()


def charges(reader: Reader, run: int, every: int) -> Columns:
    """A method's tokens by problem, iteration and role. A call counts once, where it was first needed."""
    uses, calls = schema.uses.c, schema.calls.c
    firsts = (
        sa.select(uses.problem, uses.call, sa.func.min(uses.iteration).label("iteration"))
        .where(_each_problem(schema.uses, every), uses.run == run, uses.purpose != "aggregate")
        .group_by(uses.problem, uses.call)
        .subquery()
    )
    cost, keys = (
        calls.prompt_tokens + calls.completion_tokens,
        (firsts.c.problem, firsts.c.iteration, calls.role),
    )
    tokens = sa.case((sa.func.count(cost) == sa.func.count(), sa.func.sum(cost))).label("tokens")
    query = sa.select(*keys, tokens).where(calls.id == firsts.c.call).group_by(*keys).order_by(*keys)
    return _columns(reader, sa.select(query.subquery()))


def problem_names(reader: Reader) -> list[str]:
    query = sa.select(schema.problems.c.name).order_by(schema.problems.c.problem)
    return _columns(reader, sa.select(query.subquery()))["name"]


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
