"""Cones, laminography and vectors, through the command and the package."""

import json
import subprocess
import sys

import kalpha
import numpy as np
import pytest
from conftest import distance, needs_gpu

ROWS, COLUMNS, SOURCE, CENTER = 40, 48, 200.0, 22.7
THETA = np.linspace(0, 2 * np.pi, 72, endpoint=False)
BLOBS = [((6.2, -4.1, 7.3), 4.0, 0.02), ((-7.4, 5.5, -1.6), 5.0, 0.01), ((3.0, 9.0, 0.5), 3.0, 0.02)]
CONE = {"beam": "cone", "source_axis": "20mm", "source_detector": "40mm", "pixel_size": "200um"}
FLAGS = "--beam cone --source-axis 20mm --source-detector 40mm --pixel-size 200um --angles 0:360"


def vectors(source=SOURCE, lamino=0.0, center=CENTER):
    across = np.stack([np.cos(THETA), np.sin(THETA), 0 * THETA], axis=1)
    ray = np.cross([0, 0, 1], across) * np.cos(lamino) + np.array([0, 0, np.sin(lamino)])
    middle = ((COLUMNS - 1) / 2 - center) * across
    return np.hstack([-source * ray if source else ray, middle, across, np.cross(across, ray)])


def views(path, is_cone=True):
    source, middle, across, down = (path[:, None, None, first : first + 3] for first in (0, 3, 6, 9))
    rows, columns = (np.arange(count)[:, None] - (count - 1) / 2 for count in (ROWS, COLUMNS))
    pixels = middle + across * columns + down * rows[:, None]
    rays = pixels - source if is_cone else source
    rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    return sum(
        value * size * np.sqrt(np.pi) * np.exp(-(np.cross(pixels - place, rays) ** 2).sum(-1) / size**2)
        for place, size, value in BLOBS
    ).astype("f4")


def phantom():
    z, y, x = np.ogrid[0:ROWS, 0:COLUMNS, 0:COLUMNS]
    x, y, z = x - (COLUMNS - 1) / 2, (COLUMNS - 1) / 2 - y, z - (ROWS - 1) / 2
    return sum(
        value * np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / size**2)
        for (a, b, c), size, value in BLOBS
    ).astype("f4")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("views.npy", views(vectors())), np.save("phantom.npy", phantom())

    def run(words):
        ended = subprocess.run(
            [sys.executable, "-m", "kalpha", *words.split(), "--json"], capture_output=True, check=False
        )
        return json.loads(ended.stdout)

    return run


def test_a_cone_is_reconstructed_with_the_centre_that_is_found(device):
    given = {"angles": THETA, "device": device, **CONE}
    volume, report = kalpha.reconstruct(views(vectors()), full_output=True, **given)
    assert abs(report.center - CENTER) < 0.1 and distance(volume, phantom()) < 0.04
    part = kalpha.reconstruct(views(vectors()), rows=slice(-13, -6), center=report.center, **given)
    assert distance(part, volume[-13:-6]) < 1e-5
    same = kalpha.reconstruct(views(vectors()), vectors=vectors(), beam="cone", device=device)
    assert distance(same, kalpha.reconstruct(views(vectors()), center=CENTER, **given)) < 1e-4


