"""Shifts, tilts and centres that are found by projection matching."""

import os
import re
import unittest
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from common import InFolder, distance, kalpha, succeed, volume_of, write_nxtomo
from moving_foam import Foam

PLAIN = Foam(96, 40, 96, radius_share=0.36, balls=120)
TURN = Foam(120, 40, 64, degrees=(0, 360), radius_share=0.34, balls=60)
PLATE = replace(TURN, rows=56, lamino_degrees=30, height=14, balls=40)
WIDE_PLATE = replace(PLATE, rows=48, radius_share=1.2, balls=300)


def write(foam, shifts):
    np.save("scan.npy", foam.scan(shifts))
    return f"scan.npy {foam.flags()}"


def aligned(line):
    summary = succeed(f"align {line} -o shifts.csv --force")
    return np.loadtxt("shifts.csv", delimiter=",", skiprows=1), summary


class Foams(InFolder):
    def assert_found(self, foam, truth, bound, flags=""):
        shifts, summary = aligned(f"{write(foam, truth)} {flags}")
        errors = foam.error(shifts + [0, summary["center"] - (foam.columns - 1) / 2], truth)
        self.assertLess(errors.max(), bound, (foam, errors))
        self.assertLess(summary["misfit_after"], 0.8 * summary["misfit_before"])
        np.testing.assert_allclose(summary["rms"], np.sqrt(np.mean(shifts**2, 0)), atol=1e-3)
        return summary


class EveryDevice(Foams):
    def test_jitter_a_drift_and_a_jump_are_found(self):
        small = Foam(48, 24, 48, radius_share=0.3, balls=20, photons=1e5)
        self.assert_found(small, 0.5 * small.motion(), 0.05)


