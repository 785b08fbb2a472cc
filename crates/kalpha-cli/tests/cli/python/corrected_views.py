"""`kalpha correct`."""

import unittest
from pathlib import Path

import numpy as np
from common import ANGLES, InFolder, corrected, distance, exchange, kalpha, succeed, volume_of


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

    def test_the_beam_goes_with_projected_and_corrected_views(self):
        z, y, x = np.mgrid[:24, :32, :32]
        ball = 0.05 * np.exp(-((z - 9) ** 2 + (y - 12) ** 2 + (x - 20) ** 2) / 12)
        np.save("ball.npy", ball.astype("f4"))
        lengths = "--source-axis 60mm --source-detector 90mm --pixel-size 1mm"
        for beam in [
            "--pixel-size 1mm",
            "--lamino 20 --center-row 10",
            f"--beam fan {lengths} --axis-offset 2mm",
            f"--beam cone {lengths} --center-row 14 --detector-yaw 3",
        ]:
            succeed(f"project ball.npy --angles 0:360 --view-count 48 {beam} -o views.h5 --force")
            succeed("calc v views.h5 -o views.npy --force")
            stated = f"views.npy --data attenuation --angles 0:360 {beam} --center 15.5"
            expected = volume_of(stated)[0]
            self.assertLess(distance(volume_of("views.h5 --center 15.5")[0], expected), 1e-5, beam)
            succeed(f"project ball.npy --angles 0:360 --view-count 48 {beam} --sinograms -o rows.h5 --force")
            self.assertLess(distance(volume_of("rows.h5 --center 15.5")[0], expected), 1e-5, beam)

            succeed(f"correct {stated} --bin 2 -o binned --force")
            units = "--units per-mm" if "pixel-size" in beam else ""
            found = volume_of(f"binned --center 7.5 {units}")[0]
            self.assertLess(distance(found, volume_of(f"{stated} --bin 2 {units}")[0]), 1e-5, beam)

        succeed(f"correct {stated} --rows 3:21 -o some.h5")
        found = volume_of(f"some.h5 --center 15.5 --slices {len(expected)}")[0]
        peaks = [np.unravel_index(volume.argmax(), volume.shape) for volume in [found, expected]]
        self.assertEqual(*peaks)
        self.assertIn("--data", kalpha("recon some.h5 --orient flip-rows -o no.npy")["error"])

    def test_views_along_vectors_are_not_taken_for_a_circle(self):
        exchange()
        sin, cos = np.sin(np.radians(ANGLES)), np.cos(np.radians(ANGLES))
        zero = 0 * sin
        np.save(
            "vectors.npy",
            np.stack([sin, -cos, zero, zero, zero, zero, cos, sin, zero, zero, zero, zero + 1], 1),
        )
        succeed("correct a.h5 --vectors vectors.npy -o views.h5")
        self.assertIn("has no angles", kalpha("recon views.h5 -o no.npy")["error"])
        found, expected = (volume_of(f"{name} --vectors vectors.npy")[0] for name in ["views.h5", "a.h5"])
        self.assertLess(distance(found, expected), 1e-5)

    def test_findings_are_warned_of_and_stop_only_strict_runs(self):
        exchange()
        summary = succeed("correct a.h5 -o views.npy")
        self.assertIn(summary["findings"][0]["message"], summary["warnings"])
        self.assertIn("error", kalpha("correct a.h5 --strict -o strict.npy"))


class Settings(InFolder):
    def test_every_command_takes_the_settings_of_recon(self):
        succeed("demo -o demo")
        flags = "--rows 4:8 --post v*k --define k=2 --hardening 1,0.1 --method sirt --iterations 1 --bin 4"
        succeed(f"recon demo/scan.h5 {flags} -o slices.npy --save-config a.toml")
        shape = succeed("info --config a.toml")["shape"]
        self.assertEqual(succeed("correct --config a.toml -o views.npy")["shape"][1], shape[1] // 4)
        self.assertEqual(
            succeed("center --config a.toml")["center"], succeed("center demo/scan.h5")["center"]
        )
        self.assertEqual(succeed("align --config a.toml")["rms"], [0, 0])
        succeed("sweep --config a.toml --vary method=fbp,sirt -o trials")
        self.assertIn(
            "--iterations", kalpha("sweep --config a.toml --vary method=fbp,fourier -o no")["error"]
        )
        for flag in ["--tilt 80", "--center 9000"]:
            self.assertIn(flag.split()[1], kalpha(f"info --config a.toml {flag}")["problem"])


unittest.main()
