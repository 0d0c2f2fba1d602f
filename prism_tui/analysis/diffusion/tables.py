"""The diagnosis as tables."""

import re

from prism_tui.analysis.diffusion.diagnosis import Diagnosis, Signal
from prism_tui.analysis.intervals import interval
from prism_tui.text.table import Table, number, percent


def diagnosis_tables(diagnosis: Diagnosis) -> list[Table]:
    tables = [cost_table(diagnosis), pools_table(diagnosis), passes_table(diagnosis)]
    for signal in diagnosis.signals:
        tables += [auc_table(signal), cuts_table(signal)]
    return [table for table in tables if table.rows]


def cost_table(diagnosis: Diagnosis) -> Table:
    rows = [
        (
            f"{pool.name}, {pool.aggregator}",
            number(pool.passes, ",.0f"),
            number(pool.seconds, ".3g"),
            interval(pool.accuracy),
            interval(pool.lead, "+.1f"),
        )
        for pool in diagnosis.pools
    ]
    notes = (
        "Passes and seconds are per problem, the scorer's included. A call's seconds are its share of its "
        "batch's wall-clock time.",
    )
    header = ("method", "passes", "seconds", "accuracy, %", "less rerank's")
    return Table("diffusion-cost", "Diffusion methods at their cost", header, rows, notes)


def pools_table(diagnosis: Diagnosis) -> Table:
    rows = [
        (
            pool.name,
            number(pool.distinct_answers),
            percent(pool.oracle.mean if pool.oracle else None),
            interval(pool.pool_damage),
            interval(pool.selection_error),
        )
        for pool in diagnosis.pools
    ]
    notes = (
        "The oracle is right if the last pool holds a right answer. Pool damage is rerank's oracle less this "
        "one. Selection error is this oracle less the accuracy.",
    )
    header = ("method", "answers", "oracle", "pool damage", "selection error")
    return Table("diffusion-pools", "Pool damage against selection error, in points", header, rows, notes)


def passes_table(diagnosis: Diagnosis) -> Table:
    rows = [
        (point.name, point.aggregator, str(point.width), f"{point.passes:,.0f}", interval(point.accuracy))
        for point in diagnosis.points
    ]
    notes = ("A narrower rerank takes the first samples of the whole one.",)
    header = ("method", "aggregator", "width", "passes", "accuracy, %")
    return Table("diffusion-passes", "Accuracy against forward passes", header, rows, notes, labels=2)


def auc_table(signal: Signal) -> Table:
    rows = [
        (
            scorer,
            percent(band.mask_ratio, ".0f"),
            f"{band.snapshots:,}",
            number(band.auc),
            number(band.within_auc),
        )
        for scorer, bands in (("PRM", signal.prm), ("final scorer", signal.final_scorer))
        for band in bands
    ]
    notes = ("A cut compares only the samples of one problem, so the last column is what guidance lives on.",)
    header = ("scorer", "masked, %", "snapshots", "ROC-AUC", "within a problem")
    return Table(
        _name("auc", signal), f"ROC-AUC by mask ratio, on {signal.name}'s samples", header, rows, notes
    )


def cuts_table(signal: Signal) -> Table:
    keeps = list(dict.fromkeys(cut.keep for cut in signal.cuts))
    stages = [signal.cuts[k : k + len(keeps)] for k in range(0, len(signal.cuts), len(keeps) or 1)]
    rows = [
        (percent(cuts[0].mask_ratio, ".0f"), *(f"{percent(c.risk)} ({percent(c.blind_risk)})" for c in cuts))
        for cuts in stages
    ]
    notes = [
        f"Of the {cut.problems:,} pools of {signal.name} that end with a right sample, the percentage "
        "in which the PRM's best M snapshots all end wrong. In brackets: M kept at random."
        for cut in signal.cuts[:1]
    ]
    header = ("masked, %", *(f"top-{keep}" for keep in keeps))
    return Table(_name("cuts", signal), "Risk that a cut removes every right lineage", header, rows, notes, 0)


def _name(kind: str, signal: Signal) -> str:
    """It names a file, and a run's name is the user's text."""
    return "-".join(["diffusion", kind, *re.findall(r"\w+", signal.name)[1:]])