class Simulated(Foams):
    def test_parallel_beam(self):
        summary = self.assert_found(PLAIN, PLAIN.motion(), 0.05)
        self.assertEqual(summary["warnings"], [])

    def test_jumps_of_a_tenth_of_the_frame_with_a_missing_wedge(self):
        foam = replace(PLAIN, degrees=(-65, 65), views=72, radius_share=0.3)
        self.assert_found(foam, foam.motion(jump=(4, 9.6)), 0.05)

    def test_a_cone(self):
        self.assert_found(replace(TURN, source=200), TURN.motion(), 0.1)

    def test_laminography(self):
        self.assert_found(PLATE, PLATE.motion(), 0.1)

    def test_a_wide_scan_whose_centre_is_not_known(self):
        foam = replace(TURN, rows=24, columns=96, radius_share=0.4)
        line = write(foam, foam.motion())
        np.save("scan.npy", np.load("scan.npy")[:, :, 34:])
        shifts, summary = aligned(line)
        self.assertLess(foam.error(shifts + [0, 34 + summary["center"] - 47.5], foam.motion()).max(), 0.3)

    def test_a_sample_with_negative_values(self):
        # Less the cylinder, the pores are negative, as they are in a liquid whose flats hold that liquid.
        for foam in [PLAIN, replace(PLAIN, degrees=(-70, 70), views=72)]:
            foam = replace(foam, photons=1e6)
            line = write(foam, foam.motion())
            np.save("scan.npy", np.load("scan.npy") - 0.8 * replace(foam, balls=0).scan(foam.motion()))
            shifts, summary = aligned(f"{line} --center 47.5")
            # No mass fixes the slow drift across the axis. All else must be as exact as ever.
            self.assertIn("slow drift", str(summary["warnings"]))
            errors = shifts - foam.motion()
            self.assertLess(errors[:, 0].std(), 0.05)
            self.assertLess(np.diff(errors[:, 1], 2).std() / np.sqrt(6), 0.05)

    def test_stripes_do_not_hold_the_views_in_place(self):
        truth = 0.3 * PLAIN.motion()
        line = write(PLAIN, truth)
        random = np.random.default_rng(3)
        np.save(
            "scan.npy",
            np.load("scan.npy") + random.normal(0, 0.05, 96).astype("f4") * (random.random(96) < 0.1),
        )
        self.assertLess(PLAIN.error(aligned(f"{line} --center 47.5")[0], truth).max(), 0.05)

    def test_the_tilt_is_found_with_the_shifts(self):
        foam = replace(PLAIN, tilt_degrees=2)
        summary = succeed(f"align {write(foam, foam.motion())} --tilt auto")
        self.assertAlmostEqual(summary["tilt"], 2, delta=0.05)

    def test_a_sound_scan_is_left_alone(self):
        line = write(PLAIN, np.zeros((96, 2)) + [0, 1.3])
        volume, summary = volume_of(f"{line} --shifts auto")
        self.assertFalse(summary["alignment"]["moved"])
        self.assertEqual(summary["warnings"], [])
        np.testing.assert_array_equal(volume, volume_of(line)[0])

    def test_a_wrong_centre_is_mended_by_the_shifts_of_a_sound_scan(self):
        foam = replace(PLAIN, views=48, columns=48, rows=24, balls=20)
        shifts = aligned(write(foam, np.zeros((48, 2))) + " --center 26")[0]
        np.testing.assert_allclose(shifts, np.tile([0, -2.5], (48, 1)), atol=0.1)

    def test_dark_and_blank_views_are_left_out_and_named(self):
        truth = PLAIN.motion()
        line = write(PLAIN, truth)
        scan = np.load("scan.npy")
        scan[30], scan[77] = 0, 5
        np.save("scan.npy", scan)
        shifts, summary = aligned(f"{line} --center 47.5")
        self.assertIn("--skip-views 30,77", str(summary["warnings"]))
        truth[[30, 77]] = truth[[29, 76]]
        self.assertLess(PLAIN.error(shifts, truth).max(), 0.05)

    def test_a_plain_cylinder_shows_no_shift_along_its_axis(self):
        foam = replace(PLAIN, balls=0, views=48)
        shifts, summary = aligned(write(foam, foam.motion()))
        self.assertIn("cannot show shifts along the axis", str(summary["warnings"]))
        self.assertEqual(summary["uncertainty"][0], None)
        self.assertFalse(shifts[:, 0].any())
        self.assertGreater(summary["rms"][1], 1.5)

    def test_wrong_angles_still_stop_the_work(self):
        foam = replace(TURN, rows=12, source=100)
        line = write(foam, np.zeros((120, 2)))
        self.assertIn("--reverse", kalpha(f"align {line} --reverse")["error"])

    def test_shards_and_the_table_give_the_volume_of_one_run(self):
        foam = replace(PLAIN, views=48, columns=48, rows=24, balls=20)
        line = write(foam, 0.4 * foam.motion()) + " --skip-views 5"
        whole, summary = volume_of(f"{line} --shifts auto --report page.html")
        self.assertEqual(
            len(re.findall('aria-label="The shift of each view in', Path("page.html").read_text())), 2
        )
        succeed(f"recon {line} --shifts auto --shard 1/2 -o shared.npy")
        second = succeed(f"recon {line} --shifts auto --shard 0/2 -o shared.npy")
        self.assertNotIn("align", second["stage_seconds"])
        finished = succeed(f"recon {line} --shifts auto --finish -o shared.npy")
        self.assertEqual(finished["alignment"], summary["alignment"])
        self.assertLess(distance(np.load("shared.npy"), whole), 1e-5)
        shifts, found = aligned(line)
        self.assertEqual(shifts.shape, (48, 2))
        np.testing.assert_array_equal(
            volume_of(f"{line} --shifts shifts.csv --center {found['center']}")[0], whole
        )

    def test_bad_requests_are_refused_by_name(self):
        foam = replace(PLAIN, views=12, rows=8, columns=24, balls=0)
        line = write(foam, np.zeros((12, 2)))
        Path("old.csv").write_text("kept")
        for command, words in [
            (f"align {line} -o shifts.npy", "must end in .csv"),
            (f"align {line} -o old.csv", "--force"),
            (f"align {line} --views 0:5", "needs 8 views"),
            (f"align {line} --hardening 1,0.1", "unexpected argument '--hardening'"),
            (f"align {line} --memory 1KiB", "memory"),
            (f"center {line} --shifts auto --sweep 10:12:1 -o trials", "kalpha align"),
        ]:
            self.assertIn(words, kalpha(command).get("error", ""), command)
        self.assertEqual(sorted(os.listdir()), ["old.csv", "scan.npy"])


class Axis(InFolder):
    def test_the_tilt_of_a_cone_and_of_laminography(self):
        for foam in [replace(TURN, source=200, tilt_degrees=-1.5), replace(WIDE_PLATE, tilt_degrees=1)]:
            summary = succeed(f"center {write(foam, np.zeros((120, 2)) + [0, 2.2])} --tilt auto")
            self.assertAlmostEqual(summary["tilt"], foam.tilt_degrees, delta=0.1)
            self.assertAlmostEqual(summary["center"], 33.7, delta=0.1)

    def test_the_centre_of_laminography_of_a_sample_wider_than_the_view(self):
        summary = succeed(f"center {write(WIDE_PLATE, np.zeros((120, 2)) + [0, -9.4])}")
        self.assertAlmostEqual(summary["center"], 22.1, delta=min(0.1, summary["uncertainty"]))


