"""Projection, backprojection, FBP and FDK as differentiable functions of PyTorch, to any order.

They work under ``vmap``, ``torch.func`` and ``torch.compile``. Axes before those of the geometry are a batch. If the geometry has a single
row, its axis may be left out. With `is_2d` it must be, so that a single channel is not taken for that axis.

The arithmetic and the results are float32, and the results are where the tensor was.
"""

import torch

from ._autograd import differentiable
from ._errors import ArgumentError
from ._operators import PairedPlan, Transpose
from ._plans import Projector, ReconPlan

__all__ = ["Operator", "backproject", "project", "reconstruct"]


def _checked(plan: PairedPlan, kind: type) -> PairedPlan:
    if not isinstance(plan, kind):
        raise ArgumentError(f"give a tensor, and then a kalpha.{kind.__name__}")
    return plan


def project(volume: torch.Tensor, projector: Projector, *, is_2d: bool = False) -> torch.Tensor:
    """From ``[..., z, y, x]`` to ``[..., view, row, column]``. Its gradient is `backproject`."""
    return differentiable(_checked(projector, Projector), volume, False, is_2d)


def backproject(projections: torch.Tensor, projector: Projector, *, is_2d: bool = False) -> torch.Tensor:
    """From ``[..., view, row, column]`` to ``[..., z, y, x]``, with no filter. Its gradient is `project`."""
    return differentiable(_checked(projector, Projector), projections, True, is_2d)


def reconstruct(projections: torch.Tensor, plan: ReconPlan, *, is_2d: bool = False) -> torch.Tensor:
    """From ``[..., view, row, column]`` to ``[..., z, y, x]``, by a plan of ``"fourier"`` or ``"fbp"``.

    The values are those of `ReconPlan.run`, and the gradient is their exact transpose, ``plan.T``.
    """
    return differentiable(_checked(plan, ReconPlan), projections, True, is_2d)


class Operator(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A `Projector`, a `ReconPlan` or the ``T`` of either, as a layer without parameters.

    With a geometry of one row, it is by default 2D: it maps between ``[batch, channel, y, x]`` and ``[batch, channel, view, column]``.
    Otherwise it maps between ``[batch, channel, z, y, x]`` and ``[batch, channel, view, row, column]``. The plan stays on its own
    device, whatever ``to`` is called with.
    """

    def __init__(self, plan: Projector | ReconPlan | Transpose, *, is_2d: bool | None = None) -> None:
        super().__init__()
        own = plan.T if isinstance(plan, Transpose) else plan
        if not isinstance(own, PairedPlan):
            raise ArgumentError(
                f"give a kalpha.Projector or a kalpha.ReconPlan, and not a {type(plan).__name__}"
            )
        own._check_linear()
        self.plan = own
        self._is_transposed = isinstance(plan, Transpose)
        has_one_row = own.geometry.projections_shape[1] == own.geometry.volume_shape[0] == 1
        self._is_2d = has_one_row if is_2d is None else is_2d

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """Applies the operator."""
        return differentiable(self.plan, values, self.plan._makes_volume != self._is_transposed, self._is_2d)

    def T(self, values: torch.Tensor) -> torch.Tensor:
        """Applies the operator's transpose."""
        return differentiable(self.plan, values, self.plan._makes_volume == self._is_transposed, self._is_2d)

    def norm(self) -> float:
        """The operator's largest singular value."""
        return self.plan.norm()

    def extra_repr(self) -> str:
        return repr(self.plan.T if self._is_transposed else self.plan)
