"""How long calls report."""

from collections.abc import Callable
from dataclasses import dataclass

from ._errors import ArgumentError
from ._naming import public


@public
@dataclass(frozen=True, kw_only=True)
class Progress:
    """What a ``progress`` function is called with, some times a second on the caller's thread. An exception from it stops the work."""

    done: int
    """Slices, frames or patterns."""
    total: int
    """All that there are."""
    iteration: int | None = None
    """While a solver runs, how many iterations the slab in hand has had."""
    iterations: int | None = None
    """The most that it will have."""
    residual: float | None = None
    """That slab's ``|Ax - p| / |p|``."""


Watcher = Callable[[Progress], object] | None
Relay = Callable[[int, int, tuple[int, int, float] | None], object] | None


def relay(progress: Watcher) -> Relay:
    if progress is None:
        return None
    if not callable(progress):
        raise ArgumentError("progress must be a function that takes a kalpha.Progress, such as print")

    def tell(done: int, total: int, latest: tuple[int, int, float] | None) -> object:
        iteration, iterations, residual = latest or (None, None, None)
        return progress(
            Progress(done=done, total=total, iteration=iteration, iterations=iterations, residual=residual)
        )

    return tell
