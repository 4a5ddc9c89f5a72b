"""Letting Ctrl-C through while a kernel runs, which Python alone cannot interrupt."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
from numpy.typing import NDArray

from metagrove.parallel import stop_if_abandoned

_BRIEF = 1e8  # operations, of about a nanosecond each
_GLANCE = 0.05  # seconds


def interruptible(call: Callable[[], None], stop: NDArray[np.uint8], operations: float) -> None:
    """Run a kernel that gives up once `stop[0]` is set. A long one gets a thread of its own."""
    stop_if_abandoned()
    if operations < _BRIEF:
        return call()
    with ThreadPoolExecutor(1) as pool:
        try:
            running = pool.submit(call)
            while not wait([running], _GLANCE).done:
                stop_if_abandoned()
        except BaseException:
            stop[0] = 1
            raise
    return running.result()
