import pickle

import kalpha
import numpy as np
import pytest
from conftest import CENTER, COLUMNS, THETA, VIEWS, attenuation, counts, distance, volume


def test_files_counts_and_attenuation_give_the_phantom(scan_file, device):
    views, flats, darks = counts()
    from_file = kalpha.reconstruct(scan_file, center=CENTER, device=device)
    assert from_file.dtype == np.float32 and distance(from_file, volume()) < 0.015
    from_counts = kalpha.reconstruct(
        views, flats=flats, darks=darks, angles=THETA, center=CENTER, device=device
    )
    assert distance(from_counts, from_file) < 1e-5
    assert (
        distance(kalpha.reconstruct(attenuation(), angles=THETA, center=CENTER, device=device), from_file)
        < 1e-3
    )


@pytest.mark.parametrize("method", ["fbp", "sirt", "sart", "cgls", "mlem", "tv"])
def test_each_method_gives_the_phantom(method):
    found, report = kalpha.reconstruct(
        attenuation(), angles=THETA, center=CENTER, method=method, full_output=True
    )
    assert distance(found, volume()) < 0.05
    assert report.method == method and bool(report.residuals) == (method != "fbp")


def test_layouts_of_one_scan_agree():
    whole, given = attenuation(), {"angles": THETA, "center": CENTER}
    expected = kalpha.reconstruct(whole, **given)
    assert distance(kalpha.reconstruct(whole.swapaxes(0, 1), sinograms=True, **given), expected) < 1e-5
    assert distance(kalpha.reconstruct(whole[:, 1], **given), expected[1]) < 1e-5
    assert distance(kalpha.reconstruct(whole, rows=slice(-2, None), **given), expected[1:]) < 1e-5
    assert distance(kalpha.reconstruct(np.exp(-whole), data="transmission", **given), expected) < 1e-4
    assert (
        distance(
            kalpha.reconstruct(whole, angles=np.degrees(THETA), angle_unit="deg", center=CENTER), expected
        )
        < 1e-5
    )
    assert distance(kalpha.reconstruct(whole, device=["cpu", "cpu"], **given), expected) < 1e-3
    halved = kalpha.reconstruct(whole[::2], angles=THETA[::2], center=CENTER)
    assert (
        distance(
            kalpha.reconstruct(
                kalpha.open_scan(whole, angles=THETA), views=slice(None, None, 2), center=CENTER
            ),
            halved,
        )
        < 1e-5
    )


def test_a_scan_describes_itself_and_is_pickled(scan_file):
    scan = pickle.loads(pickle.dumps(kalpha.open_scan(scan_file)))
    assert scan.shape == (VIEWS, 3, COLUMNS) and np.allclose(scan.angles, THETA)
    assert "120 views of 3 x 96" in repr(scan) and "/exchange/data_white" in kalpha.info(scan_file)


def test_the_centre_is_found_and_swept(scan_file, tmp_path):
    found = kalpha.find_center(scan_file)
    assert abs(float(found) - CENTER) < 0.1
    _, report = kalpha.reconstruct(scan_file, full_output=True)
    assert report.center == report.found_center.center == found.center
    assert kalpha.reconstruct(scan_file, center=found, full_output=True)[1].center == found.center
    sheet = kalpha.sweep_center(scan_file, [44, CENTER, 47], tmp_path / "trials.npy", row=2)
    assert sheet.read_bytes().startswith(b"\x89PNG")
    assert np.argmin([distance(trial, volume()[2]) for trial in np.load(tmp_path / "trials.npy")]) == 1


