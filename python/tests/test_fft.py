import os
import subprocess
import sys

import kalpha
import numpy as np
import pytest
from conftest import distance, needs

STEMS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
CASES = {
    "": [{}, {"n": 7, "axis": 0, "norm": "ortho"}, {"n": 16, "norm": "forward"}],
    "2": [{}, {"s": (4, 13), "axes": (2, 0), "norm": "forward"}],
    "n": [{}, {"s": (9, 5)}, {"s": (-1, 8), "axes": (1, 0), "norm": "ortho"}, {"axes": 1}],
}


@pytest.mark.parametrize("stem", STEMS)
def test_every_transform_is_scipys(stem, device):
    scipy_fft, values = needs("scipy.fft"), np.random.default_rng(2).normal(size=(2, 5, 6, 11))
    values = values[0] if stem in ("rfft", "ihfft") else values[0] + 1j * values[1]
    single = values.astype("F" if np.iscomplexobj(values) else "f")
    for x, bound in [(values, 5e-15), (single, 2e-6)][: 2 if device == "cpu" else 1]:
        for suffix, cases in CASES.items():
            for given in cases if device == "cpu" else cases[:1]:
                kept, expected = x.copy(), getattr(scipy_fft, stem + suffix)(x, **given)
                found = getattr(kalpha.fft, stem + suffix)(x, **given, device=device)
                assert found.dtype == expected.dtype and distance(found, expected) < bound, (suffix, given)
                assert (x == kept).all()


def test_the_backend_takes_what_it_can_and_leaves_the_rest():
    scipy_fft, x = needs("scipy.fft"), np.arange(12.0)
    with scipy_fft.set_backend(kalpha.fft, only=True):
        assert distance(scipy_fft.fft(x, workers=-1), np.fft.fft(x)) < 5e-15
        with pytest.raises(NotImplementedError):
            scipy_fft.dct(x)
    with scipy_fft.set_backend(kalpha.fft):
        assert scipy_fft.dct(x)[0] == 2 * x.sum() and scipy_fft.fft(x.astype("g")).dtype == "G"


def test_the_helpers_are_numpys():
    x = np.arange(15).reshape(3, 5)
    np.testing.assert_array_equal(kalpha.fft.fftshift(x), np.fft.fftshift(x))
    np.testing.assert_array_equal(kalpha.fft.ifftshift(x, axes=1), np.fft.ifftshift(x, axes=1))
    assert kalpha.fft.next_fast_len(2039) == 2048 and kalpha.fft.fft(np.ones((0, 4))).shape == (0, 4)
    for wrong in [
        {"axes": (0, 0)},
        {"axes": 2},
        {"s": (0, 1)},
        {"norm": "none"},
        {"workers": 0},
        {"plan": 1},
    ]:
        with pytest.raises(kalpha.ArgumentError):
            kalpha.fft.fftn(x, **wrong)


# SciPy's tests draw from NumPy's global generator without a seed. Some have a relative bound alone, which any transform
# misses when a value happens to be near zero.
PYTEST_PLUGIN = """
import kalpha.fft, numpy, scipy.fft

scipy.fft.set_global_backend(kalpha.fft, only=True)

def pytest_runtest_setup():
    numpy.random.seed(0)
"""


def test_scipys_own_tests_pass(tmp_path):
    needs("scipy")
    (tmp_path / "backend.py").write_text(PYTEST_PLUGIN)
    # A spawned process has no backend, and so would compare SciPy's rounding with ours.
    chosen = ["--pyargs", "scipy.fft.tests.test_basic", "-k", "not longdouble and not multiprocess"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "backend", "-p", "no:cacheprovider", *chosen]
    on_cpu = os.environ | {"KALPHA_DEVICE": "cpu"}
    ended = subprocess.run(command, cwd=tmp_path, env=on_cpu, capture_output=True, text=True, check=False)
    print(ended.stdout)
    assert ended.returncode == 0


def test_a_line_takes_complex_arrays_and_repeats_a_row():
    spectrum = np.fft.fft2(np.random.default_rng(0).normal(size=(2, 6, 8))).astype("c8")
    response = np.linspace(0, 1, 8, dtype="f4")
    np.testing.assert_allclose(
        kalpha.calc("conj(v) * in_1_px", spectrum, response), spectrum.conj() * response, rtol=1e-6
    )
    np.testing.assert_allclose(kalpha.calc("cabs(v)", spectrum), abs(spectrum), rtol=1e-6)


def test_a_line_on_files_is_reduced_and_converted(tmp_path):
    stack = np.arange(60, dtype="u2").reshape(5, 3, 4)
    np.save(tmp_path / "a.npy", stack)
    kalpha.calc(
        "v",
        tmp_path / "a.npy",
        output=tmp_path / "b.npy",
        frames=slice(0, 5, 2),
        rows=slice(1, None),
        reduce="median",
        dtype=np.uint8,
    )
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), stack[2, 1:].astype("u1"), strict=True)
