"""Boxes and columns, an axis beside the central ray, and the volume of a path of vectors."""

import os
import unittest

import numpy as np
from common import InFolder, distance, exchange, kalpha, volume_of

CONE = "--beam cone --source-axis 100mm --source-detector 200mm --pixel-size 2mm"
FAN = CONE.replace("cone", "fan")


def cone_vectors(degrees, axis_offset=0.0, heights=0.0):
    """The views of `CONE`, in millimetres, with the axis beside the central ray."""
    angles = np.radians(degrees)
    across = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    ray = np.cross([0, 0, 1], across)
    up = np.broadcast_to([0, 0, 1], across.shape)
    source = -100 * ray - axis_offset * across + np.reshape(heights, (-1, 1)) * up
    return np.hstack([source, source + 200 * ray, 2 * across, 2 * up])


def views_of_ball(vectors, rows, columns, middle, radius):
    """The chords of a ball, over 100."""
    source, detector, across, down = np.moveaxis(vectors.reshape(-1, 1, 1, 4, 3), -2, 0)
    row = (np.arange(rows) - (rows - 1) / 2)[:, None, None]
    column = (np.arange(columns) - (columns - 1) / 2)[:, None]
    chords = 0
    for offset in (-1 / 3, 0, 1 / 3):
        rays = detector + (column + offset) * across + row * down - source
        misses = np.linalg.norm(np.cross(middle - source, rays), axis=-1) / np.linalg.norm(rays, axis=-1)
        chords += 2 * np.sqrt(np.maximum(radius**2 - misses**2, 0)) / 3
    return (chords / 100).astype("f4")


def disc_in(image, middle, radius):
    """The value, the radius, and the x and y of a disc that should have this `middle` and `radius`."""
    rows, x = np.indices(image.shape) - (len(image) - 1) / 2
    distances = np.hypot(x - middle[0], -rows - middle[1])
    value = image[distances < radius - 2].mean()
    near = np.where(distances < radius + 2, image, 0)
    return (
        value,
        np.sqrt(near.sum() / value / np.pi),
        *(np.average(place, weights=near) for place in (x, -rows)),
    )


class Boxes(InFolder):
    def setUp(self):
        super().setUp()
        np.save("scan.npy", views_of_ball(cone_vectors(np.arange(60) * 6), 20, 40, [3, -5, 1], 8))
        self.line = "scan.npy --data attenuation --angles 0:360 --center 19.5 --ignore all"

    def test_a_box_is_that_part_of_the_whole_volume(self):
        # The box is cut from a slice, or is made alone in a plane or in space. The other cases take no other path on a GPU.
        paths = ["", "--method fbp", CONE]
        others = [FAN, "--lamino 20 --method fbp", "--method cgls --iterations 2", "--mask disc"]
        for flags in paths + (others if os.environ.get("KALPHA_DEVICE", "cpu") == "cpu" else []):
            whole = volume_of(f"{self.line} {flags}")[0]
            for box, part in [("20:33,14:36", np.s_[:, 20:33, 14:36]), (":,-17:-16", np.s_[:, :, -17:-16])]:
                self.assertLess(
                    distance(volume_of(f"{self.line} {flags} --box {box}")[0], whole[part]),
                    1e-4,
                    (flags, box),
                )


