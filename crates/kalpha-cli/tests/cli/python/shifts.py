"""Known shifts of the views, and views and voxels that are left out."""

import unittest
from pathlib import Path

import numpy as np
from common import InFolder, distance, kalpha, volume_of

VIEWS, ROWS, COLUMNS, CENTER = 90, 48, 64, 30.7
THETA = np.arange(VIEWS) * 2 * np.pi / VIEWS
BALLS = [((7.2, -4.1, 6.3), 3.0), ((-8.4, 5.5, -1.6), 4.0), ((3.0, 9.0, -7.5), 2.5)]
# Jitter, a drift and a jump.
SHIFTS = (
    np.random.default_rng(1).normal(0, 1, (VIEWS, 2))
    + np.linspace(-2, 2, VIEWS)[:, None]
    + [2.5, -4] * (THETA[:, None] > 4)
)
SOURCE = 300
CONE = f"--beam cone --source-axis {SOURCE}mm --source-detector {SOURCE}mm --pixel-size 1mm"
SCAN = "--data attenuation --angles 0:360"


def views(shifts, lamino=0.0, is_cone=False, tilt=0.0):
    """The exact line integrals of Gaussian balls, whose images lie `shifts` from where they should."""
    across = np.stack([np.cos(THETA), np.sin(THETA), 0 * THETA], 1)[:, None, None]
    ray = np.cross([0, 0, 1], across) * np.cos(lamino) + np.array([0, 0, np.sin(lamino)])
    row = (np.arange(ROWS) - (ROWS - 1) / 2)[:, None, None] - shifts[:, 0, None, None, None]
    column = (np.arange(COLUMNS) - CENTER)[:, None] - shifts[:, 1, None, None, None]
    sideways = column * np.cos(tilt) - row * np.sin(tilt)
    height = column * np.sin(tilt) + row * np.cos(tilt)
    pixels = sideways * across + height * np.cross(across, ray)
    rays = pixels + SOURCE * ray if is_cone else ray
    rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    misses = [((np.cross(pixels - place, rays) ** 2).sum(-1), size) for place, size in BALLS]
    return sum(0.03 * size * np.exp(-square / size**2) for square, size in misses).astype("f4")