@pytest.mark.parametrize("name", ["slices", "volume.h5", "volume.zarr", "volume.tif", "volume.npy"])
def test_files_hold_what_an_array_would(scan_file, name):
    output, given = scan_file.with_name(name), {"center": CENTER, "pixel_size": "2um", "units": "per-mm"}
    report = kalpha.reconstruct(scan_file, output=output, **given)
    assert report.shape == (3, COLUMNS, COLUMNS) and report.voxel_size == pytest.approx((2e-6,) * 3)
    assert distance(kalpha.read(output), 500 * kalpha.reconstruct(scan_file, center=CENTER)) < 1e-5
    np.testing.assert_array_equal(kalpha.read(output, slice(1, 2)), kalpha.read(output)[1:2])
    with pytest.raises(kalpha.OutputError, match="force=True"):
        kalpha.reconstruct(scan_file, output=output, **given)
    assert kalpha.reconstruct(attenuation(2), angles=THETA, output=output, force=True, **given).shape[0] == 2


def test_shards_make_one_output(scan_file):
    given = {"center": CENTER, "output": scan_file.with_name("volume.h5")}
    assert not any(kalpha.reconstruct(scan_file, shard=(part, 2), **given).finished for part in range(2))
    assert kalpha.reconstruct(scan_file, finish=True, **given).finished
    assert distance(kalpha.read(given["output"]), volume()) < 0.015


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"angles": None}, "no angles"),
        ({"angles": np.degrees(THETA)}, "may be degrees"),
        ({"angles": THETA[1:]}, "119"),
        ({"center": np.nan}, "center must be finite"),
        ({"center": 500}, "`center` 500 is off the detector"),
        ({"rows": slice(0, 9)}, "rows"),
        ({"rows": slice(0, 3, 2)}, "no step"),
        ({"rows": 1}, "rows"),
        ({"method": "art"}, "sirt"),
        ({"iterations": 3}, "iterations"),
        ({"delta_beta": 100}, "energy"),
        ({"delta_beta": 100, "energy": "20", "distance": 0.05, "pixel_size": 1e-6}, "keV"),
        ({"bits": 8}, "bits"),
        ({"range": (0, 1)}, "range"),
        ({"force": True}, "force"),
        ({"shard": (0, 2)}, "output"),
        ({"device": 0}, "cuda:0"),
        ({"memory": 1000}, "memory"),
    ],
)
def test_wrong_arguments_are_named(given, message):
    with pytest.raises(kalpha.KalphaError, match=message):
        kalpha.reconstruct(attenuation(), **{"angles": THETA, "center": CENTER} | given)


def test_wrong_values_are_refused_or_warned_of(device):
    given, spoilt = {"angles": THETA, "center": CENTER, "device": device}, attenuation()
    with pytest.raises(TypeError, match="Is it 'center'"):
        kalpha.reconstruct(spoilt, centre=3)
    with pytest.raises(kalpha.ArgumentError, match="counts"):
        kalpha.reconstruct(counts()[0], **given)
    with pytest.raises(kalpha.InputError, match="absent.h5"):
        kalpha.open_scan("absent.h5")
    for no_attenuation in [np.exp(-spoilt), counts()[0].astype("f4")]:
        with pytest.raises(kalpha.InputError, match="data="):
            kalpha.reconstruct(no_attenuation, **given)
        with pytest.warns(kalpha.KalphaWarning, match="data=") as caught:
            kalpha.reconstruct(no_attenuation, ignore="air-level", **given)

        assert caught[0].filename == __file__
    spoilt[7, 1, 30] = np.nan
    with pytest.raises(kalpha.InputError, match="view 7"):
        kalpha.reconstruct(spoilt, **given)


def test_a_scan_keeps_its_files_and_work_outlives_a_move_or_a_refusal(scan_file, monkeypatch):
    monkeypatch.chdir(scan_file.parent)
    scan, given = kalpha.open_scan("scan.h5"), {"center": CENTER, "output": scan_file.with_name("volume.npy")}
    (scan_file.parent / "other").mkdir(), monkeypatch.chdir("other")
    assert kalpha.reconstruct(scan, views=slice(None), shard=(1, 2), **given).shape[0] == 3
    with pytest.raises(kalpha.OutOfMemoryError):
        kalpha.reconstruct(scan, filter="hann", memory=1000, force=True, **given)
    scan_file.rename("scan.h5")
    assert kalpha.reconstruct("scan.h5", views=slice(None), **given).kept_slices == 1
    with pytest.raises(kalpha.ArgumentError, match="slice"):
        kalpha.reconstruct("scan.h5", rows=[0, 2, 1])


