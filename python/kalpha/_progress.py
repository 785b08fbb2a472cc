"""How long calls report."""

from collections.abc import Callable
from typing import NamedTuple

from ._errors import ArgumentError
from ._naming import public


@public
class Progress(NamedTuple):
    """What a ``progress`` function is called with, some times a second on the caller's thread. An exception from it stops the work."""

    done: int
    """Slices, frames or patterns."""
    total: int
    iteration: int | None = None
    """While a solver runs, how many iterations the slab in hand has had."""
    iterations: int | None = None
    residual: float | None = None
    """That slab's ``|Ax - p| / |p|``."""


Watcher = Callable[[Progress], object] | None
Relay = Callable[[int, int, tuple[int, int, float] | None], object] | None


def relay(progress: Watcher) -> Relay:
    if progress is None:
        return None
    if not callable(progress):
        raise ArgumentError("progress must be a function that takes a kalpha.Progress, such as print")
    return lambda done, total, iteration: progress(Progress(done, total, *(iteration or ())))
