"""The files of laboratory scanners: the real walnut as each would save it, and real files without their frames."""

import os
import shutil
import unittest
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import tifffile
from common import InFolder, distance, kalpha, succeed, volume_of
from helical_balls import Helix
from scanner_files import WRITERS, Scan, bruker, nikon, tescan, waygate, zeiss

DATA = Path(os.environ.get("KALPHA_TEST_DATA", ""))
CONE = "--beam cone --source-axis 210.66mm --source-detector 553.74mm --pixel-size 0.8mm"


def checks_of(summary):
    return [finding["check"] for finding in summary["findings"]]


def shown(line):
    summary = succeed(f"info {line}")
    return {found["subject"]: found["detail"] for found in summary["found"]}, summary


class WithWalnut(InFolder):
    @classmethod
    def setUpClass(cls):
        with h5py.File(DATA / "tomography/walnut.h5") as file:
            cls.whole = Scan(file["counts"][:], step=1.5)
        # The middle rows hold all that the central slices need, and are too few for a search of the tilt.
        cls.full = replace(cls.whole, counts=cls.whole.counts[:, 57:71])

    def by_flags(self, scan, flags=""):
        np.save("plain.npy", scan.counts[: scan.views])
        angles = f"0:{scan.views * scan.step}"
        return volume_of(f"plain.npy --flats 60000 --angles {angles} {CONE} {flags}")[0]


