"""A plan as a linear function of PyTorch. Eager code calls it as an autograd function, and compiled code as a custom operator."""

from typing import Any

import torch

from ._errors import ArgumentError
from ._operators import PLANS, PairedPlan, map_batch, shapes


def _run(values: torch.Tensor, plan: PairedPlan, makes_volume: bool) -> torch.Tensor:
    result: torch.Tensor = map_batch(plan, values.detach(), makes_volume)
    return result


class _Linear(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(values: torch.Tensor, plan: PairedPlan, makes_volume: bool) -> torch.Tensor:
        return _run(values, plan, makes_volume)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, context.plan, context.makes_volume = inputs

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _Linear.apply(gradient, context.plan, not context.makes_volume), None, None

    @staticmethod
    def jvp(context: Any, tangent: torch.Tensor, *_: None) -> Any:
        return _Linear.apply(tangent, context.plan, context.makes_volume)

    @staticmethod
    def vmap(
        _: Any, axes: tuple[int, ...], values: torch.Tensor, plan: PairedPlan, makes_volume: bool
    ) -> tuple[Any, int]:
        return _Linear.apply(values.movedim(axes[0], 0), plan, makes_volume), 0


def _plan(key: str) -> PairedPlan:
    if key not in PLANS:
        raise ArgumentError(
            "the plan of a compiled function has been freed. Keep it for as long as the function is used"
        )
    return PLANS[key]


def _register_operator() -> None:
    @torch.library.custom_op("kalpha::linear", mutates_args=())  # type: ignore[untyped-decorator, unused-ignore]
    def linear(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
        return _run(values, _plan(key), makes_volume)

    def empty_result(values: torch.Tensor, key: str, makes_volume: bool) -> torch.Tensor:
        geometry = _plan(key).geometry
        shape = geometry.volume_shape if makes_volume else geometry.projections_shape
        return values.new_empty((*values.shape[:-3], *shape), dtype=torch.float32)

    def remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        _, ctx.key, ctx.makes_volume = inputs

    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        transposed: torch.Tensor = linear(gradient, ctx.key, not ctx.makes_volume)
        return transposed, None, None

    def batched(
        _: Any, axes: tuple[int, ...], values: torch.Tensor, key: str, makes_volume: bool
    ) -> tuple[Any, int]:
        return linear(values.movedim(axes[0], 0), key, makes_volume), 0

    linear.register_fake(empty_result)
    linear.register_autograd(backward, setup_context=remember)
    linear.register_vmap(batched)


# Before PyTorch 2.5, a compiled function pauses at each plan.
_HAS_OPERATOR = hasattr(torch.library, "register_vmap")
if _HAS_OPERATOR:
    _register_operator()


def differentiable(plan: PairedPlan, values: torch.Tensor, makes_volume: bool, is_2d: bool) -> torch.Tensor:
    """Maps a tensor with any batch axes in either direction."""
    if not isinstance(values, torch.Tensor):
        raise ArgumentError(f"give a tensor and then its plan, and not a {type(values).__name__}")
    plan._check_linear()
    whole, shape = shapes(plan.geometry, tuple(values.shape), makes_volume, is_2d)
    result: torch.Tensor
    if _HAS_OPERATOR and torch.compiler.is_compiling():
        result = torch.ops.kalpha.linear(values.reshape(whole), plan._key, makes_volume)
    else:
        result = _Linear.apply(values.reshape(whole), plan, makes_volume)
    return result.reshape(shape)
