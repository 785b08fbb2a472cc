"""A projector and its transpose as differentiable functions of PyTorch, to any order.

Axes before those of the geometry are a batch. Results are float32, and where the tensor was.
"""

from typing import Any

import torch

from ._errors import ArgumentError
from ._plans import Projector

__all__ = ["backproject", "project"]


class _Linear(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: Any, values: torch.Tensor, projector: Projector, is_forward: bool) -> torch.Tensor:
        context.projector = projector
        context.is_forward = is_forward
        apply = projector.forward if is_forward else projector.adjoint
        if values.ndim <= 3:
            result: torch.Tensor = apply(values)
            # A view of the result could not be changed in place.
            return result.clone() if values.ndim == 2 else result
        return torch.stack([_Linear.forward(context, one, projector, is_forward) for one in values])

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _Linear.apply(gradient, context.projector, not context.is_forward), None, None


def _apply(projector: Projector, values: torch.Tensor, is_forward: bool) -> torch.Tensor:
    if not isinstance(projector, Projector) or not isinstance(values, torch.Tensor) or values.numel() == 0:
        raise ArgumentError("give a tensor that is not empty, and then a kalpha.Projector")
    result: torch.Tensor = _Linear.apply(values, projector, is_forward)
    return result


def project(volume: torch.Tensor, projector: Projector) -> torch.Tensor:
    """From ``[..., z, y, x]`` to ``[..., view, row, column]``. Its gradient is `backproject`."""
    return _apply(projector, volume, True)


def backproject(projections: torch.Tensor, projector: Projector) -> torch.Tensor:
    """From ``[..., view, row, column]`` to ``[..., z, y, x]``, with no filter. Its gradient is `project`."""
    return _apply(projector, projections, False)
