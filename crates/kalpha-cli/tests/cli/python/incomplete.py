"""Every command says when its input is incomplete, and none takes another scan's file. Usage: incomplete.py KALPHA."""

import os
import shutil
import unittest
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import zarr
from common import VIEWS, Case, corrected, exchange, kalpha

SCAN_FLAGS = "--data attenuation --angles 0:180"
COMMANDS = [
    "calc v @ -o o.npy --force",
    "fft @ -o o.npy --force",
    "project @ --angles 0:180 -o o.npy --force",
    f"recon @ {SCAN_FLAGS} --center 11.5 -o o.npy --force",
    f"info @ {SCAN_FLAGS}",
]
ATTENUATION = -np.log(corrected()).astype("f4")


def write_array(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(name, "w") as file:
        file["d"] = values


def write_numbered_virtual(name, frames, block):
    """A virtual dataset with no limit, which has `block` frames from each of part0.h5, part1.h5 and so on."""
    shape = ATTENUATION.shape[1:]
    space = h5py.h5s.create_simple((frames, *shape), (h5py.h5s.UNLIMITED, *shape))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (block, 1, 1), (block, *shape))
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_virtual(space, b"part%b.h5", b"d", h5py.h5s.create_simple((block, *shape)))
    with h5py.File(name, "w", libver="latest") as file:
        h5py.h5d.create(file.id, b"d", h5py.h5t.NATIVE_FLOAT, space, dcpl=properties)


class Incomplete(Case):
    def all_say(self, name, key, words):
        for command in COMMANDS:
            summary = kalpha(command.replace("@", name))
            said = summary.get(key) or summary.get("problem")
            self.assertIn(words, str(said), command)

    def test_chunks_that_were_never_written(self):
        options = {"shape": ATTENUATION.shape, "dtype": "f4", "chunks": (10, 37, 24)}
        with h5py.File("a.h5", "w") as file:
            arrays = [file.create_dataset("d", **options), zarr.create_array("a.zarr", **options)]
            arrays.append(zarr.create_array("shards.zarr", **options, shards=(30, 37, 24)))
            for array in arrays:
                array[:10], array[20:] = ATTENUATION[:10], ATTENUATION[20:]
            file.create_dataset("zeros", **options)[:] = 0
            layout = h5py.VirtualLayout(ATTENUATION.shape, "f4")
            layout[:] = h5py.VirtualSource(".", "d", ATTENUATION.shape)
            file.create_virtual_dataset("virtual", layout)
        for name in ["a.h5::/d", "a.h5::/virtual", "a.zarr", "shards.zarr"]:
            self.all_say(name, "warnings", "1 chunk(s) were never written or are missing")
        self.assertEqual(kalpha("calc v a.h5::/zeros -o z.npy")["warnings"], [])

    def test_a_contiguous_dataset_that_was_never_written(self):
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("d", ATTENUATION.shape, "f4")
        write_array("zeros.h5", 0 * ATTENUATION)
        self.assertIn("never written", str(kalpha("calc v a.h5 -o a.npy")["warnings"]))
        self.assertEqual(kalpha("calc v zeros.h5 -o z.npy")["warnings"], [])

    def test_a_file_whose_writer_has_not_closed_it(self):
        if os.fork() == 0:
            file = h5py.File("a.h5", "w", libver="latest")
            array = file.create_dataset("d", (0, 37, 24), ">f4", maxshape=(None, 37, 24), chunks=(1, 37, 24))
            file.swmr_mode = True
            array.resize(60, 0)
            array[:] = ATTENUATION
            array.flush()
            os._exit(0)
        os.wait()
        self.all_say("a.h5", "warnings", "was not closed by its writer")
        self.same(f"a.h5 {SCAN_FLAGS}", warning="still being written")
        self.refused("a.h5 --angles 0:180 --flats 60000", "--ignore air-level", "still being written")

    def test_virtual_datasets_with_a_gap(self):
        for frames in [60, 0]:
            write_numbered_virtual("a.h5", frames, 20)
            for part in range(3):
                write_array(f"part{part}.h5", ATTENUATION[20 * part :][:20])
            self.same(f"a.h5 {SCAN_FLAGS}")
            os.remove("part1.h5")
            self.all_say("a.h5", "error", "frames 20:40 from d in part1.h5")
        write_numbered_virtual("a.h5", 60, 20)
        os.rename("part2.h5", "part1.h5")
        self.all_say("a.h5", "error", "part2.h5")
        layout = h5py.VirtualLayout(ATTENUATION.shape, "f4")
        layout[:20] = layout[40:] = h5py.VirtualSource("part0.h5", "d", (20, 37, 24))
        with h5py.File("a.h5", "w") as file:
            file.create_virtual_dataset("d", layout)
        self.all_say("a.h5", "warnings", "has a gap")

    def test_an_unfinished_folder_under_any_name(self):
        exchange()
        kalpha("recon a.h5 --center 11.5 -o v")
        kalpha("recon a.h5 --center 12 -o v --force --shard 0/2")
        for name in ["v", "v/*.tif", "?/slice_*"]:
            self.all_say(name, "error", "not finished")