class Walnut(WithWalnut):
    def test_each_scanner_turning_either_way_in_a_full_a_short_and_an_offset_scan(self):
        short = replace(self.full, counts=self.full.counts[:136], is_full_turn=False)
        offset = replace(self.full, counts=self.full.counts[:, :, 54:], central_column=9.5)
        for scan in [self.full, short, offset]:
            flags = "--rows 5:9 --size 120"
            expected = self.by_flags(scan, flags)
            # A scan that runs backwards starts at another angle, which turns its slices.
            np.save("plain.npy", scan.counts[::-1][: scan.views])
            backwards = volume_of(f"plain.npy --flats 60000 --angles 0:{-scan.views * 1.5} {CONE} {flags}")[0]
            for write in WRITERS:
                reversals = 0
                for own, truth in [(scan, expected), (scan.backwards(), backwards)]:
                    shutil.rmtree("scan", ignore_errors=True)
                    write(own, "scan")
                    volume, summary = volume_of(f"scan {flags}")
                    case = write.__name__, scan.counts.shape
                    # Zeiss's moved frames have lost up to two columns of the overlap.
                    self.assertLess(distance(volume, truth), 0.06 if write is zeiss else 0.01, case)
                    self.assertAlmostEqual(summary["center"], scan.central, delta=0.2, msg=case)
                    np.testing.assert_allclose(summary["voxel_size"], 1e-3 * scan.voxel, rtol=1e-6)
                    reversals += checks_of(summary).count("rotation-sense")
                self.assertEqual(reversals, 1, case)

    def test_a_flag_overrides_the_file(self):
        path = nikon(self.full.backwards(), "scan")
        stated = volume_of(path)[0]
        wrong = nikon(
            self.full.backwards(), "wrong", SrcToObject=None, DetectorPixelSizeX=0.5, WhiteLevel="x"
        )
        flags = "--source-axis 210.66mm --pixel-size 0.8mm --flats 60000"
        np.testing.assert_allclose(volume_of(f"{wrong} {flags}")[0], stated, atol=1e-6)
        self.assertEqual(volume_of(f"{path} --beam parallel --ignore all")[1]["beam"], "parallel")
        self.assertIn("Leave out --reverse", kalpha(f"recon {path} --reverse -o out.tif")["error"])
        other_way = nikon(self.full, "other")
        self.assertIn(
            "Add --reverse", kalpha(f"recon {other_way} --without-remedy rotation-sense -o out.tif")["error"]
        )
        self.assertEqual(volume_of(f"{other_way} --reverse")[1]["warnings"], [])
        mirrored = volume_of(f"{path} --orient flip-columns")[0]
        self.assertLess(distance(mirrored[..., ::-1], stated), 0.01)

    def test_a_folder_whose_frames_the_flags_describe_is_read_as_plain_frames(self):
        nikon(self.full, "scan", ObjectOffsetX=5)
        volume = volume_of(f"scan --flats 60000 --angles 0:360:inclusive {CONE}")[0]
        self.assertLess(distance(volume, self.by_flags(self.full)), 0.01)

    def test_the_side_of_a_moved_stage_comes_from_the_views(self):
        # A circle is a helix that does not climb. The stage is 5 mm towards later columns.
        rod = Helix(feed=1e-9, travel=1e-9, rows=14, columns=128, views_in_turn=180, source=200)
        vectors = rod.vectors().reshape(-1, 4, 3)
        vectors[:, :2] -= 5 * vectors[:, 2:3]
        counts = np.round(6e4 * np.exp(-np.array([rod.view(view) for view in vectors]))).astype("u2")
        scan = Scan(counts, 2, source_axis=200, source_detector=400, pixel=2)
        np.save("plain.npy", counts[:-1])
        cone = "--beam cone --source-axis 200mm --source-detector 400mm --pixel-size 2mm"
        expected = volume_of(f"plain.npy --flats 60000 --angles 0:360 {cone} --axis-offset 5mm")[0]
        for path in [waygate(scan, "a", CalibValue=5), waygate(scan, "b", CalibValue=-5)]:
            self.assertTrue(shown(path)[0]["axis offset"].startswith("5 mm"))
            self.assertLess(distance(volume_of(path)[0], expected), 1e-3)

    def test_a_tilt_is_taken_from_the_views_if_the_file_has_another(self):
        from scipy import ndimage

        counts = ndimage.rotate(
            self.whole.counts[::2], 2, axes=(1, 2), reshape=False, order=1, mode="nearest"
        )
        scan = replace(self.whole, counts=counts[:, 24:104], step=3)
        for path, is_stated in [
            (nikon(scan, "a", ObjectRoll=2), True),
            (nikon(scan, "b", ObjectRoll=-2), False),
        ]:
            summary = volume_of(f"{path} --rows 40:41")[1]
            self.assertAlmostEqual(summary["tilt"], 2, delta=0.15)
            self.assertEqual("tilt" in checks_of(summary), not is_stated)
        short = bruker(replace(scan, counts=scan.counts[:70], is_full_turn=False), "c")
        self.assertAlmostEqual(volume_of(f"{short} --rows 40:41")[1]["tilt"], 2, delta=0.3)

    def test_the_sense_is_found_though_a_flag_stands_in_for_a_key(self):
        for scan in [self.full, self.full.backwards()]:
            for write, key, flag in [
                (zeiss, "ImageInfo/PixelSize", "--pixel-size 0.8mm"),
                (nikon, "SrcToObject", "--source-axis 210.66mm"),
            ]:
                expected = volume_of(write(scan, "scan"))[0]
                shutil.rmtree("scan")
                self.assertLess(
                    distance(volume_of(f"{write(scan, 'scan', **{key: None})} {flag}")[0], expected), 1e-3
                )
                shutil.rmtree("scan")

    def test_given_angles_of_the_wrong_sense_are_stopped_though_the_views_have_shifts(self):
        path = zeiss(self.full, "scan")
        succeed(f"recon {path} --angles 0:360:inclusive -o right.npy")
        self.assertIn("--reverse", kalpha(f"recon {path} --angles=0:-360:inclusive -o wrong.npy")["error"])

    def test_an_offset_of_the_stage_that_the_views_contradict_is_not_applied(self):
        volume, summary = volume_of(nikon(self.full, "scan", ObjectOffsetX=5))
        self.assertIn("suits neither side", str(summary["warnings"]))
        self.assertLess(distance(volume, self.by_flags(self.full)), 0.02)

    def test_a_skyscans_drift_is_undone(self):
        drift = np.round(np.linspace(0, 6, 241)).astype(int)
        counts = [np.roll(frame, -pixels, 1) for frame, pixels in zip(self.full.counts, drift, strict=True)]
        path = bruker(replace(self.full, counts=np.array(counts)), "scan", **{"Camera binning": "2x2"})
        lines = ["title"] * 5 + [f"nut~00{view:08}.tif, {2 * pixels}, 0" for view, pixels in enumerate(drift)]
        Path("scan/nut~00_TS.csv").write_text("\n".join(lines))
        self.assertLess(distance(volume_of(path)[0], self.by_flags(self.full)), 0.03)

    def test_bad_input_names_the_file_and_the_key(self):
        scan = replace(self.full, counts=self.full.counts[::10], step=15)

        def refused(path, *words):
            error = kalpha(f"recon {Path(path).parent} -o out.tif")["error"]
            for expected in [Path(path).name, *words]:
                self.assertIn(expected, error)
            shutil.rmtree("scan")

        for write, key, value, words in [
            (nikon, "SrcToObject", None, "is missing"),
            (nikon, "Projections", 12, "another scan"),
            (nikon, "Projections", 40, "aborted"),
            (nikon, "DetectorPixelsX", 256, "128 columns"),
            (nikon, "AngularStep", "fast", "not a number"),
            (nikon, "WhiteLevel", "60,000", "thousands"),
            (nikon, "ObjectTilt", 30, "laminography"),
            (bruker, "Scanning Trajectory", "SPIRAL", "spiral"),
            (bruker, "Number Of Horizontal Offset Positions", 2, "wide scan"),
            (bruker, "Flat Field Correction", "OFF", "--flats"),
            (bruker, "Camera to Source (mm)", 5, "is less than"),
            (waygate, "FreeRay", 0, "above 0"),
            (waygate, "Active", 1, "helical"),
            (tescan, "SDD", None, "--source-detector"),
            (tescan, "total projections", None, "is missing"),
            (zeiss, "ImageInfo/Angles", None, "is missing"),
            (zeiss, "ImageData1/Image7", None, "is missing"),
            (zeiss, "ImageInfo/AcquisitionMode", np.uint32(4), "no tomography"),
        ]:
            refused(write(scan, "scan", **{key: value}), key, words)
        path = Path(zeiss(scan, "scan"))
        path.write_bytes(path.read_bytes()[:100_000])
        refused(path, "cut short")
        path = nikon(scan, "scan")
        os.remove("scan/nut_0001.tif")
        refused(path, "Projections", "nut_0002.tif")
        nikon(scan, "scan")
        refused(waygate(scan, "scan"), "2 scans")
        self.assertEqual(os.listdir(), [])


