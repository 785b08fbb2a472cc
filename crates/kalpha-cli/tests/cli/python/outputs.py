"""Checks volumes, settings files and reports with other libraries. Usage: outputs.py KALPHA."""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import tifffile
import tomllib
import zarr
from ome_zarr_models.v05 import Image

KALPHA = sys.argv.pop(1)
COUNTS = np.random.default_rng(0).integers(600, 900, (40, 75, 141), "u2")
COUNTS[:, 0, 60:70] = 2


def write_scan(name):
    with h5py.File(name, "w") as file:
        file["exchange/data"], file["exchange/theta"] = COUNTS, np.arange(0, 180, 4.5)
        file["exchange/data_white"], file["exchange/data_dark"] = 750 + 0 * COUNTS[:2], 0 * COUNTS[:2]


def run(line, *more, status=0):
    ended = subprocess.run(
        [KALPHA, *line.split(), *more, "--json"], capture_output=True, text=True, check=False
    )
    assert ended.returncode == status, (line, ended.stderr)
    return [json.loads(line) for line in ended.stdout.splitlines()]


def recon(line, *more):
    return run(f"recon scan.h5 --center 70 --force {line}", *more)[0]


def read(name):
    run(f"calc v {name} --force -o read.npy")
    return np.load("read.npy")


