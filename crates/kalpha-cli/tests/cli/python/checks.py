"""The checks of a scan against itself: their findings, their remedies, and their flags."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

import check_survey
import h5py
import numpy as np
import simulated_scans as simulated
from common import KALPHA, START, kalpha

BASE = replace(
    simulated.ordinary(np.random.default_rng(3), "half turn"),
    degrees=np.arange(150) * 1.2,
    columns=128,
    center=65.2,
    sample=simulated.grains(np.random.default_rng(4), 50, 3),
    photons=20000,
    stripes=0,
    hardening=0,
    flicker=0,
)
TURN = np.arange(200) * 1.8
FAN = replace(BASE, degrees=TURN, source=300)
TALL = replace(BASE, degrees=TURN[::2], rows=64, sample=simulated.grains(np.random.default_rng(4), 50, 64, 8))


def write(scan, **changed):
    """Writes scan.h5, and gives the words that describe it. `changed` maps a dataset to a function of its values."""
    simulated.write(scan, simulated.line_integrals(scan), Path("scan.h5"))
    with h5py.File("scan.h5", "r+") as file:
        for name, change in changed.items():
            values = change(file["exchange"].pop(name)[()])
            file["exchange"][name] = values
    return " ".join(["scan.h5", *scan.flags()])


def as_nxtomo(**more):
    """Saves scan.h5 again as NXtomo, with its darks, flats and views in that order."""
    with h5py.File("scan.h5") as source, h5py.File("scan.nx", "w") as file:
        parts = [source["exchange"][name][()] for name in ("data_dark", "data_white", "data")]
        file["entry/definition"] = "NXtomo"
        file["entry/instrument/detector/data"] = np.concatenate(parts)
        file["entry/instrument/detector/image_key"] = np.repeat([2, 1, 0], [len(part) for part in parts])
        file["entry/sample/rotation_angle"] = np.r_[np.zeros(10), source["exchange/theta"]]
        file.update({f"entry/{name.replace('__', '/')}": values for name, values in more.items()})
    return "scan.nx"


def recon(line):
    for path in Path().glob("out.npy*"):
        path.unlink()
    told = kalpha(f"recon {line} -o out.npy --force")
    return told, np.load("out.npy") if Path("out.npy").exists() else None


def found(told):
    return [finding["check"] for finding in told["findings"]]


def distance(volume, expected):
    return np.linalg.norm(volume - expected) / np.linalg.norm(expected)


class Case(unittest.TestCase):
    def setUp(self):
        os.chdir(tempfile.mkdtemp(dir=START))

    def stopped(self, line, check, remedy):
        told, volume = recon(line)
        self.assertEqual((found(told)[:1], volume), ([check], None), told)
        self.assertIn(remedy, told["error"])
        self.assertIn(f"--ignore {check}", told["error"])
        self.assertEqual(list(Path().glob("out*")), [])

    def warned(self, line, check, pattern):
        """Gives the number that `pattern` catches in the only finding."""
        told, volume = recon(line)
        self.assertEqual((found(told), volume is None), ([check], False), told)
        self.assertIn(told["findings"][0]["message"], told["warnings"])
        return float(re.search(pattern, told["findings"][0]["message"])[1])

    def sound(self, line, checks=()):
        told, volume = recon(line)
        self.assertEqual((found(told), volume is None), (list(checks), False), told)
        return told, volume


class Geometry(Case):
    def test_wrong_angles_are_stopped_and_the_flag_that_is_named_mends_them(self):
        views = np.arange(150)
        expected = self.sound(write(BASE))[1]
        for stated in [2.4 * views, 1200.0 * views, 1.2 * (views // 10 * 10), 1.2 * views * (views < 135)]:
            line = write(replace(BASE, stated_degrees=stated))
            for center in ["", " --center 65.2"]:
                self.stopped(line + center, "angles", "--angles 0:180,")
            np.testing.assert_allclose(self.sound(f"{line} --angles 0:180")[1], expected, atol=1e-6)
        self.stopped(write(replace(BASE, degrees=TURN, stated_degrees=TURN / 2)), "angles", "--angles 0:360,")
        self.stopped(
            write(replace(BASE, degrees=0.9 * views, stated_degrees=1.2 * views)), "angles", "less than 180"
        )

    def test_the_named_angles_allow_for_the_flags_that_were_given(self):
        for truth, flags, remedy in [
            (1.2 * np.arange(150), "--angles 0:360 --reverse", "--angles 0:180,"),
            (1.2 * np.arange(150), "--angle-unit rad", "leave out --angle-unit"),
            (TURN, "--angles 0:180 --views 20:160:2", "--angles 0:360,"),
            (TURN * 330 / 360, "--angles 0:360", "--angles 0:32"),
            (TURN * 2, "--angles 0:360", "--angles 0:720,"),
            (TURN * 3, "--angles 0:360", "--angles 0:1080,"),
        ]:
            self.stopped(f"{write(replace(BASE, degrees=truth))} {flags}", "angles", remedy)
        self.stopped(f"{write(FAN)} --reverse", "rotation-sense", "Leave out --reverse")
        self.stopped(f"{write(TALL)} --orient transpose", "axis-direction", "Leave transpose out")

    def test_views_that_no_rival_explains_are_warned_of(self):
        by_name = BASE.degrees[sorted(range(150), key=str)]
        golden = np.arange(150) * 111.246 % 180
        for truth in [by_name, golden, np.zeros(150)]:
            line = write(replace(BASE, degrees=truth, stated_degrees=BASE.degrees))
            self.assertEqual(found(recon(f"{line} --center 65.2")[0]), ["angles"])
        self.sound(write(replace(BASE, degrees=golden)))

    def test_a_wrong_centre_is_warned_of(self):
        self.assertEqual(self.warned(f"{write(BASE)} --center 71", "center", r"near (\d+)"), 65)

    def test_a_small_overlap_is_not_judged(self):
        wide = replace(BASE, degrees=TURN, sample=simulated.scaled(BASE.sample, 2.3), center=5)
        self.sound(write(wide))
        self.sound(write(replace(wide, degrees=0.75 * TURN, center=2)) + " --center 2")

    def test_a_sample_that_changes_is_warned_of_and_not_stopped(self):
        for scan in [BASE, replace(BASE, degrees=TURN)]:
            parts = zip(np.array_split(scan.degrees, 25), np.linspace(0.86, 1, 25), strict=True)
            swelling = [
                replace(scan, degrees=part, sample=simulated.scaled(scan.sample, size))
                for part, size in parts
            ]
            simulated.write(scan, np.concatenate([*map(simulated.line_integrals, swelling)]), Path("scan.h5"))
            self.warned("scan.h5 --center 65.2", "angles", r"differ by (\S+)%.* or the sample changed")

    def test_a_centre_is_uncertain_where_the_views_disagree(self):
        jitter = np.c_[np.zeros(150), np.random.default_rng(0).normal(0, 2, 150)]
        for scan in [
            replace(BASE, stated_degrees=1.3 * BASE.degrees),
            replace(BASE, shifts=jitter - jitter.mean(0)),
        ]:
            told = kalpha(f"center {write(scan)} --ignore angles")
            self.assertGreater(told["uncertainty"], max(abs(told["center"] - 65.2), 1), told)

    def test_the_other_sense_of_a_fan_is_stopped_and_reversed(self):
        expected = self.sound(write(FAN))[1]
        line = write(replace(FAN, stated_degrees=-TURN))
        self.stopped(line, "rotation-sense", "--reverse")
        np.testing.assert_array_equal(self.sound(f"{line} --reverse")[1], expected)

    def test_an_axis_along_the_rows_is_stopped_and_turned(self):
        expected = self.sound(write(TALL))[1]
        line = write(replace(TALL, is_transposed=True))
        self.stopped(line, "axis-direction", "--orient transpose")
        np.testing.assert_array_equal(self.sound(f"{line} --orient transpose")[1], expected)

    def test_a_tilt_is_measured_in_parallel_beam_and_in_a_cone(self):
        for scan in [TALL, replace(TALL, source=400, is_cone=True)]:
            line = write(replace(scan, tilt=-3)) + " --size 8"
            self.assertAlmostEqual(self.warned(line, "tilt", r"--tilt (\S+\d)"), -3, delta=0.2)
            self.sound(f"{line} --tilt -3")
        self.sound(write(replace(TALL, tilt=-3)) + " --size 8 --tilt auto")

    def test_motion_is_measured(self):
        views = np.arange(200)
        for shifts, pattern, size in [
            (np.random.default_rng(0).normal(0, 2, 200), r"jitter across the axis by (\S+)", 2),
            (6.0 * (views > 80), r"jumps across the axis by about (\S+)", 6),
            (3 * np.cos(2 * np.radians(TURN)), r"shifts of (\S+)", 3 / np.sqrt(2)),
        ]:
            line = write(replace(BASE, degrees=TURN, shifts=np.c_[0 * shifts, shifts])) + " --center 65.2"
            self.assertAlmostEqual(self.warned(line, "motion", pattern), size, delta=0.25 * size)
        line = write(replace(TALL, shifts=np.c_[np.linspace(-2, 2, 100), np.zeros(100)])) + " --size 8"
        self.assertAlmostEqual(self.warned(line, "motion", r"along the axis by (\S+)"), 4, delta=0.5)

    def test_a_sample_is_truncated_only_where_no_view_sees_it(self):
        wide = replace(BASE, sample=simulated.scaled(BASE.sample, 1.55), center=52.5)
        self.warned(write(wide) + " --center 52.5", "truncated", r"attenuation of (\d\.\d+)")
        told, volume = self.sound(write(replace(wide, degrees=TURN)))
        self.assertEqual(told["shape"][1], 150)
        # The slice holds the whole sample, so its sum is that of a view on a detector that is wide enough.
        whole = self.sound(write(replace(wide, degrees=TURN, columns=200, center=99.5)) + " --size 150")[1]
        self.assertAlmostEqual(volume.sum() / whole.sum(), 1, delta=0.02)
        self.assertEqual(self.sound(write(replace(BASE, degrees=TURN, center=56)))[0]["shape"][1], 128)

    def test_half_a_turn_is_widened_for_a_whole_sample_that_swings_to_the_far_side(self):
        ball = simulated.Ellipsoid((0, 62, 0), (9, 9, simulated.TALL), 0, 1)
        told, _ = self.sound(write(replace(BASE, sample=[ball], center=50)) + " --center 50")
        self.assertEqual(told["shape"][1], 156)


class Levels(Case):
    def setUp(self):
        super().setUp()
        self.expected = self.sound(write(BASE) + " --center 65.2")[1]

    def mended(self, line, checks=(), steps=()):
        told, volume = self.sound(f"{line} --center 65.2", checks)
        # Two exposures of this scan differ by 0.04, from their noise alone.
        self.assertLess(distance(volume, self.expected), 0.06)
        self.assertEqual(
            [step for step in told["steps"] if step in ("exposure times", "monitor")], list(steps)
        )

    def test_exposure_times_are_used_unless_the_air_contradicts_them(self):
        times = np.r_[[0.1] * 10, [0.3] * 150]
        self.mended(as_nxtomo(instrument__detector__count_time=times))
        line = write(replace(BASE, flux=3))
        self.assertAlmostEqual(
            self.warned(f"{line} --center 65.2", "air-level", r"of (\d\.\d+)"), 3, delta=0.05
        )
        self.mended(as_nxtomo(instrument__detector__count_time=times), steps=["exposure times"])
        with h5py.File("scan.h5", "r+") as file:
            file["measurement/instrument/detector/exposure_time"] = [0.3]
            file["process/acquisition/flat_fields/flat_exposure_time"] = [0.1]
            file["process/acquisition/flat_fields/different_flat_exposure"] = [b"Different"]
        self.mended(line, steps=["exposure times"])

    def test_a_monitor_is_used_only_if_the_air_confirms_it(self):
        flux = np.linspace(1, 0.5, 150)
        self.mended(as_nxtomo(control__data=np.r_[np.ones(10), flux]))
        line = write(replace(BASE, flux=flux))
        self.assertAlmostEqual(self.warned(line, "beam-drift", r"by (\d+)%"), 50, delta=4)
        self.mended(as_nxtomo(control__data=np.r_[np.ones(10), flux]), ["beam-drift"], ["monitor"])
        self.warned(
            as_nxtomo(control__data=np.r_[np.ones(10), flux[::-1]]), "beam-drift", r"air beside .* by (\d+)%"
        )

    def test_a_monitor_without_air_is_only_offered(self):
        flux = np.linspace(1, 0.6, 150)
        write(replace(BASE, flux=flux, cropped=40))
        told, _ = self.sound(
            as_nxtomo(control__data=np.r_[np.ones(10), flux]) + " --center 25.2", ["beam-drift", "truncated"]
        )
        self.assertIn("--monitor auto", told["findings"][0]["message"])
        self.assertNotIn("monitor", told["steps"])

    def test_each_remedy_can_be_left_unused(self):
        def marked(frames):
            frames[..., 40] = 65535
            return frames

        flux = np.linspace(1, 0.4, 150)
        for remedy, make in {
            "exposure-times": lambda: (
                write(replace(BASE, flux=2))
                and as_nxtomo(instrument__detector__count_time=np.repeat([1, 2], [10, 150]))
            ),
            "monitor": lambda: (
                write(replace(BASE, flux=flux)) and as_nxtomo(control__data=np.r_[np.ones(10), flux])
            ),
            "marked-pixels": lambda: write(BASE, data=marked, data_white=marked),
            "flats": lambda: write(replace(BASE, flats_with_sample=3)),
        }.items():
            line = f"{make()} --center 65.2"
            self.assertLess(distance(recon(line)[1], self.expected), 0.06, remedy)
            self.assertGreater(
                distance(recon(f"{line} --without-remedy {remedy}")[1], self.expected), 0.1, remedy
            )

    def test_a_zinger_in_one_flat_leaves_no_flat_out(self):
        def with_zinger(flats):
            flats[3, :, 60:62] = 65535
            return flats

        self.mended(write(BASE, data_white=with_zinger))

    def test_flats_with_a_shadow_that_no_view_has_are_only_warned_of(self):
        columns = np.arange(128)
        for shadow in [columns > 105, abs(columns - 65) < 54]:
            line = write(
                replace(BASE, peak=0.2), data_white=lambda flats, shadow=shadow: flats * np.exp(-0.8 * shadow)
            )
            self.warned(f"{line} --center 65.2", "flats", r"are (\d+)% brighter")

    def test_a_plate_that_crosses_the_edges_is_no_drift(self):
        def with_plate(views):
            angles = np.radians(BASE.degrees)[:, None, None] + 1e-3
            is_behind = abs(np.arange(128) - 65.2) < 150 * abs(np.cos(angles)) + 3
            return views * np.exp(-0.2 * is_behind / np.maximum(abs(np.cos(angles)), 0.05))

        self.assertEqual(found(recon(write(BASE, data=with_plate) + " --center 65.2")[0]), ["truncated"])

    def test_a_monitor_that_counts_through_each_exposure_is_not_multiplied_by_its_time(self):
        times = np.r_[np.ones(10), np.full(150, 2)]
        counts = times * np.r_[np.ones(10), np.linspace(1, 0.6, 150)]
        write(replace(BASE, flux=counts[10:]))
        line = as_nxtomo(control__data=counts, instrument__detector__count_time=times)
        self.mended(line, ["beam-drift"], ["monitor"])

    def test_flats_with_the_sample_are_left_out_or_stop_the_scan(self):
        weak = replace(BASE, peak=0.3)
        self.expected = self.sound(write(weak) + " --center 65.2")[1]
        for count in [2, 6]:
            told, volume = self.sound(
                write(replace(weak, flats_with_sample=count)) + " --center 65.2", ["flats"]
            )
            self.assertIn(f"{count} of the 8", told["findings"][0]["message"])
            self.assertAlmostEqual(volume.mean() / self.expected.mean(), 1, delta=0.02)
        self.stopped(write(replace(weak, flats_with_sample=8)), "flats", "--flats")

    def test_marked_pixels_are_interpolated_and_saturated_ones_are_warned_of(self):
        def marked(frames):
            frames[..., 40:42] = 65535
            return frames

        self.mended(write(BASE, data=marked, data_white=marked))
        for ceiling in [4095, 65535]:
            told, _ = recon(write(replace(BASE, ceiling=ceiling, photons=1.3 * ceiling)) + " --center 65.2")
            self.assertEqual((found(told)[:1], told["repaired_pixels"]), (["saturation"], 0))

    def test_values_of_another_kind_are_stopped(self):
        self.stopped(write(replace(BASE, is_normalised=True)), "air-level", "--data transmission")
        self.stopped("scan.h5 --data attenuation", "air-level", "not logged")
        self.mended("scan.h5 --data transmission")
        self.stopped(write(BASE) + " --data transmission", "air-level", "leave out --data")
        self.stopped(write(BASE, data_dark=lambda darks: darks + 8000), "darks", "--darks")


class Flags(Case):
    def test_ignore_and_strict_decide_what_stops(self):
        line = write(replace(BASE, stated_degrees=2 * BASE.degrees, flux=0.5))
        for flags, is_stopped in {
            "--ignore air-level": True,
            "--ignore Angles": False,
            "--ignore angles --strict": True,
            "--ignore angles,air-level --strict": False,
            "--ignore all --strict": False,
        }.items():
            told, volume = recon(f"{line} --center 65.2 {flags}")
            self.assertEqual((found(told), volume is None), (["angles", "air-level"], is_stopped), flags)
        line = write(replace(BASE, stated_degrees=2 * BASE.degrees)) + " --data transmission"
        self.assertEqual(found(recon(f"{line} --ignore air-level")[0]), ["air-level", "angles"])
        self.assertIn("rotation-sense", kalpha(f"recon {line} --ignore angle -o out.npy")["error"])

    def test_every_command_on_a_scan_has_the_findings(self):
        line = write(replace(BASE, stated_degrees=2 * BASE.degrees))
        self.assertIn("--angles 0:180", kalpha(f"info {line}")["problem"])
        self.assertIsNone(kalpha(f"info {line} --ignore angles")["problem"])
        for command in ["info", "info --strict", "center", "center --sweep 64:66:1 -o trials"]:
            self.assertEqual(found(kalpha(f"{command} {line}")), ["angles"], command)
        self.assertEqual(kalpha("recon absent.h5 -o out.npy")["findings"], [])
        Path("other.h5").write_bytes(Path("scan.h5").read_bytes())
        write(BASE)
        batch = [KALPHA, "recon", "other.h5", "scan.h5", "-o", "{name}.npy", "--json"]
        lines = subprocess.run(batch, capture_output=True, text=True, check=False).stdout.splitlines()
        self.assertEqual([found(json.loads(line)) for line in lines], [["angles"], []])

    def test_the_report_shows_the_findings_and_the_scan(self):
        recon(write(replace(BASE, flux=0.5)) + " --report page.html")
        page = Path("page.html").read_text()
        self.assertEqual((page.count("a transmission of 0.50"), page.count("<img")), (1, 6))
        self.assertIn("<b>air-level</b>", page)

    def test_each_orientation_gives_what_numpy_does_in_every_storage(self):
        frames = np.random.default_rng(0).random((20, 9, 12), "f4")
        changes = {
            "transpose": lambda a: a.transpose(0, 2, 1),
            "flip-rows": lambda a: a[:, ::-1],
            "flip-columns": lambda a: a[..., ::-1],
        }
        with h5py.File("frames.h5", "w") as file:
            file["plain"] = frames
            file.create_dataset("chunked", data=frames, chunks=(3, 4, 5), compression="gzip")
        common = "--data attenuation --angles 0:180:9 --center 4 --rows 2:7 --ignore all"
        for order in [
            "flip-rows",
            "transpose",
            "transpose,flip-rows",
            "flip-rows,transpose",
            "flip-columns,transpose,flip-columns",
        ]:
            turned = frames
            for change in order.split(","):
                turned = changes[change](turned)
            np.save("turned.npy", np.ascontiguousarray(turned))
            expected = recon(f"turned.npy {common}")[1]
            for dataset in ["plain", "chunked"]:
                np.testing.assert_array_equal(
                    recon(f"frames.h5::/{dataset} {common} --orient {order}")[1], expected
                )
        self.assertIn(
            "--angles has 18 angles", recon("turned.npy --data attenuation --angles 0:180:10")[0]["error"]
        )


class Survey(unittest.TestCase):
    def test_a_sample_of_the_survey_has_no_false_alarm_and_names_each_fault(self):
        sound, faulty = check_survey.survey(KALPHA, 14)
        self.assertEqual([outcome for outcome in sound if outcome.is_false_alarm], [])
        self.assertEqual([outcome for outcome in faulty if not outcome.is_named], [])


if __name__ == "__main__":
    unittest.main()
