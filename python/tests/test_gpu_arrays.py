"""CuPy and PyTorch. All but the tests of PyTorch on the host need a CUDA device."""

import kalpha
import numpy as np
import pytest
from conftest import (
    CENTER,
    THETA,
    attenuation,
    counts,
    distance,
    geometry,
    needs,
    needs_gpu,
    volume,
    write_crystal,
)
from kalpha._arrays import Home


@pytest.fixture(params=["cupy", "torch", "torch on the host"])
def move(request):
    module = needs("torch") if request.param == "torch on the host" else needs_gpu(request.param)
    if request.param == "cupy":
        return module.asarray
    return lambda values: module.as_tensor(values, device="cuda" if request.param == "torch" else "cpu")


def fetch(array):
    return array.get() if hasattr(array, "get") else array.detach().cpu().numpy()


def test_every_result_is_of_the_kind_that_went_in(move, tmp_path):
    A, (views, flats, darks), given = (
        kalpha.Projector(geometry()),
        counts(),
        {"angles": THETA, "center": CENTER},
    )
    simulator = kalpha.diffraction.Simulator(*write_crystal(tmp_path), noise=False)
    for number, (work, values) in enumerate(
        [
            (A.forward, volume()),
            (A.adjoint, attenuation().astype("f8")),
            (kalpha.ReconPlan(geometry(), method="cgls").run, attenuation()),
            (
                lambda x: kalpha.ReconPlan(geometry(), method="sirt").run(x, initial=A.adjoint(x) / 1e4),
                attenuation(),
            ),
            (lambda x: kalpha.reconstruct(x, **given), attenuation(70)),
            (
                lambda x: kalpha.reconstruct(x, angles=THETA, rows=slice(1, 3), views=slice(1, None, 2)),
                attenuation(),
            ),
            (lambda x: kalpha.reconstruct(x[:, 1], method="tv", **given), attenuation()),
            (
                lambda x: kalpha.reconstruct(x, flats=flats, darks=darks, rings="vo", zingers=True, **given),
                views.astype("i4"),
            ),
            (
                lambda x: kalpha.corrections.retrieve_phase(x, 50, energy=20, distance=0.01, pixel_size=1e-6),
                attenuation(),
            ),
            (lambda x: kalpha.calc("v * in_1_px", x, attenuation()[0]), attenuation()),
            (lambda x: kalpha.fft.fftshift(kalpha.fft.fftn(x.swapaxes(0, 2), s=(5, 128))), attenuation()),
            (lambda x: kalpha.fft.hfft(kalpha.fft.ihfft(x.ravel()[1:])), attenuation()),
            (lambda x: simulator.patterns(2, like=x), attenuation()),
        ]
    ):
        found = work(move(values))
        assert Home.of(found) == Home.of(move(values)) and distance(fetch(found), work(values)) < 1e-5, number


def test_nan_on_the_gpu_is_refused(move):
    spoilt = attenuation()
    spoilt[7, 1, 30] = np.nan
    with pytest.raises(kalpha.InputError, match="view 7"):
        kalpha.reconstruct(move(spoilt), angles=THETA, center=CENTER)


def test_an_array_is_read_where_it_lies():
    cupy = needs_gpu("cupy")
    views, pool = cupy.asarray(attenuation(64)), cupy.get_default_memory_pool()
    A, _ = kalpha.Projector(geometry(64)), pool.free_all_blocks()
    held = pool.total_bytes()
    assert A.adjoint(views).nbytes == pool.total_bytes() - held
    with pytest.raises(kalpha.ArgumentError, match="cuda:0"):
        kalpha.Projector(geometry(64), device="cpu").adjoint(views)


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("is_own_stream", [False, True])
def test_queued_work_comes_first(library, is_own_stream):
    torch, cupy, A = needs_gpu("torch"), needs_gpu("cupy"), kalpha.Projector(geometry())
    stream = torch.cuda.Stream() if is_own_stream else torch.cuda.default_stream()
    source = torch.as_tensor(attenuation(), device="cuda")
    for work in [A.adjoint, lambda x: kalpha.reconstruct(x, angles=THETA, center=CENTER), kalpha.fft.rfft]:
        expected, late = work(attenuation()), torch.zeros_like(source)
        given = late if library == "torch" else cupy.from_dlpack(late)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream), cupy.cuda.ExternalStream(stream.cuda_stream):
            torch.cuda._sleep(400_000_000)
            late += source
            assert distance(fetch(2 * work(given)), 2 * expected) < 1e-5


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_gradients_are_the_transpose(place):
    torch = needs("torch") if place == "cpu" else needs_gpu("torch")
    A, target = kalpha.Projector(geometry()), torch.as_tensor(attenuation(), device=place)
    x = torch.rand(2, *volume().shape, device=place, dtype=torch.float64, requires_grad=True)
    residual = kalpha.torch.project(x, A) - target
    (gradient,) = torch.autograd.grad((residual**2).sum() / 2, x, create_graph=True)
    assert distance(fetch(gradient[1]), A.adjoint(fetch(residual[1]))) < 1e-6
    (second,) = torch.autograd.grad(gradient.sum(), x)
    assert distance(fetch(second[0]), A.adjoint(A.forward(np.ones(volume().shape)))) < 1e-6
    y = target.clone().requires_grad_()
    kalpha.torch.backproject(y, A).mul_(2).sum().backward()
    assert distance(fetch(y.grad), 2 * A.forward(np.ones(volume().shape))) < 1e-6
    with pytest.raises(kalpha.ArgumentError, match="kalpha.torch"):
        A.forward(x[0])


def test_astras_stack_of_slices_is_converted():
    astra, values = needs_gpu("astra"), volume()[:, 8:]
    grid = astra.create_vol_geom(88, 96, 3, -20, 28, -25, 19, -3, 3)
    views = astra.create_proj_geom("parallel3d", 0.6, 2, 3, 150, THETA)
    found = kalpha.project(0.5 * values, kalpha.from_astra(views, grid))
    assert distance(found.swapaxes(0, 1), astra.create_sino3d_gpu(values, views, grid)[1]) < 0.01