class RealFiles(InFolder):
    def with_frames(self, name, as_name, pattern, first, count, shape):
        """All frames are one file, which is compressed."""
        shutil.copy(DATA / "scanners" / name, as_name)
        os.mkdir("one")
        tifffile.imwrite("one/frame.tif", np.full(shape, 5000, "u2"), compression="zlib", rowsperstrip=8)
        for number in range(first, first + count):
            os.link("one/frame.tif", pattern.format(number))
        found, summary = shown(f"{as_name} --views 0:8")
        self.assertIsNone(summary["problem"])
        return {subject: detail.split(", from")[0] for subject, detail in found.items()}

    def assert_has(self, found, expected):
        for subject, words in expected.items():
            self.assertIn(words, found[subject])

    def test_an_old_nikon(self):
        found = self.with_frames("nikon_old.xtekct", "a.xtekct", "sample_{:04}.tif", 1, 8, (2000, 2000))
        lengths = {"source to axis": "76.7512 mm", "to detector": "1127.464 mm", "pixel size": "0.2 mm"}
        self.assert_has(found, lengths | {"angles": "-3.365 to -4.167", "white level": "60000"})
        self.assertNotIn("hardening", found)

    def test_a_new_nikon(self):
        found = self.with_frames("nikon_new.xtekct", "a.xtekct", "sample_{:04}.tif", 1, 8, (2000, 2000))
        operator = {"hardening": "--hardening 0.99,0.33", "box": "--box 46:1985,520:1670 --rows 345:2000"}
        self.assert_has(
            found, operator | {"axis": "1004.21", "tilt": "0.0666859", "angles": "steps of -0.1440"}
        )

    def test_a_skyscan(self):
        found = self.with_frames("bruker.log", "a.log", "sample~00{:08}.tif", 0, 8, (972, 1536))
        lengths = {"source to axis": "48.206 mm", "pixel size": "0.1496", "central row": "470"}
        self.assert_has(
            found, lengths | {"white level": "58000", "stacked scan": "number 1 of 3", "box": "--box"}
        )

    def test_a_waygate(self):
        found = self.with_frames("waygate.pca", "a.pca", "a{:05}.tif", 1, 8, (2024, 1800))
        lengths = {"source to axis": "542.1929 mm", "to detector": "802.7753 mm", "pixel size": "0.2"}
        self.assert_has(found, lengths | {"white level": "6457", "angles": "steps of 0.1629"})

    def test_a_zeiss(self):
        chip = DATA / "scanners/chip.txrm"
        found, summary = shown(f"{chip} --air 20")
        self.assertEqual(summary["shape"], [7, 256, 256])
        self.assert_has(
            found, {"voxel size": "0.15578948 um", "angles": "45.018 to -44.986", "shifts": "moved back"}
        )
        succeed(f"calc v {chip} -o frames.npy")
        first = np.load("frames.npy")[0]
        self.assertEqual(list(first[0, :4]), [10, 11, 16, 17])
        self.assertAlmostEqual(first.mean(dtype="f8"), 65.3147, places=4)
        shutil.copy(chip, "volume.txm")
        self.assertIn("reconstructed already", kalpha("recon volume.txm -o out.tif")["error"])
        self.assertIn("[7, 256, 256]", shown("volume.txm")[0]["array"])


unittest.main()
