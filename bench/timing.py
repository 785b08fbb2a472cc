"""The clock that the comparisons with peers share."""

import statistics
import time
from collections.abc import Callable

REPEATS = 11


def median_ms(run: Callable[[], object]) -> float:
    run()
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return 1e3 * statistics.median(seconds)
