"""What `calc` does with its results, inputs that are repeated, and complex values, all against NumPy."""

import unittest
import warnings

import h5py
import numpy as np
import tifffile
from common import InFolder, distance, kalpha, succeed

RANDOM = np.random.default_rng(0)
STACK = RANDOM.integers(0, 4000, (10, 12, 17)).astype("u2")


def calc(line, flags="", **arrays):
    """The line has no spaces, and reads the arrays in their order."""
    for name, values in arrays.items():
        np.save(f"{name}.npy", values)
    summary = kalpha(f"calc {line} {' '.join(f'{name}.npy' for name in arrays)} {flags} -o out.npy --force")
    return summary.get("error") or (np.load("out.npy"), summary)


def result(line, flags="", **arrays):
    outcome = calc(line, flags, **arrays)
    assert not isinstance(outcome, str), outcome
    return outcome[0]


class EveryDevice(InFolder):
    def test_a_chosen_part_has_the_values_of_the_whole_result(self):
        flat = RANDOM.uniform(1, 2, STACK.shape[1:]).astype("f4")
        for line, flags in [
            ("v/in_1_px+x+100*y+1e4f*frame", ""),
            ("IMG_VAL(x+1,y-1,in_0)*in_1_px", "--border wrap"),
        ]:
            whole = result(line, flags, a=STACK, b=flat)
            for chosen, part in [
                ("--frames 2:9:3 --rows 3:-2 --columns -5:", np.s_[2:9:3, 3:-2, -5:]),
                ("--frames -4: --rows 5:6", np.s_[-4:, 5:6]),
            ]:
                np.testing.assert_array_equal(result(line, f"{flags} {chosen}", a=STACK, b=flat), whole[part])

    def test_complex_arithmetic(self):
        a, b = (RANDOM.normal(size=(2, 3, 8, 9, 2)) @ [1, 1j]).astype("c8")
        for line, expected in [
            ("v*in_1_px+1", a * b + 1),
            ("2/v-conj(in_1_px)/v", 2 / a - b.conj() / a),
            ("cabs(v)+carg(in_1_px)*creal(v)-cimag(-v)", abs(a) + np.angle(b) * a.real + a.imag),
            (
                "x<4?0:cexp(v)*(cfloat)(0,y)",
                np.where(np.arange(9) < 4, 0, np.exp(a) * 1j * np.arange(8)[:, None]),
            ),
            ("cfloat/**/z=v;z*=z;if(v!=in_1_px)out_px=z+IMG_VAL(0,y,in_1)", a * a + b[..., :1]),
        ]:
            found = result(line, a=a, b=b)
            self.assertEqual(np.iscomplexobj(found), np.iscomplexobj(expected), line)
            np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5, err_msg=line)


