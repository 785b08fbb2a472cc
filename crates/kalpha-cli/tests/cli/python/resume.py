"""Stops runs in many ways, and shares them among processes. Usage: resume.py KALPHA.

KALPHA_TEST_KILLS sets the number of kills.
"""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import numpy as np

KALPHA = sys.argv.pop(1)
SCAN = "recon scan.npy --flats flat.npy --angles 0:180"
PHASE = "--zingers --rings vo --delta-beta 3 --energy 20keV --distance 20mm --pixel-size 1um --tilt 0.3"
# A little more device memory than a run with the flags in PHASE needs. CUDA needs more than the CPU.
TIGHT_BUDGET = "9MB" if os.environ.get("KALPHA_DEVICE") == "cpu" else "40MiB"
PATTERNS = "diffract -g det.geom -p cell.pdb -r -n 60 --cells 9,9,9 --stack"
GEOMETRY = """photon_energy = 9000\nclen = 0.1\nres = 5000\nadu_per_photon = 1\ndata = /data/data
p/min_fs = 0\np/max_fs = 199\np/min_ss = 0\np/max_ss = 149\np/fs = x\np/ss = y\np/corner_x = -90\np/corner_y = -70
"""


def prepare():
    angles, rows = np.linspace(0, np.pi, 150, endpoint=False)[:, None, None], np.arange(330)[:, None]
    off = np.arange(128) - 66.2 - (8 + rows / 30) * np.cos(angles)
    counts = 9000 * np.exp(-0.02 * np.sqrt(np.maximum(1600 - off**2, 0)))
    counts[::7, ::50, 5] = 0
    np.save("scan.npy", np.random.default_rng(0).poisson(counts).astype("u2"))
    np.save("flat.npy", np.full((330, 128), 9000, "u2"))
    Path("det.geom").write_text(GEOMETRY)
    Path("cell.pdb").write_text("CRYST1   79.000   79.000   38.000  90.00  90.00  90.00 P 1\n")


