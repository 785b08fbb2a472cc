"""Time series: `--window` and `--stride`."""

import json
import os
import subprocess
import time
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile
from common import KALPHA, InFolder, distance, kalpha, succeed, volume_of
from viewer_client import Viewer, subject

STEP = 4.0
CENTER = 25.0
CONE = "--beam cone --source-axis 300mm --source-detector 600mm --pixel-size 1mm"


def write_film(name="a.h5", turns=3.0, rows=6, step=STEP, wraps=False):
    """A ball at x = 10 in a cylinder. It is 10% denser in each half turn than in the one before."""
    degrees = np.arange(0, 360 * turns, step)
    across = np.arange(48) - CENTER
    miss = np.hypot(
        across - 10 * np.cos(np.radians(degrees))[:, None, None], np.arange(rows)[:, None] - rows / 2
    )
    density = 0.05 * (1 + 0.1 * (degrees // 180))[:, None, None]
    lengths = 0.02 * np.sqrt(np.maximum(19**2 - across**2, 0)) + 2 * density * np.sqrt(
        np.maximum(5**2 - miss**2, 0)
    )
    with h5py.File(name, "w") as file:
        file["exchange/data"] = (50000 * np.exp(-lengths)).astype("u2")
        file["exchange/data_white"] = np.full((2, rows, 48), 50000, "u2")
        file["exchange/data_dark"] = np.zeros((1, rows, 48), "u2")
        file["exchange/theta"] = degrees % 360 if wraps else degrees


class EveryDevice(InFolder):
    def test_each_volume_is_that_of_its_views(self):
        write_film(turns=2, step=3.9)
        for flags in [
            "--window 180",
            "--window 200 --stride 250 --rings mean --method fbp",
            f"--window 360 --stride 300 --ignore rotation-sense {CONE}",
        ]:
            series, summary = volume_of(f"a.h5 --center {CENTER} {flags}")
            self.assertEqual(list(series.shape), summary["shape"])
            others = " ".join(flags.split()[4:]) if "stride" in flags else ""
            for volume, (start, stop) in zip(series, summary["windows"], strict=True):
                alone = volume_of(f"a.h5 --center {CENTER} --views {start}:{stop} {others}")[0]
                self.assertLess(distance(volume, alone), 1e-5, flags)


class Series(InFolder):
    def test_no_half_turn_is_mirrored_and_one_centre_serves_all(self):
        for wraps in [False, True]:
            write_film(wraps=wraps)
            series, summary = volume_of("a.h5 --window 180")
            self.assertEqual(summary["windows"], [[45 * time, 45 * time + 45] for time in range(6)])
            self.assertAlmostEqual(summary["center"], CENTER, delta=0.1)
            middle = series.shape[2] // 2
            ball = series[:, 3, middle - 1 : middle + 1, middle + 9 : middle + 11].mean((1, 2))
            np.testing.assert_allclose(ball, 0.01 + 0.05 * (1 + 0.1 * np.arange(6)), rtol=0.03)

    def test_a_later_window_that_lacks_views_is_named(self):
        write_film(turns=2)
        self.assertRegex(
            str(volume_of("a.h5 --window 180 --skip-views 100:115")[1]["warnings"]),
            "1 of the 4 windows lack views.*window 2, with a gap of 64.0",
        )

    def test_solvers_and_phase_retrieval(self):
        write_film(turns=1)
        for flags in [
            "--method cgls --iterations 3",
            "--method tv --iterations 3 --tv-weight 0.01",
            "--delta-beta 9 --energy 20keV --distance 9mm --pixel-size 1um",
        ]:
            series = volume_of(f"a.h5 --center {CENTER} --window 180 {flags}")[0]
            self.assertLess(
                distance(series[1], volume_of(f"a.h5 --center {CENTER} --views 45: {flags}")[0]), 1e-4, flags
            )

    def test_every_output_has_the_same_values_and_one_range(self):
        import zarr
        from ome_zarr_models import open_ome_zarr

        write_film()
        line = f"a.h5 --center {CENTER} --window 180 --stride 360 --pixel-size 2um --bits 16"
        expected, summary = volume_of(line)
        self.assertTrue(np.all(np.diff(expected.max((1, 2, 3)).astype(int)) > 0) and expected.max() < 65535)
        for name, flags in [
            ("s.zarr", ""),
            ("packed.zarr", "--compress"),
            ("s.h5", ""),
            ("packed.h5", "--compress"),
            ("t{time}.tif", ""),
        ]:
            self.assertEqual(succeed(f"recon {line} {flags} -o {name}")["range"], summary["range"])
        for name in ["s.zarr", "packed.zarr"]:
            group = zarr.open_group(name, mode="r")
            open_ome_zarr(group)
            [image] = group.attrs.get("ome", group.attrs)["multiscales"]
            self.assertEqual([axis["type"] for axis in image["axes"]], ["time", "space", "space", "space"])
            np.testing.assert_array_equal(group[image["datasets"][0]["path"]], expected)
        for name in ["s.h5", "packed.h5"]:
            with h5py.File(name) as file:
                data = file[file.attrs["default"]]
                data = data[data.attrs["default"]]
                np.testing.assert_array_equal(data[data.attrs["signal"]], expected)
                np.testing.assert_allclose(data[data.attrs["axes"][0]], [90, 450, 810])
        np.testing.assert_array_equal([tifffile.imread(f"t{time:04}.tif") for time in range(3)], expected)
        self.assertEqual([name for name in os.listdir() if "partial" in name], [])

    def test_shards_give_the_same_series(self):
        import zarr

        write_film()
        expected = volume_of("a.h5 --window 180")[0]
        for name in ["s.zarr", "s.h5", "v/{time}.npy"]:
            for shard in [2, 0, 3, 1]:
                succeed(f"recon a.h5 --window 180 -o {name} --shard {shard}/4")
            succeed(f"recon a.h5 --window 180 -o {name} --finish")
        np.testing.assert_array_equal(zarr.open_group("s.zarr", mode="r")["0"], expected)
        np.testing.assert_array_equal([np.load(f"v/{time:04}.npy") for time in range(6)], expected)
        viewer = Viewer("s.h5")
        self.addCleanup(viewer.close)
        for name, flags, is_volume in [
            ("s.h5", "", True),
            ("s.zarr", "", True),
            ("a.h5", "--window=180", False),
        ]:
            for moment in [4, 1]:
                looked_at = subject(name, flags, is_volume) | {"time": moment}
                self.assertEqual(viewer.look(looked_at, "plane", axis=0, place=None)["layout"]["times"], 6)
                for axis in range(3):
                    self.assertLess(
                        distance(viewer.plane(looked_at, axis, [3, 3, 3]), expected[moment].take(3, axis)),
                        1e-4,
                    )

    def test_a_killed_run_goes_on(self):
        write_film(rows=8)
        line = f"a.h5 --center {CENTER} --window 180 --stride 12 --method sirt --iterations 6"
        expected = volume_of(line)[0]
        running = subprocess.Popen([KALPHA, "recon", *line.split(), "-o", "s.npy", "-q", "--threads", "1"])
        while running.poll() is None and not any(
            journal.stat().st_size > 60 for journal in Path().glob("s.npy.partial/journal*")
        ):
            time.sleep(0.002)
        running.kill()
        running.wait()
        self.assertIn("stride", kalpha(f"recon {line.replace('12', '16')} -o s.npy")["error"])
        self.assertGreater(succeed(f"recon {line} -o s.npy")["kept_slices"], 0)
        np.testing.assert_array_equal(np.load("s.npy"), expected)
        self.assertEqual(
            json.loads(Path("s.npy.json").read_text())["window"],
            {"degrees": 180, "stride": 12, "count": len(expected)},
        )

    def test_bad_input_is_refused(self):
        write_film(turns=1)
        for flags, words in [
            ("--stride 90 -o a.zarr", "needs --window"),
            ("--window 400 -o a.zarr", "more than the 360.0 degrees"),
            ("--window 0 -o a.zarr", "above 0"),
            ("--window 180 --stride 1 -o a.zarr", "at least the step"),
            ("--window 180 -o slices", "no axis of time"),
            ("-o t{time}.h5", "needs --window"),
            ("--window 180 --shifts auto -o a.zarr", "cannot be found"),
        ]:
            self.assertIn(words, kalpha(f"recon a.h5 {flags}")["error"], flags)
        self.assertEqual(os.listdir(), ["a.h5"])


if __name__ == "__main__":
    unittest.main()
