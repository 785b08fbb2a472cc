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
