"""Helical scans, by `--feed` and by vectors."""

import unittest
from dataclasses import replace

import numpy as np
from common import InFolder, distance, kalpha, succeed, volume_of
from helical_balls import Helix

SMALL = Helix(feed=16, rows=32, columns=64, travel=80, views_in_turn=90, source=200)


def write(helix):
    np.save("scan.npy", helix.scan())
    return f"scan.npy {helix.flags()}"


class Balls(InFolder):
    def assert_right(self, helix, volume):
        errors = helix.errors(volume)
        for name, bound in {"value": 0.02, "mass": 0.02, "place": 0.2}.items():
            self.assertLess(errors[name], bound, (helix, errors))


class EveryDevice(Balls):
    def test_bands_and_blocks_give_the_cpus_volume(self):
        line = write(SMALL) + " --center 31.5"
        volume = volume_of(f"{line} --memory 9MiB")[0]
        self.assert_right(SMALL, volume)
        self.assertLess(distance(volume, volume_of(f"{line} --device cpu")[0]), 1e-4)


class Simulated(Balls):
    def test_every_feed_and_both_senses_with_the_centre_found(self):
        for changes in [
            {"feed": 0.3 * 32, "center": 33.2},
            {"feed": -0.7 * 32, "sense": -1},
            {"feed": 1.2 * 32, "sense": -1, "center": 29.1},
            {"feed": -1.2 * 32, "source": None, "center": 32.3},
        ]:
            helix = replace(SMALL, **changes)
            volume, summary = volume_of(write(helix))
            self.assert_right(helix, volume)
            self.assertAlmostEqual(summary["center"], helix.center or 31.5, delta=0.1)
            self.assertEqual(summary["warnings"], [], helix)
            rod = replace(helix, has_balls=False)
            self.assertLess(
                rod.errors(volume_of(f"{write(rod)} --center {summary['center']}")[0])["bands"], 0.01
            )

    def test_a_gap_of_any_length_is_named_and_moves_no_other_view(self):
        helix = replace(SMALL, feed=12, travel=96)
        line = f"{write(helix)} --center 31.5"
        expected = volume_of(line)[0]
        first = 2 * helix.views_in_turn
        np.save("wrapped.npy", np.degrees(helix.angles()) % 360)
        wrapped = " ".join(word for word in line.split() if "--angles" not in word) + " --angles wrapped.npy"
        for own, turns in [(line, 0.55), (line, 1), (line, 3.2), (wrapped, 0.55)]:
            volume, summary = volume_of(
                f"{own} --skip-views {first}:{first + round(turns * helix.views_in_turn)}"
            )
            self.assertIn("has a gap", str(summary["warnings"]))
            self.assertLess(distance(volume[-30:], expected[-30:]), 0.02, turns)
        self.assertIn(
            "count on", kalpha(f"recon {wrapped} --skip-views {first}:{2 * first} -o a.npy")["error"]
        )

    def test_vectors_on_a_helix_in_any_orientation(self):
        helix = replace(SMALL, center=30.4)
        expected = volume_of(f"{write(helix)} --center 30.4")[0]
        vectors = helix.vectors().astype("f4")
        flags = "--data attenuation --beam cone --vectors vectors.npy"
        np.save("vectors.npy", vectors)
        self.assertLess(distance(volume_of(f"scan.npy {flags}")[0], expected), 1e-3)
        np.save("vectors.npy", vectors * np.repeat([1, -1], 6))
        mirrored = volume_of(f"scan.npy {flags} --orient flip-rows,flip-columns")[0]
        self.assertLess(distance(mirrored, expected), 1e-3)

    def test_a_longer_helix_needs_no_more_memory_and_shards_change_nothing(self):
        helix = replace(SMALL, travel=640)
        scan = helix.scan()
        self.assertGreater(scan.nbytes, 3 * 9 * 2**20)
        line = f"{write(helix)} --center 31.5"
        whole = volume_of(line)[0]
        self.assertLess(distance(volume_of(f"{line} --memory 9MiB")[0], whole), 1e-5)
        for share in ["--shard 1/2", "--shard 0/2", "--finish"]:
            succeed(f"recon {line} {share} -o shared.npy")
        self.assertLess(distance(np.load("shared.npy"), whole), 1e-5)
        np.testing.assert_allclose(volume_of(f"{line} --rows 300:303")[0], whole[300:303], atol=1e-6)

    def test_a_one_liner_counts_the_views_of_the_whole_scan(self):
        line = write(SMALL) + " --center 31.5"
        expected = volume_of(line)[0]
        scan = np.load("scan.npy")
        np.save("scan.npy", np.exp(-scan) * (1 + np.arange(len(scan), dtype="f4"))[:, None, None])
        line = line.replace("attenuation", "transmission")
        self.assertLess(distance(volume_of(f"{line} --pre v/(1+frame) --memory 12MiB")[0], expected), 1e-4)

    def test_a_solver_takes_the_feed_too(self):
        helix = replace(SMALL, rows=16, columns=32, travel=32, feed=12, views_in_turn=40)
        line = write(helix) + " --center 15.5"
        direct, solved = (
            volume_of(f"{line} {flags}")[0][16:32]
            for flags in ["", "--method cgls --start fbp --iterations 3"]
        )
        self.assertLess(distance(solved, direct), 0.15)

    def test_a_wrong_winding_stops_the_work_with_its_remedy(self):
        line = write(SMALL)
        negated = line.replace("--feed=", "--feed=-")
        for wrong, remedy in [
            (negated, "Negate --feed"),
            (f"{negated} --reverse", "Leave out --reverse, and negate --feed"),
        ]:
            self.assertIn(remedy, kalpha(f"recon {wrong} -o out.npy")["error"])

    def test_bad_requests_are_refused_by_name(self):
        line = write(replace(SMALL, travel=32))
        for flags, words in [
            (line.replace("=16mm", "=0mm"), "not 0"),
            (line.replace("--beam cone", "--beam fan"), "--beam cone"),
            (f"{line} --lamino 10", "solver"),
            (f"{line} --shifts auto", "not for a helical scan"),
            (f"{line} --method fourier", "fourier"),
            (line.split(" --beam")[0], "--pixel-size"),
        ]:
            self.assertIn(words, kalpha(f"recon {flags} -o out.npy").get("error", ""), flags)
        too_steep = volume_of(line.replace("=16mm", "=80mm") + " --center 31.5 --ignore all")[1]
        self.assertIn("times the most", str(too_steep["warnings"]))


unittest.main()
