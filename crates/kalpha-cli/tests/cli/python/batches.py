"""Batches, their tables and their index, and `kalpha watch`."""

import json
import os
import re
import shutil
import subprocess
import time
import unittest
from pathlib import Path
from urllib.parse import unquote

import h5py
import numpy as np
from common import KALPHA, InFolder, kalpha, succeed, volume_of
from detectors import Running, SwmrWriter, recorded, write_references, write_views


def batch(line):
    """The line of JSON for each scan, and what was said."""
    ended = subprocess.run(
        [KALPHA, *line.split(), "--json", "--threads", "2"], capture_output=True, text=True, check=False
    )
    assert ended.returncode in (0, 1, 2) and "panicked" not in ended.stderr, ended.stderr
    return [json.loads(line) for line in ended.stdout.splitlines()], ended.stderr


def copy_scan(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("whole.h5", name)


def records(folder="out"):
    found = [json.loads(file.read_text()) for file in Path(folder, "index.files").glob("*.json")]
    return {Path(record["input"]).name: record for record in found}


class WithScan(InFolder):
    def setUp(self):
        super().setUp()
        self.scan = recorded((90, 8, 64))


class Batches(WithScan):
    def test_parent_and_entry_tell_outputs_apart(self):
        copy_scan("monday/a.h5", "tuesday/a.h5")
        with h5py.File("tuesday/a.h5", "r+") as file:
            file.copy("exchange", "exchange_2")
            file["exchange_2/data"][...] = self.scan["data"][:, ::-1]
        self.assertIn("would share the output", kalpha("recon */a.h5 -o {name}.npy")["error"])
        self.assertIn("{entry}", kalpha("recon tuesday/a.h5 --entry all -o a.npy")["error"])
        lines, _ = batch("recon */a.h5 --entry all -o out/{parent}/{name}_{entry}.npy")
        names = ["out/monday/a_exchange.npy", "out/tuesday/a_exchange.npy", "out/tuesday/a_exchange_2.npy"]
        self.assertEqual([line["output"] for line in lines], names)
        np.testing.assert_allclose(np.load(names[2])[::-1], np.load(names[0]), atol=1e-5)

    def test_a_table_gives_each_scan_its_settings(self):
        copy_scan("raw/a.h5", "raw/b.h5", "raw/c.h5")
        np.save("raw/dim.npy", self.scan["data_white"] - 500)
        expected = {
            "a": volume_of("whole.h5 --center 30 --hardening 1,0.1 --zingers")[0],
            "b": volume_of("whole.h5 --center 33.5 --flats raw/dim.npy --reverse")[0],
            "c": volume_of("whole.h5 --center 33.5 --zingers")[0],
        }
        for text in [
            'scan,center,hardening,flats,zingers,reverse,comment\na,30,"1,0.1",,,,first\nb.h5,,,dim.npy,no,yes,\n',
            "\ufeffScan;Center;Hardening;Flats;Zingers;Reverse;\r\n;;;\r\nraw/a.h5; 30 ;1,0.1\r\nb;;;dim.npy;FALSE;TRUE;\r\n",
        ]:
            Path("raw/shift.csv").write_text(text, newline="")
            batch("recon raw/*.h5 --center 33.5 --zingers --table raw/shift.csv -o out/{name}.npy --force")
            for name, volume in expected.items():
                np.testing.assert_array_equal(np.load(f"out/{name}.npy"), volume)

    def test_a_faulty_table_is_refused_before_any_work(self):
        copy_scan("a.h5", "b.h5")
        for text, words in [
            ("scan,centr\na,3\n", "Did you mean `center`"),
            ("center\n3\n", "named `scan`"),
            ("scan,center\na,3\nb,left\n", "line 3: center `left`"),
            ("scan,center\na,30,5\n", "`5` is in no named column"),
            ("scan,center\na,3\na.h5,4\n", "lines 2 and 3 are both for a.h5"),
            ("scan,center,centre\na,3,4\n", "two columns"),
        ]:
            Path("t.csv").write_text(text)
            self.assertIn(words, kalpha("recon a.h5 b.h5 --table t.csv -o out/{name}.npy")["error"])
        self.assertFalse(Path("out").exists())
        Path("t.csv").write_text("scan,center\na,33\nbb,34\n")
        self.assertIn(
            "no line for b.h5, and its line 3 is for `bb`",
            batch("recon a.h5 b.h5 --table t.csv -o out/{name}.npy")[1],
        )

    def test_the_index_shows_volumes_findings_and_failures_as_text(self):
        copy_scan("raw/a.h5", "raw/<b>&#.h5", "later.h5")
        with h5py.File("raw/a.h5", "r+") as file:
            file["exchange/data"][:, :, :20] = 9000
        Path("raw/cut.h5").write_bytes(Path("whole.h5").read_bytes()[:5000])
        line = "recon raw/*.h5 -o out/{name}.zarr --report out/{name}.html --center 33.5"
        [_, doubtful, failed], _ = batch(line)
        succeed("recon later.h5 -o out/{name}")
        page = Path("out/index.html").read_text()
        for words in [
            "3 reconstructed",
            "1 failed",
            "centre 33.5",
            "&lt;b&gt;&amp;#.h5",
            failed["error"][:30],
            doubtful["warnings"][0][:30],
        ]:
            self.assertIn(words, page)
        self.assertNotIn("<b>", page)
        links = re.findall(r'(?:src|href)="([^"?]*)', page)
        self.assertEqual(len(links), 5)
        self.assertTrue(all(Path("out", unquote(link)).is_file() for link in links), links)

        # Neither a run that skips the volumes nor one that may not replace them takes them off the page.
        before = records()
        batch(line)
        batch(f"{line} --bin 2")
        self.assertEqual(records()["a.h5"], before["a.h5"])

    def test_another_programs_page_is_never_replaced(self):
        Path("index.html").write_text("mine")
        succeed("recon whole.h5 -o {name}.npy")
        self.assertIn(
            "never replaced", kalpha("recon whole.h5 -o {name}.npy --index index.html --force")["error"]
        )
        self.assertEqual(Path("index.html").read_text(), "mine")
        self.assertIn("1 reconstructed", Path("kalpha-index.html").read_text())


class Watch(WithScan):
    def watch(self, flags=""):
        Path("raw").mkdir(exist_ok=True)
        running = Running(f"watch raw --settle 0.3 {flags}")
        self.addCleanup(running.kill)
        running.await_message("Watching")
        return running

    def test_each_scan_is_made_once_it_is_whole_through_failures_and_a_restart(self):
        expected = volume_of("whole.h5")[0]
        flags = "--angles 0:360:4 -o raw/out/{name}.npy"
        running = self.watch(flags)
        writer = SwmrWriter(self.scan, "raw/slow.h5")
        writer.write_until(40)
        Path("raw/bad.h5").write_text("no scan")
        self.assertIn("bad.h5", running.result()["error"])
        write_references(self.scan, "raw/sample/frames")
        write_views(self.scan, "raw/sample/frames", range(90))
        self.assertEqual(running.result()["output"], "raw/out/frames.npy")
        running.kill()

        writer.write_until(90)
        writer.close()
        copy_scan("raw/new.h5")
        lines, said = batch(f"watch raw --settle 0.3 --until-idle 0 {flags}")
        self.assertEqual([Path(line["input"]).name for line in lines], ["bad.h5", "slow.h5", "new.h5"])
        self.assertIn("2 scan(s) were reconstructed, and 1 failed", said)
        for name in ["frames", "slow", "new"]:
            np.testing.assert_array_equal(np.load(f"raw/out/{name}.npy"), expected)
        states = {name: record["state"] for name, record in records("raw/out").items()}
        self.assertEqual(states, {"bad.h5": "failed", "frames": "done", "slow.h5": "done", "new.h5": "done"})

    def test_a_scan_or_a_line_of_the_table_that_changes_is_made_again_and_nothing_is_lost(self):
        Path("t.csv").write_text("scan,center\n")
        running = self.watch("--table t.csv -o raw/{name}_volume.npy")
        Path("raw/a.h5").write_text("no scan yet")
        self.assertIn("error", running.result())
        copy_scan("raw/a.h5")
        running.result()
        first = np.load("raw/a_volume.npy")
        with h5py.File("raw/a.h5", "r+") as file:
            file["exchange/data_white"][...] += 100
        running.result()
        np.testing.assert_array_equal(np.load("raw/1.earlier/a_volume.npy"), first)
        Path("t.csv").write_text("scan,center\na,30\n")
        self.assertEqual(running.result()["center"], 30)
        self.assertEqual(sorted(os.listdir("raw/2.earlier")), ["a_volume.npy", "a_volume.npy.json"])
        time.sleep(0.8)
        running.process.terminate()
        self.assertEqual(running.end(), 0)
        self.assertEqual(list(records("raw")), ["a.h5"])

    def test_it_takes_over_from_a_batch_and_replaces_no_other_file(self):
        copy_scan("raw/a.h5", "raw/b.h5", "raw/inner/a.h5")
        succeed("recon raw/a.h5 -o out/{name}.npy")
        Path("out/b.npy").write_text("mine")
        for _ in range(2):
            lines, _ = batch("watch raw --settle 0 --until-idle 0 -o out/{name}.npy")
            errors = {line["input"]: line["error"] for line in lines if "error" in line}
            self.assertEqual(errors.keys(), {"raw/b.h5", "raw/inner/a.h5"})
            self.assertIn("would share the output", errors["raw/inner/a.h5"])
        self.assertEqual(Path("out/b.npy").read_text(), "mine")
        self.assertEqual(list(Path("out").glob("*.earlier")), [])

    def test_what_cannot_work_is_refused_at_once(self):
        for line, words in [
            ("none -o {name}.h5", "is not a folder"),
            (". -o a.h5", "{name}"),
            (". -o {name}.png", "cannot write"),
            (". -o {name}.h5 --table no.csv", "no.csv"),
        ]:
            self.assertIn(words, kalpha(f"watch {line}")["error"], line)


if __name__ == "__main__":
    unittest.main()
