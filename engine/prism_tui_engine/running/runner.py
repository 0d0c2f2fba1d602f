"""Working through an experiment's problems, as many at once as fill the limit on open calls."""

import asyncio
import time
from collections.abc import Callable, Mapping

from prism_tui_engine.backends.http.gauges import combine
from prism_tui_engine.running.problem_task import ProblemTask, RunContext
from prism_tui_engine.scheduling.dispatcher import Dispatcher
from prism_tui_engine.scheduling.look_ahead import LookAhead
from prism_tui_storage import presence
from prism_tui_storage.records import EngineStatusRow, Status
from prism_tui_storage.writer import Writer

Watch = Callable[[EngineStatusRow], None]

TICK = 0.05  # seconds between commits of decisions; replies are saved at once
BEAT = 1.0
OUTAGE = 3  # problems that fail in a row, with no reply between them, before the rest are left alone


class Runner:
    def __init__(self, context: RunContext, writer: Writer, dispatcher: Dispatcher, watch: Watch) -> None:
        self._context, self._watch = context, watch
        self._writer, self._dispatcher, self._limiter = writer, dispatcher, dispatcher.limiter
        self._finished = writer.finished_problems(len(context.plan.runs))
        self._active: dict[int, ProblemTask] = {}
        self._changed = asyncio.Event()
        self._limiter.listeners.append(self._changed.set)
        self._gauges: Mapping[str, float] = {}
        self._trouble, self._wanted = "", 0
        self._failures, self._replies_at_failure = 0, 0
        self._began, self._seconds_before = time.monotonic(), writer.engine_status.seconds
        self._done_before = self._done()
        self._stopping, self._admitted = asyncio.Event(), asyncio.Event()

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> tuple[Status, str]:
        """How it ended, and why if it is not finished."""
        duties = [self._work(), self._stopping.wait(), self._keep_time(), self._follow_gauges()]
        if self._context.look_ahead:
            duties.append(self._look_ahead(self._context.look_ahead))
        tasks = [asyncio.ensure_future(duty) for duty in duties]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._beat()
        for task in done:
            task.result()
        return self._ending()

    def _ending(self) -> tuple[Status, str]:
        total = len(self._context.plan.problems)
        if not (left := total - len(self._finished)):
            return "finished", ""
        summary = f"{left} of {total} problems are unfinished"
        if self._stopping.is_set():
            return "stopped", f"stopped: {summary}"
        if self._wanted:
            return "unfinished", f"{summary}, waiting for {self._wanted} calls that the journal does not hold"
        return "unfinished", f"{summary} after server trouble: {self._trouble}"

    async def _work(self) -> None:
        await self._read_gauges()
        if places := self._gauges.get("capacity"):
            self._limiter.capacity.stated(places)
        async with asyncio.TaskGroup() as group:
            for index in range(len(self._context.plan.problems)):
                if index in self._finished:
                    continue
                while not self._has_room():
                    self._changed.clear()
                    await self._changed.wait()
                if self._failures >= OUTAGE:
                    break
                self._active[index] = ProblemTask(self._context, index, self._changed.set)
                self._writer.forget_decisions(index)
                group.create_task(self._solve(index))
            self._admitted.set()

    async def _look_ahead(self, look_ahead: LookAhead) -> None:
        await self._admitted.wait()
        await look_ahead.run()

    def _has_room(self) -> bool:
        """A problem's demand is known only once it has missed the journal."""
        limit, newest = self._limiter.capacity.limit, next(reversed(self._active.values()), None)
        if self._limiter.paused or (newest and not newest.journal.missed):
            return False
        return self._dispatcher.demand < limit and len(self._active) < limit

    async def _solve(self, index: int) -> None:
        task = self._active[index]
        await task.run()
        del self._active[index]
        self._wanted += len(task.journal.wanted)
        if task.trouble is None:
            self._finished.add(index)
        elif not task.journal.wanted:
            in_a_row = self._dispatcher.replies == self._replies_at_failure
            self._failures = self._failures + 1 if in_a_row else 1
            self._trouble, self._replies_at_failure = task.trouble, self._dispatcher.replies
        self._changed.set()

    async def _keep_time(self) -> None:
        clock, last_beat = asyncio.get_running_loop().time, -BEAT
        while True:
            self._limiter.capacity.review()
            self._limiter.review()
            if beat := clock() - last_beat >= BEAT:
                last_beat = clock()
                self._obey()
                self._beat()
            self._writer.commit(index=beat)
            await asyncio.sleep(TICK)

    def _obey(self) -> None:
        """A pause lets open calls finish, and sends no more."""
        order = presence.standing_order(self._writer.path)
        self._limiter.paused = order == "pause"
        if order == "stop":
            self.stop()

    def _done(self) -> float:
        problems = len(self._finished) + sum(task.done for task in self._active.values())
        return problems / len(self._context.plan.problems)

    def _beat(self) -> None:
        done, seconds = self._done(), time.monotonic() - self._began
        gained = done - self._done_before
        self._writer.beat(
            status="paused" if self._limiter.paused else "running",
            done=done,
            seconds=self._seconds_before + seconds,
            seconds_left=seconds * (1 - done) / gained if gained > 0 else None,
            tokens_per_second=self._dispatcher.tokens_per_second(),
            gauges={**self._gauges, "open": self._limiter.open, "limit": self._limiter.capacity.limit},
        )
        self._watch(self._writer.engine_status)

    async def _read_gauges(self) -> None:
        backends = {id(route.backend): route.backend for route in (self._context.routes or {}).values()}
        readings = [await backend.gauges() for backend in backends.values()]
        self._gauges = combine(readings)

    async def _follow_gauges(self) -> None:
        while True:
            await asyncio.sleep(2 * BEAT)
            await self._read_gauges()
