"""Reads simulated patterns by their geometry, as CrystFEL's manual describes, and checks the truth beside them."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np

DEFAULTS = """photon_energy = /beam/energy keV
clen = /beam/%/z
detector_shift_x = /beam/shift
coffset = 0.5
bandwidth = 0.01
res = 9000
adu_per_eV = 0.001
mask = /marks/mask
mask_good = 0x5
saturation_map = /marks/most
"""
LAYOUTS = [
    ["data = /data/data", "min_ss = 403"],
    ["data = /run/%/data", "dim0 = %", "dim1 = {module}", "dim2 = ss", "dim3 = fs"],
    ["dim0 = ss", "dim1 = %", "dim2 = fs", "dim3 = {module}"],
    ["data = /module{module}/data", "mask = /module{module}/mask"],
]


def geometry(layout):
    text = DEFAULTS
    for module, (fs, ss, x, y) in enumerate([("x", "y", 5, -200), ("-0.02x -y", "-x +0.02y", -5, 180)]):
        keys = {"min_fs": 0, "max_fs": 389, "min_ss": 0, "fs": fs, "ss": ss, "corner_x": x, "corner_y": y}
        keys |= dict(line.format(module=module).split(" = ") for line in layout)
        keys["min_ss"] = int(keys["min_ss"]) * module
        keys["max_ss"] = keys["min_ss"] + 400
        text += "".join(f"p{module}/{key} = {value}\n" for key, value in keys.items())
    return text


def panels_of(path):
    defaults, panels = {"data": "/data/data", "dim0": "ss", "dim1": "fs"}, {}
    for line in Path(path).read_text().splitlines():
        key, _, value = (part.strip() for part in line.partition(";")[0].partition("="))
        name, slash, key = key.rpartition("/")
        (panels.setdefault(name, dict(defaults)) if slash else defaults)[key] = value
    return list(panels.values())


def pixels(file, panel, event=0, key="data"):
    array = file[panel[key].replace("%", "0")]
    dims = [panel[f"dim{axis}"] for axis in range(8) if f"dim{axis}" in panel]
    if key != "data" and array.ndim < len(dims):
        dims.remove("%")
    assert array.ndim == len(dims)
    spans = {axis: slice(int(panel[f"min_{axis}"]), int(panel[f"max_{axis}"]) + 1) for axis in ["fs", "ss"]}
    return array[tuple(event if dim == "%" else spans[dim] if dim in spans else int(dim) for dim in dims)]


def diffract(flags):
    usual = (
        "-g a.geom -p a.pdb --photon-energy 9keV --clen -420mm --nphotons 1e15 --force --json --oversample 2"
    )
    done = subprocess.run(
        [sys.argv[1], "diffract", *usual.split(), *flags.split()], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


Path("a.pdb").write_text("CRYST1   50.000   60.000   40.000  90.00 100.00  90.00\n")
Path("a.geom").write_text(geometry(LAYOUTS[0]).replace("mask = /marks/mask\n", ""))
diffract("-r --stack -o bare.h5")
assert "mask" not in Path("bare.geom").read_text()
first = None
for layout in LAYOUTS:
    Path("a.geom").write_text(geometry(layout))
    diffract("-r -n 3 --min-size 90 --max-size 200 --no-noise --two-theta")
    diffract("-r -n 3 --min-size 90 --max-size 200 --no-noise --stack -o all.h5 --preview a.png")
    with h5py.File("sim-3.h5") as single, h5py.File("all.h5") as stack:
        own = np.array([pixels(single, panel) for panel in panels_of("a.geom")])
        stacked = np.array([pixels(stack, panel, 2) for panel in panels_of("all.geom")])
        first = own if first is None else first
        assert own.shape == (2, 401, 390) and own.dtype == np.float32
        assert np.array_equal(own, first) and np.array_equal(stacked, first), layout
        for file, name in [(single, "a.geom"), (stack, "all.geom")]:
            assert [file[path][0] for path in ["beam/energy", "beam/0/z", "beam/shift"]] == [9, -420, 0]
            for panel in panels_of(name):
                assert (pixels(file, panel, key="mask") == 5).all()
                assert (pixels(file, panel, key="saturation_map") > 1e30).all()
        assert stack[panels_of("all.geom")[0]["data"]].compression == "gzip"
        assert stack["kalpha/geometry"][()].decode() == Path("all.geom").read_text()
    for name, panels in [("sim-3.h5", panels_of("a.geom")), ("all.h5", panels_of("all.geom"))]:
        done = subprocess.run([sys.argv[1], "info", name], capture_output=True, text=True, check=False)
        if panels[0]["data"] == panels[1]["data"]:
            assert done.returncode == 0 and "390" in done.stdout, done.stderr
        else:
            assert "has 2 arrays" in done.stderr, done.stderr
assert Path("a.png").read_bytes().startswith(b"\x89PNG")

with h5py.File("sim-3.h5") as single, h5py.File("all.h5") as stack:
    truth, wavelength = stack["truth"], single["wavelength"][0]
    assert abs(wavelength / 1.3776022e-10 - 1) < 1e-7
    assert json.loads(single["kalpha/settings"][()])["kalpha_format"] == 1
    assert np.array_equal(single["kalpha/cells"], truth["cells"][2]) and list(truth["number"]) == [0, 1, 2]
    assert np.allclose(truth["size"], truth["cells"][:] * [5e-9, 6e-9, 4e-9], atol=0)
    assert np.allclose(truth["wavelengths"][2] * (1 + np.array([-0.01, 0, 0.01]) / 3), wavelength, atol=0)
    assert np.allclose(truth["weights"], 1 / 3)
    assert abs(np.trapezoid(single["spectrum/pdf"], 1e10 / single["spectrum/wavelengths_A"][:]) - 1) < 2e-3
    for name in ["quaternion", "astar", "bstar", "cstar"]:
        assert np.allclose(single["pattern_sim"][name], truth[name][2])
    y, x = np.mgrid[:401, :390] + 0.5 + np.array([-200, 5])[:, None, None]
    assert np.allclose(single["two_theta"], np.arctan(np.hypot(x, y) / 9000 / 0.08))

    assert truth["first_peak"][2] + truth["peak_count"][2] == len(truth["peaks/fs"])
    peaks = {name: values[truth["first_peak"][2] :] for name, values in truth["peaks"].items()}
    reciprocal = np.array([truth[name][2] for name in ["astar", "bstar", "cstar"]])
    on_first = np.flatnonzero(peaks["panel"] == 0)
    assert len(on_first) > 5
    for peak in on_first:
        ray = np.array([peaks["fs"][peak] + 5.5, peaks["ss"][peak] - 199.5, 0.08 * 9000])
        q = (ray / np.linalg.norm(ray) - [0, 0, 1]) / wavelength
        assert np.abs(q @ np.linalg.inv(reciprocal) - peaks["hkl"][peak]).max() < 0.1
    brightest = on_first[peaks["photons"][on_first].argmax()]
    row, column = (round(float(peaks[name][brightest])) for name in ["ss", "fs"])
    around = first[0, max(row - 4, 0) : row + 5, max(column - 4, 0) : column + 5]
    assert 0.9 < around.sum() / 9 / peaks["photons"][brightest] < 1.4

    vectors = "".join(
        f"{n}star = {x} {y} {z} nm^-1\n" for n, (x, y, z) in zip("abc", reciprocal / 1e9, strict=True)
    )
    chunk = f"----- Begin chunk -----\n--- Begin crystal\n{vectors}--- End crystal\n----- End chunk -----\n"
    Path("a.stream").write_text(f"CrystFEL stream format 2.3\n{chunk}")
    summary = diffract(
        f"--template a.stream -n 2 --no-noise -o again --cells {','.join(map(str, truth['cells'][2]))}"
    )
    assert summary["files"] == ["again-1.h5"] and "only 1 of the 2" in str(summary["warnings"])
    with h5py.File("again-1.h5") as again:
        assert np.allclose(again["module0/data"], first[0], rtol=1e-3, atol=1e-4 * first.max())
        assert abs(again["pattern_sim/quaternion"][:] @ truth["quaternion"][2]) > 0.999999
