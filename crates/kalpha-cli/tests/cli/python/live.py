"""`recon --follow` and `view --follow`. The test itself is the writer, so the command is in another process."""

import os
import time
import unittest
from pathlib import Path

import h5py
import numpy as np
from common import InFolder, distance, kalpha, volume_of
from detectors import PATIENCE, Running, SwmrWriter, recorded, tiff_bytes, write_references, write_views
from viewer_client import Viewer, subject

PLAN = "--angles 0:360:4"
# Long enough for a follower to look at the files several times.
MOMENT = 0.2


class Following(InFolder):
    def setUp(self):
        super().setUp()
        self.scan = recorded()

    def follow(self, line):
        running = Running(f"recon {line} --follow -o live.npy")
        self.addCleanup(running.kill)
        running.await_message("Waiting for the views")
        return running

    def assert_as_offline(self, running, line):
        summary = running.result()
        self.assertNotIn("error", summary)
        self.assertEqual(running.end(), 0)
        expected, offline = volume_of(line)
        np.testing.assert_array_equal(np.load("live.npy"), expected)
        self.assertEqual(summary["center"], offline["center"])
        return summary

    def assert_waits(self, running):
        time.sleep(MOMENT)
        self.assertIsNone(running.process.poll())
        self.assertFalse(Path("live.npy").exists())


