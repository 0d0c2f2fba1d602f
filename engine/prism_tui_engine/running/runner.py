"""Working through an experiment's problems, as many at once as fill the limit on open calls."""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from prism_tui_engine.core.calls import GIVEN_UP, BackendError
from prism_tui_engine.core.tasks import cancel_all
from prism_tui_engine.running.forecast import Forecast
from prism_tui_engine.running.monitor import Monitor, Watch
from prism_tui_engine.running.problem_task import ProblemTask, RunContext
from prism_tui_engine.running.trial import runs_to_try, try_verifier
from prism_tui_engine.scheduling.dispatcher import RETRIED, Dispatcher
from prism_tui_engine.scheduling.look_ahead import LookAhead
from prism_tui_storage import presence
from prism_tui_storage.live import Steer
from prism_tui_storage.queries.events import set_aside
from prism_tui_storage.records import EventRow, Status
from prism_tui_storage.writer import Writer

TICK = 0.05  # seconds between commits of decisions; replies are saved at once
SNAPSHOT = 0.2  # between looks at orders, and snapshots of up to 300 calls
BEAT = 1.0
OUTAGE = 3  # problems that fail in a row, with no reply between them, before the rest are left alone
_DRAINING = "stopping once the open calls have finished"
_CAPPED = "stopped at its cap, or too near it for another call (add a higher --cap-tokens or --cap-dollars)"


