import asyncio
import gc
import threading

import pytest

from prism_tui_engine.backends.local import loaded


@pytest.mark.parametrize("loop_outlives_it", [True, False])
def test_a_load_that_fails_after_ctrl_c_prints_nothing(caplog, loop_outlives_it):
    begun, given_up, threads = threading.Event(), threading.Event(), []

    def load():
        threads.append(threading.current_thread())
        begun.set()
        given_up.wait()
        raise OSError("the download broke")

    def fail():
        given_up.set()
        threads.pop().join()

    async def interrupted():
        waiting = asyncio.create_task(loaded("a model", load, lambda _: None))
        await asyncio.to_thread(begun.wait)
        waiting.cancel()
        await asyncio.wait([waiting])
        if loop_outlives_it:
            await asyncio.to_thread(fail)

    asyncio.run(interrupted())
    if not loop_outlives_it:
        fail()
    gc.collect()
    assert caplog.messages == []