def start(line, *more):
    return subprocess.Popen(
        [KALPHA, *line.split(), *more, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def run(line, *more, status=0):
    running = start(line, *more)
    answer, messages = running.communicate()
    assert running.returncode == status, (line, messages)
    return json.loads(answer)


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".html"]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def values(name):
    run("calc v --device cpu --force -o read.npy", name)
    return np.load("read.npy").astype(float)


def distance(name, other):
    return np.linalg.norm(values(name) - values(other)) / np.linalg.norm(values(other))


def wait_for_work(running, folder):
    while not any(path.stat().st_size for path in Path(folder).rglob("journal-*")):
        assert running.poll() is None, running.communicate()
        time.sleep(0.002)


def stop_midway(line, folder, kind=signal.SIGKILL):
    running = start(line)
    wait_for_work(running, folder)
    running.send_signal(kind)
    running.communicate()
    return running.returncode


SLOW = f"{SCAN} --center 66.2 --method sirt --iterations 4 --threads 1 --size 96"


class Resume(unittest.TestCase):
    def setUp(self):
        for folder in ["whole", "broken"]:
            shutil.rmtree(folder, ignore_errors=True)

    def test_kills_at_random_moments_change_no_bit(self):
        lines = [
            f"{SCAN} -o @/out",
            f"{SCAN} {PHASE} -o @/out.h5 --report @/out.html",
            f"{SCAN} --bits 16 -o @/out.zarr",
            f"{SCAN} --method fbp -o @/out.npy",
            f"{SCAN} {PHASE} --center 66.2 --threads 2 --device-memory {TIGHT_BUDGET} -o @/out.tif",
            f"{PATTERNS} -o @/out.h5 --powder @/sum.h5",
            f"{PATTERNS} --hit-rate 0.7 --crystals 1,2 --pulse-jitter 0.1 --dead-pixels 0.01 --dtype int16 -o @/out.h5",
            *(f"{SCAN} --center 66.2 -o @/out.{ending}" for ending in ["mrc", "nrrd", "vgi"]),
            *(f"{SCAN} --center 66.2 --compress -o @/out.{ending}" for ending in ["zarr", "h5"]),
            f"{SCAN} --center 66.2 --rows 0:100 --window 120 --stride 30 -o @/out.zarr",
        ]
        chance, kills, resumed = random.Random(9), 0, 0
        for number, line in enumerate(itertools.cycle(lines)):
            if number >= len(lines) and kills >= int(os.environ.get("KALPHA_TEST_KILLS", "12")):
                break
            self.setUp()
            began, expected = time.time(), run(line.replace("@", "whole"))
            seconds, output = (
                time.time() - began,
                Path(line.split("-o ")[1].split()[0].replace("@", "broken")),
            )
            for attempt in range(4):
                running = start(line.replace("@", "broken"))
                time.sleep(chance.uniform(0.1, 1) * seconds if attempt < 3 else 0)
                running.send_signal(
                    chance.choice([signal.SIGKILL] * 3 + [signal.SIGINT, signal.SIGTERM])
                    if attempt < 3
                    else 0
                )
                answer, messages = running.communicate()
                kills += running.returncode != 0
                if output.exists() and not list(Path("broken").rglob("*.partial")):
                    break
                self.assertNotIn(running.returncode, [0, 1, 2], messages)
            found = {name: data for name, data in contents("broken").items() if ".old/" not in name}
            self.assertTrue(found == contents("whole"), line)
            if running.returncode == 0:
                summary = json.loads(answer)
                resumed += summary.get("kept_slices", summary.get("kept_patterns")) > 0
                self.assertEqual(summary["warnings"], expected["warnings"])
        self.assertGreater(resumed, 0)
        print(kills, "kills,", resumed, "runs that went on")

    def test_other_settings_or_input_are_refused_and_damage_is_made_good(self):
        run(f"{SLOW} -o whole/out.npy")
        line = f"{SLOW} -o broken/out.npy"
        self.assertEqual(stop_midway(line, "broken", signal.SIGTERM), 130)
        self.assertEqual(os.listdir("broken"), ["out.npy.partial"])
        self.assertIn("rows was [0,330], and is [0,99]", run(f"{line} --rows :99", status=1)["error"])
        self.assertIn("was stopped", run("calc v flat.npy -o broken/out.npy", status=1)["error"])
        before = os.stat("flat.npy")
        os.utime("flat.npy")
        self.assertIn("flat.npy has changed", run(line, status=1)["error"])
        os.utime("flat.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
        with open("broken/out.npy.partial/whole", "r+b") as file:
            file.seek(9999)
            file.write(b"lost")
        with open("broken/out.npy.partial/journal-all", "a") as file:
            file.write('\n{"steps":{"sta')
        running = start(line)
        while b'"start":128' not in Path("broken/out.npy.partial/journal-all").read_bytes():
            time.sleep(0.002)
        running.send_signal(signal.SIGSTOP)
        self.assertIn("another process", run(f"{line} --force", status=1)["error"])
        running.send_signal(signal.SIGCONT)
        running.communicate()
        self.assertTrue(contents("broken") == contents("whole"))
        stop_midway(f"{SLOW} -o broken/other", "broken")
        self.assertIn("not finished", run("calc v broken/other -o no.npy", status=1)["error"])
        self.assertIn("was dropped", run(f"{SLOW} -o broken/other --rows :9 --force")["warnings"][-1])

    def test_shards_of_every_format_make_the_volume_of_one_run(self):
        for output, flags in [
            ("a 100%.h5", ""),
            ("out", PHASE),
            ("out.zarr", "--bits 16"),
            ("out.tif", ""),
            ("out.npy", ""),
        ]:
            self.setUp()
            line, whole, parts = f"{SCAN} {flags} --rows 5:", f"whole/{output}", f"broken/{output}"
            expected = run(line, "-o", whole)
            line += " --report broken/out.html"
            for running in [start(f"{line} --shard {shard}/4", "-o", parts) for shard in [0, 1, 3]]:
                self.assertFalse(json.loads(running.communicate()[0])["finished"])
            self.assertIn("parts of 2 are missing", run(f"{line} --finish", "-o", parts, status=1)["error"])
            self.assertIn(
                "shards was 4, and is 5", run(f"{line} --shard 2/5", "-o", parts, status=1)["error"]
            )
            self.assertEqual(
                [run(f"{line} --shard {n}/4", "-o", parts)["made_slices"] for n in [1, 2]], [0, 82]
            )
            summary = run(f"{line} --finish", "-o", parts)
            for key in ["center", "range", "repaired_pixels", "warnings"]:
                self.assertEqual(summary[key], expected[key])
            self.assertLess(distance(parts, whole), 1e-3 if flags == PHASE else 1e-5, output)
            self.assertTrue(Path("broken/out.html").exists())
        self.assertIn("no shards", run(f"{SCAN} --method tv --shard 0/2 -o no.npy", status=2)["error"])

    def shared(self, line, count):
        for shard in range(count):
            run(f"{line} --shard {shard}/{count}")
        run(f"{line} --finish")

    def test_shards_pair_the_slices_as_one_run_does(self):
        line = f"{SCAN} --center 66.2 --rows :9 --method cgls --projector fourier --iterations 8"
        run(f"{line} -o whole/out.npy")
        self.shared(f"{line} -o broken/out.npy", 3)
        self.assertTrue(contents("broken") == contents("whole"))

    def test_shards_whose_record_is_gone_are_not_taken_up(self):
        line = f"{SCAN} --center 66.2 --rows :8 -o broken/out.npy"
        run(f"{line} --shard 0/2")
        os.remove("broken/out.npy.partial/record.json")
        self.assertIn("record is gone", run(f"{line} --post v*2 --shard 1/2", status=1)["error"])

    def test_a_run_that_was_stopped_as_it_ended_is_safe_from_other_commands(self):
        run(f"{SCAN} --center 66.2 --rows :8 -o broken/out.npy --shard 0/1")
        Path("broken/out.npy.partial/publishing").touch()
        self.assertIn("was stopped", run("calc v flat.npy -o broken/out.npy", status=1)["error"])

    def test_the_folders_beside_an_output_lose_no_other_file(self):
        line = f"{SCAN} --center 66.2 --rows :8 -o broken/out.h5"
        os.makedirs("broken/out.h5.partial")
        shutil.copy("flat.npy", "broken/out.h5.partial")
        self.assertIn("did not write", run(f"{line} --force", status=1)["error"])
        os.remove("broken/out.h5.partial/flat.npy")
        self.shared(line, 2)
        part = min(Path("broken/out.h5.parts").iterdir())
        self.assertIn("holds one", run(f"calc v {part} -o broken/out.h5 --force", status=1)["error"])
        Path("broken/out.h5.parts/notes.txt").touch()
        self.assertIn("notes.txt", run(f"{line} --force", status=1)["error"])
        os.remove("broken/out.h5.parts/notes.txt")
        os.rename("broken/out.h5", "broken/older.h5")
        self.shared(f"{line} --post v*2 --force", 2)
        self.assertIn(part.name, run("calc v broken/older.h5 -o no.npy", status=1)["error"])

    def test_the_inputs_of_patterns_may_move(self):
        line = f"{PATTERNS} -o broken/out.h5"
        run(f"{line} --shard 0/1")
        shutil.copy2("det.geom", "broken")
        self.assertEqual(run(line.replace("det.geom", "broken/det.geom"))["kept_patterns"], 60)

    def test_shards_of_patterns_share_a_drawn_seed(self):
        line = f"{PATTERNS} --really-random -o broken/out.h5 --powder broken/sum.h5"
        seeds = {
            json.loads(one.communicate()[0])["seed"]
            for one in [start(f"{line} --shard {n}/3") for n in range(3)]
        }
        self.assertEqual(seeds, {run(f"{line} --finish")["seed"]})
        run(f"{PATTERNS} --seed {seeds.pop()} -o whole/out.h5 --powder whole/sum.h5")
        self.assertTrue(contents("broken") == contents("whole"))
        self.assertIn("--stack", run(PATTERNS.replace("--stack", "--shard 0/2"), status=2)["error"])

    def test_the_number_of_devices_changes_no_bit(self):
        one = os.environ["KALPHA_DEVICE"]
        for number, flags in enumerate([PHASE, "--method cgls --iterations 2 --size 40"]):
            expected = run(f"{SCAN} {flags} -o whole/{number}.npy")
            summary = run(f"{SCAN} {flags} --device {one},{one},{one} -o broken/{number}.npy")
            self.assertEqual(
                (summary["device"].count(","), summary.get("residuals")), (2, expected.get("residuals"))
            )
        self.assertTrue(contents("broken") == contents("whole"))
        run(f"{SCAN} {PHASE} --device cpu,{one} -o broken/mixed.npy")
        self.assertLess(distance("broken/mixed.npy", "whole/0.npy"), 1e-3)


class FullDisk(unittest.TestCase):
    """Needs a small file system at ./small."""

    def test_a_run_goes_on_once_there_is_room_again(self):
        for number, line in enumerate(
            [f"{SLOW} -o @/out.h5", f"{SLOW} -o @/out", f"{PATTERNS} --threads 1 -o @/out.h5"]
        ):
            run(line.replace("@", f"roomy/{number}"))
            line, folder = line.replace("@", f"small/{number}"), f"small/{number}"
            running = start(line)
            wait_for_work(running, folder)
            running.send_signal(signal.SIGSTOP)
            subprocess.run("cat /dev/zero > small/filler", shell=True, capture_output=True, check=False)
            running.send_signal(signal.SIGCONT)
            error = json.loads(running.communicate()[0])["error"]
            self.assertTrue("Free some space" in error and "are kept" in error, error)
            os.remove("small/filler")
            summary = run(line)
            self.assertGreater(summary.get("kept_slices", summary.get("kept_patterns")), 0)
            self.assertTrue(contents(folder) == contents(f"roomy/{number}"))
            shutil.rmtree(folder)


class Slurm(unittest.TestCase):
    """Needs a cluster that shares this folder."""

    def queued(self, *flags):
        return subprocess.check_output(
            ["squeue", "--noheader", "--name=kalpha,kalpha-finish", *flags], text=True
        )

    def wait(self):
        while self.queued():
            time.sleep(0.2)

    def test_a_task_that_is_killed_is_all_that_is_submitted_again(self):
        scan, output = 'it\'s a "scan" $(touch run) `touch run`.npy', "a $HOME; dir/it's.h5"
        shutil.copy("scan.npy", scan)
        line = "recon --flats flat.npy --angles 0:180 --method sirt --iterations 15 --size 96 --bits 16 --range -1:1"
        run(line, scan, "-o", "alone.h5")
        arguments = [scan, "-o", output, "--slurm=3", "--sbatch", "--time=5 --output='a log-%j'"]
        job = run(line, *arguments)["array_job"]
        while "R" not in self.queued("--format=%t", f"--jobs={job}_1"):
            time.sleep(0.05)
        subprocess.run(["scancel", "--signal=KILL", "--full", f"{job}_1"], check=True)
        self.wait()
        self.assertFalse(Path(output).exists())
        self.assertTrue(any("parts of 1 are missing" in log.read_text() for log in Path().glob("a log-*")))
        self.assertEqual(run(line, *arguments)["submitted"], [1])
        self.assertEqual(run(f"{PATTERNS} -o patterns.h5 --slurm 2")["submitted"], [0, 1])
        self.wait()
        self.assertLess(distance(output, "alone.h5"), 1e-5)
        self.assertEqual(values("patterns.h5::/data/data").shape, (60, 150, 200))
        self.assertFalse(Path("run").exists())
        self.assertIn("already exists", run(line, *arguments, status=1)["error"])
        self.assertIn("Remove it", run(line, *arguments, "--force", status=1)["error"])
        self.assertIn(
            "sbatch took no job", run(f"{SCAN} -o no.h5 --slurm 2 --sbatch --partition=no", status=1)["error"]
        )


prepare()
unittest.main(defaultTest=os.environ.get("KALPHA_TEST_CLASS", "Resume"))
