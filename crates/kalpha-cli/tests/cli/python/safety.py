"""No file of the user's is lost, no spoilt output gets its name, and running again is safe. Usage: safety.py KALPHA."""

import json
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
import tifffile
from common import DARKS, FLATS, KALPHA, VIEWS, Case, exchange, frames, kalpha

LATIN_1 = os.fsdecode(b"Z\xfcrich")


def run(line, **options):
    return subprocess.run([KALPHA, *line.split()], capture_output=not options, check=False, **options)


def write_tall(order=1):
    data, flats, darks = (np.tile(stack, (1, 12, 1)) for stack in (VIEWS[::order], FLATS, DARKS))
    exchange(data=data, data_white=flats, data_dark=darks)


class ChangedDuringARun(Case):
    def meddled(self, output, meddle):
        """Runs `meddle` on the workplace once some slices are stored, and gives the error."""
        line = f"recon a.h5 --center 11.5 --method sirt --iterations 8 --threads 1 --memory 2MB -o {output} --json"
        workplace = Path(f"{output}.partial" if "." in output else f"{output}/UNFINISHED.partial")
        running = subprocess.Popen([KALPHA, *line.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        while not any(journal.stat().st_size for journal in workplace.glob("journal-*")):
            self.assertIsNone(running.poll())
            time.sleep(0.001)
        running.send_signal(signal.SIGSTOP)
        os.waitpid(running.pid, os.WUNTRACED)
        meddle(workplace)
        running.send_signal(signal.SIGCONT)
        summary = json.loads(running.communicate()[0])
        self.assertEqual(running.returncode, 1, output)
        return summary["error"]

    def test_lost_parts_are_noticed_in_every_format(self):
        def remove_values(workplace):
            for path in list(workplace.rglob("*")):
                if path.is_file() and not path.name.startswith(("lock", "journal", "record")):
                    path.unlink()

        write_tall()
        for number, output in enumerate(["v.h5", "v.npy", "v.tif", "v.zarr", "v"]):
            self.meddled(output, remove_values)
            self.assertIn("was removed", self.meddled(f"{number}{output}", shutil.rmtree))
        self.assertEqual([path.name for path in Path().glob("*v.*") if path.suffix != ".partial"], [])

    def test_a_changed_input_or_a_new_file_at_the_name_stops_the_run(self):
        write_tall()
        self.assertIn("a.h5: has changed", self.meddled("v.h5", lambda _: write_tall(-1)))
        self.assertIn("already exists", self.meddled("w.h5", lambda _: Path("w.h5").write_text("mine")))
        self.assertEqual(Path("w.h5").read_text(), "mine")


class RunningAgain(Case):
    def batch(self, flags):
        lines = run(f"recon a.h5 b.h5 --center 11.5 --json {flags}").stdout.splitlines()
        return [json.loads(line).get("skipped", "failed") for line in lines]

    def test_a_batch_skips_what_is_finished_from_the_same_input_and_settings(self):
        for ending in [".h5", ".npy", ".tif", ".zarr", ""]:
            exchange("a.h5")
            exchange("b.h5")
            output = f"--bits 16 -o v/{{name}}{ending}"
            self.assertEqual(self.batch(output), [False, False])
            self.assertEqual(self.batch(output), [True, True])
            self.assertEqual(self.batch(f"{output} --filter hann"), ["failed", "failed"])
            exchange("b.h5", data=VIEWS[::-1])
            self.assertEqual(self.batch(output), [True, "failed"])
            self.assertEqual(self.batch(f"{output} --force"), [False, False])
        os.remove("v/a/slice_00036.tif")
        self.assertEqual(self.batch(output), ["failed", True])

    def test_a_late_shard_leaves_a_finished_output_finished(self):
        exchange()
        for output in ["v", "v.h5"]:
            line = f"recon a.h5 --center 11.5 -o {output} --force"
            steps = ["--shard 0/2", "--shard 1/2", "--finish", "--shard 1/2", "--finish"]
            self.assertEqual(
                [kalpha(f"{line} {step}")["skipped"] for step in steps], [False] * 3 + [True] * 2
            )
        self.assertEqual(list(Path().rglob("*.partial")), [])

    def test_a_sweep_replaces_all_earlier_trials_and_nothing_else(self):
        exchange()
        kalpha("center a.h5 --sweep 10:12:1 -o trials")
        tifffile.imwrite("trials/center_5.tif", VIEWS[0])
        self.assertEqual(kalpha("center a.h5 --sweep 11:13:1 -o trials --force")["centers"], [11, 12])
        self.assertEqual(
            sorted(os.listdir("trials")), ["center_11.tif", "center_12.tif", "center_5.tif", "sheet.png"]
        )
        self.assertIn("did not write", kalpha("center a.h5 --sweep 5:7:1 -o trials --force")["error"])


class ReportOfAnotherRun(Case):
    def test_only_the_volumes_own_report_lets_it_be_skipped(self):
        exchange("a.h5")
        line = "recon a.h5 --center 11.5 -o {name}.npy --report {name}.html"
        kalpha(line)
        self.assertTrue(kalpha(line)["skipped"])
        Path("a.html").write_text("another page")
        self.assertIn("already exists", kalpha(line)["error"])


class Names(Case):
    def test_names_keep_their_bytes(self):
        frames(f"{LATIN_1}[1]/flats/{{}}.tif", FLATS)
        frames(f"{LATIN_1}1/flats/{{}}.tif", FLATS // 2)
        exchange(f"{LATIN_1}[1]/{LATIN_1}.h5")
        np.savetxt(f"{LATIN_1}[1]/angles.txt", np.arange(60) * 3)
        settings = 'input = "*.h5"\nflats = "flats/*.tif"\nangles = "angles.txt"\noutput = "{name}.npy"'
        Path(f"{LATIN_1}[1]/a.toml").write_text(settings)
        self.assertEqual(run(f"recon --config {LATIN_1}[1]/a.toml --center 11.5").returncode, 0)
        np.testing.assert_allclose(np.load(f"{LATIN_1}[1]/{LATIN_1}.npy"), self.expected, atol=2e-6)
        exchange()
        self.assertIn(b"UTF-8", run(f"recon a.h5 --center 11.5 --shard 0/2 -o {LATIN_1}.h5").stderr)

    def test_a_result_that_cannot_be_written_is_a_failure(self):
        exchange()
        with open("/dev/full", "w") as full:
            for line in ["info a.h5", "info a.h5 --json", "completions bash", "--help"]:
                ended = run(line, stdout=full, stderr=subprocess.PIPE)
                self.assertEqual(ended.returncode, 1, line)
                self.assertIn(b"standard output", ended.stderr)

    def test_a_system_that_gives_no_threads_gets_a_clear_error(self):
        exchange()
        # No thread can have a stack of this size. A limit on processes would not bind a privileged user.
        ended = run("info a.h5", env=os.environ | {"RUST_MIN_STACK": str(1 << 60)}, stderr=subprocess.PIPE)
        self.assertEqual(ended.returncode, 1)
        self.assertIn(b"ulimit -u", ended.stderr)


if __name__ == "__main__":
    unittest.main()