class Links(Case):
    def write_master(self, name, link, is_virtual):
        exchange(name, data=None if is_virtual else h5py.ExternalLink(link, "d"))
        if is_virtual:
            layout = h5py.VirtualLayout(VIEWS.shape, "u2")
            layout[:] = h5py.VirtualSource(link, "d", VIEWS.shape)
            with h5py.File(name, "a") as file:
                file.create_virtual_dataset("exchange/data", layout)

    def test_a_namesake_is_not_taken_but_hdf5s_variables_are_honoured(self):
        write_array("frames.h5", VIEWS[::-1])
        write_array("store/frames.h5", VIEWS)
        Path("masters").mkdir()
        for variable, is_virtual in [("HDF5_EXT_PREFIX", False), ("HDF5_VDS_PREFIX", True)]:
            for link in ["scan2/frames.h5", os.path.abspath("scan2/frames.h5")]:
                self.write_master("a.h5", link, is_virtual)
                self.refused("a.h5", "scan2/frames.h5", variable)
            self.write_master("masters/a.h5", "frames.h5", is_virtual)
            self.refused("masters/a.h5", "frames.h5", variable)
            for prefix in ["absent:store", "${ORIGIN}/../store"]:
                with mock.patch.dict(os.environ, {variable: prefix}):
                    self.same("masters/a.h5")

    def test_a_symbolic_link_to_a_scan_has_that_scans_frames(self):
        write_array("a/frames.h5", VIEWS)
        write_array("b/frames.h5", VIEWS[::-1])
        os.symlink("../a/a.h5", "b/link.h5")
        for is_virtual in [False, True]:
            self.write_master("a/a.h5", "frames.h5", is_virtual)
            self.same("b/link.h5")

    def test_a_file_is_not_replaced_while_its_folder_is_there(self):
        write_array("b/frames.h5", VIEWS[::-1])
        Path("scan2").mkdir()
        for is_virtual in [False, True]:
            self.write_master("b/a.h5", os.path.abspath("scan2/frames.h5"), is_virtual)
            self.refused("b/a.h5", "scan2/frames.h5")

    def test_frames_in_a_neighbouring_folder_move_with_the_scan(self):
        for is_virtual in [False, True]:
            write_array("exp/raw/frames.h5", VIEWS)
            Path("exp/proc").mkdir()
            self.write_master("exp/proc/a.h5", os.path.abspath("exp/raw/frames.h5"), is_virtual)
            os.renames("exp", "archive/exp")
            self.same("archive/exp/proc/a.h5", warning="exp/raw/frames.h5 is taken in its place")
            shutil.rmtree("archive")

    def test_raw_files_are_beside_their_holder_or_under_the_prefix(self):
        Path("a").mkdir()
        exchange("a/a.h5", data=None)
        with h5py.File("a/a.h5", "a") as file:
            file.create_dataset("exchange/data", VIEWS.shape, "u2", external=[("raw", 0, VIEWS.nbytes)])
        VIEWS.tofile("raw")
        self.refused("a/a.h5", "HDF5_EXTFILE_PREFIX")
        with mock.patch.dict(os.environ, HDF5_EXTFILE_PREFIX=os.getcwd()):
            self.same("a/a.h5")
        shutil.move("raw", "a")
        VIEWS[::-1].tofile("raw")
        self.same("a/a.h5")


if __name__ == "__main__":
    unittest.main()
