"""Plans as linear operators, in NumPy and in PyTorch, and the geometries that they are made for."""

import copy
import pickle

import kalpha
import numpy as np
import pytest
from conftest import distance, needs, needs_gpu

TURN = np.linspace(0, 2 * np.pi, 12, endpoint=False)
CONE = {"source_axis": "40mm", "source_detector": "90mm", "pixel_size": "1mm"}
GEOMETRIES = {
    "parallel": kalpha.ParallelBeam(TURN / 2, 9, center=3.7),
    "fan": kalpha.FanBeam(TURN, 9, 2, axis_offset="0.3mm", size=(6, 7), offset=(1e-4, 2e-4), **CONE),
    "cone": kalpha.ConeBeam(TURN, 8, 5, center_row=1.5, tilt=0.01, detector_yaw=0.02, slices=4, **CONE),
    "lamino": kalpha.ParallelBeam(TURN, 8, 6, lamino=0.4, slices=3),
    "helix": kalpha.ConeBeam(np.tile(TURN, 2), 8, 5, feed="1.5mm", axis_offset="0.2mm", **CONE),
}
RANDOM = np.random.default_rng(5)


def plans(name, **keywords):
    geometry = GEOMETRIES[name]
    method = "fourier" if name == "parallel" else "fbp"
    return [kalpha.Projector(geometry, **keywords), kalpha.ReconPlan(geometry, method=method, **keywords)]


def source_shape(plan):
    return (
        plan.geometry.volume_shape if isinstance(plan, kalpha.Projector) else plan.geometry.projections_shape
    )


def matrix(operator, shape):
    count = np.prod(shape)
    return operator(np.eye(count).reshape(count, *shape)).reshape(count, -1).T


@pytest.mark.parametrize("name", ["parallel", "fan", "cone", "lamino"])
@pytest.mark.filterwarnings("ignore")
def test_a_plan_has_a_transpose_and_a_norm_and_takes_batches(name, device):
    for plan in plans(name, device=device):
        values = RANDOM.random((2, 3, *source_shape(plan)))
        one = plan.forward(values[1, 2]) if isinstance(plan, kalpha.Projector) else plan.run(values[1, 2])
        assert distance((plan @ values)[1, 2], one) < 1e-5
        forward = matrix(plan, source_shape(plan))
        assert distance(matrix(plan.T, one.shape), forward.T) < 1e-4
        assert plan.T.norm() == pytest.approx(np.linalg.norm(forward, 2), rel=1e-3)
        assert plan.T.T is plan


@pytest.mark.parametrize("name", GEOMETRIES)
def test_parameters_vectors_and_subsets_give_the_same_rays(name):
    geometry = GEOMETRIES[name]
    volume = RANDOM.random(geometry.volume_shape)
    expected = kalpha.project(volume, geometry)
    parameters = geometry.parameters
    of_volume = {
        key: parameters[key]
        for key in parameters.keys() & {"columns", "rows", "size", "slices", "voxel_size", "offset"}
    }
    of_vectors = type(geometry)(geometry.vectors, **of_volume)
    for same in [type(geometry)(**parameters), of_vectors]:
        assert distance(kalpha.project(volume, same), expected) < 1e-5
    for whole in [geometry, of_vectors]:
        for views in [slice(1, 8, 3), [9, 2], np.arange(len(expected)) > 6]:
            subset = pickle.loads(pickle.dumps(whole.subset(views)))
            assert distance(kalpha.project(volume, subset), expected[views]) < 1e-5


def test_the_vectors_of_a_cone_are_at_the_stated_distances():
    source, middle, across, _ = kalpha.ConeBeam([0, 1], 8, 5, **CONE).vectors[0].reshape(4, 3)
    np.testing.assert_allclose(
        [source, middle, across], [[0, -0.04, 0], [0, 0.05, 0], [0.001, 0, 0]], atol=1e-12
    )


def test_no_item_of_a_batch_reaches_another(device):
    geometry = GEOMETRIES["parallel"]
    for plan in [
        *plans("parallel", device=device),
        kalpha.Projector(geometry, projector="fourier", device=device),
    ]:
        for operator, shape in [
            (plan, source_shape(plan)),
            (plan.T, plan(np.zeros(source_shape(plan))).shape),
        ]:
            batch = np.ones((4, *shape))
            batch[0] = np.nan
            assert np.isfinite(operator(batch)[1:]).all()


