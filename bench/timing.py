"""The clock that the comparisons with peers share."""

import statistics
import time
from collections.abc import Callable

REPEATS = 11


def median_ms(run: Callable[[], object], repeats: int = REPEATS) -> float:
    run()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - started)
    return 1e3 * statistics.median(seconds)
