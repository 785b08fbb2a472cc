"""`kalpha stitch`, and stacked scans. The parts are sampled from blobs, so their true places are known exactly."""

import os
import unittest
from pathlib import Path

import numpy as np
from common import InFolder, distance, exchange, kalpha, succeed, volume_of
from scanner_files import Scan, bruker
from scipy import ndimage

SIDE = 64
DEPTH = 130
RANDOM = np.random.default_rng(3)
# Each blob has a z, a y, an x, a width and a height.
BLOBS = RANDOM.uniform([-5, -16, -16, 1.5, -0.4], [DEPTH + 5, 16, 16, 3, 0.6], (220, 5))


def sampled(offset, slices, turn=0.0, blobs=BLOBS):
    """The part whose first voxel lies at `offset`: blobs in a rod of value 1."""
    z = np.arange(slices) + offset[0]
    down, across = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    y = down * np.cos(turn) - across * np.sin(turn) + offset[1]
    x = down * np.sin(turn) + across * np.cos(turn) + offset[2]
    along_z = np.exp(-0.5 * ((z[:, None] - blobs[:, 0]) / blobs[:, 3]) ** 2) * blobs[:, 4]
    in_slice = np.exp(
        -0.5 * ((y[..., None] - blobs[:, 1]) ** 2 + (x[..., None] - blobs[:, 2]) ** 2) / blobs[:, 3] ** 2
    )
    return (
        np.einsum("zb,yxb->zyx", along_z, in_slice, optimize=True) + 1 / (1 + np.exp(np.hypot(y, x) - 24))
    ).astype("f4")


def stitched(parts, flags=""):
    for number, part in enumerate(parts):
        np.save(f"part{number}.npy", part)
    summary = succeed(
        f"stitch {' '.join(f'part{number}.npy' for number in range(len(parts)))} {flags} -o whole.npy --force"
    )
    return np.load("whole.npy"), summary


def worst_seam(found, truth):
    """The greatest error of a slice's mean within the sample, as a share of that mean."""
    inner = np.s_[:, 16:-16, 16:-16]
    return np.abs(found[inner].mean((1, 2)) / truth[inner].mean((1, 2)) - 1).max()


class Stitch(InFolder):
    def test_noisy_parts_with_other_greys_are_placed_and_blended(self):
        offsets = [(0, 0, 0), (37.3, 2.6, -1.2), (79.75, -1.5, 3.4)]
        greys = [(1, 0), (1.15, -0.05), (0.9, 0.08)]
        noise = np.random.default_rng(4)
        parts = [
            factor * sampled(offset, 56) + constant + noise.normal(0, 0.05, (56, SIDE, SIDE)).astype("f4")
            for offset, (factor, constant) in zip(offsets, greys, strict=True)
        ]
        whole, summary = stitched(parts)
        np.testing.assert_allclose(summary["offsets"], offsets, atol=0.2)
        self.assertEqual(summary["warnings"], [])
        truth = sampled(offsets[0], len(whole))
        self.assertLess(worst_seam(whole, truth), 0.01)
        self.assertLess(distance(*(ndimage.gaussian_filter(one, 1) for one in (whole, truth))), 0.02)
        np.testing.assert_array_equal(whole[:37], parts[0][:37])

        backwards = stitched(parts[::-1])[1]["offsets"]
        np.testing.assert_allclose(backwards[::-1], np.subtract(offsets, offsets[2]), atol=0.2)
        np.testing.assert_allclose(stitched(parts, "--memory 48MiB")[1]["offsets"], offsets, atol=0.2)

    def test_a_turned_part_and_the_poor_ends_of_a_cone(self):
        shade = np.minimum(np.minimum(np.arange(70), np.arange(70)[::-1]) / 5 + 0.3, 1)[:, None, None].astype(
            "f4"
        )
        offset = (42.4, -2.2, 0.7)
        whole, summary = stitched(
            [shade * sampled((0, 0, 0), 70), shade * sampled(offset, 70, np.radians(0.8))]
        )
        np.testing.assert_allclose(summary["offsets"][1], offset, atol=0.2)
        self.assertAlmostEqual(summary["turns"][1], 0.8, delta=0.15)
        self.assertLess(worst_seam(whole[5:-6], sampled((0, 0, 0), len(whole))[5:-6]), 0.01)

    def test_pieces_of_one_volume_give_that_volume_back_in_its_own_type(self):
        truth = (20000 * sampled((0, 0, 0), 90) + 9000).astype("u2")
        whole, summary = stitched([truth[:55], truth[35:]])
        self.assertEqual(summary["offsets"], [[0, 0, 0], [35, 0, 0]])
        self.assertEqual(whole.dtype, truth.dtype)
        np.testing.assert_allclose(whole, truth, atol=1)

    def test_a_part_that_is_less_sharp_keeps_its_greys(self):
        blurred = ndimage.gaussian_filter(sampled((35, 0, 0), 55), 1.2)
        np.testing.assert_allclose(
            stitched([sampled((0, 0, 0), 55), blurred])[1]["greys"][1], [1, 0], atol=0.015
        )

    def test_parts_that_do_not_overlap_are_refused(self):
        first = sampled((0, 0, 0), 50)
        for name, other in {
            "touching": sampled((50, 0, 0), 50),
            "apart": sampled((75, 0, 0), 50),
            "narrow": first[:, :40],
            "thin": first[:4],
            "turned": sampled((20, 0, 0), 50, 0.07),
        }.items():
            np.save(f"{name}.npy", other)
        np.save("first.npy", first)
        for line, words in [
            ("first.npy touching.npy", "do not overlap"),
            ("first.npy apart.npy", "do not overlap"),
            ("first.npy narrow.npy", "same --size"),
            ("first.npy turned.npy", "more than 2 degrees"),
            ("first.npy thin.npy", "only 4 slices"),
            ("first.npy first.npy", "wholly within"),
            ("first.npy", "two or more"),
            ("first.npy apart.npy --overlap 50", "less than the slices"),
        ]:
            self.assertIn(words, kalpha(f"stitch {line} -o whole.npy")["error"], line)
        self.assertIn("input", kalpha("stitch first.npy apart.npy -o apart.npy --force")["error"])
        self.assertFalse(Path("whole.npy").exists())

    def test_a_plain_rod_needs_its_overlap(self):
        noise = np.random.default_rng(5).normal(0, 0.02, (2, 40, SIDE, SIDE)).astype("f4")
        whole, summary = stitched(sampled((0, 0, 0), 40, blobs=BLOBS[:0]) + noise, "--overlap 12")
        self.assertEqual(len(whole), 68)
        self.assertIn("no common detail", summary["warnings"][0])
        self.assertIn("--overlap", kalpha("stitch part0.npy part1.npy -o other.npy")["error"])