class Shifts(InFolder):
    def setUp(self):
        super().setUp()
        np.save("shifts.npy", SHIFTS)

    def write(self, **geometry):
        np.save("still.npy", views(0 * SHIFTS, **geometry))
        np.save("moved.npy", views(SHIFTS, **geometry))

    def test_shifted_views_give_the_volume_of_still_ones_and_its_centre(self):
        for flags, geometry in [
            ("", {}),
            ("--tilt 2", {"tilt": np.radians(2)}),
            ("--lamino 20", {"lamino": np.radians(20)}),
            (CONE, {"is_cone": True}),
        ]:
            self.write(**geometry)
            expected = volume_of(f"still.npy {SCAN} {flags} --center {CENTER}")[0]
            found, summary = volume_of(f"moved.npy {SCAN} {flags} --shifts shifts.npy")
            self.assertAlmostEqual(summary["center"], CENTER, delta=0.05, msg=flags)
            self.assertLess(distance(found, expected), 0.01, flags)
            self.assertEqual(summary["findings"], [], flags)
            blurred = volume_of(f"moved.npy {SCAN} {flags} --center {CENTER} --ignore all")[0]
            self.assertGreater(distance(blurred, expected), 0.3, flags)

    def test_the_tilt_of_shifted_views_is_found(self):
        self.write(tilt=np.radians(2))
        summary = kalpha(f"center moved.npy {SCAN} --shifts shifts.npy --tilt auto")
        self.assertAlmostEqual(summary["tilt"], 2, delta=0.05)

    def test_bins_solvers_chosen_views_and_rows_take_their_shifts(self):
        self.write()
        for flags in [
            "--bin 2",
            "--method cgls --iterations 5",
            "--views 1::2 --skip-views 7,40:44",
            "--rows 28:31",
        ]:
            expected = volume_of(f"still.npy {SCAN} {flags} --center {CENTER}")[0]
            found = volume_of(f"moved.npy {SCAN} {flags} --center {CENTER} --shifts shifts.npy")[0]
            self.assertLess(distance(found, expected), 0.04 if "bin" in flags else 0.01, flags)

    def test_the_least_budget_and_shards_change_nothing(self):
        self.write()
        line = f"moved.npy {SCAN} --center {CENTER} --shifts shifts.npy"
        whole, summary = volume_of(line)
        self.assertIn("out of some views", str(summary["warnings"]))
        least = (
            kalpha(f"recon {line} --device-memory 1KiB -o none.npy")["error"].split("at least ")[1].split()[0]
        )
        self.assertLess(distance(volume_of(f"{line} --device-memory {least}")[0], whole), 1e-5)
        for share in ["--shard 1/2", "--shard 0/2", "--finish"]:
            kalpha(f"recon {line} {share} -o shared.npy")
        self.assertLess(distance(np.load("shared.npy"), whole), 1e-5)

    def test_text_gives_what_the_array_does(self):
        self.write()
        line = f"moved.npy {SCAN} --center {CENTER} --rows 20:22 --shifts"
        expected = volume_of(f"{line} shifts.npy")[0]
        pairs = SHIFTS.tolist()
        for text in [
            "\n".join(f"{rows} {columns}" for rows, columns in pairs),
            "rows,columns\n" + "\n".join(f"{rows},{columns}" for rows, columns in pairs),
            "view;dX;dY\r\n"
            + "\r\n".join(f"7;{columns};{rows}".replace(".", ",") for rows, columns in pairs),
            "# shift_x shift_y\n" + "\n".join(f"{columns} {rows}" for rows, columns in pairs),
        ]:
            Path("shifts.csv").write_text(text)
            np.testing.assert_array_equal(volume_of(f"{line} shifts.csv")[0], expected, text[:30])

    def test_skipped_views_count_for_nothing(self):
        self.write()
        line = f"{SCAN} --center {CENTER} --rows 28:31"
        spoilt = np.load("still.npy")
        spoilt[[3, 20, 21]] = 1
        np.save("spoilt.npy", spoilt)
        found = volume_of(f"spoilt.npy {line} --skip-views 20:22,3")[0]
        np.testing.assert_array_equal(found, volume_of(f"still.npy {line} --skip-views 3,20,21")[0])
        self.assertLess(distance(found, volume_of(f"still.npy {line}")[0]), 0.01)

    def test_a_mask_clears_the_same_voxels_of_every_direct_method(self):
        self.write()
        in_disc = np.hypot(*(np.indices((COLUMNS, COLUMNS)) - (COLUMNS - 1) / 2)) <= COLUMNS / 2
        in_corner = (np.indices((COLUMNS, COLUMNS)) < [[[40]], [[50]]]).all(0)
        np.save("corner.npy", in_corner)
        for flags, mask, kept in [
            ("", "disc", in_disc),
            ("--method fbp", "corner.npy", in_corner),
            (CONE, "disc", in_disc),
        ]:
            line = f"still.npy {SCAN} --center {CENTER} --rows 3:40 {flags}"
            np.testing.assert_array_equal(
                volume_of(f"{line} --mask {mask}")[0], volume_of(line)[0] * kept, flags
            )
        for mask, words in [
            (in_disc[1:], "needs the shape"),
            (np.ones((ROWS, COLUMNS, COLUMNS)), "Only solvers"),
        ]:
            np.save("mask.npy", mask)
            self.assertIn(words, kalpha(f"recon still.npy {SCAN} --mask mask.npy -o none.npy")["error"])

    def test_bad_shifts_and_views_are_refused_by_name(self):
        self.write()
        np.save("short.npy", SHIFTS[:-1])
        np.save("turned.npy", SHIFTS.T)
        np.save("far.npy", 100 * SHIFTS)
        np.save("nan.npy", np.where(SHIFTS > 3, np.nan, SHIFTS))
        Path("lengths.csv").write_text("x (um),y (um)\n" + "1,2\n" * VIEWS)
        Path("one.csv").write_text("view,dx\n" + "1,2\n" * VIEWS)
        for flags, words in [
            ("--shifts one.csv", "do not name both directions"),
            ("--shifts short.npy", "has 89 shift(s), but the scan has 90 views"),
            ("--shifts turned.npy", "two numbers for each view"),
            ("--shifts far.npy", "out of its frame"),
            ("--shifts nan.npy", "NaN"),
            ("--shifts lengths.csv", "shifts are in pixels"),
            ("--skip-views 80:91", "0:90"),
            ("--skip-views 0:90", "leaves no view"),
            ("--skip-views 3-5", "100:120,305"),
        ]:
            self.assertIn(
                words, kalpha(f"recon moved.npy {SCAN} {flags} -o none.npy").get("error", ""), flags
            )
        replacing = kalpha(f"recon moved.npy {SCAN} --shifts shifts.npy -o shifts.npy --force")
        self.assertIn("input", replacing.get("error", ""))


unittest.main()
