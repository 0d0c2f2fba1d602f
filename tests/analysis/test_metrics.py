from pytest import approx

from prism_tui.analysis import metrics
from prism_tui.analysis.report.build import build_report
from prism_tui.samples import samples_folder
from prism_tui_storage.queries.overview import overview
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import Counts, TallyTotal


def test_nothing_counted_is_unknown_and_not_zero():
    rates = (metrics.pop_acc, metrics.oracle, metrics.mean_score, metrics.ess_share, metrics.failure_rate)
    rates += (metrics.resampling_rate, metrics.dominance, metrics.acceptance, metrics.downhill_acceptance)
    assert {rate(Counts(particles=10)) for rate in rates} == {None}


def test_proposals_split_five_ways_and_no_ops_are_not_tested():
    counts = Counts(uphill=4, tie=1, downhill=1, rejected=2, no_ops=2)
    assert metrics.acceptance(counts) == approx((0.4, 0.1, 0.1, 0.2, 0.2))
    assert (metrics.acceptance_rate(counts), metrics.no_op_rate(counts)) == (0.75, 0.2)
    assert metrics.acceptance(Counts(rewritten=8, no_ops=2)) is None


def test_a_total_gives_means_per_population():
    total = TallyTotal(run=1, iteration=1, count=4, answers=10, founders=6, scored=40, score_sum=10, failed=2)
    assert (metrics.distinct_answers(total), metrics.founders(total)) == (2.5, 1.5)
    assert (metrics.mean_score(total), metrics.failure_rate(total)) == (0.25, 0.05)


def test_the_dashboards_running_totals_give_the_reports_figures():
    reader = Reader(samples_folder() / "demo.db")
    (summary, *_), shown = build_report([reader]).datasets[0].methods, overview(reader, reader.runs[0])
    assert [each.mean for each in summary.pop_acc] == approx([*map(metrics.pop_acc, shown.tallies)])
    assert summary.oracle.mean == approx(metrics.oracle(shown.tallies[-1]))
    assert summary.results[0].accuracy.mean == approx(metrics.accuracy(shown.answers[0]))