def test_the_corrections_and_bins_hold_in_a_cone():
    given = {"angles": THETA, "center": CENTER, **CONE}
    binned = 2 * phantom().reshape(20, 2, 24, 2, 24, 2).mean(axis=(1, 3, 5))
    assert distance(kalpha.reconstruct(views(vectors()), bin=2, **given), binned) < 0.12
    uneven, path = (
        views(vectors())[:, :38, :47],
        {"beam": "cone", "bin": 3, "views": slice(1, None, 2), "slices": 12},
    )
    centered = kalpha.reconstruct(
        uneven[:, 2:], vectors=vectors() - np.pad(vectors()[:, 6:9] / 2, ((0, 0), (3, 6))), **path
    )
    assert distance(centered, kalpha.reconstruct(uneven[:, 2:], **(given | path))) < 1e-4

    tilted = kalpha.ConeBeam(
        THETA,
        COLUMNS,
        ROWS,
        source_axis=SOURCE,
        source_detector=SOURCE,
        center=CENTER,
        tilt=0.1,
        detector_pitch=0.2,
        center_row=17,
    )
    seen = kalpha.project(phantom(), tilted)
    with pytest.warns(kalpha.KalphaWarning, match="with this tilt"):
        found = kalpha.reconstruct(seen, tilt=0.1, detector_pitch=0.2, center_row=17, **given)
    assert distance(found, phantom()) < 0.06
    phase = {"delta_beta": 3000, "energy": 20, "rings": "mean", "ring_width": 2}
    expected = kalpha.reconstruct(kalpha.correct(seen, angles=THETA, **CONE, **phase), **given)
    assert distance(kalpha.reconstruct(seen, **given, **phase), expected) < 1e-3


def test_budgets_shards_and_a_stop_change_nothing(command):
    recon = f"recon views.npy --data attenuation {FLAGS} --center {CENTER} --device cpu --threads 2"
    for extra, bound in [("", 1e-5), ("--delta-beta 300 --energy 20keV --tilt 1", 1e-3)]:
        command(f"{recon} {extra} -o whole.npy --force")
        least = (
            command(f"{recon} {extra} --device-memory 1KiB -o none.npy")["error"]
            .split("at least ")[1]
            .split()[0]
        )
        assert command(f"{recon} {extra} --device-memory {least} -o small.npy --force")["finished"]
        for share in ["--shard 2/3", "--shard 0/3", "--shard 1/3", "--finish"]:
            command(f"{recon} {extra} {share} -o shared.npy --force")
        assert (
            max(distance(np.load(name), np.load("whole.npy")) for name in ("small.npy", "shared.npy")) < bound
        )
    assert "no shards" in command(f"{recon} --method cgls --shard 0/2 -o none.npy")["error"]

    given = {
        "angles": THETA,
        "center": CENTER,
        "data": "attenuation",
        "slices": 1500,
        "device": "cpu",
        **CONE,
    }
    with pytest.raises(ZeroDivisionError):
        kalpha.reconstruct(
            "views.npy", output="tall.npy", progress=lambda step: 1 / (step.done < 300), **given
        )
    assert kalpha.reconstruct("views.npy", output="tall.npy", **given).kept_slices > 0
    assert (np.load("tall.npy") == kalpha.reconstruct("views.npy", **given)).all()


def test_a_solver_takes_a_volume_larger_than_the_device_and_some_of_its_slices(device):
    given = {"angles": THETA, "center": CENTER, "method": "cgls", "iterations": 6, "device": device, **CONE}
    whole, report = kalpha.reconstruct(views(vectors()), full_output=True, **given)
    parked, told = kalpha.reconstruct(views(vectors()), full_output=True, device_memory=900_000, **given)
    assert distance(parked, whole) < 1e-3 and told.residuals == pytest.approx(report.residuals, rel=1e-3)
    part = kalpha.reconstruct(views(vectors()), rows=slice(26, 29), start="fbp", **given)
    assert distance(part, phantom()[26:29]) < 0.03


def test_the_command_projects_and_reads_vectors(command):
    np.savetxt("path.csv", vectors(), delimiter=",", header="source, detector, u, v")
    for flags in [f"{FLAGS} --view-count 72 --center {CENTER}", "--beam cone --vectors path.csv"]:
        command(f"project phantom.npy {flags} -o whole.npy --force")
        command(f"project phantom.npy {flags} --device-memory 200KiB --sinograms -o split.npy --force")
        assert distance(np.load("whole.npy"), np.load("views.npy")) < 0.015
        assert distance(np.load("split.npy").swapaxes(0, 1), np.load("whole.npy")) < 1e-5
    np.save("short.npy", vectors()[:70]), np.save("narrow.npy", vectors()[:, :6])
    for flags, expected in [
        ("--vectors path.csv", "--beam cone"),
        ("--beam cone --vectors short.npy", "70 views"),
        ("--beam cone --vectors narrow.npy", "12 numbers"),
        ("--beam cone --vectors path.csv --center 3", "Leave out --center"),
        ("--angles 0:360 --center-row 3", "--center-row"),
        (f"{FLAGS} --method fourier", "--method fbp"),
    ]:
        assert expected in command(f"recon views.npy --data attenuation {flags} -o none.npy")["error"]
    found = str(command("info views.npy --data attenuation --beam cone --vectors path.csv")["found"])
    assert "those of 72 views" in found and "degrees" not in found
    assert (
        "--source-axis" in command("info views.npy --data attenuation --angles 0:360 --beam cone")["problem"]
    )