class Parts(Boxes):
    def test_joined_solvers_integers_and_lines_of_code_take_the_box(self):
        for flags in [
            "--method tv --iterations 3 --device-memory 3MiB",
            f"{CONE} --method sirt --iterations 2",
            "--bits 16 --range 0:0.02 --post 2*v",
        ]:
            whole = volume_of(f"{self.line} {flags}")[0]
            np.testing.assert_array_equal(
                volume_of(f"{self.line} {flags} --box 20:33,14:36")[0], whole[:, 20:33, 14:36], flags
            )

    def test_a_small_box_of_a_huge_slice_needs_little_memory(self):
        volume, summary = volume_of(f"{self.line} --size 20000 --box 10000:10013,9994:10016 --memory 32MiB")
        self.assertEqual(summary["method"], "fbp")
        self.assertLess(distance(volume, volume_of(f"{self.line} --method fbp")[0][:, 20:33, 14:36]), 1e-4)

    def test_bad_boxes_and_columns_are_refused_by_name(self):
        for flags, words in [
            ("--box 0:41,0:10", "0:40,0:40"),
            ("--box 5:5,0:10", "one or more"),
            ("--box 5:9", "two ranges"),
            ("--columns 30:50", "0:40"),
            ("--columns 25:40", "run from 25 to 39"),
            ("--axis-offset 3mm", "for a fan or a cone"),
            (f"{CONE} --axis-offset 3", "with its unit"),
            (f"{CONE} --axis-offset 3m", "less than --source-axis"),
            ("--vectors-unit mm", "without --vectors"),
        ]:
            self.assertIn(words, kalpha(f"recon {self.line} {flags} -o none.npy").get("error", ""), flags)

    def test_chosen_columns_give_the_volume_of_narrower_frames(self):
        exchange(**{name: np.pad(values, [(0, 0), (0, 0), (7, 3)]) for name, values in self.frames().items()})
        exchange("narrow.h5", **self.frames())
        expected, summary = volume_of("narrow.h5 --air 0:3 --angles 0:360")
        volume, of_columns = volume_of("a.h5 --columns 7:-3 --air 7:10 --angles 0:360")
        self.assertAlmostEqual(of_columns["center"], summary["center"] + 7)
        self.assertLess(distance(volume, expected), 1e-5)
        given = volume_of("a.h5 --columns 7:47 --air 3 --angles 0:360 --center 26.5 --orient flip-rows")[0]
        np.testing.assert_array_equal(
            given, volume_of("narrow.h5 --air 3 --angles 0:360 --center 19.5 --orient flip-rows")[0]
        )

    def frames(self):
        counts = 100 + 1e4 * np.exp(-np.load("scan.npy"))
        return {
            "data": counts,
            "data_white": np.full((1, 20, 40), 10100.0),
            "data_dark": np.full((1, 20, 40), 100.0),
        }


class Lengths(InFolder):
    def test_a_ball_on_a_moved_stage_has_its_size(self):
        # The second of these scans is a short one, and the last sees a part of the ball at a time.
        for offset, degrees, middle, radius in [
            (-9, 360, [4, -3], 16),
            (8, 260, [4, -3], 16),
            (22, 360, [14, -9], 20),
        ]:
            np.save(
                "scan.npy",
                views_of_ball(cone_vectors(np.arange(0, degrees, 2), offset), 9, 72, [*middle, 0], radius),
            )
            for beam in (CONE, FAN):
                line = f"scan.npy --data attenuation --angles 0:{degrees} {beam} --rows 4:5 --axis-offset={offset}mm"
                volume, summary = volume_of(line)
                self.assertAlmostEqual(summary["center"], 35.5 + offset, delta=0.1, msg=line)
                value, size, x, y = disc_in(volume[0], middle, radius)
                np.testing.assert_allclose([100 * value, size / radius], 1, atol=0.003, err_msg=line)
                np.testing.assert_allclose([x, y], middle, atol=0.1, err_msg=line)

    def test_vectors_in_millimetres_give_the_volume_of_the_flags(self):
        vectors = cone_vectors(np.arange(60) * 6)
        np.save("scan.npy", views_of_ball(vectors, 20, 40, [3, -5, 1], 8))
        np.save("vectors.npy", vectors * 1e3)
        for flags in ["--units per-mm", "--bin 2"]:
            expected, of_flags = volume_of(
                f"scan.npy --data attenuation --angles 0:360 {CONE} --center 19.5 {flags}"
            )
            volume, summary = volume_of(
                f"scan.npy --data attenuation --beam cone --vectors vectors.npy --vectors-unit um {flags}"
            )
            self.assertLess(distance(volume, expected), 1e-4, flags)
            np.testing.assert_allclose(summary["voxel_size"], of_flags["voxel_size"])

    def test_the_volume_holds_what_a_helix_or_an_offset_detector_sees(self):
        helix = cone_vectors(np.arange(90) * 12, heights=np.linspace(-15, 15, 90))
        offset = cone_vectors(np.arange(90) * 4)
        offset[:, 3:6] += 9 * offset[:, 6:9]
        for vectors, shape in [(helix, (40, 24, 24)), (offset, (10, 42, 42))]:
            np.save("scan.npy", views_of_ball(vectors, 10, 24, [0, 0, 0], 6))
            np.save("vectors.npy", vectors)
            line = (
                "scan.npy --data attenuation --beam cone --vectors vectors.npy --method cgls --iterations 1"
            )
            self.assertEqual(volume_of(line)[0].shape, shape)


unittest.main()
