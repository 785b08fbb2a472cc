import subprocess
import sys

import kalpha
import numpy as np
import pytest
from conftest import distance, write_crystal
from kalpha.diffraction import Simulator


@pytest.fixture
def files(tmp_path):
    return write_crystal(tmp_path)


def test_patterns_are_the_commands(files, tmp_path, device):
    simulator = Simulator(*files, cells=(6, 7, 8), water="1um", polarisation="vertical", device=device)
    flags = f"-r -n 3 --seed 5 --cells 6,7,8 --water 1um --polarisation vertical --stack --device {device} -q"
    command = [sys.executable, "-m", "kalpha", "diffract", "-g", files[0], "-p", files[1], *flags.split()]
    subprocess.run([*command, "-o", tmp_path / "command.h5"], check=True)
    expected = kalpha.read(f"{tmp_path}/command.h5::/data/data")
    np.testing.assert_array_equal(simulator.patterns(3, seed=5), expected)
    np.testing.assert_array_equal(simulator.patterns(1, seed=5, first=2), expected[2:])
    assert distance(simulator.patterns(3), expected) > 0.01
    assert tmp_path / "own.h5" in simulator.write(3, seed=5, stack=tmp_path / "own.h5")
    np.testing.assert_array_equal(kalpha.read(f"{tmp_path}/own.h5::/data/data"), expected)


def test_the_truth_gives_the_pattern_again_and_its_peaks_are_bright(files):
    simulator = Simulator(files[0], [3e-9] * 3 + [np.pi / 2] * 3, noise=False)
    truth, (pattern,) = simulator.truth(4, seed=1), simulator.patterns(1, seed=1, first=4)
    assert distance(simulator.patterns(1, orientations=truth.quaternion)[0], pattern) < 1e-4
    assert np.allclose(np.linalg.norm(truth.reciprocal, axis=1), 1 / 3e-9)
    fast, slow = np.round(max(truth.peaks, key=lambda peak: peak.photons).position).astype(int)
    assert pattern[slow, fast] > 100 * np.median(pattern)


def test_wrong_arguments_are_refused(files):
    for wrong in [{"cells": (0, 1, 1)}, {"min_size": 1e-7}, {"mosaic_domains": 3}, {"symmetry": "1"}]:
        with pytest.raises(kalpha.ArgumentError):
            Simulator(*files, **wrong)
    with pytest.raises(kalpha.ArgumentError, match="spectrum='sase'"):
        Simulator(*files, spike_width=9e6)
    with pytest.raises(kalpha.ArgumentError, match="nothing to write"):
        Simulator(*files, oversample="auto").write(1)
    with pytest.raises(kalpha.ArgumentError, match="2 quaternion"):
        Simulator(*files).patterns(2, orientations=[1, 0, 0, 0])


def test_atoms_give_intensities_that_serve_as_arrays(files):
    atom = "HETATM    1 FE    FE A   1       1.192   1.401  -2.419  0.50  0.00          FE\n"
    files[1].write_text(files[1].read_text() + atom)
    of_atoms = Simulator(*files, from_atoms=True, noise=False)
    indices = np.moveaxis(np.mgrid[-9:10, -9:10, -9:10], 0, -1)
    intensities = of_atoms.intensities(indices)
    # Half an atom of iron has 13 electrons.
    assert intensities[9, 9, 10] == pytest.approx(13**2, rel=5e-3)
    of_arrays = Simulator(*files, (indices, intensities), symmetry="1", noise=False)
    assert distance(of_arrays.patterns(2), of_atoms.patterns(2)) < 1e-5
    assert Simulator(*files, from_atoms=True, resolution="1nm").intensities([0, 0, 5]) == 0
    for wrong, symmetry, message in [
        ((indices, intensities), None, "point group"),
        ((indices, intensities[1:]), "1", "one intensity"),
        ((indices + 0.5, intensities), "1", "whole numbers"),
        ((indices, intensities * np.nan), "1", "not finite"),
        ((indices, intensities), "m-3m", "is equivalent"),
    ]:
        with pytest.raises(kalpha.KalphaError, match=message):
            Simulator(*files, wrong, symmetry=symmetry)


def test_a_training_set_is_the_one_that_is_written(files, tmp_path, device):
    keywords = {"hit_rate": 0.6, "crystals": 2, "center_jitter": "0.1mm", "read_noise": 3, "hot_pixels": 0.1}
    simulator = Simulator(*files, dtype=np.int16, device=device, **keywords)
    simulator.patterns(1, seed=1)
    patterns = simulator.patterns(8, seed=2)
    simulator.write(8, seed=2, stack=tmp_path / "set.h5")
    np.testing.assert_array_equal(kalpha.read(f"{tmp_path}/set.h5::/data/data"), patterns)
    np.testing.assert_array_equal(patterns.min(0) == 32767, simulator.pixel_flaws(seed=2)[1] == 2)
    truths = [simulator.truth(number, seed=2) for number in range(8)]
    assert {(len(truth.crystals), truth.cells[0]) for truth in truths} == {(0, 0), (2, 8)}
    shifts = kalpha.read(f"{tmp_path}/set.h5::/truth/detector_shift")
    np.testing.assert_allclose([truth.detector_shift for truth in truths], shifts)
