"""`--hardening auto`, on exact projections of discs in a beam of several energies."""

import unittest
from pathlib import Path

import numpy as np
from common import InFolder, kalpha, succeed, volume_of

COLUMNS = 160
PLACES = np.arange(COLUMNS) - (COLUMNS - 1) / 2
ROD = [(4, -3, 62, 1.0)]
PORES = [(20, 10, 12, -1.0), (-25, -18, 9, -1.0)]
FLAGS = "--data attenuation --angles 0:180 --center 79.5"


def lengths(discs):
    """Each disc has an x, a y, a radius and a density. The result is `[view, column]`."""
    angles = np.linspace(0, np.pi, 180, endpoint=False)[:, None, None]
    rays = PLACES[:, None] + np.array([-0.25, 0.25])
    total = 0
    for x, y, radius, density in discs:
        miss = rays - x * np.cos(angles) - y * np.sin(angles)
        total = total + 2 * density * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return total


def write(discs, spread=0.0, photons=1e5):
    """The beam has three energies, whose attenuations differ by the factor `1 + spread`."""
    coefficients = 0.016 * (1 + spread) ** np.array([-1.0, 0, 1])
    transmission = np.exp(-lengths(discs)[..., None] * coefficients).mean((-1, -2))
    counts = np.random.default_rng(0).poisson(photons * transmission[:, None].repeat(8, 1))
    np.save("scan.npy", -np.log(counts / photons).astype("f4"))
    return f"scan.npy {FLAGS}"


def cupping(volume):
    """By what share the rod's middle is darker than its rim."""
    away = np.hypot(PLACES - 4, PLACES[:, None] - 3)
    image = volume.mean(0)
    return 1 - image[away < 8].mean() / image[abs(away - 56) < 2].mean()


class Hardening(InFolder):
    def test_a_cupping_of_a_tenth_or_more_falls_to_under_two_hundredths(self):
        for discs, spread, photons in [(ROD, 0.75, 1e5), (ROD + PORES, 0.75, 2e3), (ROD + PORES, 2, 1e5)]:
            line = write(discs, spread, photons)
            self.assertGreater(cupping(volume_of(line)[0]), 0.1)
            volume, summary = volume_of(f"{line} --hardening auto")
            self.assertLess(abs(cupping(volume)), 0.02, summary["hardening"])
            self.assertEqual(summary["warnings"], [])
        coefficients = ",".join(map(str, summary["hardening"]["coefficients"]))
        np.testing.assert_array_equal(volume_of(f"{line} --hardening {coefficients}")[0], volume)

    def test_a_beam_of_one_energy_is_left_alone(self):
        for photons in [1e6, 1e3]:
            line = write(ROD + PORES, photons=photons)
            volume, summary = volume_of(f"{line} --hardening auto")
            np.testing.assert_array_equal(volume, volume_of(line)[0])
            self.assertEqual(summary["warnings"], [])

    def test_other_materials_are_named_and_are_not_taken_for_cupping(self):
        inclusion = [(-20, 20, 22, 0.8)]
        volume, summary = volume_of(write(ROD + inclusion, 0.75) + " --hardening auto")
        self.assertIn("not of one material", str(summary["warnings"]))
        for core in [(4, -3, 45, -0.1), (4, -3, 30, -0.3)]:
            line = write([*ROD, core])
            volume, summary = volume_of(f"{line} --hardening auto")
            self.assertIn("not of one material", str(summary["warnings"]), core)
            np.testing.assert_array_equal(volume, volume_of(line)[0])

    def test_a_sample_that_is_wider_than_the_view_or_too_thin_is_not_corrected(self):
        for discs, words in [
            ([(0, 0, 120, 0.5), *PORES[:1]], "wider than the view"),
            ([(9, 0, 3, 9)], "thick"),
        ]:
            summary = volume_of(write(discs, 0.75) + " --hardening auto")[1]
            self.assertIn(words, summary["hardening"]["warnings"][0])
            self.assertEqual(summary["hardening"]["coefficients"], [])

    def test_shards_share_the_fit_and_a_settings_file_keeps_the_word(self):
        line = write(ROD, 0.75) + " --hardening auto --post v*k --define k=2"
        whole = volume_of(f"{line} --save-config settings.toml")[0]
        self.assertIn('hardening = "auto"', Path("settings.toml").read_text())
        succeed(f"recon {line} --shard 1/2 -o shared.npy")
        succeed(f"recon {line} --shard 0/2 -o shared.npy")
        succeed(f"recon {line} --finish -o shared.npy")
        np.testing.assert_allclose(np.load("shared.npy"), whole, atol=1e-6)
        self.assertIn("laminography", kalpha(f"recon {line} --lamino 20 --ignore all -o other.npy")["error"])


unittest.main()