def test_a_scan_keeps_its_own_angles_and_its_choice_of_views(scan_file):
    angles = THETA.copy()
    scan = kalpha.open_scan(attenuation(), angles=angles)
    angles += 1
    assert distance(kalpha.reconstruct(scan, center=CENTER), volume()) < 0.02
    with pytest.raises(kalpha.ArgumentError, match="Give both"):
        kalpha.correct(kalpha.open_scan(scan_file, views=slice(60)), views=slice(-10, None))


def test_the_tilt_is_measured_only_when_asked():
    tilted = kalpha.ParallelBeam(THETA, 96, 24, center=CENTER, tilt=0.03)
    views = kalpha.project(np.broadcast_to(volume(1), tilted.volume_shape), tilted)
    found = kalpha.find_center(views, angles=THETA, tilt="auto")
    assert abs(found.tilt - 0.03) < 0.003 and abs(found.center - CENTER) < 0.1
    assert kalpha.find_center(views, angles=THETA, tilt=0.03).tilt_uncertainty is None


def test_what_is_likely_a_mistake_is_refused():
    frame = np.ones((4, 32))
    with pytest.raises(kalpha.ArgumentError, match=r"counts\[None\]"):
        kalpha.corrections.flat_field(frame, frame)
    with pytest.raises(kalpha.ArgumentError, match="20000eV"):
        kalpha.correct(attenuation(), angles=THETA, delta_beta=9, energy=np.int64(20000))
    with pytest.raises(kalpha.ArgumentError, match="use `lamino`"):
        kalpha.correct(attenuation(), angles=THETA, lamino=0.3)


def test_shifts_and_skipped_views_are_given_as_arrays():
    still = attenuation()
    shifts = np.zeros((len(THETA), 2))
    shifts[::2, 1] = 2
    moved = still.copy()
    moved[::2] = np.roll(still[::2], 2, axis=2)
    moved[[4, 5]] = 9
    restored = kalpha.correct(moved, angles=THETA, shifts=shifts, skip_views=range(4, 6))
    np.testing.assert_allclose(restored[..., :-2], np.delete(still, [4, 5], 0)[..., :-2], atol=1e-6)
    with pytest.raises(kalpha.ArgumentError, match=r"\[view, 2\]"):
        kalpha.correct(moved, angles=THETA, shifts=shifts.T)


def test_shifts_are_found_and_can_be_given_back():
    angles = np.arange(48) * np.pi / 48
    shifts = np.random.default_rng(0).normal(0, 1, (48, 2))
    row = np.arange(24)[:, None] - 11.5 - shifts[:, 0, None, None]
    column = np.arange(48) - 23.5 - shifts[:, 1, None, None]
    places = [
        (z, (x * np.cos(angles) + y * np.sin(angles))[:, None, None]) for x, y, z in [(8, 2, 3), (-5, 6, -4)]
    ]
    views = sum(np.exp(-((row - z) ** 2 + (column - across) ** 2) / 6) for z, across in places).astype("f4")

    found = kalpha.align(views, angles=angles, center=23.5, device="cpu")
    assert found.moved and found.misfit_after < 0.2 * found.misfit_before
    np.testing.assert_allclose(found.shifts[:, 0], shifts[:, 0] - shifts[:, 0].mean(), atol=0.05)
    part = {"angles": angles, "center": 23.5, "device": "cpu", "rows": slice(8, 16), "box": np.s_[10:40, :-8]}
    volume, report = kalpha.reconstruct(views, shifts="auto", full_output=True, **part)
    assert volume.shape == (8, 30, 40)
    np.testing.assert_array_equal(report.alignment.shifts, found.shifts)
    np.testing.assert_array_equal(volume, kalpha.reconstruct(views, shifts=found.shifts, **part))
    del part["box"]
    moved_back = kalpha.correct(views, shifts="auto", **part)
    np.testing.assert_array_equal(moved_back, kalpha.correct(views, shifts=found.shifts, **part))
