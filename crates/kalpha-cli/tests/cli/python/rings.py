"""Checks that the ring filters spare the sample, and clean real scans. Usage: rings.py KALPHA."""

import os
import sys
import unittest
from pathlib import Path

import ring_harm

KALPHA = sys.argv.pop(1)
# The most that a filter may change the blurred slice of a scan without stripes.
MOST_HARM = 0.015


class Simulated(unittest.TestCase):
    def test_scans_without_stripes_hardly_change(self):
        for name, scan in ring_harm.sound_scans().items():
            for method, harm in ring_harm.harm(KALPHA, scan).items():
                self.assertLess(harm, MOST_HARM, (name, method))


class Real(unittest.TestCase):
    def setUp(self):
        self.folder = Path(os.environ["KALPHA_TEST_DATA"], "tomography")

    def test_the_walnut_hardly_changes(self):
        for method, harm in ring_harm.harm(KALPHA, ring_harm.walnut(self.folder)).items():
            self.assertLess(harm, MOST_HARM, method)

    def test_the_rings_of_neutron_scans_shrink(self):
        # Each bound is what the method leaves when nothing limits its estimate, plus one per cent of the rings.
        bounds = {
            "wood": {"vo": 0.56, "wavelet": 0.505, "mean": 0.57},
            "two bad columns": {"vo": 0.06, "wavelet": 0.875, "mean": 0.375},
        }
        for name, scan in ring_harm.striped_scans(self.folder).items():
            for method, left in ring_harm.rings_left(KALPHA, scan).items():
                self.assertLess(left, bounds[name][method], (name, method))


unittest.main()
