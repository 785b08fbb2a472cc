"""Patterns from atomic models and MTZ files, against gemmi, and the files of a training set."""

import gzip
import os
import unittest
from pathlib import Path

import gemmi
import h5py
import numpy as np
from common import InFolder, kalpha, succeed

DATA = Path(os.environ["KALPHA_TEST_DATA"]) / "diffraction"
GEOMETRY = """photon_energy = 9000
clen = 0.05
res = 1500
adu_per_photon = 1
p/min_fs = 0
p/max_fs = 99
p/min_ss = 0
p/max_ss = 89
p/corner_x = -45
p/corner_y = -40
p/fs = x
p/ss = y
"""
# Each pixel sees the reflections around it, with their phases.
SMOOTH = "-r --cells 1,1,1 -t phased --no-noise --oversample 1"


def diffract(flags, output="out.h5"):
    return succeed(f"diffract -g det.geom {flags} -o {output} --force")


def pattern(flags):
    diffract(f"{flags} {SMOOTH}")
    with h5py.File("out.h5") as file:
        return file["data/data"][:].astype(float)


def write_gemmis_reflections(structure, resolution):
    """Writes the model's structure factors to `merged.mtz`, and those of all symmetry mates to `all.hkl`."""
    structure.setup_cell_images()
    group = structure.find_spacegroup()
    indices = gemmi.make_miller_array(structure.cell, group, resolution)
    calculator = gemmi.StructureFactorCalculatorX(structure.cell)
    factors = np.array([calculator.calculate_sf_from_model(structure[0], hkl) for hkl in indices.tolist()])
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = group
    mtz.set_cell_for_all(structure.cell)
    mtz.add_column("FC", "F")
    mtz.add_column("PHIC", "P")
    mtz.set_data(np.column_stack([indices, abs(factors), np.angle(factors, deg=True)]).astype("f4"))
    mtz.write_to_file("merged.mtz")
    mtz.expand_to_p1()
    rows = "".join(f"{h:.0f} {k:.0f} {j:.0f} {size**2} {phase} 1 1\n" for h, k, j, size, phase in mtz.array)
    Path("all.hkl").write_text(
        f"CrystFEL reflection list version 2.0\nSymmetry: 1\n{rows}End of reflections\n"
    )


class WithDetector(InFolder):
    def setUp(self):
        super().setUp()
        Path("det.geom").write_text(GEOMETRY)


class Models(WithDetector):
    def check(self, structure, sources, resolution):
        write_gemmis_reflections(structure, resolution)
        expected = pattern("-p merged.mtz -i all.hkl")
        for flags in [
            "-i merged.mtz",
            *(f"-p {source} --from-atoms --resolution {resolution}" for source in sources),
        ]:
            # The square root brings out the weak reflections.
            error = np.linalg.norm(np.sqrt(pattern(flags)) - np.sqrt(expected)) / np.sqrt(expected.sum())
            self.assertLess(error, 1e-3, f"{structure.spacegroup_hm}: {flags}")

    def test_real_models_give_gemmis_patterns(self):
        for name, resolution in [("1ahq_part.pdb", 2.001), ("7n2l.pdb", 1.001)]:
            path = DATA / name
            structure = gemmi.read_structure(str(path))
            structure.setup_entities()
            structure.make_mmcif_document().write_file("model.cif")
            Path("model.cif.gz").write_bytes(gzip.compress(Path("model.cif").read_bytes()))
            self.check(structure, [path, "model.cif.gz"], resolution)

    def test_symbols_as_files_have_them_give_gemmis_patterns(self):
        atoms = (
            "HETATM    1 FE    FE A   1       1.192   1.401  -2.419  0.70  7.00          FE\n"
            "ATOM      2  S   MET A   2       4.700   2.443   1.484  1.00 15.30           S\n"
        )
        for cell, symbols in [
            ((11, 12, 13, 90, 101, 90), ["P 21", "C 1 2 1", "I 1 2 1", "P 1 21/c 1"]),
            ((11, 12, 13, 90, 90, 90), ["P 21 2 21", "C 2 2 21", "F d d d:2"]),
            ((12, 12, 15, 90, 90, 90), ["P 43 21 2", "I 41 2 2"]),
            ((12, 12, 15, 90, 90, 120), ["P 31 2 1", "P 32 1 2", "H 3 2", "R 3", "P 65 2 2"]),
            ((12, 12, 12, 80, 80, 80), ["R 3 2"]),
            ((17, 17, 17, 90, 90, 90), ["I 21 3", "F 41 3 2"]),
        ]:
            for symbol in symbols:
                Path("model.pdb").write_text(
                    "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} ".format(*cell) + f"{symbol}\n{atoms}"
                )
                self.check(gemmi.read_structure("model.pdb"), ["model.pdb"], 1.507)

    def test_a_measured_mtz_file_gives_its_intensities_or_a_named_column(self):
        path = DATA / "7n2l.mtz"
        mtz = gemmi.read_mtz_file(str(path))
        for suffix, label, power in [("", "IOBS", 1), ("::FOBS", "FOBS", 2)]:
            listed = zip(mtz.make_miller_array(), mtz.column_with_label(label).array, strict=True)
            rows = "".join(
                f"{h} {k} {j} {value**power} - 1 1\n" for (h, k, j), value in listed if np.isfinite(value)
            )
            Path("all.hkl").write_text(
                f"CrystFEL reflection list version 2.0\nSymmetry: -1\n{rows}End of reflections\n"
            )
            self.assertEqual(diffract(f"-i {path}{suffix} -r")["column"], label)
            np.testing.assert_allclose(
                pattern(f"-i {path}{suffix}"), pattern(f"-p {path} -i all.hkl"), rtol=1e-4, atol=1e-12
            )