def test_slices_without_rays_or_beam_are_refused():
    given, beam = {"angles": THETA, "center": CENTER, "slices": 200, **CONE}, np.ones((ROWS, 1))
    with pytest.raises(kalpha.ArgumentError, match="no ray meets"):
        kalpha.reconstruct(views(vectors()), rows=slice(0, 9), **given)
    beam[:6] = beam[-6:] = 0
    given |= {"flats": np.broadcast_to(beam, (ROWS, COLUMNS)), "darks": np.zeros((ROWS, COLUMNS))}
    lit = slice(100 - ROWS // 2 + 6, 100 + ROWS // 2 - 6)
    with pytest.raises(kalpha.InputError, match=f"{lit.start}:{lit.stop}"):
        kalpha.reconstruct(np.exp(-views(vectors())) * beam, **given)
    assert kalpha.reconstruct(np.exp(-views(vectors())) * beam, rows=lit, **given).any()


def test_the_angle_of_laminography_is_swept_and_its_centre_found(command):
    np.save("flat.npy", views(vectors(None, np.radians(25)), is_cone=False))
    scan = "flat.npy --data attenuation --angles 0:360"
    assert abs(command(f"recon {scan} --lamino 25 --method fbp -o volume.npy")["center"] - CENTER) < 0.1
    swept = command(f"center {scan} --sweep-lamino 0:50:12.5 --row 27 -o trials.npy")
    assert swept["laminos"] == [0, 12.5, 25, 37.5]
    errors = [distance(trial, np.load("volume.npy")[27]) for trial in np.load("trials.npy")]
    assert errors[2] < 1e-4 and sorted(errors)[1] > 0.05
    assert (
        "full turn" in command(f"recon {scan} --views :36 --lamino 25 --center 23 -o half.npy")["warnings"][0]
    )


@pytest.mark.parametrize("kind", ["cone", "cone_vec", "parallel3d_vec"])
def test_astra_gives_the_same(kind):
    astra, values = needs_gpu("astra"), phantom().repeat(2, 0).repeat(2, 1).repeat(2, 2)
    values = needs_gpu("scipy.ndimage").gaussian_filter(values, 1.5)[:, 4:]
    grid, angles = (
        astra.create_vol_geom(92, 96, 80, -23, 25, -24, 22, -18, 22),
        np.linspace(0, 2 * np.pi, 180, endpoint=False),
    )
    rays = astra.create_proj_geom("cone", 1.0, 1.1, 100, 140, angles, 200, 200)
    if kind != "cone":
        path = astra.geom_2vec(rays)["Vectors"] if kind == "cone_vec" else vectors(None, 0.4) / 2
        rays = astra.create_proj_geom(kind, 100, 140, path)
    geometry, (number, theirs) = kalpha.from_astra(rays, grid), astra.create_sino3d_gpu(values, rays, grid)
    errors = [distance(kalpha.project(0.5 * values, geometry).swapaxes(0, 1), theirs)]
    if "cone" in kind:
        volume = astra.data3d.create("-vol", grid)
        astra.algorithm.run(
            astra.algorithm.create(
                {"type": "FDK_CUDA", "ProjectionDataId": number, "ReconstructionDataId": volume}
            )
        )
        ours = kalpha.ReconPlan(geometry, pad="zero").run(theirs.swapaxes(0, 1))
        errors.append(distance(2 * ours, astra.data3d.get(volume)))
    print(kind, errors)
    assert max(errors) < 0.01
