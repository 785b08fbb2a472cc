"""The viewer's server: its planes against those of `recon`, its job, and what it refuses."""

import json
import os
import shlex
import socket
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import simulated_scans
from common import (
    DARKS,
    FLATS,
    KALPHA,
    VIEWS,
    InFolder,
    corrected,
    distance,
    exchange,
    kalpha,
    succeed,
    volume_of,
)
from helical_balls import Helix
from viewer_client import Viewer, subject, write_scan

CONE = "--beam=cone --source-axis=100mm --source-detector=200mm --pixel-size=1mm"


class Served(InFolder):
    def start(self, line=""):
        viewer = Viewer(line)
        self.addCleanup(viewer.close)
        return viewer

    def assert_planes(self, viewer, seen, volume, bound=2e-5):
        place = [2 * side // 5 for side in volume.shape]
        for axis in range(3):
            found = viewer.plane(seen, axis, place)
            self.assertLess(distance(found, volume.take(place[axis], axis)), bound, (seen, axis))

    def assert_as_recon(self, viewer, name, flags, bound=2e-5):
        self.assert_planes(viewer, subject(name, flags), volume_of(f"{name} {flags} --ignore all")[0], bound)


class EveryDevice(Served):
    def test_kept_rows_serve_another_centre_and_another_filter(self):
        write_scan()
        viewer = self.start("a.h5")
        for flags in ["--center=33.5", "--center=31 --filter=hann"]:
            self.assert_as_recon(viewer, "a.h5", flags)


class Planes(Served):
    def test_each_change_gives_the_planes_of_recon_whatever_was_kept_before_it(self):
        write_scan(chunks=(1, 40, 64), compression="gzip")
        viewer = self.start("a.h5")
        phase = "--delta-beta=30 --energy=20keV --distance=10mm"
        for flags in [
            "",
            "--center=30",
            "--center=30 --rings=vo",
            "--center=33.5 --rings=vo",
            "--center=33.5 --rings=vo --zingers --hardening=1,0.3",
            "--center=33.5 --pre=v*k --define=k=0.9",
            "--center=33.5 --pre=v*k --define=k=0.8",
            f"--center=33.5 {phase} --pixel-size=2um",
            f"--center=33.5 {phase} --pixel-size=3um --units=per-mm",
            "--center=33.5 --tilt=1",
            "--center=32 --tilt=1",
            "--tilt=auto",
            "--bin=3 --rows=4:36",
            "--bin=3 --rows=5:36 --box=2:15,4:20 --post=v+x+frame",
            "--views=0:45 --air=4",
            "--hardening=auto",
            "--shifts=auto",
            "--method=cgls --iterations=3 --mask=disc",
            "--method=tv --iterations=4",
            CONE,
            f"{CONE} --bin=2 --rows=6:30",
            f"{CONE} --method=sirt --iterations=2",
            "--lamino=20 --center=33.5",
        ]:
            # Phase retrieval of a few rows is within 1e-3 of that of all, as it is in any budget.
            self.assert_as_recon(viewer, "a.h5", flags, 1e-3 if phase in flags else 2e-5)

    def test_a_helix_gives_the_planes_of_recon(self):
        helix = Helix(feed=12, rows=16, columns=48, travel=30, views_in_turn=60)
        np.save("a.npy", helix.scan())
        flags = helix.flags().replace(" --", "\t--").replace(" ", "=")
        self.assert_as_recon(self.start("a.npy"), "a.npy", flags)

    def test_a_budget_that_holds_no_volume_changes_no_plane(self):
        write_scan(shape=(120, 160, 192))
        for flags in ["--center=97.5", f"--center=97.5 {CONE.replace('0mm', '00mm')}"]:
            self.assert_as_recon(self.start("a.h5 --memory 22MiB --threads 2"), "a.h5", flags)

    def test_a_scan_that_is_written_anew_is_opened_anew(self):
        write_scan()
        viewer = self.start("a.h5")
        self.assert_as_recon(viewer, "a.h5", "")
        write_scan(shape=(60, 20, 48))
        self.assert_as_recon(viewer, "a.h5", "")

    def test_frames_are_shown_as_stored_and_as_corrected(self):
        exchange()
        viewer = self.start("a.h5")
        seen = subject("a.h5", "--center=11.5")
        for name, stack in {"views": VIEWS, "flats": FLATS, "darks": DARKS}.items():
            np.testing.assert_array_equal(
                viewer.look(seen, "frame", set=name, number=2, is_corrected=False)["values"], stack[2]
            )
        np.testing.assert_array_equal(
            viewer.look(seen, "sinogram", row=5, is_corrected=False)["values"], VIEWS[:, 5]
        )
        attenuation = -np.log(corrected())
        self.assertLess(
            distance(
                viewer.look(seen, "frame", set="views", number=7, is_corrected=True)["values"], attenuation[7]
            ),
            1e-5,
        )
        self.assertLess(
            distance(viewer.look(seen, "sinogram", row=5, is_corrected=True)["values"], attenuation[:, 5]),
            1e-5,
        )
        # Without angles nothing is reconstructed, but the frames are there.
        exchange("b.h5", theta=None)
        self.assertIn("--angles", viewer.look(subject("b.h5"), "plane", axis=0)["error"])
        self.assertEqual(viewer.look(subject("b.h5"), "contents")["frames"]["views"], 60)

    def test_volumes_of_every_format_open_within_a_small_budget(self):
        write_scan(shape=(60, 210, 160))
        viewer = self.start("--memory 20MiB --threads 2")
        line = "a.h5 --center 81.5 --pixel-size 2um"
        volume = volume_of(line)[0]
        for name in [
            "slices",
            "v.tif",
            "v.h5",
            "v.zarr",
            "v.mrc",
            "v.nrrd",
            "v.vgi",
            "v.npy --bits 16 --range=-1:1",
        ]:
            succeed(f"recon {line} -o {name}")
            name = name.split()[0]
            self.assertTrue(viewer.look(subject(name), "contents")["is_volume"], name)
            seen = subject(name, is_volume=True)
            self.assert_planes(viewer, seen, volume, 0.01 if name == "v.npy" else 1e-7)
            np.testing.assert_allclose(viewer.look(seen, "plane", axis=0)["layout"]["voxel_size"], [2e-6] * 3)
        copy = viewer.look(seen, "binned_volume", place=[0, 0])
        low, high = copy["range"]
        means = volume[:208].reshape(52, 4, 40, 4, 40, 4).mean((1, 3, 5))
        self.assertLess(distance(low + (high - low) * (copy["values"][:52] / 255), means), 0.02)

    def test_each_remedy_takes_its_finding_away(self):
        scan = simulated_scans.ordinary(np.random.default_rng(3), "half turn", has_frames=True)
        simulated_scans.write(scan, simulated_scans.line_integrals(scan), Path("a.h5"))
        viewer = self.start("a.h5")
        for flags, check in [
            ("--angles=0:360", "angles"),
            ("--orient=transpose", "axis-direction"),
            ("--center=20", "center"),
            ("--data=transmission", "air-level"),
        ]:
            seen = subject("a.h5", flags)
            finding = viewer.look(seen, "findings")["findings"][0]
            self.assertEqual(finding["check"], check)
            for change in finding["remedy"]:
                seen["settings"].pop(change["key"], None)
                seen["settings"] |= {change["key"]: change["word"]} if change["change"] == "set" else {}
            self.assertEqual(viewer.look(seen, "findings")["findings"], [], flags)


class Work(Served):
    SLOW = "--center=33.5 --method=sirt --iterations=1000000"

    def ended_job(self, viewer):
        while (job := viewer.ask("status")["job"])["state"] == "running":
            time.sleep(0.02)
        return job

    def wait_for_progress(self, viewer):
        while viewer.ask("status")["progress"][0] == 0:
            time.sleep(0.01)

    def test_the_job_the_command_and_the_settings_give_one_volume(self):
        write_scan("a 'b'.h5")
        viewer = self.start()
        seen = subject("a 'b'.h5", "--center=33.5 --zingers --post=v*k --define=k=2 --tilt=-0.5")
        self.assertEqual(viewer.ask("start_job", subject=seen, output="job.npy", force=False), {})
        self.assertEqual(self.ended_job(viewer)["state"], "done")
        words = shlex.split(viewer.ask("command", subject=seen, output="command.npy")["command"])
        subprocess.run([KALPHA, *words[1:], "--quiet"], check=True, capture_output=True)
        viewer.ask("save_settings", subject=seen, output="saved.npy", path="a.toml", force=False)
        succeed("recon --config a.toml")
        for name in ["command.npy", "saved.npy"]:
            np.testing.assert_array_equal(np.load(name), np.load("job.npy"))
        self.assert_planes(viewer, seen, np.load("job.npy"))

        self.assertIn(
            "exists",
            viewer.ask("save_settings", subject=seen, output="b.npy", path="a.toml", force=False)["error"],
        )
        for output, force, words in [("job.npy", False, "exists"), ("a 'b'.h5", True, "is an input")]:
            viewer.ask("start_job", subject=seen, output=output, force=force)
            self.assertIn(words, self.ended_job(viewer)["message"])
        viewer.ask(
            "start_job", subject=subject("a 'b'.h5", "--angles=0:180"), output="stopped.npy", force=False
        )
        self.assertIn("--ignore angles", self.ended_job(viewer)["message"])

    def test_a_newer_request_cancels_an_older_and_a_job_can_be_cancelled(self):
        write_scan()
        viewer = self.start("a.h5")
        with ThreadPoolExecutor() as pool:
            slow = pool.submit(viewer.look, subject("a.h5", self.SLOW), "plane", axis=0)
            self.wait_for_progress(viewer)
            self.assertEqual(viewer.plane(subject("a.h5"), 0, None).shape, (64, 64))
            self.assertTrue(slow.result()["is_cancelled"])
        viewer.ask("start_job", subject=subject("a.h5", self.SLOW), output="v.h5", force=False)
        self.assertIn(
            "running already",
            viewer.ask("start_job", subject=subject("a.h5"), output="w.h5", force=False)["error"],
        )
        viewer.ask("cancel_job")
        self.assertEqual(self.ended_job(viewer)["state"], "cancelled")
        self.assertFalse(Path("v.h5").exists())

    def test_a_bad_value_names_its_option(self):
        write_scan()
        viewer = self.start("a.h5")
        for flags, words in [
            ("--center=x", "--center x"),
            ("--bin=0", "--bin"),
            ("--colour=red", "no option"),
            ("--post=v+", "--post"),
        ]:
            self.assertIn(words, viewer.look(subject("a.h5", flags), "plane", axis=0)["error"])
        self.assertEqual(viewer.plane(subject("a.h5"), 9, [1 << 60] * 3).shape, (40, 64))
        self.assertIn("no such file", kalpha("view absent.h5")["error"])
        self.assertIn("--port", kalpha(f"view --port {viewer.address.port}")["error"])


class Safety(Served):
    def test_every_request_needs_the_token_and_a_local_host_and_origin(self):
        viewer = self.start()
        page = viewer.address.path
        start = json.dumps({"request": "start"})
        wrong = page[:-2] + ("0" if page[-2] != "0" else "1") + "/"
        for path in ["/", "/main.js", "/api", wrong, wrong + "main.js", page[:-1], page[:9] + "/"]:
            self.assertEqual({viewer.fetch(path)[0], viewer.fetch(path + "api", start)[0]}, {403}, path)
        for headers in [
            {"Host": "example.org"},
            {"Host": "localhost.example.org:80"},
            {"Origin": "http://example.org"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
        ]:
            self.assertEqual(viewer.fetch(page + "api", start, **headers)[0], 403, headers)
        # A tunnel may have another port.
        self.assertEqual(
            viewer.fetch(page + "api", start, Host="localhost:9", Origin="http://localhost:9")[0], 200
        )
        self.assertIn("default-src 'self'", viewer.fetch(page)[1]["Content-Security-Policy"])
        self.assertEqual(viewer.fetch(page + "../Cargo.toml")[0], 404)
        self.assertNotEqual(self.start().address.path, page)
        # A server on all interfaces would hold this port at every other address too.
        socket.create_server(("127.0.0.2", viewer.address.port)).close()

    def test_only_files_under_the_given_folders_are_touched(self):
        for folder in ["open", "private"]:
            os.mkdir(folder)
            write_scan(f"{folder}/a.h5")
        os.symlink("../private", "open/link")
        os.symlink("../private/new.h5", "open/dangling.h5")
        with h5py.File("open/master.h5", "w") as file:
            file["exchange"] = h5py.ExternalLink("../private/a.h5", "exchange")
        viewer = self.start("open/a.h5 --folder open")
        outside = [
            "private/a.h5",
            "open/../private/a.h5",
            "open/link/a.h5",
            "open/*/a.h5",
            "open/no/../../private/a.h5",
            "open/master.h5",
        ]
        for name in outside:
            for seen in [
                subject(name),
                subject(name, is_volume=True),
                subject("open/a.h5", f"--flats={name}"),
            ]:
                replies = [
                    viewer.look(seen, "plane", axis=0),
                    viewer.look(seen, "frame", set="views", number=0, is_corrected=False),
                ]
                for reply in replies:
                    self.assertIn("outside the folders", reply.get("error", ""), seen)
        sound = subject("open/a.h5")
        for output in ["private/new.h5", "open/link/new.h5", "open/dangling.h5", "new.h5"]:
            self.assertIn(
                "outside the folders",
                viewer.ask("start_job", subject=sound, output=output, force=True)["error"],
            )
            self.assertIn(
                "outside the folders",
                viewer.ask("save_settings", subject=sound, output="v.h5", path=output, force=True)["error"],
            )
        self.assertIn(
            "outside the folders",
            viewer.look(subject("open/a.h5", "--report=private/r.html"), "findings")["error"],
        )
        self.assertIn("outside the folders", viewer.ask("list", folder="private")["error"])
        self.assertEqual(
            [entry["name"] for entry in viewer.ask("list", folder="open")["entries"]], ["a.h5", "master.h5"]
        )
        self.assertEqual(os.listdir("private"), ["a.h5"])
        # What the command's own input links to is part of that input.
        self.assertEqual(
            self.start("open/master.h5 --folder open").plane(subject("open/master.h5"), 0, None).shape,
            (64, 64),
        )


unittest.main()
