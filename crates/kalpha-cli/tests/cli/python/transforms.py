"""Checks each flag of `kalpha fft` against NumPy. Usage: transforms.py KALPHA."""

import subprocess
import sys
import unittest

import numpy as np
from numpy import fft

KALPHA = sys.argv.pop(1)
RANDOM = np.random.default_rng(1)
REAL = RANDOM.standard_normal((5, 6, 9)).astype("f4")
COMPLEX = (REAL + 1j * RANDOM.standard_normal(REAL.shape)).astype("c8")
FRAME = (1, 2)


def run(values, flags):
    np.save("in.npy", values)
    command = [KALPHA, "fft", "in.npy", "-o", "out.npy", "--force", *flags.split()]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Flags(unittest.TestCase):
    def check(self, values, flags, expected, dtype):
        with self.subTest(flags):
            ended = run(values, flags)
            self.assertEqual(ended.returncode, 0, ended.stderr)
            got = np.load("out.npy")
            self.assertEqual((got.shape, got.dtype), (expected.shape, np.dtype(dtype)))
            self.assertLess(
                np.linalg.norm(got - expected) / np.linalg.norm(expected), 20 * np.finfo(dtype).eps
            )

    def test_complex(self):
        shifted = fft.fftshift(fft.fft2(COMPLEX), FRAME)
        self.check(REAL, "", fft.fft2(REAL), "c8")
        self.check(COMPLEX, "--axes -1,0,1 --norm forward", fft.fftn(COMPLEX, norm="forward"), "c8")
        self.check(COMPLEX, "--inverse --norm ortho", fft.ifft2(COMPLEX, norm="ortho"), "c8")
        self.check(COMPLEX, "--shift", shifted, "c8")
        self.check(shifted, "--shift --inverse", COMPLEX, "c8")
        self.check(COMPLEX, "--shift --power", abs(shifted) ** 2, "f4")
        self.check(REAL[0, 0].astype("f8"), "", fft.fft(REAL[0, 0].astype("f8")), "c16")

    def test_real(self):
        half = fft.rfft2(REAL)
        self.check(REAL, "--real", half, "c8")
        self.check(REAL, "--real --axes 2,1", fft.rfftn(REAL, axes=(2, 1)), "c8")
        self.check(REAL, "--real --shift --power", abs(fft.fftshift(half, 1)) ** 2, "f4")
        self.check(half, "--real --inverse", fft.irfft2(half), "f4")
        self.check(fft.fftshift(half, 1), "--real --inverse --shift --length 9", REAL, "f4")

    def test_a_stored_spectrum_of_an_odd_length_gives_its_values_back(self):
        np.save("odd.npy", REAL)
        for line in ["odd.npy --real -o half.h5", "half.h5 --real --inverse -o back.npy"]:
            subprocess.run([KALPHA, "fft", *line.split()], capture_output=True, check=True)
        np.testing.assert_allclose(np.load("back.npy"), REAL, atol=1e-5)

    def test_a_stack_larger_than_the_budget_is_streamed(self):
        stack = RANDOM.standard_normal((40_001, 6, 9)).astype("f4")
        self.check(stack, "--memory 4MiB --shift", fft.fftshift(fft.fft2(stack), FRAME), "c8")
        self.assertIn("leave axis 0 out", run(stack, "--axes 0,1 --device-memory 4MiB").stderr)

    def test_what_is_not_finite_is_warned_of(self):
        self.assertIn("warning: 1 input", run(np.where(REAL == REAL.max(), np.nan, REAL), "").stderr)
        self.assertIn("overflowed float32", run(REAL * np.float32(1e30), "--power").stderr)

    def test_refusals(self):
        for values, flags, status, expected in [
            (REAL[:0], "", 1, "empty"),
            (np.float32(1), "", 1, "single number"),
            (REAL, "--axes 1,-2", 2, "axis 1 is repeated"),
            (REAL, "--axes 3", 2, "no axis 3"),
            (REAL, "--axes -4", 2, "no axis -4"),
            (COMPLEX, "--real", 2, "imaginary part"),
            (REAL, "--length 9", 2, "--length applies only"),
            (COMPLEX, "--real --inverse --length 9", 2, "must be 16 or 17"),
            (COMPLEX, "--real --inverse --power", 2, "--power"),
            (REAL, "--real --shift --axes 2", 2, "--shift does nothing"),
        ]:
            ended = run(values, flags)
            self.assertIn(expected, ended.stderr)
            self.assertEqual(ended.returncode, status)


if __name__ == "__main__":
    unittest.main()
