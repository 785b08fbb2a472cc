"""Phantoms whose projections are known, and the devices to try."""

import importlib
import os

import kalpha
import numpy as np
import pytest

COLUMNS, VIEWS, CENTER = 96, 120, 45.3
THETA = np.linspace(0, np.pi, VIEWS, endpoint=False)
# Each has a height, an x, a y and a width, and none is like another's mirror image.
BLOBS = [(0.02, 14.0, 9.0, 5.0), (0.03, -17.0, 4.0, 3.5), (0.01, 2.0, -15.0, 7.0)]


def gains(rows):
    return 1 + np.arange(rows) / rows


def attenuation(rows=3, theta=THETA, center=CENTER):
    place, (cos, sin) = np.arange(COLUMNS) - center, (np.cos(theta)[:, None], np.sin(theta)[:, None])
    sinogram = sum(
        height * width * np.sqrt(2 * np.pi) * np.exp(-((place - x * cos - y * sin) ** 2) / (2 * width**2))
        for height, x, y, width in BLOBS
    )
    return (sinogram[:, None] * gains(rows)[:, None]).astype("f4")


def volume(rows=3):
    along = np.arange(COLUMNS) - (COLUMNS - 1) / 2
    image = sum(
        height * np.exp(-((along - x) ** 2 + (along[:, None] + y) ** 2) / (2 * width**2))
        for height, x, y, width in BLOBS
    )
    return (image * gains(rows)[:, None, None]).astype("f4")


def counts(rows=3):
    """Views, flats and darks."""
    dark = np.full((2, rows, COLUMNS), 100, "u2")
    beam = 40000 + 5000 * np.sin(np.arange(COLUMNS) / 9)
    return (
        np.round(100 + beam * np.exp(-attenuation(rows))).astype("u2"),
        np.round(dark + beam).astype("u2"),
        dark,
    )


def geometry(rows=3):
    return kalpha.ParallelBeam(THETA, columns=COLUMNS, rows=rows, center=CENTER)


def distance(found, expected):
    assert np.shape(found) == np.shape(expected)
    return np.linalg.norm(np.asarray(found, "c16") - expected) / np.linalg.norm(expected)


def write_scan(path, rows=3):
    import h5py

    with h5py.File(path, "w") as file:
        for name, values in zip(["data", "data_white", "data_dark"], counts(rows), strict=True):
            file[f"exchange/{name}"] = values
        file["exchange/theta"] = np.degrees(THETA)
    return path


def write_crystal(folder):
    """A detector and a cell."""
    panel = [
        "min_fs = 0",
        "max_fs = 63",
        "min_ss = 0",
        "max_ss = 47",
        "fs = x",
        "ss = y",
        "corner_x = -30",
        "corner_y = -25",
    ]
    beam = "photon_energy = 9000\nclen = 0.05\nres = 5000\nadu_per_photon = 1\ndata = /data/data\n"
    (folder / "det.geom").write_text(beam + "".join(f"p/{line}\n" for line in panel))
    (folder / "cell.pdb").write_text(
        "CRYST1   30.000   35.000   40.000  90.00  90.00  90.00 P 1           1\n"
    )
    return folder / "det.geom", folder / "cell.pdb"


def usable(kind):
    return any(found.id.startswith(kind) and not found.problem for found in kalpha.devices())


def lacks(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def needs(module):
    return importlib.import_module(module) if importlib.util.find_spec(module) else lacks(module)


def needs_gpu(module):
    if not usable("cuda"):
        pytest.skip("there is no CUDA device")
    return needs(module)


@pytest.fixture(params=["cpu", "opencl", "cuda"])
def device(request):
    if not usable(request.param):
        pytest.skip("there is no CUDA device") if request.param == "cuda" else lacks("OpenCL")
    return request.param


@pytest.fixture
def scan_file(tmp_path):
    needs("h5py")
    return write_scan(tmp_path / "scan.h5")


@pytest.fixture(autouse=True)
def results_start_as_nan(monkeypatch):
    """Shows a value that is never written."""
    from kalpha._arrays import Home

    def empty(home, shape, dtype="float32", plain=Home.empty):
        array = plain(home, shape, dtype)
        array[...] = np.nan
        return array

    monkeypatch.setattr(Home, "empty", empty)
