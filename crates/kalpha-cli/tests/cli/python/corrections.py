"""Checks corrections against simulated physics. Usage: corrections.py KALPHA."""

import json
import subprocess
import sys
import unittest

import h5py
import numpy as np
import ring_peers
from scipy.special import erfc

KALPHA = sys.argv.pop(1)


def run(line):
    command = [KALPHA, "recon", *line.split(), "--force", "--json", "-o", "out.npy"]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout)


def volume(line):
    summary = run(line)
    assert "error" not in summary, summary
    return np.load("out.npy"), summary


def distance(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def disc(degrees, columns, center, radius):
    angles = np.radians(degrees)[:, None]
    off = np.arange(columns) - center - 4 * np.cos(angles) + 3 * np.sin(angles)
    hole = np.arange(columns) - center + 0.7 * radius * np.cos(angles)
    return 0.02 * (np.sqrt(np.maximum(radius**2 - off**2, 0)) - np.sqrt(np.maximum(16 - hole**2, 0)))


def write_nxtomo(frames, keys, degrees, **more):
    with h5py.File("scan.nx", "w") as file:
        entry = file.create_group("entry")
        entry.attrs["NX_class"], entry["definition"] = "NXentry", "NXtomo"
        entry["instrument/detector/data"], entry["instrument/detector/image_key"] = frames, keys
        entry["sample/rotation_angle"] = degrees
        for name, (value, unit) in more.items():
            entry[name] = value
            entry[name].attrs.update({"units": unit} if unit else {})


class Corrections(unittest.TestCase):
    def test_a_weak_object_is_recovered_from_its_fresnel_fringes(self):
        side, views, pixel, wavelength, ratio = 128, 120, 1e-6, 1.239842e-9 / 20, 100
        y, x = np.mgrid[:side, :side] - (side - 1) / 2
        angles = np.pi * np.arange(views) / views

        def ball(across, up, radius):
            """The chords of a ball whose edge is soft."""
            squares = np.hypot(across, up)[..., None] ** 2 + np.arange(-40, 41) ** 2
            return (erfc((np.sqrt(squares) - radius) / 3.5) / 2).sum(-1)

        frequencies = np.fft.fftfreq(side, pixel) ** 2
        fresnel = np.exp(-1j * np.pi * wavelength * 0.05 * (frequencies[:, None] + frequencies))
        thin = [1e-4 * (ball(x - 9 * np.cos(a), y, 24) - ball(x - 15 * np.sin(a), y - 3, 7)) for a in angles]
        seen = (
            np.abs(np.fft.ifft2(np.fft.fft2(np.exp(-np.array(thin) / 2 * (1 + 1j * ratio))) * fresnel)) ** 2
        )
        np.save("thin.npy", np.float32(thin))
        expected, _ = volume("thin.npy --data attenuation --angles 0:180 --center 63.5")
        stated = {
            "instrument/detector/x_pixel_size": (1, "um"),
            "instrument/detector/distance": (50, "mm"),
            "instrument/beam/incident_energy": (20, None),
        }
        write_nxtomo(np.float32(seen), [0] * views, np.degrees(angles), **stated)
        line = "scan.nx --data transmission --center 63.5"
        self.assertGreater(distance(volume(line)[0], expected), 0.5)
        from_file, summary = volume(line + " --delta-beta 100")
        self.assertLess(distance(from_file, expected), 0.01)
        self.assertIn("assumed that /entry/instrument/beam/incident_energy is in keV", summary["warnings"][0])
        from_flags, summary = volume(
            line + " --delta-beta 100 --energy 40000eV --distance 0.4m --pixel-size 2um"
        )
        self.assertLess(distance(from_flags, from_file), 1e-5)
        self.assertEqual(summary["warnings"], [])

    def test_the_monitor_and_a_map_of_dead_pixels_restore_the_slices(self):
        degrees, keys = np.arange(0, 180, 2), np.array([2] + [1] * 2 + [0] * 90 + [1] * 2)
        frames = np.ones((len(keys), 3, 64))
        frames[keys == 0], frames[0] = np.exp(-disc(degrees, 64, 31.5, 22))[:, None], 0
        all_degrees = np.concatenate([[0] * 3, degrees, [178] * 2])
        write_nxtomo(np.float32(1000 * frames), keys, all_degrees)
        expected, _ = volume("scan.nx --center 31.5")
        current = 200 - 3.5 * (np.arange(len(keys)) % 37)
        frames *= current[:, None, None]
        write_nxtomo(np.float32(frames), keys, all_degrees)
        self.assertGreater(distance(volume("scan.nx --center 31.5")[0], expected), 0.05)

        write_nxtomo(np.float32(frames), keys, all_degrees, **{"control/data": (current, "mA")})
        self.assertLess(distance(volume("scan.nx --center 31.5")[0], expected), 1e-5)

        np.savetxt("current.txt", current)
        for monitor in ["auto", "current.txt", "scan.nx::/entry/control/data"]:
            self.assertLess(distance(volume(f"scan.nx --center 31.5 --monitor {monitor}")[0], expected), 1e-5)
        frames[keys == 0, 1, 35] *= 0.5
        write_nxtomo(np.float32(frames), keys, all_degrees, **{"control/data": (current, "mA")})
        np.save("dead.npy", np.uint8(np.arange(192).reshape(3, 64) == 64 + 35))
        mended, summary = volume("scan.nx --center 31.5 --monitor auto --dead-pixels dead.npy")
        self.assertLess(distance(mended, expected), 0.01)
        self.assertEqual(summary["repaired_pixels"], 90)
        np.savetxt("current.txt", -current)
        self.assertIn("must be above 0", run("scan.nx --monitor current.txt")["error"])

    def test_the_flats_have_the_beam_of_the_first_view_though_that_is_left_out(self):
        current, views = np.linspace(1, 0.7, 180), np.exp(-disc(np.arange(0, 360, 2), 64, 31.5, 22))[:, None]
        np.save("steady.npy", np.float32(views))
        np.save("decaying.npy", np.float32(views * current[:, None, None]))
        np.save("white.npy", np.ones((1, 64), "f4"))
        np.savetxt("decay.txt", current)
        line = "--flats white.npy --angles 0:360 --center 31.5 --views 90:"
        expected, _ = volume(f"steady.npy {line}")
        self.assertLess(distance(volume(f"decaying.npy {line} --monitor decay.txt")[0], expected), 1e-4)

    def test_phase_retrieval_of_a_wide_scan_needs_no_warning(self):
        line = "cut.npy --data attenuation --angles 0:360 --center 14.3 --energy 20keV --distance 20mm --pixel-size 1um"
        np.save("cut.npy", np.float32(disc(np.arange(360), 128, 14.3, 95)[:, None].repeat(2, 1)))
        self.assertEqual(volume(f"{line} --delta-beta 1000")[1]["warnings"], [])

    def test_an_axis_near_either_edge_is_found_and_the_field_grows(self):
        for views, center in [(361, 14.3), (400, 112.6)]:
            np.save("wide.npy", np.float32(disc(np.arange(views) * 360 / views, 128, center, 95)))
            (slice,), summary = volume("wide.npy --sinograms --data attenuation --angles 0:360")
            self.assertAlmostEqual(summary["center"], center, delta=0.15)
            self.assertEqual((slice.shape, summary["warnings"]), ((228, 228), []))
            y, x = np.mgrid[:228, :228] - 113.5
            self.assertLess(np.abs(slice[np.hypot(x, y) < 25] / 0.01 - 1).mean(), 0.01)
            self.assertAlmostEqual(slice[(np.hypot(x, y) < 85) & (x > 0)].mean(), 0.01, delta=1e-4)

    def test_what_is_missing_or_has_no_use_is_named(self):
        np.save("flat.npy", np.ones((20, 2, 32), "f4"))
        for flags, named in {
            "--delta-beta 100 --energy 20keV": "--distance, such as 50mm, and --pixel-size",
            "--energy 20keV": "--delta-beta",
            "--delta-beta 100 --energy 20": "with its unit",
            "--delta-beta 100 --distance 50": "with its unit",
            "--delta-beta 1e9 --energy 1eV --distance 5m --pixel-size 1nm": "makes no sense",
            "--delta-beta nan --energy 1eV --distance 5m --pixel-size 1nm": "above 0",
            "--ring-width 9": "--rings",
            "--zinger-threshold 0.1": "--zingers",
            "--zingers --zinger-threshold 500": "not in counts",
            "--hardening 0,1,0.1": "no constant",
            "--bin 3": "from 1 to 2",
            "--tilt 45": "within 10",
            "--tilt auto": "cannot be found",
            "--monitor auto": "no monitor",
            "--units per-mm": "--pixel-size",
            "--range 0:1": "--bits",
            "--bits 12": "8, 16 or 32",
            "--report page.txt": ".html",
        }.items():
            self.assertIn(
                named, run(f"flat.npy --data transmission --angles 0:180 --center 15 {flags}")["error"]
            )

    def test_rings_shrink_more_than_with_algotom_at_half_the_harm(self):
        for method, found in ring_peers.compare(KALPHA, 512).items():
            self.assertLess(found["harm"][0], 0.5 * found["harm"][1], method)
            # One offset a column cannot undo the others, in either tool.
            for kind in set(found) - ({"non-linear", "dead"} if method == "mean" else set()):
                self.assertLess(*found[kind], (method, kind))


unittest.main()
