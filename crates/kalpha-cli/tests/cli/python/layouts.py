"""The raw files of BLISS, TOMCAT and FXI. Those of BLISS are made and converted by nxtomomill."""

import logging
import unittest
from pathlib import Path

import h5py
import numpy as np
from common import ANGLES, DARKS, FLATS, VIEWS, Case, InFolder, frames, kalpha, succeed, volume_of

LOG = """User ID : e12345
FAST-TOMO scan of sample rock_1 started on Fri Mar 06 10:11:12 2020
--------------------Beamline Settings-------------------------
Beam energy  [keV]          : 21.000
--------------------Detector Settings-------------------------
Actual pixel size [um]      : 0.65
------------------------Scan Settings-------------------------
File Prefix                  : rock_1
Number of projections        : 60
Number of darks              : 3
Number of flats              : 4
Number of inter-flats        : 0
Flat frequency               : 0
Rot Y min position  [deg]    : 0.000
Rot Y max position  [deg]    : 177.000
Angular step [deg]           : 3.000
"""


class Layouts(Case):
    def test_tomcat(self):
        frames("rock_1/tif/rock_1{:04}.tif", np.concatenate([DARKS, FLATS, VIEWS, FLATS]), first=1)
        log = Path("rock_1/tif/rock_1.log")
        log.write_text(LOG)
        for name in ["rock_1", "rock_1/tif", log]:
            np.testing.assert_allclose(self.same(name)["voxel_size"], 0.65e-6)
        log.write_text(LOG.replace("177.000", "180.000"))
        self.same("rock_1")
        log.write_text(LOG.replace("darks              : 3", "darks : many"))
        self.refused("rock_1", "rock_1.log", "Number of darks")
        log.write_text(LOG)
        for number in range(60, 72):
            Path(f"rock_1/tif/rock_1{number:04}.tif").unlink()
        self.refused("rock_1", "rock_1.log")

    def test_fxi(self):
        with h5py.File("fly_scan_id_1.h5", "w") as file:
            file.update(
                {
                    "img_tomo": VIEWS,
                    "img_bkg": FLATS,
                    "img_dark": DARKS,
                    "angle": ANGLES,
                    "X_eng": 8.9,
                    "Pixel Size": "21.3nm",
                }
            )
        np.testing.assert_allclose(self.same("fly_scan_id_1.h5")["voxel_size"], 21.3e-9)


class Bliss(InFolder):
    def recorded_and_converted(self, folder, **settings):
        """The name of a raw file, and the name and entry of each NXtomo that nxtomomill makes of it."""
        from nxtomomill.converter import from_h5_to_nx
        from nxtomomill.models.h52nx import H52nxModel
        from nxtomomill.tests.utils.bliss import MockBlissAcquisition

        logging.disable()
        np.random.seed(0)
        usual = {"n_sample": 1, "n_sequence": 1, "n_scan_per_sequence": 1, "n_darks": 3, "n_flats": 4}
        raw = (
            MockBlissAcquisition(output_dir=str(Path(folder).absolute()), **usual | settings)
            .samples[0]
            .sample_file
        )
        # The mock's darks are as bright as its flats.
        with h5py.File(raw, "r+") as file:
            for entry in file.values():
                if entry["title"].asstr()[()].startswith("dark"):
                    entry["instrument/pcolinux/data"][...] //= 20
        configuration = H52nxModel()
        configuration.input_file = raw
        configuration.output_file = str(Path(folder, "converted.nx").absolute())
        configuration.no_input = True
        return raw, from_h5_to_nx(configuration)

    def test_each_scan_is_what_nxtomomill_makes_of_it(self):
        for folder, settings in {
            "plain": {},
            "two": {"n_sequence": 2, "n_scan_per_sequence": 2},
            "old": {"create_tomo_config": False},
            "clockwise": {"rotation_is_clockwise": True},
            "heights": {"acqui_type": "z-series-v1", "z_values": (1, 2, 3)},
        }.items():
            with self.subTest(folder):
                raw, converted = self.recorded_and_converted(folder, **settings)
                flags = "--center 30 --ignore all --without-remedy all --rows 10:14"
                entries = (
                    [""]
                    if len(converted) == 1
                    else kalpha(f"recon {raw} -o a.npy")["error"].split("--entry: ")[1].split(", ")
                )
                for own, (file, entry) in zip(entries, converted, strict=True):
                    expected, theirs = volume_of(f"{file} --entry {entry} {flags}")
                    found, ours = volume_of(f"{raw} {own and '--entry'} {own} {flags}")
                    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
                    np.testing.assert_allclose(ours["voxel_size"], theirs["voxel_size"], rtol=1e-6)
                self.assertIn("BLISS", str(succeed(f"info {raw} {own and '--entry'} {own}")["found"]))


if __name__ == "__main__":
    unittest.main()
