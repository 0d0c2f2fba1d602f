"""Why a slot holds what it does, and what became of it."""

from prism_tui.analysis.population.lineage import Cell
from prism_tui.analysis.why.iteration import comparator_verdict, resample_decision
from prism_tui.analysis.why.problem_view import ProblemView, Why, reasons
from prism_tui.analysis.why.score import explain_score, objection
from prism_tui.text.words import MOVES, counted, listed, number, numbered
from prism_tui_engine.core.smc import EPSILON, ROUNDING
from prism_tui_storage.records import NO_SLOT, MoveRow

_KINDS = {"extend": "Extending its parent", "refine": "A refinement", "explore": "A fresh attempt"}


def explain_particle(view: ProblemView, t: int, slot: int) -> Why:
    cell = view.lineage.cell(t, slot)
    found = reasons(
        origin=_origin(view, cell),
        move=_move(view, cell),
        score=_score(view, cell),
        clamp=_clamp(view, cell),
        fate=_fate(view, cell),
    )
    title = view.described(cell).replace(f"slot {slot}", f"Slot {slot} at t{t}", 1)
    return Why(title, found or reasons(origin="Its particle has not arrived yet."))


def _origin(view: ProblemView, cell: Cell) -> str:
    if view.imported:
        return "It was imported, and the file does not say what it was written from."
    if cell.iteration == 0:
        return "It belongs to the initial population." if cell.particle else ""
    if not cell.cloned or not (parent := view.lineage.parent(cell)):
        return ""
    if cell.iteration not in view.history.resamples:
        how = "The method wrote it from" if cell.proposal else "The method gave this slot a copy of"
        return f"{how} {view.described(parent)}."
    before = view.lineage.cell(cell.iteration - 1, cell.slot)
    ousted = f", in place of {view.described(before)}" if before.particle else ""
    return f"{resample_decision(view, cell.iteration)} It is a copy of {view.described(parent)}{ousted}."


def _move(view: ProblemView, cell: Cell) -> str:
    if (move := cell.move) is None:
        return "Its proposal is awaited." if view.awaits_proposal(cell.position) else ""
    if move.proposal is None:
        if move.score is not None and move.score >= 1:
            return "It scored 1, so it got no proposal."
        finished = ", being finished" if view.run.traits.stepwise else ""
        return f"It was carried over with no proposal{finished}."
    if move.kind == "no-op":
        return "The proposal was cut off or gave no answer, so the parent stayed."
    if move.kind == "denoise":
        return f"Denoising went on from its parent, and gave {view.answer(move.proposal)}."
    kind = _KINDS.get(move.kind, f"A move of the kind {move.kind}")
    if move.kind == "explore" and move.explore_u is not None and (eta := view.method_setting("eta")):
        kind += f" (drawn by {number(move.explore_u, eta)} < η = {eta:g})"
    seen = f", which also saw {numbered('slot', move.sources)}," if move.sources else ""
    gave = f"{kind}{seen} gave {view.answer(move.proposal)}"
    if move.probability is None:
        return f"{gave}, taken with no test." if cell.particle else f"{gave}, which is not scored yet."
    return f"{gave}, {_test(view, cell, move)}"


def _test(view: ProblemView, cell: Cell, move: MoveRow) -> str:
    old, new, chance = move.score or 0.0, move.proposal_score or 0.0, move.probability or 0.0
    parent = view.lineage.parent(cell)
    clamped = "clamped " if parent and parent.clamp is not None else ""
    text = f"scoring {number(new, old)} against the parent's {clamped}{number(old, new)}."
    odds = f"p = {number(chance, move.u or 1)}"
    if chance < 1 - ROUNDING and (t_smc := view.method_setting("t_smc")):
        odds = f"p = ({number(max(new, EPSILON))}/{number(old)})^(1/{t_smc:g}) = {odds[4:]}"
    if move.u is None:
        return f"{text} So {odds}, and the draw is still to come."
    result = MOVES.get(cell.outcome or "", "rejected")
    test = f"So {odds}"
    if chance < 1:
        test += f", and u = {number(move.u, chance)} {'<' if move.u < chance else '≥'} p"
    if view.overrule(cell.iteration, cell.slot, "accept"):
        result = f"{result}, because this fork overruled the test"
    check = None if move.accepted else view.check(move.proposal_verification)
    against = check and objection(view, check)
    return f"{text} {test}: {result}." + (f" In the proposal, {against}." if against else "")


def _score(view: ProblemView, cell: Cell) -> str:
    if cell.particle is None:
        return ""
    at = view.verified_at(cell)
    text = explain_score(view, cell.particle.verification, at)
    if text and at != cell.position:
        return f"{text} The trace dates from t{at.iteration}, slot {at.slot}."
    return text


def _clamp(view: ProblemView, cell: Cell) -> str:
    if cell.clamp is None or (t := cell.iteration + 1) not in view.history.arbitrations:
        return ""
    verdict = comparator_verdict(view, t)
    return f"Its answer lost the arbitration at t{t}: {verdict}. It was held to {number(cell.clamp)}."


def _fate(view: ProblemView, cell: Cell) -> str:
    t = cell.iteration + 1
    if cell.iteration == view.lineage.last:
        picks = [name for name, pick in view.history.answers.items() if pick.slot == cell.slot]
        return f"It stands for the answer that {listed(picks)} chose." if picks else ""
    if cell.offspring is None:
        return ""
    resample = view.history.resamples.get(t)
    places = numbered("slot", cell.offspring)
    if resample is None or not resample.resampled:
        if cell.dropped:
            readers = [m.slot for m in view.history.moves.get(t, {}).values() if cell.slot in m.sources]
            seen = f", but {numbered('slot', readers)} saw it" if readers else ""
            return f"Its line ends here{seen}."
        return f"At t{t} it is the parent of {places}." if cell.offspring != (cell.slot,) else ""
    drawn = resample.drawn.count(cell.slot)
    if resample.u is None or (expected := view.lineage.expected_copies(cell.iteration, cell.slot)) is None:
        if cell.dropped:
            return f"Its score was not among the best, so it was pruned at t{t}."
        return f"Its score was among the best, so at t{t} it went on in {places}."
    weight = cell.particle.weight or 0.0 if cell.particle else 0.0
    text = (
        f"Its weight of {number(weight)} was worth {number(expected)} copies in the resample at t{t}, "
        f"and u = {number(resample.u)} gave it {drawn or 'none'}."
    )
    if view.overrule(t, NO_SLOT, "resample"):
        text += " This fork forced that resample."
    if cell.capped:
        text += f" The clone cap took away {cell.capped}."
    elif len(cell.offspring) > drawn:
        text += f" It won {counted(len(cell.offspring) - drawn, 'slot')} that the clone cap had freed."
    return f"{text} It was dropped." if cell.dropped else f"{text} It went on in {places}."
