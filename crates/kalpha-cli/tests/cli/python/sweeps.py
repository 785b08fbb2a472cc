"""`kalpha sweep`: each trial against `recon` with the same options."""

import os
import unittest
from pathlib import Path

import numpy as np
import tifffile
from common import InFolder, distance, kalpha, succeed, volume_of
from viewer_client import write_scan


class Sweeps(InFolder):
    def setUp(self):
        super().setUp()
        write_scan()

    def assert_trials(self, line, flags_of_trials, common=""):
        summary = succeed(f"sweep a.h5 {common} {line} -o trials --force")
        self.assertEqual(
            set(os.listdir("trials")), {"sheet.png", *(f"{name}.tif" for name in flags_of_trials)}
        )
        for name, flags in flags_of_trials.items():
            rows = "" if "--rows" in common else f"--rows {summary['row']}:{summary['row'] + 1}"
            expected = volume_of(f"a.h5 {common} {flags} {rows} --ignore all")[0]
            self.assertLess(distance(tifffile.imread(f"trials/{name}.tif"), expected.squeeze()), 1e-5, name)
        return summary

    def test_lists_ranges_switches_and_pairs_give_the_slices_of_recon(self):
        self.assert_trials("--vary rings=default,vo", {"rings_default": "", "rings_vo": "--rings vo"})
        self.assert_trials(
            "--vary tilt=-0.2:0.2:0.2", {"tilt_-0.2": "--tilt=-0.2", "tilt_0": ""}, "--rows 4:9"
        )
        self.assert_trials(
            "--vary hardening=1,0.1 --vary hardening=1,0.2",
            {f"hardening_{word}": f"--hardening {word}" for word in ["1,0.1", "1,0.2"]},
        )
        self.assert_trials(
            "--vary angles=0:360,0:180",
            {"angles_0~360": "", "angles_0~180": "--angles 0:180"},
            "--center 33.5",
        )
        self.assert_trials(
            "--vary define=k=1,k=3 --post v*k --define k=2",
            {f"define_k={k}": f"--post v*{k}" for k in (1, 3)},
        )
        widths = {
            f"rings_{rings}_ring-width_4": flags
            for rings, flags in [("none", ""), ("vo", "--rings vo --ring-width 4")]
        }
        self.assert_trials("--vary rings=none,vo --vary ring-width=4", widths)
        cone = "--beam cone --source-detector 300mm --pixel-size 1mm --rows 20:21"
        self.assert_trials(
            "--vary source_axis=100mm:200mm:50mm",
            {f"source-axis_{mm}mm": f"--source-axis {mm}mm" for mm in (100, 150)},
            cone,
        )
        pairs = {
            f"bin_{side}_zingers_{word}": f"--bin {side} {flag}"
            for side in (1, 2)
            for word, flag in [("false", ""), ("true", "--zingers")]
        }
        summary = self.assert_trials("--vary bin=1,2 --vary zingers=false,true", pairs, "--rows 10:14")
        self.assertEqual(summary["varied"], {"bin": ["1", "2"], "zingers": ["false", "true"]})

    def test_a_settings_file_of_recon_serves_and_other_volumes_in_the_folder_stay(self):
        succeed("recon a.h5 --filter hann --bits 16 -o trials/size_large.tif --save-config a.toml")
        row = succeed("sweep --config a.toml --vary center=33,34 -o trials --force")["row"]
        expected = volume_of("a.h5 --filter hann --center 34")[0][row]
        self.assertLess(distance(tifffile.imread("trials/center_34.tif"), expected), 1e-5)
        self.assertTrue(Path("trials/size_large.tif").exists())
        succeed("sweep a.h5 --vary filter=hann,ramp -o stack.npy")
        self.assertEqual(np.load("stack.npy").shape, (2, 64, 64))

    def test_a_bad_sweep_is_refused_before_any_trial_is_written(self):
        for line, words in [
            ("--vary colour=1,2", "no option"),
            ("--vary ring=vo", "Did you mean `rings`"),
            ("--vary ring-width=4,8", "does nothing"),
            ("--vary rings", "KEY=VALUES"),
            ("--vary rings=vo,all", "--rings all"),
            ("--vary center=30,900", "the trial with center 900"),
            ("--vary center=30,30", "each value once"),
            ("--vary center=0:60:0.01", "6000 trials"),
            ("--vary strict=true,false", "changes no slice"),
            ("--vary bits=8,16", "--bits"),
            ("--vary bin=1,2 --vary rings=vo --vary center=3", "one or two"),
            ("--vary rings=none,vo --angles 0:180", "--ignore angles"),
        ]:
            self.assertIn(words, kalpha(f"sweep a.h5 {line} -o trials").get("error", ""), line)
        self.assertFalse(Path("trials").exists())


unittest.main()