class Outputs(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        write_scan("scan.h5")
        recon("-o plain.npy")
        cls.plain = np.load("plain.npy")

    def test_each_format_has_the_voxel_size_the_unit_and_the_settings(self):
        for output in ["out.h5", "out.tif", "out.zarr", "out.npy", "slices"]:
            recon(f"--rows 2:75 --pixel-size 0.65um --units per-cm -o {output}")
        expected, settings = np.load("out.npy"), json.loads(Path("out.npy.json").read_text())
        np.testing.assert_allclose(expected, self.plain[2:] / 0.65e-4, atol=0.01)
        self.assertEqual((settings["units"], settings["voxel_size"]), ("per-cm", [0.65e-6] * 3))
        self.assertIn(settings["kalpha_version"], subprocess.check_output([KALPHA, "--version"], text=True))
        for name in ["out.tif", "slices/slice_00002.tif"]:
            with tifffile.TiffFile(name) as tiff:
                self.assertEqual(json.loads(tiff.pages[0].description), settings)
                np.testing.assert_allclose(
                    tiff.pages[0].get_resolution(tifffile.RESUNIT.MICROMETER), 1 / 0.65
                )
        with h5py.File("out.h5") as file:
            data = file["entry/data"]
            self.assertEqual(
                (list(data.attrs["axes"]), data["data"].attrs["units"]), (["z", "y", "x"], "1/cm")
            )
            np.testing.assert_allclose([data[axis][0] for axis in "zyx"], 0.65 * np.array([2, 70, -70]))
        group = zarr.open_group("out.zarr", mode="r")
        (image,) = Image.from_zarr(group).ome_attributes.multiscales
        self.assertEqual(
            (group.attrs["kalpha"], [axis.unit for axis in image.axes]), (settings, ["micrometer"] * 3)
        )
        self.assertEqual(len(image.datasets), 3)
        for level, dataset in enumerate(image.datasets):
            scale, shift = dataset.coordinateTransformations
            np.testing.assert_allclose(scale.scale, 0.65 * 2**level)
            np.testing.assert_allclose(shift.translation, 0.65 * ((2**level - 1) / 2 + np.array([2, 0, 0])))
            np.testing.assert_allclose(group[dataset.path][...], expected, atol=1e-3)
            even = np.pad(expected, [(0, side % 2) for side in expected.shape], "edge")
            expected = even.reshape(len(even) // 2, 2, even.shape[1] // 2, 2, -1, 2).mean((1, 3, 5))
        np.testing.assert_array_equal(read("out.zarr"), np.load("out.npy"))
        Path("out.zarr/0/c/1/0/1").unlink()
        self.assertIn("cannot be read", run("calc v out.zarr --force -o read.npy", status=1)[0]["error"])

    def test_compressed_outputs_have_the_same_values_and_levels_also_from_shards(self):
        flags = "--rows 2:13 --bits 16 --range -1:1"
        recon(f"{flags} -o loose.zarr")
        loose = zarr.open_group("loose.zarr", mode="r")
        for steps in [[""], ["--shard 1/2", "--shard 0/2", "--finish"]]:
            shutil.rmtree("packed.zarr", ignore_errors=True)
            Path("packed.h5").unlink(missing_ok=True)
            for step in steps:
                for name in ["packed.zarr", "packed.h5"]:
                    recon(f"{flags} --compress {step} -o {name}")
            self.assertEqual({path.name for path in Path().glob("*packed*")}, {"packed.h5", "packed.zarr"})
            packed = zarr.open_group("packed.zarr", mode="r")
            Image.from_zarr(packed)
            for level in "012":
                np.testing.assert_array_equal(packed[level][...], loose[level][...])
            with h5py.File("packed.h5") as file:
                data = file["entry/data/data"]
                np.testing.assert_array_equal(data[...], loose["0"][...])
                self.assertLess(data.id.get_storage_size(), 0.9 * data.nbytes)
            self.assertLess(packed["0"].nbytes_stored(), 0.9 * packed["0"].nbytes)
        np.testing.assert_array_equal(read("packed.zarr"), read("packed.h5"))
        refusal = run("recon scan.h5 --center 70 --compress -o packed.tif", status=2)[0]["error"]
        self.assertIn("is for .zarr and .h5", refusal)

    @unittest.skipUnless(Path("/dev/shm").is_dir(), "there is no RAM disk")
    def test_large_slabs_reach_one_file_of_a_ram_disk(self):
        flags = "--rows 2:13 --size 450"
        recon(f"{flags} -o wide.npy")
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            for name in ["wide.npy", "wide.tif", "wide.h5"]:
                recon(f"{flags} -o {folder}/{name}")
                np.testing.assert_array_equal(read(f"{folder}/{name}"), np.load("wide.npy"))

    def test_zarr_of_both_versions_is_read(self):
        for options in [
            {"zarr_format": 2},
            {"zarr_format": 2, "dtype": ">f4", "compressors": {"id": "blosc"}},
            {"zarr_format": 3},
            {"zarr_format": 3, "shards": (14, 40, 64), "compressors": zarr.codecs.GzipCodec()},
            {"zarr_format": 3, "compressors": zarr.codecs.BloscCodec(shuffle="bitshuffle")},
        ]:
            options = {"dtype": "u2", "chunks": (7, 20, 64), "fill_value": 3, **options}
            array = zarr.create_array("in.zarr", shape=COUNTS.shape, overwrite=True, **options)
            array[:30] = COUNTS[:30]
            np.testing.assert_array_equal(read("in.zarr"), array[...], str(options))
        array[...] = COUNTS
        flags = "--flats scan.h5::/exchange/data_white --angles 0:180 --center 70"
        run(f"recon in.zarr {flags} --force -o out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), self.plain)

    def test_integers_share_one_range_from_which_values_are_recovered(self):
        for bits, flags in [(16, "--rows 0:20"), (8, "--range -0.1:1")]:
            summary = recon(f"--bits {bits} {flags} -o out.h5")
            (low, high), expected = summary["range"], self.plain[: summary["shape"][0]]
            with h5py.File("out.h5") as file:
                data = file["entry/data"]
                self.assertEqual(json.loads(file["entry/process/settings/data"][()])["range"], [low, high])
                self.assertEqual(data["data"].dtype, f"u{bits // 8}")
                values = (data["data"][()] + data["data_offset"][()]) * data["data_scaling_factor"][()]
            np.testing.assert_allclose(
                values, expected.clip(low, high), atol=0.51 * (high - low) / (2**bits - 1)
            )
            self.assertEqual(any("clipped" in warning for warning in summary["warnings"]), bits == 8)
        self.assertEqual(recon("--bits 8 -o own.tif")["warnings"], [])
        (warning,) = recon("--bits 8 --range -0.1:1 -o out.tif")["warnings"]
        self.assertEqual(
            recon("--bits 8 -o out.zarr --range " + warning.split("--range ")[1].split()[0])["warnings"], []
        )

    def test_saved_settings_repeat_a_run_from_anywhere_and_flags_override_them(self):
        np.savetxt("angles.txt", np.arange(40) * 4.4)
        flags = "--angles angles.txt --rings vo --zingers --bin 2 --rows -20: --filter hann --define k=2 --post k*v"
        recon(f"{flags} -o first.npy --save-config kept/run.toml")
        saved = tomllib.loads(Path("kept/run.toml").read_text())
        self.assertEqual((saved["kalpha-config"], saved["bin"], saved["zingers"]), (1, 2, True))
        run("recon --config kept/run.toml -o again.npy")
        self.assertEqual(Path("again.npy").read_bytes(), Path("first.npy").read_bytes())
        self.assertIn("already exists", run("recon --config kept/run.toml", status=1)[0]["error"])
        (other,) = run("recon --config kept/run.toml --unset filter --method cgls --bin 4 --force")
        self.assertEqual((other["method"], other["shape"][0]), ("cgls", 5))
        Path("kept/short.toml").write_text(
            'input = "../scan.h5"\ncenter = 70\nring_width = 5\nrings = "mean"\n'
        )
        run("recon --config kept/short.toml --force -o again.npy")
        for text, named in {
            "filtre = 'hann'": "Did you mean `filter`",
            "energy = 20": "with its unit",
            "energy = 20keV": "quotes",
            "zingers = 1": "true or false",
            "force = true": "command line",
            "kalpha-config = 2": "newer",
        }.items():
            Path("bad.toml").write_text(text)
            error = run("recon scan.h5 --config bad.toml -o no.npy", status=2)[0]["error"]
            self.assertTrue(error.startswith("bad.toml") and named in error, error)

    def test_one_bad_scan_does_not_stop_the_others(self):
        shutil.copy("scan.h5", "other.1.h5")
        Path("bad.h5").write_text("no scan")
        lines = run("recon scan.h5 bad.h5 other.1.h5 --center 70 -o many/{name}", status=1)
        self.assertEqual(
            [(line["input"], "error" in line) for line in lines],
            [("scan.h5", 0), ("bad.h5", 1), ("other.1.h5", 0)],
        )
        np.testing.assert_array_equal(read("many/other.1"), self.plain)
        self.assertEqual(len(run("recon scan.h5 other.1.h5 --center 70 -o {name}.zarr")), 2)
        self.assertIn("{name}", run("recon scan.h5 other.1.h5 -o one.h5", status=2)[0]["error"])
        self.assertIn(
            "would share the output", run("recon scan.h5 ./scan.h5 -o {name}.npy", status=2)[0]["error"]
        )
        shutil.copy("scan.h5", "scan_rec.h5")
        (refusal,) = run("recon scan.h5 scan_rec.h5 --center 70 -o {name}_rec.h5 --force", status=1)
        self.assertIn("is an input too", refusal["error"])
        self.assertEqual(Path("scan_rec.h5").read_bytes(), Path("scan.h5").read_bytes())

    def test_a_volume_in_other_units_projects_as_one_per_voxel(self):
        def projected(output, flags):
            recon(f"--rows 2:4 --pixel-size 1um {flags} -o {output}")
            (summary,) = run(f"project {output} --angles 0:180 --view-count 2 --force -o views.npy")
            self.assertEqual(summary["warnings"], [])
            return np.load("views.npy")

        expected = projected("plain.h5", "")
        for output, flags, tolerance in [
            ("lent.h5", "--bits 16", 1e-4),
            ("lent.tif", "--bits 8", 2e-2),
            ("lent", "--bits 16", 1e-4),
            ("lent.zarr", "--units per-mm", 1e-5),
            ("lent.npy", "--units per-cm", 1e-5),
        ]:
            error = np.abs(projected(output, flags) - expected).max()
            self.assertLess(error, tolerance * np.abs(expected).max(), output)

    def test_a_line_keeps_the_voxel_size_and_leaves_the_unit_in_doubt(self):
        recon("--rows 2:4 --pixel-size 2um --units per-mm -o lent.h5")
        run("calc v lent.h5 --force -o computed.tif")
        with tifffile.TiffFile("computed.tif") as file:
            self.assertEqual([file.imagej_metadata[key] for key in ("spacing", "unit")], [2e-4, "cm"])
        (summary,) = run("project computed.tif --angles 0:180 --view-count 2 --force -o views.npy")
        self.assertIn("--units per-mm", str(summary["warnings"]))

    def test_the_report_holds_all_that_it_shows_and_keeps_text_as_text(self):
        name, tags, texts = '<img src=x onerror="go()">&é.h5', [], []
        shutil.copy("scan.h5", name)
        run("recon --center 70 --method cgls --rows 0:5 -o r.tif --report r.html --post v/*</td><u>*/", name)
        parser = HTMLParser()
        parser.handle_starttag, parser.handle_data = (
            lambda tag, own: tags.append((tag, dict(own))),
            texts.append,
        )
        parser.feed(Path("r.html").read_text())
        self.assertIn(name, texts)
        self.assertFalse({"script", "u"} & {tag for tag, _ in tags})
        links = [own[key] for _, own in tags for key in ["src", "href"] if key in own]
        self.assertTrue(all(link.startswith("data:") for link in links))
        sizes = [
            np.frombuffer(base64.b64decode(link.split(",")[1])[16:24], ">u4").tolist() for link in links[1:]
        ]
        # Three cuts through the volume come first, and then a view, a flat and a sinogram.
        self.assertEqual(sizes, [[141, 141], [141, 5], [141, 5], [141, 75], [141, 75], [141, 40]])
        self.assertEqual(
            [own["aria-label"] for tag, own in tags if tag == "svg"],
            ["The transmission of the air beside the sample", "histogram", "residuals"],
        )
        self.assertLessEqual({"Warnings", "Settings", "Centre", "compute"}, set(texts))


unittest.main()
