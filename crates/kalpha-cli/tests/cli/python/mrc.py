"""MRC files that the library mrcfile writes and reads."""

import io
import unittest
from pathlib import Path

import mrcfile
import numpy as np
from common import ANGLES, Case, corrected, kalpha, recon

INTEGRALS = -np.log(corrected()).astype("f4")


def write(name, values=INTEGRALS, extension=None, **header):
    with mrcfile.new(
        name, values, compression="gzip" if name.endswith("gz") else None, overwrite=True
    ) as file:
        if extension is not None:
            file.set_extended_header(extension)
        for field, value in header.items():
            file.header[field] = value


def edit(name, place, value):
    stored = bytearray(Path(name).read_bytes())
    stored[place : place + value.nbytes] = value.tobytes()
    Path(name).write_bytes(stored)


def read(name):
    summary = kalpha(f"calc v {name} -o read.npy --force")
    assert "error" not in summary, summary
    return np.load("read.npy")


class Mrc(Case):
    def test_every_real_mode_is_read_in_either_byte_order_and_zipped(self):
        values = np.random.default_rng(0).uniform(-100, 100, (3, 5, 7))
        for dtype in ["i1", "<i2", ">i2", "<u2", "<f2", "<f4", ">f4"]:
            stored = (abs(values) if "u" in dtype else values).astype(dtype)
            for name in ["a.mrc", "a.mrc.gz", "a.ST"]:
                write(name, stored)
                np.testing.assert_array_equal(read(name), stored, f"{dtype} {name}")

    def test_the_bytes_of_imod_are_unsigned_unless_its_flag_is_set(self):
        write("a.mrc", np.full((2, 3, 4), -56, "i1"))
        for flags, expected in [(0, 200), (1, -56)]:
            edit("a.mrc", 152, np.array([1146047817, flags], "<i4"))
            self.assertEqual(read("a.mrc")[0, 0, 0], expected)

    def test_angles_come_from_the_extended_header_or_a_file_beside(self):
        line = "a.mrc --data attenuation"
        write("a.mrc")
        self.refused(line, "has no angles", ".rawtlt")

        newer = np.zeros(60, mrcfile.dtypes.get_ext_header_dtype(b"FEI1"))
        newer["Metadata size"] = newer.itemsize
        newer["Alpha tilt"] = ANGLES
        write("a.mrc", extension=newer, exttyp=b"FEI1")
        self.same(line)

        older = np.zeros((1024, 32), "<f4")
        older[:60, 0] = ANGLES
        write("a.mrc", extension=older)
        edit("a.mrc", 128, np.array([0, 32], "<i2"))
        self.same(line)

        of_serialem = np.stack([100 * ANGLES, 0 * ANGLES, 0 * ANGLES], 1).astype("<i2")
        write("a.mrc", extension=of_serialem, exttyp=b"SERI")
        edit("a.mrc", 128, np.array([6, 5], "<i2"))
        self.same(line)

        write("a.mrc.gz")
        np.savetxt("a.rawtlt", ANGLES, "%7.2f")
        self.same("a.mrc.gz --data attenuation")

    def test_the_pixel_size_comes_from_the_cell_or_the_extended_header(self):
        def stated():
            found = kalpha("info a.mrc --data attenuation --angles 0:180")["found"]
            return "0.003 um, from the header" in str(found)

        write("a.mrc")
        self.assertFalse(stated())
        write("a.mrc", cella=(30 * 24, 30 * 37, 1))
        self.assertTrue(stated())

        newer = np.zeros(60, mrcfile.dtypes.get_ext_header_dtype(b"FEI1"))
        newer["Metadata size"] = newer.itemsize
        newer["Pixel size X"] = 3e-9
        write("a.mrc", extension=newer, exttyp=b"FEI1")
        self.assertTrue(stated())

        older = np.zeros((1024, 32), "<f4")
        older[:60, 11] = 3e-9
        write("a.mrc", extension=older)
        edit("a.mrc", 128, np.array([0, 32], "<i2"))
        self.assertTrue(stated())

    def test_a_volume_is_valid_and_has_its_values_and_voxel_size(self):
        np.save("integrals.npy", INTEGRALS)
        line = "integrals.npy --data attenuation --angles 0:180 --pixel-size 0.5um"
        for flags in ["", "--bits 16"]:
            expected = recon(f"{line} {flags}")[0]
            self.assertTrue(kalpha(f"recon {line} {flags} --center 11.5 -o out.mrc --force")["finished"])
            faults = io.StringIO()
            self.assertTrue(mrcfile.validate("out.mrc", faults), faults.getvalue())
            with mrcfile.open("out.mrc") as file:
                np.testing.assert_array_equal(file.data, expected)
                self.assertEqual(file.voxel_size.item(), (5000, 5000, 5000))
            np.testing.assert_array_equal(read("out.mrc"), read("out.npy"))
        error = kalpha(f"recon {line} --center 11.5 --bits 8 -o bytes.mrc")["error"]
        self.assertIn("integers of 16", error)
        self.assertEqual(list(Path().glob("bytes*")), [])

    def test_cut_and_complex_files_are_refused(self):
        for name in ["a.mrc", "a.mrc.gz"]:
            write(name)
            Path(name).write_bytes(Path(name).read_bytes()[:-100])
            self.refused(f"{name} --data attenuation --angles 0:180", name)
        write("a.mrc", INTEGRALS.astype("c8"))
        self.refused("a.mrc --data attenuation --angles 0:180", "mode 4")


unittest.main()
