"""What a file states about its scan or its volume is used. Usage: statements.py KALPHA."""

import json
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile
from common import (
    DARKS,
    FLATS,
    KEYS,
    STACK,
    STACK_ANGLES,
    VIEWS,
    Case,
    corrected,
    exchange,
    frames,
    kalpha,
    of_transmission,
    recon,
    write_nxtomo,
)

LATER_FLATS = (FLATS * 0.8).astype("u2")


def with_flats_at_both_ends():
    share = ((np.arange(60) + 0.5) / 60)[:, None, None]
    flats = (1 - share) * FLATS.mean(0) + share * LATER_FLATS.mean(0)
    return of_transmission(corrected(flats=flats[None]))


def values(line):
    summary = kalpha(f"{line} -o values.npy --force")
    assert summary.get("warnings") == [], summary
    return np.load("values.npy")


class Scans(Case):
    def test_flips_count_in_the_frame_of_the_files_version(self):
        half_turns = {"z": ([0, 0, 1], STACK[:, :, ::-1]), "y": ([0, 1, 0], STACK[:, ::-1])}
        half_turns["x"] = [1, 0, 0], STACK[:, ::-1, ::-1]
        for name, (vector, stack) in half_turns.items():
            write_nxtomo(stack)
            with h5py.File("a.nx", "a") as file:
                del file["entry"].attrs["NeXus_Coordinate_System"]
                file["entry"].attrs["version"] = 1.4
                turn = file.create_dataset(f"entry/instrument/detector/transformations/r{name}", data=180)
                turn.attrs.update(transformation_type="rotation", units="deg", vector=vector)
            self.same("a.nx")

    def test_todays_aps_names(self):
        stated = {"flat_fields/mode": "Both", "dark_fields/value": 100.0}
        stated |= {"rotation/start": 0, "rotation/step": 3.0, "rotation/num_angles": 60}
        stated = {f"/process/acquisition/{name}": value for name, value in stated.items()}
        exchange(data_white=np.concatenate([FLATS, LATER_FLATS]), theta=None, **stated)
        self.same("a.h5", with_flats_at_both_ends())
        exchange(data_dark=None, **stated)
        self.same("a.h5 --flats a.h5", of_transmission((VIEWS - 100.0) / (FLATS.mean(0) - 100)), "value 100")

    def test_an_esrf_folder_with_raw_flats_and_a_summed_dark(self):
        for prefix in ["rock_", "rock2"]:
            frames(f"{prefix}/{prefix}{{:04}}.edf", np.concatenate([VIEWS, FLATS]))
            frames(f"{prefix}/darkend0000.edf", DARKS.sum(0, keepdims=True, dtype="u2"))
            frames(f"{prefix}/ref{{:04}}_0000.edf", FLATS)
            frames(f"{prefix}/ref{{:04}}_0060.edf", LATER_FLATS)
            info = "Energy= 20\nDistance= 50\nScanRange= 180\nTOMO_N= 60\nDARK_N= 3\nPixelSize= 0.65\n"
            Path(prefix, f"{prefix}.info").write_text(info)
            summary = self.same(prefix, with_flats_at_both_ends())
            np.testing.assert_allclose(summary["voxel_size"], 0.65e-6)
        self.assertIn("50 mm", str(kalpha("info rock_")["found"]))
        self.same("rock_ --darks rock2/darkend0000.edf", with_flats_at_both_ends())

    def test_flats_of_the_als_are_interpolated(self):
        frames("a/rock_0000_{:04}.tif", VIEWS)
        frames("a/rockbak_{:04}_0000.tif", FLATS)
        frames("a/rockbak_{:04}_0060.tif", LATER_FLATS)
        frames("a/rockdrk_{:04}_0060.tif", DARKS)
        self.same("a --angles 0:180", with_flats_at_both_ends())

    def test_only_the_flats_and_darks_of_another_scan_are_taken(self):
        write_nxtomo()
        exchange("whole.h5")
        exchange(data_white=FLATS // 9, data_dark=DARKS * 9)
        for other in ["a.nx", "a.nx::/entry/instrument/detector/data", "a.nx::/entry/data/data", "whole.h5"]:
            self.same(f"a.h5 --flats {other} --darks {other}")
        self.same("a.nx::/entry/instrument/detector/data --angles 0:180")
        write_nxtomo(FLATS, np.zeros(4, int), np.zeros(4))
        self.same("a.h5 --flats a.nx --darks whole.h5")
        write_nxtomo(STACK[3:], KEYS[3:], STACK_ANGLES[3:])
        self.refused("a.h5 --darks a.nx", "no frame with the image key 2")

    def test_a_stage_that_cannot_be_followed_is_not_ignored(self):
        def write(travel, unit="mm"):
            write_nxtomo()
            with h5py.File("a.nx", "a") as file:
                positions = np.r_[[0] * 3, [5.0] * 4, np.linspace(1, 1 + travel, 60)]
                file.create_dataset("entry/sample/y_translation", data=positions).attrs["units"] = unit
                file.create_dataset("entry/instrument/detector/x_pixel_size", data=1.0).attrs["units"] = "um"
                file.create_dataset("entry/instrument/detector/distance", data=-50.0).attrs["units"] = "mm"

        write(0.0001)
        self.same("a.nx")
        self.assertIn("50 mm", str(kalpha("info a.nx")["found"]))
        write(0.5, unit="steps")
        self.same("a.nx", warning="0.5 of an unknown unit")
        write(0.05)
        self.refused("a.nx", "y_translation", "out of the frame")
        self.same("a.nx --without-remedy translations")

    def test_names_may_hold_an_angle_as_well_as_a_number(self):
        angles = np.arange(60) * 111.246 % 180 - 90
        Path("Tomo").mkdir()
        for number, angle in enumerate(angles):
            tifffile.imwrite(f"Tomo/brick_{angle:.3f}_{number:03}.tif", VIEWS[number])
        frames("Flat_Before/open_{}.tif", FLATS)
        frames("Dark_Before/closed_{}.tif", DARKS)
        Path("log.csv").write_text(
            "\n".join(["time,theta (mrad)", *(f"9,{1e3 * a}" for a in np.radians(angles))])
        )
        self.same("Tomo --angles log.csv", of_transmission(corrected(), angles))

    def test_a_monitor_may_be_one_column_of_a_log_or_a_running_total(self):
        exchange()
        counts = np.linspace(1000, 700, 60).round()
        np.savetxt("plain.txt", counts)
        expected = recon("a.h5 --monitor plain.txt")[0]
        log = np.c_[np.arange(60) * 50, counts]
        np.savetxt("log.csv", log, "%d", ",", header="time_ms,counts", comments="")
        np.savetxt("after.txt", counts.cumsum())
        np.save("edges.npy", np.r_[0, counts.cumsum()])
        for name in ["log.csv", "after.txt", "edges.npy"]:
            self.same(f"a.h5 --monitor {name}", expected, "no readings for the flats")
        np.savetxt("before.txt", np.r_[0, counts.cumsum()[:-1]])
        self.refused("a.h5 --monitor before.txt", "cumulative")

    def test_a_wild_value_is_refused_whatever_the_scale_of_the_rest(self):
        for scale in [1e-3, 1, 1e7]:
            attenuation = (-scale * np.log(corrected())).astype("f4")
            np.save("p.npy", attenuation)
            line = "p.npy --data attenuation --angles 0:180"
            np.testing.assert_allclose(recon(line)[0] / scale, self.expected, atol=1e-5)
            attenuation[:, 4, 7] = -1e9 * scale
            np.save("p.npy", attenuation)
            self.refused(line, "view 0, row 4, column 7")


class Volumes(Case):
    def test_integers_and_units_are_undone_in_every_format(self):
        exchange()
        views = values("project out.npy --angles 0:180")
        for name in ["v.h5", "v.npy", "v.tif", "v.zarr", "v"]:
            kalpha(f"recon a.h5 --center 11.5 --bits 16 --units per-cm --pixel-size 2um -o {name}")
            per_cm = self.expected * 5e3
            step = np.ptp(per_cm) / 2e4
            np.testing.assert_allclose(values(f"calc v {name}"), per_cm, atol=step)
            np.testing.assert_allclose(values(f"fft {name}"), np.fft.fft2(per_cm), atol=50 * step)
            np.testing.assert_allclose(values(f"project {name} --angles 0:180"), views, atol=1e-3)
        kalpha("calc 1 a.h5 -o v.npy --force")
        self.assertFalse(Path("v.npy.json").exists())

    def test_slices_of_two_runs_keep_their_own_ranges(self):
        exchange()
        for rows, limit in [(":20", 1), ("20:", 3)]:
            kalpha(f"recon a.h5 --center 11.5 --bits 16 --range -{limit}:{limit} --rows {rows} -o v{limit}")
        for path in Path("v3").iterdir():
            path.rename(Path("v1", path.name))
        np.testing.assert_allclose(values("calc v v1"), self.expected, atol=1e-4)

    def test_a_stack_has_imagejs_spacing_and_its_settings(self):
        exchange()
        kalpha("recon a.h5 --center 11.5 --pixel-size 0.65um -o v.tif")
        with tifffile.TiffFile("v.tif") as stack:
            described = stack.imagej_metadata
            self.assertEqual((described["slices"], described["unit"]), (37, "cm"))
            np.testing.assert_allclose(
                [described["spacing"], 1 / stack.pages[0].resolution[0]], 0.65e-4, 1e-6
            )
            self.assertEqual(json.loads(stack.pages[0].description)["center"], 11.5)
            np.testing.assert_allclose(stack.asarray(), self.expected, atol=2e-6)


if __name__ == "__main__":
    unittest.main()
