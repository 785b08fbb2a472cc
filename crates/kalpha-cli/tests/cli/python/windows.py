"""The command for Windows under Wine, against the command for Linux. `.ci/wine` builds both and runs this."""

import json
import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import common
import h5py
import numpy as np
from common import InFolder, distance, succeed
from scanner_files import Scan, nikon

WINDOWS_KALPHA = ["wine", os.environ["WINDOWS_KALPHA"]]
OUTPUTS = ["slices", "v.tif", "v.h5", "v.npy", "v.zarr", "v.mrc", "v.nrrd", "v.raw"]


def on_windows(line):
    ended = subprocess.run([*WINDOWS_KALPHA, *line.split(), "--json"], capture_output=True, check=False)
    assert ended.returncode in (0, 1, 2), ended.stderr
    return [json.loads(line) for line in ended.stdout.splitlines()]


def succeed_on_windows(line):
    [summary] = on_windows(line)
    assert "error" not in summary, (line, summary)
    return summary


def read(name):
    succeed(f"calc v {name} -o read.npy --force")
    return np.load("read.npy")


def drive_path(name):
    return "Z:" + str(Path(name).absolute()).replace("/", "\\")


class Windows(InFolder):
    def setUp(self):
        super().setUp()
        succeed("demo -o demo")
        succeed("recon demo/scan.h5 -o expected.npy")
        self.expected = np.load("expected.npy")

    def assert_right_and_tidy(self, output):
        self.assertLess(distance(read(output), self.expected), 1e-5, output)
        self.assertEqual([*Path().rglob("*partial*"), *Path().rglob(".*.old*")], [], output)

    def test_the_demo_runs(self):
        succeed_on_windows("demo -o own")
        self.assertIn("<img", Path("own/report.html").read_text())
        self.assertLess(
            distance(read("own/scan.h5::/exchange/data"), read("demo/scan.h5::/exchange/data")), 0.02
        )

    def test_every_output_is_written_replaced_and_read(self):
        for output in OUTPUTS:
            line = f"recon {drive_path('demo/scan.h5')} -o {drive_path(output)} --report report.html --force"
            succeed_on_windows(f"{line} --rows 3:9 --bits 16")
            succeed_on_windows(line)
            self.assert_right_and_tidy(output)
            succeed_on_windows(f"calc v {output} -o back.npy --force")
            self.assert_right_and_tidy("back.npy")
        for output in ["packed.h5", "packed.zarr"]:
            succeed_on_windows(f"recon demo\\scan.h5 --compress -o {output}")
            self.assert_right_and_tidy(output)

    def test_shards_make_one_volume(self):
        for output in OUTPUTS:
            for share in ["--shard 1/2", "--shard 0/2", "--finish"]:
                succeed_on_windows(f"recon demo/scan.h5 {share} -o {output}")
            self.assert_right_and_tidy(output)

    def test_a_killed_run_is_resumed(self):
        with h5py.File("demo/scan.h5") as short, h5py.File("tall.h5", "w") as tall:
            for name, array in short["exchange"].items():
                tall[f"exchange/{name}"] = np.tile(array, (1, 4, 1)) if array.ndim == 3 else array[()]
        line = "recon tall.h5 --center 197.25 --method fbp --memory 60MB"
        succeed(f"{line} -o tall.npy")
        self.expected = np.load("tall.npy")
        for output in OUTPUTS:
            with subprocess.Popen([*WINDOWS_KALPHA, *line.split(), "-o", output, "--quiet"]) as running:
                while not any(journal.stat().st_size for journal in Path().rglob("journal-all")):
                    self.assertIsNone(running.poll(), "the run ended before it could be killed")
                    time.sleep(0.005)
                running.kill()
            self.assertGreater(succeed_on_windows(f"{line} -o {output}")["kept_slices"], 0, output)
            self.assert_right_and_tidy(output)

    def test_an_output_that_another_program_has_open_is_replaced_once_that_has_closed_it(self):
        line = "recon demo/scan.h5 -o v.npy --force"
        with subprocess.Popen(["wine", "cmd", "/c", "pause>v.npy"], stdin=subprocess.PIPE):
            while not Path("v.npy").exists():
                time.sleep(0.01)
            self.assertIn("close it there", on_windows(line)[0]["error"])
        self.assertEqual(succeed_on_windows(line)["kept_slices"], len(self.expected))
        self.assert_right_and_tidy("v.npy")

    def test_a_pattern_that_the_shell_does_not_expand_gives_a_batch_of_a_scanners_files(self):
        with h5py.File(Path(os.environ["KALPHA_TEST_DATA"], "tomography/walnut.h5")) as file:
            walnut = Scan(file["counts"][:, 57:71], step=1.5)
        for folder in ["Nüsse", "nuts"]:
            os.rename(nikon(walnut, folder), f"{folder}/{folder}.xtekct")
        succeed("recon nuts -o nuts.npy")
        self.expected = np.load("nuts.npy")
        self.assertEqual(len(on_windows("recon *\\*.xtekct -o volumes\\{name}.tif")), 2)
        self.assert_right_and_tidy("volumes/Nüsse.tif")

    def test_an_output_that_does_not_fit_the_disk_is_refused(self):
        # A sparse file of 4 TB takes no room itself.
        np.lib.format.open_memmap("sparse.npy", "w+", "f4", (1 << 20, 1024, 1024))
        [summary] = on_windows("calc v sparse.npy -o huge.npy")
        self.assertIn("of space left", summary["error"])


with tempfile.TemporaryDirectory() as common.START:
    unittest.main()
