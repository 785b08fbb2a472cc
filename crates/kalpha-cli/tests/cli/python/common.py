"""What the scripts that test scans share: a random scan, writers of its layouts, and the command."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile

KALPHA = sys.argv.pop(1)
RANDOM = np.random.default_rng(0)
VIEWS = RANDOM.integers(2000, 9000, (60, 37, 24)).astype("u2")
FLATS = RANDOM.integers(9900, 10100, (4, 37, 24)).astype("u2")
DARKS = RANDOM.integers(95, 105, (3, 37, 24)).astype("u2")
ANGLES = np.arange(60) * 3.0
STACK = np.concatenate([DARKS, FLATS, VIEWS])
KEYS = np.repeat([2, 1, 0], [3, 4, 60])
STACK_ANGLES = np.concatenate([np.zeros(7), ANGLES])


def kalpha(line):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    command = [KALPHA, *line.split(), "--json", "--threads", "3"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=few_files)
    assert ended.returncode in (0, 1, 2) and "panicked" not in ended.stderr, ended.stderr
    return json.loads(ended.stdout)


def succeed(line):
    summary = kalpha(line)
    assert "error" not in summary, (line, summary)
    return summary


def volume_of(line):
    summary = succeed(f"recon {line} -o out.npy --force")
    return np.load("out.npy"), summary


def recon(line):
    return volume_of(f"{line} --center 11.5")


def distance(found, expected):
    assert found.shape == expected.shape, (found.shape, expected.shape)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def of_transmission(transmission, angles=ANGLES):
    np.save("given.npy", -np.log(transmission))
    np.save("degrees.npy", angles)
    return recon("given.npy --data attenuation --angles degrees.npy")[0]


def corrected(views=VIEWS, flats=FLATS, darks=DARKS):
    return (views - darks.mean(0)) / (flats.mean(0) - darks.mean(0))


def exchange(name="a.h5", group="exchange", **changed):
    parts = {"data": VIEWS, "data_white": FLATS, "data_dark": DARKS, "theta": ANGLES} | changed
    with h5py.File(name, "w") as file:
        for key, value in parts.items():
            if value is not None:
                file[key if key.startswith("/") else f"{group}/{key}"] = value


def write_nxtomo(stack=STACK, keys=KEYS, angles=STACK_ANGLES, entry="entry", flips=()):
    # These take seconds to import, and few scripts need them.
    import nxtomo
    import pint

    scan = nxtomo.NXtomo()
    scan.instrument.detector.data, scan.instrument.detector.image_key_control = stack, keys
    scan.sample.rotation_angle = np.radians(angles) * pint.get_application_registry().radian
    for flip in flips:
        getattr(scan.instrument.detector, f"set_transformation_from_{flip}_flipped")(True)
    scan.save("a.nx", entry, overwrite=True)


def frames(pattern, stack, first=0, **options):
    for number, frame in enumerate(stack, first):
        path = Path(pattern.format(number))
        path.parent.mkdir(parents=True, exist_ok=True)
        if ".edf" in path.name:
            import fabio.edfimage

            fabio.edfimage.EdfImage(frame).write(str(path))
        else:
            tifffile.imwrite(path, frame, **options)


START = os.getcwd()


class InFolder(unittest.TestCase):
    def setUp(self):
        os.chdir(tempfile.mkdtemp(dir=START))


class Case(InFolder):
    def setUp(self):
        super().setUp()
        self.expected = of_transmission(corrected())

    def same(self, line, expected=None, warning=None):
        volume, summary = recon(line)
        np.testing.assert_allclose(
            volume, self.expected if expected is None else expected, atol=2e-6, err_msg=line
        )
        if warning is None:
            # Random views have no air beside them, which is all that the checks may find.
            about_air = [
                one["message"] for one in summary["findings"] if one["check"] in ("air-level", "truncated")
            ]
            self.assertEqual(summary["warnings"], about_air, line)
        else:
            self.assertIn(warning, str(summary["warnings"]), line)
        return summary

    def refused(self, line, *expected):
        error = kalpha(f"recon {line} --center 11.5 -o refused.npy").get("error", "")
        for words in expected:
            self.assertIn(words, error, line)