class TrainingSets(WithDetector):
    FLAGS = (
        "-p cell.pdb -r -n 12 --seed 3 --cells 30,30,30 --water 1um --hit-rate 0.6 --crystals 1,3 --pulse-jitter 0.2 --oversample 2 "
        "--wavelength-jitter 0.01 --distance-jitter 1mm --center-jitter 0.7mm --read-noise 2 --pedestal 50 --gain-map gain.npy "
        "--dead-pixels 0.01 --hot-pixels 0.01 --beam-stop 3mm --dtype uint16"
    )

    def setUp(self):
        super().setUp()
        Path("cell.pdb").write_text("CRYST1   30.000   35.000   40.000  90.00  90.00  90.00 P 1\n")
        np.save("gain.npy", np.linspace(0.9, 1.1, 9000).reshape(90, 100))

    def test_a_stack_its_shards_and_single_files_hold_the_same_patterns_and_truth(self):
        diffract(f"{self.FLAGS} --stack --powder sum.h5", "set.h5")
        for share in ["--shard 1/2", "--shard 0/2", "--finish"]:
            diffract(f"{self.FLAGS} --stack {share}", "shards.h5")
        diffract(self.FLAGS, "one")
        self.assertEqual(
            [succeed(f"calc v {name} -o v.npy --force")["shape"][-2:] for name in ["set.h5", "one-1.h5"]],
            [[90, 100]] * 2,
        )
        with h5py.File("set.h5") as stack, h5py.File("shards.h5") as shards, h5py.File("sum.h5") as powder:
            patterns = stack["data/data"][:]
            self.assertEqual(patterns.dtype, np.uint16)
            np.testing.assert_array_equal(shards["data/data"], patterns)
            np.testing.assert_array_equal(powder["data/data"], patterns.sum(0))
            for number in [0, 7]:
                with h5py.File(f"one-{number + 1}.h5") as single:
                    np.testing.assert_array_equal(single["data/data"][:], patterns[number], strict=True)
                    for name in ["crystals/quaternion", "photons", "detector_shift", "peak_count"]:
                        np.testing.assert_array_equal(single["truth"][name][0], stack["truth"][name][number])
                    self.assertEqual("gain" in single["truth"], number == 0)

    def test_the_truth_explains_the_pixels_and_places_the_peaks(self):
        diffract(f"{self.FLAGS} --stack", "set.h5")
        with h5py.File("set.h5") as file:
            patterns, truth = file["data/data"][:], file["truth"]
            states, counts = truth["pixel_state"][:], truth["crystal_count"][:]
            np.testing.assert_allclose(truth["gain"], np.load("gain.npy"), rtol=1e-6)
            self.assertEqual([set(patterns[:, states == state].ravel()) for state in [1, 2]], [{0}, {65535}])
            np.testing.assert_allclose(
                [patterns[:, states == 3].mean(), patterns[:, states == 3].std()], [50, 2], atol=0.3
            )
            np.testing.assert_array_equal(np.isfinite(truth["crystals/astar"][..., 0]).sum(1), counts)
            np.testing.assert_array_equal(truth["peak_count"][:] > 0, counts > 0)
            self.assertTrue(counts.min() == 0 and counts.max() > 1)

            # Bragg's law, from the recorded values alone.
            shots = np.repeat(np.arange(12), truth["peak_count"][:].astype(int))
            crystals = truth["peaks/crystal"][:]
            axes = np.stack(
                [truth["crystals"][name][:][shots, crystals] for name in ["astar", "bstar", "cstar"]], 1
            )
            rays = np.einsum("pi,pij->pj", truth["peaks/hkl"][:], axes) + np.outer(
                1 / truth["wavelength"][:][shots], [0, 0, 1]
            )
            shifts = truth["detector_shift"][:][shots]
            places = (rays[:, :2] / rays[:, 2:] * (0.05 + shifts[:, 2:]) - shifts[:, :2]) * 1500 + [
                44.5,
                39.5,
            ]
            self.assertLess(np.median(np.hypot(*(places.T - [truth["peaks/fs"], truth["peaks/ss"]]))), 0.1)

    def test_wrong_flags_are_refused(self):
        np.save("small.npy", np.ones((9, 10)))
        np.save("negative.npy", -np.ones((90, 100)))
        for flags, expected in [
            ("--hit-rate 40", "--hit-rate must be from 0 to 1"),
            ("--crystals 3,1", "the least number first"),
            ("--distance-jitter 0.1", "with its unit"),
            ("--distance-jitter 10mm", "must be from 0 to 3.125 mm"),
            ("--read-noise 1 --no-noise", "contradict"),
            ("--pedestal -5 --dtype uint16", "--pedestal must be from 0"),
            ("--gain-map small.npy", "a pattern has [90, 100]"),
            ("--gain-map negative.npy", "finite and at least 0"),
            ("--from-atoms", "has no atoms"),
            ("--resolution 2", "--from-atoms"),
        ]:
            self.assertIn(expected, kalpha(f"diffract -g det.geom -p cell.pdb -r {flags}")["error"])


unittest.main()