class Runner:
    def __init__(self, context: RunContext, writer: Writer, dispatcher: Dispatcher, watch: Watch) -> None:
        self._context, self._count = context, len(context.plan.problems)
        self._writer, self._dispatcher, self._limiter = writer, dispatcher, dispatcher.limiter
        self._finished = writer.finished_problems(len(context.plan.runs))
        self._aside = set_aside(writer.rows(EventRow))
        self._waiting = deque(index for index in range(self._count) if index not in self._finished)
        self._active: dict[int, ProblemTask] = {}
        self._forecast = Forecast(context.plan, dispatcher, self._active)
        self._monitor = Monitor(context.plan, writer, dispatcher, self._forecast, watch)
        self._changed = asyncio.Event()
        self._limiter.listeners.append(self._changed.set)
        self._error, self._wanted, self._order = "", 0, ""
        self._failures, self._replies_at_failure = 0, 0
        self._stopped = asyncio.get_running_loop().create_future()  # with the reason
        self._admitted, self._missed = asyncio.Event(), asyncio.Event()
        self._resumed = writer.engine_status.seconds > 0

    async def run(self, orders: Iterable[Steer] = ()) -> tuple[Status, str]:
        """How it ended, and why if it is not finished."""
        for order in orders:
            self._steer(order)
        self._limiter.affordable = self._monitor.affordable()
        duties = [self._admit(), self._keep_time(), self._follow_gauges(), self._forecast.keep_rehearsing()]
        if self._context.look_ahead:
            duties.append(self._look_ahead(self._context.look_ahead))
        if not self._resumed and self._context.routes:
            duties.append(self._try_verifiers())
        tasks = [asyncio.ensure_future(duty) for duty in duties]
        try:
            done, _ = await asyncio.wait([*tasks, self._stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await cancel_all(tasks)
            await self._context.apart.close()
            self._beat()
        for task in done:
            task.result()
        return self._ending()

    def _ending(self) -> tuple[Status, str]:
        if not (left := self._count - len(self._finished | self._aside)):
            return "finished", ""
        summary = f"{left} of {self._count} problems are unfinished"
        if self._stopped.done():
            return "stopped", f"{self._stopped.result()}: {summary}"
        if self._wanted:
            return "unfinished", f"{summary}, waiting for {self._wanted} calls that the journal does not hold"
        return "unfinished", f"{summary} after server trouble: {self._error}"

    async def _admit(self) -> None:
        await self._read_gauges()
        if places := self._monitor.gauges.get("capacity"):
            self._limiter.capacity.stated(places)
        async with asyncio.TaskGroup() as group:
            while self._active or (self._waiting and self._failures < OUTAGE):
                if self._waiting and self._failures < OUTAGE and self._has_room():
                    if (index := self._waiting.popleft()) in self._finished:
                        continue
                    self._writer.commit_journal()
                    self._active[index] = ProblemTask(
                        self._context, index, self._on_miss, aside=index in self._aside
                    )
                    self._writer.forget_decisions(index)
                    group.create_task(self._solve(index))
                    continue
                if not self._waiting:
                    self._admitted.set()
                self._changed.clear()
                await self._changed.wait()

    async def _look_ahead(self, look_ahead: LookAhead) -> None:
        await self._admitted.wait()
        await look_ahead.run()

    def _on_miss(self) -> None:
        self._missed.set()
        self._changed.set()

    async def _try_verifiers(self) -> None:
        """Beside the work, and only if there is any. A server's trouble is left to the problems to report."""
        await self._missed.wait()
        plan = self._context.plan
        for run in runs_to_try(plan):
            with suppress(BackendError):
                result = await try_verifier(plan, run, partial(self._context.call_apart, run))
                if not result.passed:
                    self._writer.warn(result.text)
        await asyncio.Event().wait()

    def _has_room(self) -> bool:
        """A problem's demand is known only once it has missed the journal."""
        limit, newest = max(1, self._limiter.limit), next(reversed(self._active.values()), None)
        if self._limiter.paused or (newest and not newest.journal.missed) or self._waiting[0] in self._active:
            return False
        return self._dispatcher.demand < limit and len(self._active) < limit

    async def _solve(self, index: int) -> None:
        task = self._active[index]
        await task.run()
        del self._active[index]
        self._changed.set()
        if task.error is None:
            self._finished.add(index)
        elif task.aside:
            return
        elif task.journal.wanted:
            self._wanted += len(task.journal.wanted)
        else:
            in_a_row = self._dispatcher.replies == self._replies_at_failure
            self._failures = self._failures + 1 if in_a_row else 1
            self._error, self._replies_at_failure = task.error, self._dispatcher.replies

    async def _keep_time(self) -> None:
        clock, next_beat, next_snapshot = asyncio.get_running_loop().time, 0.0, 0.0
        while True:
            self._dispatcher.review()
            if clock() >= next_snapshot:
                next_snapshot = clock() + SNAPSHOT * max(1, self._limiter.open / 300)
                self._forecast.count()
                self._obey()
                self._monitor.publish()
            if beat := clock() >= next_beat:
                next_beat = clock() + BEAT
                self._beat()
            self._writer.commit(index=beat)
            await asyncio.sleep(TICK)

    def _obey(self) -> None:
        """A pause lets open calls finish, and sends no more. So does a cap that is near."""
        for order in self._monitor.publisher.take_orders():
            self._steer(order)
        self._order = presence.standing_order(self._writer.path)
        self._limiter.paused, self._limiter.affordable = bool(self._order), self._monitor.affordable()
        flights, affordable = self._dispatcher.flights, self._limiter.affordable
        idle = not any(flight.draft and flight.needed for flight in flights)
        if self._stopped.done():
            return
        if self._order == "stop" or (self._order == "drain" and idle):
            self._stopped.set_result("stopped")
        elif flights and (not affordable or (affordable < 1 and idle)):
            self._stopped.set_result(_CAPPED)

    def _steer(self, order: Steer) -> None:
        """An order for a call that has ended, or for a problem that is finished, is too late."""
        action, target = order.action, order.target
        if action in ("retry", "give-up"):
            for flight in self._dispatcher.flights:
                if target in (flight.id, *flight.earlier):
                    flight.steer(RETRIED if action == "retry" else GIVEN_UP)
        elif target not in range(self._count) or target in self._finished:
            return
        elif action == "set-aside" and target not in self._aside:
            self._aside.add(target)
            self._writer.add_event(target, "set-aside")
            if task := self._active.get(target):
                task.set_aside()
            elif target not in self._waiting:  # it failed, and must be marked
                self._waiting.append(target)
        elif action == "restore" and target in self._aside:
            self._aside.remove(target)
            self._writer.add_event(target, "restored")
            if target not in self._waiting:
                self._waiting.appendleft(target)
        self._changed.set()

    def _beat(self) -> None:
        self._forecast.count()
        self._forecast.project(max(1, self._count - len(self._waiting)), len(self._waiting))
        done = len(self._finished | self._aside) + sum(
            task.done for task in self._active.values() if not task.aside
        )
        self._monitor.beat(done / self._count, _DRAINING if self._order == "drain" else "")

    async def _read_gauges(self) -> None:
        await self._monitor.read_gauges({route.backend for route in (self._context.routes or {}).values()})

    async def _follow_gauges(self) -> None:
        while True:
            await asyncio.sleep(2 * BEAT)
            await self._read_gauges()
