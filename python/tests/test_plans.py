import pickle

import kalpha
import numpy as np
import pytest
from conftest import CENTER, COLUMNS, THETA, attenuation, distance, geometry, needs, volume


@pytest.mark.parametrize("kind", ["direct", "fourier"])
def test_a_projector_gives_line_integrals_and_its_transpose(kind, device):
    A = pickle.loads(pickle.dumps(kalpha.Projector(geometry(), projector=kind, device=device)))
    assert distance(A.forward(volume()), attenuation()) < 0.005
    random = np.random.default_rng(1)
    x, y = random.normal(size=volume().shape), random.normal(size=attenuation().shape)
    scale = np.linalg.norm(A.forward(x)) * np.linalg.norm(y)
    assert abs(np.vdot(A.forward(x), y) - np.vdot(x, A.adjoint(y))) < 1e-6 * scale


def test_one_row_may_lack_its_axis_and_other_shapes_are_refused():
    A = kalpha.Projector(geometry(1))
    np.testing.assert_array_equal(A.forward(volume(1)[0]), A.forward(volume(1))[:, 0])
    np.testing.assert_array_equal(A.adjoint(attenuation(1)[:, 0]), A.adjoint(attenuation(1))[0])
    with pytest.raises(kalpha.ArgumentError, match=r"\[view, row, column\] of the shape \(120, 1, 96\)"):
        A.adjoint(attenuation(1).swapaxes(0, 1))


def test_scipy_solves_with_the_operator():
    operator = kalpha.Projector(geometry(1)).as_linear_operator()
    found = needs("scipy.sparse.linalg").lsqr(operator, attenuation(1).ravel(), iter_lim=20)[0]
    assert distance(found, volume(1).ravel()) < 0.02


def test_a_plan_solves_goes_on_and_obeys_its_mask(device):
    plan, heard = kalpha.ReconPlan(geometry(), method="sirt", iterations=30, device=device), []
    first, solution = plan.run(attenuation(), full_output=True, progress=heard.append)
    residuals = solution.residuals
    assert [step.iteration for step in heard] == list(range(1, 31)) and len(residuals) == 30
    kept = first.copy()
    twice = kalpha.ReconPlan(geometry(), method="sirt", iterations=60, device=device).run(attenuation())
    assert distance(plan.run(attenuation(), initial=first), twice) < 1e-4 and (first == kept).all()
    mask = volume()[0] > 1e-4
    masked = kalpha.ReconPlan(geometry(), method="sart", mask=mask, bounds=(0, np.inf), device=device).run(
        attenuation()
    )
    assert not masked[:, ~mask].any() and masked.min() == 0 and distance(masked, volume()) < 0.05


@pytest.mark.parametrize("method", ["fourier", "fbp", "cgls"])
def test_a_plan_refuses_nan(method, device):
    plan, spoilt = kalpha.ReconPlan(geometry(), method=method, device=device), attenuation()
    before = plan.run(spoilt)
    spoilt[5, 2, 3] = np.nan
    with pytest.raises(kalpha.InputError):
        plan.run(spoilt)
    assert (plan.run(attenuation()) == before).all()


def test_a_fan_is_projected_from_a_file_and_reconstructed(tmp_path):
    beam, theta = {"source_axis": "200mm", "source_detector": 0.3, "pixel_size": "1mm"}, 2 * THETA
    fan = kalpha.FanBeam(theta, COLUMNS, 3, center=CENTER, **beam)
    np.save(tmp_path / "volume.npy", volume())
    kalpha.project(tmp_path / "volume.npy", fan, output=tmp_path / "views.npy")
    views = np.load(tmp_path / "views.npy")
    assert distance(views, kalpha.project(volume(), fan)) < 1e-6
    kalpha.project(tmp_path / "volume.npy", fan, output=tmp_path / "rows.npy", sinograms=True)
    assert distance(np.load(tmp_path / "rows.npy").swapaxes(0, 1), views) < 1e-6
    assert (
        distance(kalpha.reconstruct(views, angles=theta, center=CENTER, beam="fan", **beam), volume()) < 0.03
    )


@pytest.mark.parametrize("kind", ["parallel", "fanflat"])
@pytest.mark.parametrize("as_vectors", [False, True])
def test_astras_geometries_give_astras_projections(kind, as_vectors):
    astra, image = needs("astra"), volume(1)[0, 8:]
    grid = astra.create_vol_geom(*image.shape, -20, 28, -25, 19)
    views = astra.create_proj_geom(kind, 0.6, 150, 2 * THETA, *([150, 60] if kind == "fanflat" else []))
    views = astra.geom_postalignment(views, 3.5) if as_vectors else views
    projector = astra.create_projector("linear" if kind == "parallel" else "line_fanflat", views, grid)
    assert (
        distance(
            kalpha.project(0.5 * image, kalpha.from_astra(views, grid)),
            astra.create_sino(image, projector)[1],
        )
        < 0.01
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kalpha.ParallelBeam(np.arange(180), 64), "degrees"),
        (lambda: kalpha.ParallelBeam([], 64), "at least one view"),
        (lambda: kalpha.ParallelBeam(THETA, -1), "columns"),
        (lambda: kalpha.ParallelBeam(np.ones((3, 5)), 64), "6 or 12 numbers"),
        (lambda: kalpha.FanBeam(THETA, 64, source_axis=100), "source_detector"),
        (lambda: kalpha.from_astra({}, {}), "projection geometry"),
        (lambda: kalpha.Projector({}), "ParallelBeam"),
        (lambda: kalpha.ReconPlan(geometry(), method="cgls", bounds=(0, None)), "bounds"),
    ],
)
def test_impossible_plans_are_refused(make, message):
    with pytest.raises(kalpha.ArgumentError, match=message):
        make()


@pytest.mark.parametrize("beam", [("parallel", 1.0, 96, THETA), ("fanflat", 1.5, 96, 2 * THETA, 400, 200)])
def test_astras_shifted_detector_is_reconstructed_directly(beam):
    astra = needs("astra")
    views, grid = astra.geom_postalignment(astra.create_proj_geom(*beam), 3.5), astra.create_vol_geom(96, 96)
    kind = "linear" if beam[0] == "parallel" else "line_fanflat"
    sinogram = astra.create_sino(volume()[0], astra.create_projector(kind, views, grid))[1]
    assert distance(kalpha.ReconPlan(kalpha.from_astra(views, grid)).run(sinogram), volume()[0]) < 0.03