class Stage(InFolder):
    """The stage of this file is in the frame of McStas, where y is up and x is to the left."""

    FOAM = replace(PLAIN, views=48, columns=48, rows=24, balls=20, radius_share=0.3, photons=1e6)

    def write(self, shifts, **micrometres):
        counts = (5e4 * np.exp(-self.FOAM.scan(shifts))).astype("u2")
        references = [np.zeros((1, 24, 48), "u2"), np.full((1, 24, 48), 5e4, "u2")]
        write_nxtomo(
            np.concatenate([*references, counts]),
            np.r_[2, 1, [0] * 48],
            np.r_[0, 0, np.degrees(self.FOAM.angles())],
        )
        with h5py.File("a.nx", "a") as file:
            file.create_dataset("entry/instrument/detector/x_pixel_size", data=2.0).attrs["units"] = "um"
            for axis, positions in micrometres.items():
                name = f"entry/sample/{axis}_translation"
                file.create_dataset(name, data=np.r_[0, 5000, positions] / 1e3).attrs["units"] = "mm"

    def test_translations_are_applied_in_the_directions_that_the_views_show(self):
        shifts = 0.4 * self.FOAM.motion()
        self.write(0 * shifts)
        still = volume_of("a.nx --rows 6:18")[0]
        rows, columns = 2 * shifts.T
        for stage, remarks in [({"y": -rows, "x": -columns}, 0), ({"z": rows, "x": columns}, 2)]:
            self.write(shifts, **stage)
            volume, summary = volume_of("a.nx --rows 6:18")
            self.assertLess(distance(volume, still), 0.1, stage.keys())
            self.assertEqual(len(summary["warnings"]), remarks, summary["warnings"])
        self.assertGreater(
            distance(volume_of("a.nx --rows 6:18 --without-remedy translations")[0], still), 0.2
        )

    def test_a_given_pixel_size_converts_the_translations(self):
        shifts = 0.4 * self.FOAM.motion()
        self.write(shifts, y=-2 * shifts[:, 0], x=-2 * shifts[:, 1])
        expected = volume_of("a.nx --rows 6:18")[0]
        with h5py.File("a.nx", "a") as file:
            del file["entry/instrument/detector/x_pixel_size"]
        self.assertLess(distance(volume_of("a.nx --rows 6:18 --pixel-size 2um")[0], expected), 1e-5)

    def test_translations_that_the_views_contradict_are_not_applied(self):
        self.write(np.zeros((48, 2)), y=self.FOAM.motion()[:, 0])
        volume, summary = volume_of("a.nx")
        self.assertIn("does not move the image", str(summary["warnings"]))
        np.testing.assert_array_equal(volume, volume_of("a.nx --without-remedy translations")[0])

    def test_translations_of_the_wrong_size_are_named(self):
        shifts = 0.4 * self.FOAM.motion()
        self.write(shifts, x=-4 * shifts[:, 1], y=-4 * shifts[:, 0])
        self.assertIn("more or less than", str(volume_of("a.nx")[1]["warnings"]))

    def test_a_helical_scan_is_refused(self):
        self.write(np.zeros((48, 2)), y=np.linspace(0, 200, 48))
        self.assertIn("--vectors", kalpha("recon a.nx -o out.npy")["error"])


class Real(InFolder):
    FOLDER = Path(os.environ.get("KALPHA_TEST_DATA", ""), "tomography")

    def test_the_needle_fits_no_worse_than_with_etspys_shifts(self):
        line = f"{self.FOLDER}/needle/HAADF.mrc.gz --data attenuation --orient transpose"
        found = aligned(f"{line} --tilt auto")[1]
        self.assertAlmostEqual(found["tilt"], 2.8, delta=0.25)
        # ETSpy lists the moves that it applied to the frames as they are stored.
        np.save("etspy.npy", -np.loadtxt(self.FOLDER / "needle/etspy_shifts.txt")[:, ::-1])
        of_etspy = succeed(f"align {line} --tilt 2.8 --shifts etspy.npy")
        self.assertLess(found["misfit_after"], of_etspy["misfit_before"])

        flags = f"--shifts shifts.csv --tilt {found['tilt']} --center {found['center']} --rows 150:151 --filter hann"
        image = volume_of(f"{line} {flags}")[0][0]
        inside = np.argwhere(image > 0.5 * np.percentile(image, 99))
        farthest = np.linalg.norm(inside - inside.mean(0), axis=1).max()
        self.assertGreater(len(inside) / (np.pi * farthest**2), 0.75, "the needle is no disc")

    def test_a_tilt_that_is_added_to_the_walnut_comes_back(self):
        from scipy import ndimage

        with h5py.File(self.FOLDER / "walnut.h5") as file:
            attenuation = -np.log(file["counts"][:] / 6e4).astype("f4")
        np.save(
            "walnut.npy",
            ndimage.rotate(attenuation, -2.5, axes=(1, 2), reshape=False, order=1, mode="nearest"),
        )
        cone = "--beam cone --source-axis 210.66mm --source-detector 553.74mm --pixel-size 0.8mm"
        summary = succeed(f"center walnut.npy --data attenuation --angles 0:360:inclusive {cone} --tilt auto")
        self.assertAlmostEqual(summary["tilt"], -2.5, delta=0.15)
        self.assertAlmostEqual(summary["center"], 63.5, delta=0.1)

    def test_the_tooth_is_left_alone(self):
        self.assertFalse(succeed(f"align {self.FOLDER}/tooth.h5")["moved"])


unittest.main()