def test_wrong_uses_are_refused():
    geometry = GEOMETRIES["parallel"]
    for call, message in [
        (lambda: kalpha.Projector(geometry)(np.zeros((2, 9, 8))), r"must end in \[z, y, x\]"),
        (lambda: kalpha.ReconPlan(geometry, method="cgls").T, "no linear operator"),
        (lambda: geometry.subset([12]), "among the 12 views"),
        (lambda: geometry.subset(slice(0)), "at least one"),
        (lambda: GEOMETRIES["helix"].subset([3, 9, 1]), "in their order"),
    ]:
        with pytest.raises(kalpha.ArgumentError, match=message):
            call()


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    needs("torch") if request.param == "cpu" else needs_gpu("torch")
    return request.param


@pytest.mark.parametrize("name", ["parallel", "cone"])
def test_every_kind_of_derivative_is_the_matrix(name, place):
    torch = needs("torch")
    for plan in plans(name, device=place):
        shape = source_shape(plan)
        expected = matrix(plan, shape)
        x = torch.rand(shape, dtype=torch.float64, device=place, requires_grad=True)
        # A step of 1 is exact for a linear function, and float32 cannot resolve the default step.
        tolerances = {"eps": 1, "atol": 1e-4, "fast_mode": True}
        assert torch.autograd.gradcheck(plan, x, check_forward_ad=True, check_batched_grad=True, **tolerances)
        assert torch.autograd.gradgradcheck(lambda x, plan=plan: plan(x).double(), x, **tolerances)
        for jacobian in [torch.func.jacrev, torch.func.jacfwd]:
            assert distance(jacobian(plan)(x.detach()).reshape(expected.shape).cpu().numpy(), expected) < 1e-4
        batch = torch.rand(*shape, 3, device=place)
        gradients = torch.vmap(torch.func.grad(lambda x, plan=plan: plan(x).square().sum() / 2), in_dims=-1)(
            batch
        )
        assert (
            distance(
                gradients.reshape(3, -1).cpu().numpy(),
                batch.reshape(-1, 3).T.cpu().numpy() @ expected.T @ expected,
            )
            < 1e-4
        )


@pytest.mark.filterwarnings("ignore")
def test_a_network_of_operators_compiles_whole_and_keeps_its_channels(place):
    torch = needs("torch")
    A, fbp = plans("parallel", device=place)
    layers = [
        kalpha.torch.Operator(A),
        torch.nn.Tanh(),
        kalpha.torch.Operator(fbp),
        kalpha.torch.Operator(fbp.T),
        kalpha.torch.Operator(A.T),
    ]
    network = copy.deepcopy(torch.nn.Sequential(*layers))

    def function(x):
        return network(x) + A.T(kalpha.torch.project(x, A, is_2d=True))

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for shape in [(2, 1, 9, 9), (4, 3, 9, 9)]:
        x = (torch.rand(shape, device=place) / 9).requires_grad_()
        assert layers[0](x).shape == (*shape[:2], 12, 9)
        eager, found = function(x), compiled(x)
        torch.testing.assert_close(found, eager)
        torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in [found, eager]))
    assert kalpha.torch.project(torch.zeros(2, 1, 9, 9), A).shape == (2, 12, 1, 9)


@pytest.mark.filterwarnings("ignore")
def test_traced_forward_derivatives_and_norms_are_right(place):
    torch = needs("torch")
    for plan in plans("parallel", device=place):
        x, tangent = (torch.rand(source_shape(plan), device=place) for _ in range(2))

        def scaled_derivative(x, tangent, plan=plan):
            return torch.func.jvp(plan, (x,), (tangent,))[1] / plan.norm()

        compiled = torch.compile(scaled_derivative, fullgraph=True, backend="aot_eager")(x, tangent)
        torch.testing.assert_close(compiled * plan.norm(), plan(tangent))
        torch.testing.assert_close(torch.func.linearize(plan, x)[1](tangent), plan(tangent))
