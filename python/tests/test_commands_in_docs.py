"""Runs each `kalpha` command in the shell examples of the manual, on made-up files."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import kalpha
import numpy as np
import pytest
from conftest import needs, write_crystal, write_scan

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A command may go on after a backslash, and within single quotes.
COMMAND = re.compile(r"^(?:echo [^|\n]*\| )?kalpha (?:'[^']*'|\\\n|[^'#\n])*", re.MULTILINE)
# The examples are for large scans and for a GPU. These stand in for them.
SMALLER = {
    r"--center (296|1023\.5)": "--center 45.3",
    r"--center 279\.5": "--center 47.5",
    r"--sweep 292:300": "--sweep 43:47",
    r"--rows (500:508|200:400)": "--rows 20:28",
    r"--rows 100:101": "--rows 10:11",
    r"300:700,1200:1800": "30:70,12:18",
    r"1024:1025": "48:49",
    r"28:32:0\.25": "29:31:1",
    r"--slices (200|3000)": "--slices 8",
    r"-n 10000": "-n 3",
    r"--(min|max)-size (\d+)0": r"--\1-size \2",
    r"--device cuda(:1)?": "--device cpu",
    r"bench fourier": "bench fourier --view-count 64 --detector-columns 128 --repeats 1",
    r"width=2048,height=2048": "width=96,height=24",
    r"--feed 20mm": "--feed 0.2mm",
    r"--axis-offset 22mm": "--axis-offset 0.22mm",
    r"0:180:0\.1": "0:180:1.5",
    r"--port 8765": "--port 0",
    r"^kalpha view": "kalpha view --no-open",
}
CONE = {"source_axis": "100mm", "source_detector": "600mm", "pixel_size": "100um"}
WHITE = 60000


def commands(page):
    return [
        command.strip() for block in BLOCK.findall(page.read_text()) for command in COMMAND.findall(block)
    ]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if commands(page)]


def turn(views, degrees):
    return np.radians(np.arange(views) * degrees / views)


def sample(shape, first_slice=0):
    """A cylinder with seeded balls in it."""
    z, y, x = np.ogrid[first_slice : first_slice + shape[0], : shape[1], : shape[2]]
    y, x = y - shape[1] / 2, x - shape[2] / 2
    volume = np.zeros(shape) + 0.01 * (np.hypot(x, y) < 0.4 * shape[2])
    for height, down, across in np.random.default_rng(0).uniform(
        [0, -0.25, -0.25], [100, 0.25, 0.25], (120, 3)
    ):
        volume += 0.02 * np.exp(
            -((z - height) ** 2 + (y - down * shape[1]) ** 2 + (x - across * shape[2]) ** 2) / 8
        )
    return volume.astype("f4")


def counts(geometry, first_slice=0):
    attenuation = kalpha.project(sample(geometry.volume_shape, first_slice), geometry, device="cpu")
    return np.round(WHITE * np.exp(-attenuation)).astype("u2")


def write_exchange(path, geometry, first_slice=0):
    import h5py

    views = counts(geometry, first_slice)
    with h5py.File(path, "w") as file:
        file["exchange/data"] = views
        file["exchange/data_white"] = np.full_like(views[:2], WHITE)
        file["exchange/data_dark"] = np.zeros_like(views[:2])
        file["exchange/theta"] = np.degrees(geometry.parameters["angles"])
        # These serve phase retrieval.
        for name, value, unit in [
            ("detector/actual_pixel_size_x", 1, "um"),
            ("monochromator/energy", 20, "keV"),
        ]:
            file.create_dataset(f"measurement/instrument/{name}", data=[value]).attrs["units"] = unit


def write_frames(pattern, frames):
    import tifffile

    for number, frame in enumerate(frames, 1):
        path = Path(pattern.format(number))
        path.parent.mkdir(exist_ok=True)
        frame.tofile(path) if path.suffix == ".raw" else tifffile.imwrite(path, frame)


def write_parallel_scans():
    import h5py
    import tifffile

    geometry = kalpha.ParallelBeam(turn(120, 180), 96, 48, center=45.3)
    write_exchange("scan.h5", geometry)
    for name in ["scan.nx", "first.h5", "scans/a.h5", "scans/b.h5", "raw/first.h5", "raw/second.h5"]:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy("scan.h5", name)
    for number, name in enumerate(["top", "middle", "bottom"]):
        write_exchange(f"{name}.h5", geometry, 24 * number)
        kalpha.reconstruct(f"{name}.h5", output=f"{name}.zarr", center=45.3, device="cpu")
    write_exchange("film.h5", kalpha.ParallelBeam(turn(360, 540), 96, 4, angle_unit="rad"))
    write_exchange(
        "chip.h5", kalpha.ParallelBeam(turn(90, 360), 96, 64, center=45.3, lamino=np.radians(30), slices=8)
    )

    views = counts(geometry)
    flats = np.full_like(views[:2], WHITE)
    inclusive = counts(kalpha.ParallelBeam(np.linspace(0, np.pi, 61), 96, 8))
    write_frames("folder/tomo_{:04}.tif", inclusive)
    write_frames("folder/flat_{:04}.tif", flats[:, :8])
    write_frames("flats/{:04}.tif", flats)
    write_frames("frames/{:04}.tif", views[:3])
    with (
        h5py.File("raw.h5", "w") as raw,
        h5py.File("motor.h5", "w") as motor,
        h5py.File("frames.h5", "w") as frames,
    ):
        raw["frames"] = frames["frames"] = np.concatenate([0 * flats, views])
        motor["theta"] = np.arange(120) * 1.5
    np.savetxt("keys.txt", [2] * 2 + [0] * 120, "%d")
    np.savetxt("readings.txt", np.linspace(1, 0.999, 120))
    np.savetxt("shifts.csv", np.zeros((120, 2)), delimiter=",", header="rows,columns", comments="")
    kalpha.reconstruct("scan.h5", output="volume.h5", center=45.3, device="cpu")
    shutil.copytree("top.zarr", "volume.zarr")
    np.save("volume.npy", sample((4, 32, 32)))
    for name in ["slices.tif", "holes.tif"]:
        tifffile.imwrite(name, sample((6, 32, 32)))
    tilts = np.arange(-70.0, 71, 4)
    series = kalpha.project(
        sample((48, 48, 48)), kalpha.ParallelBeam(np.radians(tilts), 48, 48), device="cpu"
    )
    needs("mrcfile").write("HAADF.mrc", series.swapaxes(1, 2).copy())
    np.savetxt("HAADF.tlt", tilts)
    Path("good.toml").write_text('rings = "vo"\n')
    Path("shift.csv").write_text("scan,center\nfirst,45.3\n")


def write_divergent_scans():
    cone = kalpha.ConeBeam(turn(90, 360), 96, 24, **CONE)
    write_exchange("cone.h5", cone)
    write_exchange(
        "helix.h5", kalpha.ConeBeam(turn(400, 3600), 32, 24, feed="0.2mm", angle_unit="rad", **CONE)
    )
    write_frames("frames/{:04}.raw", counts(cone))
    write_frames("scan_{:04}.tif", counts(cone))
    Path("scan.xtekct").write_text(
        "[XTekCT]\nName=scan\nInputSeparator=_\nSrcToObject=100\nSrcToDetector=600\nDetectorPixelsX=96\nDetectorPixelsY=24\n"
        f"DetectorPixelSizeX=0.1\nDetectorPixelSizeY=0.1\nProjections=90\nInitialAngle=0\nAngularStep=4\nWhiteLevel={WHITE}\nUnits=mm\n"
    )
    np.savetxt(
        "path.txt",
        kalpha.ConeBeam(turn(120, 180), 96, 48, center=45.3, source_axis=4000, source_detector=4000).vectors,
    )
    fan = kalpha.FanBeam(
        np.linspace(0, 2 * np.pi, 121),
        96,
        source_axis="410.66mm",
        source_detector="553.74mm",
        pixel_size="0.2mm",
    )
    np.save("fan.npy", kalpha.project(sample((1, 96, 96))[0], fan, device="cpu"))


def write_crystals():
    geometry, cell = write_crystal(Path())
    shutil.copy(geometry, "detector.geom")
    Path("list.hkl").write_text(
        "CrystFEL reflection list version 2.0\nSymmetry: mmm\n1 1 0 900 - 1 1\nEnd of reflections\n"
    )
    model = needs("gemmi").read_pdb_string(
        cell.read_text() + "ATOM      1  S   MET A   1       4.700   2.443   1.484  1.00 15.30           S\n"
    )
    model.make_mmcif_document().write_file("model.cif")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    needs("h5py"), needs("tifffile")
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_parallel_scans(), write_divergent_scans(), write_crystals()
    for name, script in [("kalpha", f'exec "{sys.executable}" -m kalpha "$@"'), ("sbatch", "echo 1")]:
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


def run_until_ready(command, **options):
    """Runs a command that goes on until it is stopped, up to its first line of results."""
    with subprocess.Popen(
        f"exec {command} --json", shell=True, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        line = process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert line and '"error"' not in line, (command, line)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page, inputs, tmp_path):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    if page.name.startswith("from-"):
        write_scan(tmp_path / "scan.h5", rows=64)
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": f"{inputs}:{os.environ['PATH']}", "KALPHA_DEVICE": "cpu"},
    }
    for command in commands(page):
        for large, small in SMALLER.items():
            command = re.sub(large, small, command)
        # Examples share the names of their outputs. Only shards go on with an earlier command's work.
        for output in re.findall(r" (?:-o|--save-config) ([\w.]+)", command):
            partial = [f"{output}.partial"] if "--shard 0" in command else []
            subprocess.run(["rm", "-rf", output, f"{output}.json", *partial], check=True, **options)
        if command.startswith(("kalpha view", "kalpha watch")):
            run_until_ready(command + (" --settle 0" if " watch " in command else ""), **options)
        else:
            ended = subprocess.run(
                command, shell=True, capture_output=True, text=True, check=False, **options
            )
            assert ended.returncode == 0, f"{command}\n{ended.stderr}"
