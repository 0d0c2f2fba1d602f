"""One run's work on one problem, in memory: what the engine writes and what a screen reads."""

from collections import defaultdict
from dataclasses import dataclass, field

from prism_tui_storage import records as r


@dataclass
class History:
    """Keyed by iteration, then slot. While a run is live, the newest population has gaps."""

    problem: int
    run: int
    traces: dict[int, r.TraceRow] = field(default_factory=dict)  # shared with the problem's other runs
    verifications: dict[int, r.VerificationRow] = field(default_factory=dict)  # likewise
    particles: dict[int, dict[int, r.ParticleRow]] = field(default_factory=lambda: defaultdict(dict))
    moves: dict[int, dict[int, r.MoveRow]] = field(default_factory=lambda: defaultdict(dict))
    arbitrations: dict[int, r.ArbitrationRow] = field(default_factory=dict)
    resamples: dict[int, r.ResampleRow] = field(default_factory=dict)
    tallies: dict[int, r.TallyRow] = field(default_factory=dict)  # only of complete populations
    answers: dict[str, r.AnswerRow] = field(default_factory=dict)
    failures: set[int] = field(default_factory=set)  # this run's failed verifications
    begun: int = 0  # for a viewer: an iteration that is under way, and may have no rows yet

    def add(self, row: r.Row) -> None:
        """A verification must be added before the rows that refer to it."""
        match row:
            case r.ParticleRow():
                self.particles[row.iteration][row.slot] = row
                self._note_failure(row.verification)
            case r.MoveRow():
                self.moves[row.iteration][row.slot] = row
                self._note_failure(row.proposal_verification)
            case r.TraceRow():
                self.traces[row.trace] = row
            case r.VerificationRow():
                self.verifications[row.verification] = row
            case r.ArbitrationRow():
                self.arbitrations[row.iteration] = row
            case r.ResampleRow():
                self.resamples[row.iteration] = row
            case r.TallyRow():
                self.tallies[row.iteration] = row
            case r.AnswerRow():
                self.answers[row.aggregator] = row

    def lacks(self, row: r.Row) -> str:
        """The trace or verification that a row refers to and that is not here, or blank."""
        match row:
            case r.ParticleRow():
                trace, verification = row.trace, row.verification
            case r.MoveRow(proposal=int(trace)):
                verification = row.proposal_verification
            case _:
                return ""
        if trace not in self.traces:
            return f"trace {trace}"
        missing = verification is not None and verification not in self.verifications
        return f"verification {verification}" if missing else ""

    def _note_failure(self, verification: int | None) -> None:
        if verification is not None and self.verifications[verification].verdict == "failed":
            self.failures.add(verification)

    def population(self, iteration: int) -> list[r.ParticleRow]:
        """Its members so far, in slot order."""
        members = self.particles.get(iteration, {})
        return [members[slot] for slot in sorted(members)]

    def verification(self, particle: r.ParticleRow) -> r.VerificationRow | None:
        return None if particle.verification is None else self.verifications[particle.verification]

    def score(self, particle: r.ParticleRow) -> float | None:
        """The raw score, before any clamp."""
        verification = self.verification(particle)
        return verification.score if verification else None

    def correct(self, particle: r.ParticleRow) -> bool | None:
        return self.traces[particle.trace].correct