def projected(height, center, degrees, source=1e6, rows=56):
    """The line integrals of the blobs, from a source at this distance, with the first row at a `height`. Pixels are as wide as voxels."""
    turn = np.radians(degrees)[:, None]
    z, y, x, width, value = BLOBS.T
    along = x * np.cos(turn) - y * np.sin(turn)
    gain = source / (source + x * np.sin(turn) + y * np.cos(turn))
    down = np.arange(rows) - (rows - 1) / 2
    of_rows = np.exp(-0.5 * ((down[:, None] / gain[:, None] - (z - height - (rows - 1) / 2)) / width) ** 2)
    of_columns = np.exp(
        -0.5 * (((np.arange(SIDE) - center)[:, None] / gain[:, None] - along[:, None]) / width) ** 2
    )
    return 0.02 * np.einsum(
        "vrb,vcb->vrc", of_rows * np.abs(value) * width * np.sqrt(2 * np.pi), of_columns, optimize=True
    )


class Stacks(InFolder):
    def test_scans_at_several_heights_are_joined_by_one_command(self):
        degrees = np.arange(0, 180, 2.0)
        for name, height, center, rows in [
            ("a.h5", 0, 31.5, 56),
            ("b.h5", 36.4, 33.0, 56),
            ("tall.h5", 0, 31.5, 92),
        ]:
            counts = 50000 * np.exp(-projected(height, center, degrees, rows=rows))
            exchange(
                name,
                data=counts.astype("u2"),
                theta=degrees,
                data_white=np.full_like(counts[:1], 50000, "u2"),
                data_dark=np.zeros_like(counts[:1], "u2"),
            )
        whole, summary = volume_of("a.h5 b.h5 --stitch")
        np.testing.assert_allclose(summary["offsets"][1], [36.4, 0, 0], atol=0.2)
        np.testing.assert_allclose([part["center"] for part in summary["parts"]], [31.5, 33], atol=0.1)
        self.assertEqual(sorted(os.listdir()), ["a.h5", "b.h5", "out.npy", "out.npy.json", "tall.h5"])
        self.assertLess(distance(whole, volume_of("tall.h5")[0]), 0.03)

    def test_a_scanners_stacked_scan_needs_only_its_folder(self):
        for number, height in enumerate([0, 33.7, 66.2]):
            counts = 60000 * np.exp(-projected(height, 31.5, np.arange(0, 364, 4.0), source=500))
            scan = Scan(counts.astype("u2"), step=4, source_axis=500, source_detector=1000, pixel=2)
            bruker(scan, "part", **{"Filename Prefix": f"nut~{number:02}", "Number of connected scans": 3})
            for file in Path("part").iterdir():
                os.renames(file, Path("stack", file.name.replace("~00", f"~{number:02}")))
        summary = succeed("recon stack --bits 16 -o whole.zarr")
        np.testing.assert_allclose(summary["offsets"], [[0, 0, 0], [33.7, 0, 0], [66.2, 0, 0]], atol=0.2)
        self.assertIn("each part by itself", kalpha("recon stack --shard 0/2 -o other.zarr")["error"])


if __name__ == "__main__":
    unittest.main()