class Recon(Following):
    def test_a_folder_whose_files_come_in_halves_and_out_of_order(self):
        running = self.follow(f"scan {PLAN}")
        write_references(self.scan, "scan")
        write_views(self.scan, "scan", [*range(40), *range(89, 40, -1)])
        self.assert_waits(running)
        late = tiff_bytes(self.scan["data"][40])
        with open("scan/view_0040.tif", "wb", buffering=0) as file:
            file.write(late[: len(late) // 2])
            self.assert_waits(running)
            file.write(late[len(late) // 2 :])
        self.assert_as_offline(running, "whole.h5")

    def test_flats_after_the_last_view_are_waited_for_with_settle(self):
        write_references(self.scan, "scan")
        running = self.follow(f"scan {PLAN} --settle 1.5")
        write_views(self.scan, "scan", range(90))
        Path("scan/flat_0002.tif").write_bytes(tiff_bytes(self.scan["data_white"][0] - 30))
        self.assert_as_offline(running, f"scan {PLAN}")

    def test_flats_that_all_come_after_the_views_are_waited_for(self):
        Path("scan").mkdir()
        write_views(self.scan, "scan", range(90))
        running = self.follow(f"scan {PLAN} --timeout 1.5")
        self.assert_waits(running)
        Path("scan/flat_0000.tif").write_bytes(tiff_bytes(self.scan["data_white"][0]))
        self.assert_waits(running)
        write_references(self.scan, "scan")
        self.assert_as_offline(running, "whole.h5")

    def test_saved_settings_keep_the_plan_only_for_scans_without_angles(self):
        write_references(self.scan, "scan")
        write_views(self.scan, "scan", range(90))
        for name, is_kept in [("scan", True), ("whole.h5", False)]:
            kalpha(f"recon {name} --follow {PLAN} -o live.npy --force --save-config saved.toml")
            self.assertEqual("angles" in Path("saved.toml").read_text(), is_kept)
            viewer = Viewer(f"{name} --follow {PLAN}")
            viewer.ask(
                "save_settings",
                subject=subject(name, "--angles=0:360:4"),
                output="a.h5",
                path="saved.toml",
                force=True,
            )
            viewer.close()
            self.assertEqual("angles" in Path("saved.toml").read_text(), is_kept)

    def test_swmr_with_planned_angles_and_within_a_budget(self):
        for flags in ["", "--memory 64MiB --force"]:
            running = self.follow(f"live.h5 {PLAN} {flags}")
            writer = SwmrWriter(self.scan)
            writer.write_until(50)
            time.sleep(MOMENT)
            writer.write_until(90)
            # The writer could not open its file again if the follower had locked it.
            writer.close()
            self.assert_as_offline(running, "whole.h5")
            os.remove("live.h5")

    def test_swmr_whose_angles_come_after_the_scan(self):
        writer = SwmrWriter(self.scan)
        writer.write_until(30)
        running = self.follow("live.h5")
        self.assert_waits(running)
        writer.write_until(90)
        writer.close(adds_angles=False)
        self.assert_waits(running)
        with h5py.File("live.h5", "r+") as file:
            file["exchange/theta"] = self.scan["theta"]
        self.assert_as_offline(running, "whole.h5")

    def test_recorded_angles_that_are_not_the_planned_ones_are_told_of(self):
        self.assertIn(
            "from the planned --angles",
            str(kalpha("recon whole.h5 --follow --angles 0:351:3.9 --ignore all -o live.npy")["warnings"]),
        )

    def test_closed_parts_of_hdf5(self):
        np.save("flats.npy", self.scan["data_white"])
        np.save("darks.npy", self.scan["data_dark"])
        running = self.follow(
            f"lima_*.h5::/entry_0000/measurement/data {PLAN} --flats flats.npy --darks darks.npy"
        )
        for number, first in enumerate(range(0, 90, 40)):
            with h5py.File(f"lima_{number:04}.h5", "w") as file:
                part = self.scan["data"][first : first + 40]
                views = file.create_dataset(
                    "entry_0000/measurement/data", part.shape, "u2", chunks=(1, *part.shape[1:])
                )
                views[:5] = part[:5]
                file.flush()
                self.assert_waits(running)
                views[5:] = part[5:]
        self.assert_as_offline(running, "whole.h5")

    def test_a_scan_that_stalls_or_is_aborted_ends_with_a_message_and_stays_as_it_is(self):
        writer = SwmrWriter(self.scan)
        writer.write_until(50)
        before = Path("live.h5").read_bytes()
        stalled = kalpha(f"recon live.h5 --follow {PLAN} --timeout 0.5 -o live.npy")["error"]
        self.assertRegex(
            stalled, r"has not changed for 0.5 s, after (49|50) of 90 views, so the scan has stalled"
        )
        self.assertEqual(Path("live.h5").read_bytes(), before)

        running = self.follow(f"live.h5 {PLAN} --settle 0.3")
        time.sleep(MOMENT)
        writer.close()
        self.assertIn("closed by its writer, after 50 of 90 views", running.result()["error"])
        self.assertEqual(running.end(), 1)
        self.assertEqual(sorted(os.listdir()), ["live.h5", "whole.h5"])
        self.assertIn(
            "no view has arrived in 0.2 s",
            kalpha(f"recon none --follow {PLAN} --timeout 0.2 -o live.npy")["error"],
        )

    def test_saturation_is_told_of_while_the_scan_runs(self):
        for part in ["data", "data_white"]:
            self.scan[part] = np.minimum(self.scan[part].astype("u4") * 7, 65535).astype("u2")
        writer = SwmrWriter(self.scan)
        self.addCleanup(writer.close)
        writer.write_until(30)
        self.assertRegex(self.follow(f"live.h5 {PLAN}").await_message("saturat"), r"after (29|30) views")

    def test_what_cannot_work_is_refused_before_the_scan(self):
        Path("taken.npy").write_text("mine")
        write_references(self.scan, "scan")
        write_views(self.scan, "scan", range(9))
        for line, words in [
            ("none --follow -o taken.npy", "already exists"),
            ("none --follow -o a.png", "cannot write"),
            ("a b --follow -o {name}.h5", "kalpha watch"),
            ("none --follow --shard 0/2 -o a.h5", "cannot be used with"),
            ("whole.h5 --settle 1 -o a.h5", "--follow"),
            ("none --follow --timeout=-1 -o a.h5", "0 or more"),
            ("scan --follow --angles 0:360 -o a.h5", "which file of scan will be the last"),
        ]:
            self.assertIn(words, kalpha(f"recon {line}")["error"], line)


class View(Following):
    def arrival_at(self, viewer, scan, is_due):
        deadline = time.monotonic() + PATIENCE
        while not is_due(arrival := viewer.ask("arrival", subject=scan)["arrival"]):
            self.assertLess(time.monotonic(), deadline, arrival)
            time.sleep(0.02)
        return arrival

    def test_each_plane_is_that_of_the_views_so_far(self):
        flags = "--angles=0:360:4 --center=33.5 --method=fbp"
        viewer = Viewer(f"live.h5 --follow {flags}")
        self.addCleanup(viewer.close)
        scan = subject("live.h5", flags)
        self.assertFalse(viewer.ask("arrival", subject=scan)["arrival"]["has_pictures"])
        writer = SwmrWriter(self.scan)
        for end in [20, 32, 43, 70, 90]:
            writer.write_until(end)
            if end == 90:
                writer.close()
            arrival = self.arrival_at(
                viewer, scan, lambda now, end=end: now["has_ended"] if end == 90 else now["views"] == end - 1
            )
            self.assertEqual(arrival["planned"], 90)
            expected = volume_of(f"whole.h5 {flags} --views :{arrival['views']} --ignore all")[0]
            for axis, index in enumerate([8, 20, 40]):
                self.assertLess(
                    distance(viewer.plane(scan, axis, [8, 20, 40]), expected.take(index, axis)),
                    1e-4,
                    (end, axis),
                )
            frame = viewer.look(scan, "frame", set="views", number=15, is_corrected=False)["values"]
            np.testing.assert_array_equal(frame, self.scan["data"][15])

    def test_a_sample_that_moves_is_found_and_a_stall_keeps_the_pictures(self):
        self.scan = recorded((90, 40, 64))
        self.scan["data"][30:] = np.roll(self.scan["data"][30:], 4, axis=2)
        writer = SwmrWriter(self.scan)
        self.addCleanup(writer.close)
        writer.write_until(60)
        viewer = Viewer(f"live.h5 --follow {PLAN} --timeout 0.5")
        self.addCleanup(viewer.close)
        scan = subject("live.h5", "--angles=0:360:4")
        self.assertIn("stalled", self.arrival_at(viewer, scan, lambda now: now["has_ended"])["failure"])
        self.assertIn("motion", [finding["check"] for finding in viewer.look(scan, "findings")["findings"]])
        self.assertEqual(viewer.plane(scan, 0, None).shape[0], viewer.plane(scan, 1, None).shape[1])


if __name__ == "__main__":
    unittest.main()
