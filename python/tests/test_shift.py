"""Live scans, batches, time series and stitching."""

import threading
from pathlib import Path

import h5py
import kalpha
import numpy as np
import pytest
from conftest import CENTER, THETA, attenuation, counts, distance, volume, write_scan
from scipy import ndimage

pytestmark = pytest.mark.filterwarnings("ignore::kalpha.KalphaWarning")


@pytest.mark.parametrize("budget", [{}, {"memory": "200MiB"}])
def test_frames_pushed_in_any_order_give_the_offline_volume(budget):
    views, flats, darks = counts()
    live = kalpha.Live(THETA, darks=darks, **budget)
    for flat in flats:
        live.push_flat(flat)
    order = np.random.default_rng(0).permutation(len(views))
    buffer = np.empty_like(views[0])
    for pushed, number in enumerate(order, 1):
        buffer[:] = views[number]
        live.push(buffer, number)
        if pushed == 60:
            assert list(live.missing) == sorted(order[60:])
            assert distance(live.volume(center=CENTER), volume()) < 0.3
    np.testing.assert_array_equal(
        live.volume(), kalpha.reconstruct(views, angles=THETA, flats=flats, darks=darks)
    )


def test_a_live_scan_has_a_volume_from_its_start_and_refuses_wrong_frames():
    views, flats, darks = counts()
    live = kalpha.Live(THETA, flats=flats, darks=darks)
    with pytest.raises(kalpha.InputError, match="at least 2"):
        live.volume()
    for number in range(10):
        live.push(views[number], number)
    assert np.isfinite(live.volume()).all()
    for frame, number, words in [
        (views[0], 3, "already"),
        (views[0], 120, "no 120"),
        (views[0, :2], 11, "but the first"),
        (views[0] / 2, 11, "float64"),
        (views, 11, "row, column"),
    ]:
        with pytest.raises(kalpha.ArgumentError, match=words):
            live.push(frame, number)
    assert len(live.missing) == 110


def test_follow_waits_for_a_file_and_tells_of_a_stall(tmp_path):
    def write():
        write_scan(tmp_path / "hidden.h5")
        (tmp_path / "hidden.h5").rename(tmp_path / "a.h5")

    threading.Timer(0.1, write).start()
    scan = kalpha.follow(tmp_path / "a.h5", angles=THETA)
    np.testing.assert_array_equal(
        kalpha.reconstruct(scan), kalpha.reconstruct(tmp_path / "a.h5", angles=THETA)
    )
    with pytest.raises(kalpha.InputError, match="`timeout`"):
        kalpha.follow(tmp_path / "none.h5", timeout=0.1)


def test_a_time_series_has_its_time_first():
    theta = np.concatenate([THETA, THETA + np.pi, THETA + 2 * np.pi])
    series, report = kalpha.reconstruct(
        attenuation(theta=theta), angles=theta, window=np.pi, center=CENTER, size=96, full_output=True
    )
    assert report.windows == [range(120), range(120, 240), range(240, 360)]
    assert distance(series, np.stack([volume()] * 3)) < 0.02
    assert kalpha.reconstruct(
        attenuation(theta=theta)[:, 0], angles=theta, window=np.pi, center=CENTER, size=96
    ).shape == (3, 96, 96)


def test_corrected_views_go_to_a_file(tmp_path):
    write_scan(tmp_path / "a.h5")
    assert kalpha.correct(tmp_path / "a.h5", output=tmp_path / "views.h5").shape == (120, 3, 96)
    np.testing.assert_array_equal(kalpha.read(tmp_path / "views.h5"), kalpha.correct(tmp_path / "a.h5"))


def test_volumes_and_scans_are_stitched(tmp_path):
    whole = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 48, 48)), 1.5).astype("f4")
    whole *= np.hypot(*np.mgrid[-23.5:24, -23.5:24]) < 20
    for name, part in [("a", whole[:45]), ("b", whole[25:])]:
        np.save(tmp_path / f"{name}.npy", part)
    found = kalpha.stitch([tmp_path / "a.npy", tmp_path / "b.npy"], tmp_path / "whole.h5")
    np.testing.assert_array_equal(found.offsets, [[0, 0, 0], [25, 0, 0]])
    assert distance(kalpha.read(tmp_path / "whole.h5"), whole) < 1e-3

    views = kalpha.project(whole, kalpha.ParallelBeam(THETA, columns=48, rows=70))
    found = kalpha.reconstruct_stack(
        [views[:, :45], views[:, 25:]], tmp_path / "stack.npy", angles=THETA, center=23.5, ignore="all"
    )
    assert found.overlaps == [20]
    assert [part.center for part in found.parts] == [23.5, 23.5]


def test_a_batch_and_a_watch_give_each_outcome(tmp_path):
    (tmp_path / "raw").mkdir()
    write_scan(tmp_path / "raw/a.h5")
    h5py.File(tmp_path / "raw/empty.h5", "w").close()
    good, bad = kalpha.reconstruct_all(
        tmp_path / "raw/*.h5", tmp_path / "out/{name}.npy", center=CENTER, rows=slice(0, 2)
    )
    np.testing.assert_array_equal(
        np.load(good.output), kalpha.reconstruct(good.input, center=CENTER, rows=slice(0, 2))
    )
    assert "empty.h5" in bad.error
    assert "1 failed" in Path(tmp_path, "out/index.html").read_text()

    outcomes = []
    kalpha.watch(
        tmp_path / "raw", tmp_path / "watched/{name}.npy", each=outcomes.append, settle=0, until_idle=0
    )
    assert [outcome.error is None for outcome in outcomes] == [True, False]
    with pytest.raises(kalpha.ArgumentError, match="name"):
        kalpha.watch(tmp_path / "raw", tmp_path / "one.npy")
