"""`kalpha correct`."""

import unittest
from pathlib import Path

import numpy as np
from common import InFolder, corrected, distance, exchange, kalpha, succeed, volume_of


class Saved(InFolder):
    def test_the_saved_views_are_the_line_integrals_in_every_budget(self):
        exchange()
        for flags in ["", "--memory 40MiB"]:
            succeed(f"correct a.h5 {flags} -o views.npy --force")
            np.testing.assert_allclose(np.load("views.npy"), -np.log(corrected()), atol=2e-6)

    def test_the_saved_views_give_the_volume_that_the_scan_does(self):
        exchange()
        Path("all.toml").write_text(
            'delta-beta = 9\nunsharp = [0.5, 1]\nenergy = "20keV"\ndistance = "9mm"\npixel-size = "1um"\nrings = "mean"\ncenter = 11.5\nfilter = "hann"\noutput = "x.h5"'
        )
        succeed("correct a.h5 --config all.toml -o views")
        found = volume_of("views --data attenuation --center 11.5 --filter hann")[0]
        self.assertLess(distance(found, volume_of("a.h5 --config all.toml")[0]), 1e-5)
        self.assertIn("--delta-beta", kalpha("correct a.h5 --unsharp 0.5,1 -o more.h5")["error"])
        self.assertIn("input", kalpha("correct a.h5 -o a.h5 --force")["error"])


unittest.main()