class Results(InFolder):
    def test_each_reduction_with_nan_and_in_four_axes(self):
        values = (3e4 + RANDOM.normal(size=(10, 2, 5, 7))).astype("f4")
        values[3, 1, 2, 2] = np.nan
        for name in ["mean", "median", "min", "max", "sum", "std"]:
            for stack, flags, part in [
                (values, "", np.s_[:]),
                (STACK, "--frames 1: --columns 2:5", np.s_[1:, :, 2:5]),
            ]:
                with warnings.catch_warnings(action="ignore"):
                    expected = getattr(np, name)(stack[part].astype("f8"), axis=0)
                np.testing.assert_allclose(
                    result("v", f"--reduce {name} {flags}", a=stack), expected, rtol=1e-6, err_msg=name
                )
        wide = np.full((300, 1, 2), 65535, "u2")
        self.assertEqual(result("v", "--reduce sum --dtype uint32", a=wide).tolist(), [[300 * 65535] * 2])

    def test_the_median_of_more_than_fits(self):
        for shape in [(301, 90, 120), (4000, 1, 700)]:
            stack = RANDOM.integers(0, 60000, shape).astype("u2")
            np.testing.assert_array_equal(
                result("v", "--reduce median --memory 6MiB", a=stack), np.median(stack, axis=0)
            )

    def test_a_row_a_column_or_a_number_for_each_frame_is_repeated(self):
        for shape in [(17,), (1, 17), (12, 1), (10, 1, 1), (10, 12, 1), (1, 1, 17)]:
            other = RANDOM.integers(1, 9, shape).astype("u1")
            np.testing.assert_array_equal(
                result("v*in_1_px", "--rows 2:9", a=other, b=STACK), (other * STACK.astype("f4"))[:, 2:9]
            )
        np.testing.assert_array_equal(
            result("v+in_1_px", a=np.arange(3.0), b=np.arange(2.0)[:, None]), [[0, 1, 2], [1, 2, 3]]
        )
        self.assertIn("All must have one size", calc("v*in_1_px", a=STACK, b=np.ones(12)))

    def test_every_type_is_rounded_and_clipped_in_every_format(self):
        import zarr

        values = np.resize(np.float32([-7e4, -1.5, 0.5, 1.5, 2.6, 300, 7e4, np.nan]), (2, 70, 8))
        readers = {
            "a.tif": tifffile.imread,
            "a.h5": lambda name: h5py.File(name)["entry/data/data"][()],
            "a.zarr": lambda name: zarr.open_group(name, mode="r")["0"][:],
        }
        for dtype in ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float64"]:
            found, summary = calc("v", f"--dtype {dtype}", a=values)
            expected = (
                values
                if dtype == "float64"
                else np.clip(
                    np.nan_to_num(np.rint(values.astype("f8"))), np.iinfo(dtype).min, np.iinfo(dtype).max
                )
            )
            self.assertEqual(found.dtype, dtype)
            np.testing.assert_array_equal(found, expected)
            self.assertEqual("clipped" in str(summary["warnings"]), dtype not in ("int32", "float64"))
            for name, read in readers.items():
                succeed(f"calc v a.npy --dtype {dtype} -o {dtype}{name}")
                np.testing.assert_array_equal(read(dtype + name), found)

    def test_percentiles_are_exact_and_the_integers_read_back_as_values(self):
        for offset in [0, 3e4]:
            values = (offset + RANDOM.normal(size=(9, 40, 50))).astype("f4")
            values[0, 0, :2] = np.nan, np.inf
            ends = np.percentile(values[np.isfinite(values)], [0.5, 99.5], method="nearest")
            found, summary = calc("v", "--dtype uint8 --percentiles 0.5:99.5", a=values)
            np.testing.assert_array_equal(summary["range"], ends)
            np.testing.assert_allclose(
                found[1:], 255 * (np.clip(values[1:], *ends) - ends[0]) / np.ptp(ends), atol=0.501
            )
            succeed("calc v out.npy -o back.npy --force")
            np.testing.assert_allclose(np.load("back.npy")[1:], np.clip(values[1:], *ends), atol=0.015)

    def test_a_transform_a_line_and_the_inverse_make_a_filter(self):
        np.save("a.npy", STACK.astype("f4"))
        succeed("fft a.npy --shift -o spectrum.h5")
        succeed("calc v*exp(-pown(hypot(x-8.f,y-6.f),2)/9) spectrum.h5 -o filtered.h5")
        succeed("fft filtered.h5 --shift --inverse -o back.h5")
        succeed("calc creal(v) back.h5 -o smooth.npy")
        response = np.exp(-(np.hypot(*np.ogrid[-6:6, -8:9]) ** 2) / 9)
        self.assertLess(
            distance(
                np.load("smooth.npy"), np.fft.ifft2(np.fft.fft2(STACK) * np.fft.ifftshift(response)).real
            ),
            1e-6,
        )

    def test_bad_input_is_refused(self):
        for line, flags, values, words in [
            ("v", "--frames 4:11", STACK, "of the 10 frames"),
            ("v", "--rows 3:3", STACK, "one or more"),
            ("v", "--columns 1:9:2", STACK, "no step"),
            ("v", "--reduce mean", STACK[0], "need a stack"),
            ("v", "--percentiles 1:99", STACK, "--dtype uint8"),
            ("v", "--dtype uint8 --percentiles 99:1", STACK, "must rise"),
            ("1", "--dtype uint8 --percentiles 1:99", STACK, "spans no range"),
            ("v", "--dtype uint8", STACK * 1j, "cabs()"),
            ("v", "--reduce max", STACK * 1j, "no max"),
            ("exp(v)", "", STACK * 1j, "this is complex"),
            ("v>1", "", STACK * 1j, "this is complex"),
            ("out_px=v;out_px*=2", "", STACK * 1j, "cannot be read"),
        ]:
            self.assertIn(words, calc(line, flags, a=values), flags)


if __name__ == "__main__":
    unittest.main()
