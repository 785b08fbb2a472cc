"""A plan as a linear function of PyTorch.

The autograd function has the rules for derivatives and for ``vmap``. It computes through a custom operator, which tracers and compilers
can record. Both know a plan by its key, since a graph holds no Python objects.
"""

from collections.abc import Callable
from typing import Any

import torch

from ._errors import ArgumentError
from ._operators import PairedPlan, map_batch, plan_of, shapes


def _run(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
    result: torch.Tensor = map_batch(plan_of(key), values.detach(), makes_volume)
    return result


def _empty_result(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
    geometry = plan_of(key).geometry
    shape = geometry.volume_shape if makes_volume else geometry.projections_shape
    return values.new_empty((*values.shape[:-3], *shape), dtype=torch.float32)


def _custom_operator() -> Callable[[torch.Tensor, str, bool], torch.Tensor]:
    # A plan works on a stream of its own, which a CUDA graph cannot record.
    options: dict[str, Any] = (
        {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
    )
    operator = torch.library.custom_op("kalpha::linear", _run, mutates_args=(), **options)
    operator.register_fake(_empty_result)
    return operator  # type: ignore[no-any-return, unused-ignore]


_HAS_CUSTOM_OPERATORS = hasattr(torch.library, "custom_op")
_operator = _custom_operator() if _HAS_CUSTOM_OPERATORS else _run


class _Linear(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
        return _operator(values, key, makes_volume)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, context.key, context.makes_volume = inputs
        # The plan must live until the backward pass.
        context.plan = plan_of(context.key)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _linear(gradient, context.key, not context.makes_volume), None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: None) -> torch.Tensor:
        return _linear(tangent, context.key, context.makes_volume)

    @staticmethod
    def vmap(
        _: Any, axes: tuple[int, ...], values: torch.Tensor, key: str, makes_volume: bool
    ) -> tuple[torch.Tensor, int]:
        return _linear(values.movedim(axes[0], 0), key, makes_volume), 0


def _linear(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
    result: torch.Tensor = _Linear.apply(values, key, makes_volume)
    return result


if _HAS_CUSTOM_OPERATORS:
    torch.compiler.allow_in_graph(_linear)  # type: ignore[no-untyped-call, unused-ignore]


def differentiable(plan: PairedPlan, values: torch.Tensor, makes_volume: bool, is_2d: bool) -> torch.Tensor:
    """Maps a tensor with any batch axes in either direction."""
    if not isinstance(values, torch.Tensor):
        raise ArgumentError(f"give a tensor and then its plan, and not a {type(values).__name__}")
    plan._check_linear()
    whole, shape = shapes(plan.geometry, tuple(values.shape), makes_volume, is_2d)
    return _linear(values.reshape(whole), plan._key, makes_volume).reshape(shape)
