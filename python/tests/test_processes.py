"""Threads, Ctrl-C and forks."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from samples import ENDLESS, SHARPEN, assert_close, in_new_process, noise, sharpened

import tintype

PRELUDE = f"""
        import os, signal, sys, threading, time, tintype
        endless, sharpen = tintype.compile({ENDLESS!r}), tintype.compile({SHARPEN!r})
"""


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_threads_share_a_pipeline(backend: Any) -> None:
    sharpen = tintype.compile(SHARPEN, backend=backend)

    def check(turn: int) -> None:
        img = noise(9 + turn % 2, 12) + turn
        assert_close(sharpen(img, amount=turn / 8), sharpened(img, turn / 8))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(40)))


@pytest.mark.parametrize("backend", ["cpu", "vulkan"])
def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_run(backend: str) -> None:
    """The timer's thread sends the signal, which it could not do if the run held the GIL."""
    printed = in_new_process(f"""{PRELUDE}
        endless = endless.with_options(backend={backend!r})
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endless([0.0] * 100, rounds=2)
        threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
        try:
            endless([0.0] * 100)
        except KeyboardInterrupt:
            print("stopped", endless([0.0], rounds=2))
    """)
    assert printed == "stopped [0.]\n"


def test_a_fork_runs_on_the_cpu_and_is_refused_the_gpu() -> None:
    printed = in_new_process(f"""{PRELUDE}
        on_gpu, on_cpu = (sharpen.with_options(backend=backend) for backend in ("vulkan", "cpu"))
        on_gpu([[1]]), on_cpu([[1]])
        if os.fork() == 0:
            print(on_cpu([[2]]))
            try:
                on_gpu([[2]])
            except tintype.DeviceError as error:
                print("fork" in error.message, "spawn" in str(error))
            sys.exit()
        print(os.wait()[1], on_gpu([[3]]))
    """)
    assert printed.splitlines() == ["[[2.]]", "True True", "0 [[3.]]"]


def test_a_fork_in_the_middle_of_a_run_is_refused_that_pipeline() -> None:
    printed = in_new_process(f"""{PRELUDE}
        endless = endless.with_options(backend="cpu")
        endless([0.0], rounds=2)
        threading.Thread(target=endless, args=[[0.0]], daemon=True).start()
        while time.sleep(0.2) is None:
            if os.fork() == 0:
                try:
                    endless([0.0], rounds=2)
                except tintype.DeviceError as error:
                    print("another thread" in error.message, flush=True)
                    os._exit(0)
                os._exit(1)
            if os.wait()[1] == 0:
                break
    """)
    assert printed == "True\n"
