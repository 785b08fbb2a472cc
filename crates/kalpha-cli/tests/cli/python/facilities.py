"""One scan, written in many ways by the facilities' own libraries, must give one volume. Usage: facilities.py KALPHA."""

import os
import unittest
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import tifffile
from common import (
    ANGLES,
    DARKS,
    FLATS,
    KEYS,
    RANDOM,
    STACK,
    STACK_ANGLES,
    VIEWS,
    Case,
    corrected,
    exchange,
    frames,
    kalpha,
    of_transmission,
    recon,
    write_nxtomo,
)


class Hdf5(Case):
    def test_every_usual_filter_is_decoded_once_in_memory_or_through_scratch(self):
        blosc = [hdf5plugin.Blosc(name) for name in ["lz4", "zstd", "blosclz"]]
        bitshuffle = [hdf5plugin.Bitshuffle(cname=name) for name in ["lz4", "zstd"]]
        own = [{"compression": name, "shuffle": True} for name in ["gzip", "lzf"]]
        for options in [*own, *blosc, *bitshuffle, hdf5plugin.LZ4(), hdf5plugin.Zstd(), hdf5plugin.BZip2()]:
            exchange(data=None)
            with h5py.File("a.h5", "a") as file:
                file.create_dataset("exchange/data", data=VIEWS, chunks=(1, 37, 24), **options)
            self.assertIn("transpose", self.same("a.h5")["stage_seconds"])
        tall = np.tile(VIEWS, (1, 30, 1))
        exchange(data=None, data_white=np.tile(FLATS, (1, 30, 1)), data_dark=np.tile(DARKS, (1, 30, 1)))
        with h5py.File("a.h5", "a") as file:
            file.create_dataset("exchange/data", data=tall, chunks=(2, 1110, 24), **hdf5plugin.Bitshuffle())
        self.same("a.h5 --memory 3MB --rows 5:1100", np.tile(self.expected, (30, 1, 1))[5:1100])
        self.refused("a.h5 --memory 3MB --scratch absent", "--scratch")

    def test_an_unknown_filter_is_named(self):
        exchange(data=None)
        with h5py.File("a.h5", "a") as file:
            file.create_dataset("exchange/data", data=VIEWS, **hdf5plugin.Blosc2())
        self.refused("a.h5", "32026 (Blosc2)")

    def test_thousands_of_virtual_sources_moved_and_under_a_low_file_limit(self):
        Path("old/raw").mkdir(parents=True)
        layout = h5py.VirtualLayout(VIEWS.shape, "u2")
        for view, row in np.ndindex(60, 37):
            with h5py.File(f"old/raw/{view}-{row}.h5", "w") as file:
                file["line"] = VIEWS[view, row]
                layout[view, row] = h5py.VirtualSource(os.path.abspath(file.filename), "line", (24,))
        exchange("old/a.h5", data=None)
        with h5py.File("old/a.h5", "a") as file:
            file.create_virtual_dataset("exchange/data", layout)
        Path("old").rename("new")
        self.same("new/a.h5", warning="new/raw/0-0.h5 is taken in its place")
        Path("new/raw/41-3.h5").unlink()
        self.refused("new/a.h5", "frames 41:42", "41-3.h5")

    def test_virtual_sources_may_be_strided_nested_of_another_type_or_short(self):
        with h5py.File("b.h5", "w") as file:
            file.create_dataset("even", data=VIEWS[::2].astype(">i4"), compression="gzip")
            file["wide"] = np.repeat(VIEWS[1::2], 2, axis=2)
            inner = h5py.VirtualLayout((30, 37, 24), "u2")
            inner[:] = h5py.VirtualSource(".", "wide", (30, 37, 48))[:, :, ::2]
            file.create_virtual_dataset("odd", inner)
        layout = h5py.VirtualLayout(VIEWS.shape, "u2")
        layout[::2], layout[1::2] = (
            h5py.VirtualSource("b.h5", name, (30, 37, 24)) for name in ["even", "odd"]
        )
        exchange(data=None)
        with h5py.File("a.h5", "a") as file:
            file.create_virtual_dataset("exchange/data", layout)
        self.same("a.h5")
        with h5py.File("b.h5", "a") as file:
            del file["even"]
            file["even"] = VIEWS[:50:2]
        self.refused("a.h5", "even in b.h5", "its shape is only")

    def test_data_exchange_in_all_its_forms(self):
        exchange(data=VIEWS.transpose(1, 0, 2))
        with h5py.File("a.h5", "a") as file:
            file["exchange/data"].attrs["axes"] = "y:theta:x"
        self.same("a.h5")
        planned = {"rotation_start": 0, "rotation_step": [3.0], "num_angles": 60}
        exchange(
            theta=None, **{f"/process/acquisition/rotation/{key}": value for key, value in planned.items()}
        )
        self.same("a.h5")
        constants = {
            f"/process/acquisition/{n}_fields/{n}_field_value": v for n, v in [("flat", 1e4), ("dark", 100)]
        }
        exchange(data_white=0 * FLATS[:1], data_dark=None, **constants)
        self.same("a.h5", of_transmission((VIEWS - 100.0) / 9900), "the value 10000")
        kept = np.delete(np.arange(60), [7, 30])
        places = [b"/exchange/data_white"] * 4 + [b"/exchange/data"] * 58
        numbers = {"/defaults/NDArrayUniqueId": np.r_[1:5, kept + 5], "/defaults/HDF5FrameLocation": places}
        exchange(data=VIEWS[kept], **numbers)
        self.same("a.h5", of_transmission(corrected()[kept], ANGLES[kept]))
        self.assertIn("2, whose angles are left out", str(kalpha("info a.h5")["found"]))
        exchange(group="exchange2", **{"/exchange1/data": FLATS})
        self.refused("a.h5", "--entry: /exchange1, /exchange2")
        self.same("a.h5 --entry exchange2")

    def test_aborted_scans_and_wrong_levels(self):
        exchange(data=VIEWS[:58])
        self.refused("a.h5", "60 angles", "--views 0:58")
        self.same("a.h5 --views 0:58", of_transmission(corrected()[:58], ANGLES[:58]))
        np.save("cut.npy", corrected() * (np.arange(60) < 50)[:, None, None])
        self.refused("cut.npy --data attenuation --angles 0:180", "--views 0:50")
        self.refused("a.h5 --views 0:58 --data transmission", "If these are counts")
        exchange(data=VIEWS * 4)
        self.assertIn("brighter than the flats", str(recon("a.h5")[1]["warnings"]))
        exchange("b.h5")
        layout = h5py.VirtualLayout(VIEWS.shape, "u2")
        layout[:, :, :22] = h5py.VirtualSource("b.h5", "exchange/data", VIEWS.shape)[:, :, :22]
        exchange(data=None)
        with h5py.File("a.h5", "a") as file:
            file.create_virtual_dataset("exchange/data", layout, fillvalue=1000)
        self.assertIn("were repaired", str(recon("a.h5")[1]["warnings"]))

    def test_each_part_can_come_from_elsewhere(self):
        exchange(
            data_white=h5py.ExternalLink("gone.h5", "x"), data_dark=FLATS, theta=h5py.SoftLink("/nowhere")
        )
        self.refused("a.h5", "gone.h5", "--flats")
        frames("white/{}.tif", FLATS)
        np.save("darks.npy", DARKS)
        Path("angles.csv").write_bytes(
            "\ufeffAngle (deg)\r\n\r\n".encode()
            + "\r\n".join(f"{a:.1f}".replace(".", ",") for a in ANGLES).encode()
        )
        self.refused("a.h5 --flats white --darks darks.npy", "nowhere", "--angles")
        self.same("a.h5 --flats white --darks darks.npy --angles angles.csv")
        exchange("b.h5", **{"/all": STACK, "/keys": KEYS.astype("f8"), "/motor": STACK_ANGLES})
        self.same("b.h5::/all --keys b.h5::/keys --angles b.h5::/motor")
        self.refused("b.h5::/all --keys b.h5::/motor --angles 0:180", "image key 6", "--keys")
        self.same("b.h5 --views :-1:2", of_transmission(corrected()[:-1:2], ANGLES[:-1:2]))

    def test_nxtomo_entries_flips_and_return_views(self):
        write_nxtomo()
        self.same("a.nx")
        write_nxtomo(STACK[:, ::-1], entry="upside", flips=["ud"])
        write_nxtomo(STACK[:, :, ::-1], entry="mirrored", flips=["lr"])
        write_nxtomo(STACK[:, ::-1, ::-1], entry="turned", flips=["ud", "lr"])
        self.refused("a.nx", "has 4 scans", "--entry")
        for entry in ["upside", "mirrored", "turned"]:
            self.same(f"a.nx --entry {entry}")
        write_nxtomo(
            np.concatenate([STACK, FLATS[:3]]), np.r_[KEYS, 3, -1, -1], np.r_[STACK_ANGLES, 5, 90, 0]
        )
        self.same("a.nx --entry entry")
        with h5py.File("a.nx", "a") as file:
            del file["entry/instrument/detector/image_key_control"], file["entry/data/image_key_control"]
            file["mirrored/instrument/detector/x_flipped"] = True
            file["mirrored/instrument/detector/x_pixel_size"] = -1
            del file["mirrored/instrument/detector/transformations"]
            file.move("mirrored", "outer/inner")
        self.same("a.nx --entry entry")
        self.same("a.nx --entry entry --angles 0:180")
        self.assertIn("return views", str(kalpha("info a.nx --entry entry")["found"]))
        self.same("a.nx --entry outer", warning="x_pixel_size is `-1`, which makes no sense")

    def test_diamonds_older_layout_without_a_definition(self):
        exchange("frames.hdf", **{"/entry/instrument/detector/data": STACK})
        link = h5py.ExternalLink("/dls/i12/data/frames.hdf", "entry/instrument/detector/data")
        parts = {
            "instrument/pco/data": link,
            "instrument/image_key/image_key": KEYS,
            "pco/ss2_theta": STACK_ANGLES,
        }
        exchange("a.nxs", "entry1", data=None, data_white=None, data_dark=None, theta=None, **parts)
        self.same("a.nxs", warning="frames.hdf is taken in its place")
        self.assertIn("ss2_theta", str(kalpha("info a.nxs")["assumed"]))


class References(Case):
    def test_series_of_flats_are_interpolated(self):
        middle, last = (FLATS * np.linspace(0.9, 0.7, 24)).astype("u2"), FLATS // 3
        stack = np.concatenate([STACK[:27], middle, STACK[27:], last])
        write_nxtomo(
            stack,
            np.r_[KEYS[:27], [1] * 4, KEYS[27:], [1] * 4],
            np.r_[STACK_ANGLES[:27], [57] * 4, ANGLES[20:], [177] * 4],
        )

        def between(places, series):
            shares = [np.interp(np.arange(60), places, row) for row in np.eye(len(places))]
            return np.einsum("sv,syx->vyx", shares, [flats.mean(0) for flats in series])[None]

        expected = of_transmission(corrected(flats=between([-0.5, 19.5, 59.5], [FLATS, middle, last])))
        self.same("a.nx", expected)
        self.same("a.nx --pre v", expected)
        expected = of_transmission(corrected(flats=between([-0.5, 59.5], [FLATS, middle])))
        for marker in [
            {"/process/acquisition/flat_fields/flat_field_mode": "Both"},
            {"theta_white": [0] * 4 + [180] * 4},
        ]:
            exchange(data_white=np.concatenate([FLATS, middle]), **marker)
            self.same("a.h5", expected)

    def test_a_lit_dark_a_blank_flat_and_a_zinger_are_left_out(self):
        exchange(data_dark=np.concatenate([FLATS[:1], DARKS, FLATS[1:] // 9]))
        self.same("a.h5", warning="had the beam on")
        exchange(data_white=np.concatenate([DARKS[:1], FLATS]))
        self.same("a.h5", warning="far dimmer")
        extra = FLATS.mean(0, keepdims=True)
        extra[0, 5, 7] = 60000
        exchange(data_white=np.concatenate([FLATS, extra]))
        self.same("a.h5")

    def test_air_normalises_with_flats_or_without(self):
        views = VIEWS.copy()
        views[:, :, :4], views[:, :, -4:] = 9000, 8800
        views = views * np.linspace(1, 0.5, 60)[:, None, None]
        exchange(data=views)
        ratio = corrected(views)
        self.same(
            "a.h5 --air 4", of_transmission(ratio / ratio[:, :, np.r_[:4, 20:24]].mean(2, keepdims=True))
        )
        np.save("bare.npy", views)
        self.refused("bare.npy --angles 0:180", "--flats", "--air")
        self.same("bare.npy --angles 0:180 --air 0:3", of_transmission(views / views[:, :, :1]))
        self.assertIn("sample may reach", str(recon("bare.npy --angles 0:180 --air 3:6")[1]["warnings"]))


class Folders(Case):
    def test_the_usual_names(self):
        for site, (views, flats, darks) in enumerate([
            ("radios/image_{:05}.tif", "flats/image_{:05}.tif", "darks/image_{:05}.tif"),
            ("rock_0000_{:04}.tif", "rockbak_{:04}.tif", "rockdrk_{:04}.tif"),
            ("tomo_{}.TIFF", "flat_{}.tif", "dark_{}.tiff"),
            ("SAMPLE_T_{:04}.tif", "BG__BEFORE_{:02}.tif", "DF__BEFORE_{:02}.tif"),
            ("flatworm_{}.tif", "flatworm_white_{}.tif", "flatworm_dark_{}.tif"),
            ("a{:04}.edf", "ref{:04}_0000.edf.gz", "dark{}.edf"),
        ]):  # fmt: skip
            for pattern, stack in [(views, VIEWS), (flats, FLATS.astype("f4")), (darks, DARKS)]:
                frames(f"{site}/{pattern}", stack, first=1)
            self.refused(f"{site}", "has no angles", "--angles")
            np.savetxt(f"{site}/angles.txt", ANGLES)
            self.same(f"{site}")
        for inputs in ["0/radios", "2/tomo_*", " ".join(map(str, Path("2").glob("tomo_*")))]:
            self.same(inputs)

    def test_another_scans_flats_are_not_taken(self):
        frames("a/rock1_{:04}.tif", VIEWS)
        frames("a/rock2_flat_{}.tif", FLATS // 2)
        frames("a/flat_corrected/{}.tif", FLATS // 2)
        self.refused("a --angles 0:180", "no flat fields")
        frames("a/rock1_flat_{}.tif", FLATS)
        frames("a/dark_{}.tif", DARKS)
        self.same("a --angles 0:180")

    def test_an_esrf_folder(self):
        frames("s/s{:04}.edf", np.concatenate([VIEWS, FLATS]))
        frames("s/dark.edf", DARKS.mean(0, keepdims=True))
        frames("s/darkend0000.edf", DARKS.sum(0, keepdims=True, dtype="u4"))
        frames("s/refHST0000.edf", FLATS.mean(0, keepdims=True))
        frames("s/refHST0060.edf", FLATS.mean(0, keepdims=True))
        Path("s/s.info").write_text("TOMO_N=  60\nScanRange= 180\n")
        self.same("s")

    def test_gaps_and_strays_are_refused(self):
        frames("a/flat_{}.tif", FLATS)
        frames("a/dark_{}.tif", DARKS)
        frames("a/im_{}.tif", VIEWS)
        Path("a/im_17.tif").unlink()
        self.refused("a --angles 0:180", "between a/im_16.tif and a/im_18.tif", "--allow-gaps")
        self.same(
            "a --angles 0:180 --allow-gaps",
            of_transmission(np.delete(corrected(), 17, 0), np.delete(ANGLES, 17)),
            "gap",
        )
        frames("a/im_17.tif", VIEWS[:1, :5])
        self.refused("a --angles 0:180", "im_17.tif: has uint16 of shape [5, 24]")
        frames("a/other_{}.tif", VIEWS)
        self.refused("a --angles 0:180", "quoted glob")

    def test_stacks_of_every_kind(self):
        np.save("f.npy", FLATS)
        np.save("d.npy", DARKS)
        rest = "--flats f.npy --darks d.npy --angles 0:180"
        kinds = [{"imagej": True, "truncate": True}, {"truncate": True, "byteorder": ">"}, {"tile": (16, 16)}]
        kinds += [
            {"bigtiff": True, "byteorder": order, "compression": "zlib", "predictor": True} for order in "<>"
        ]
        for options in kinds:
            tifffile.imwrite("a.tif", VIEWS, **options)
            self.same(f"a.tif {rest}")
        for dtype in ["i2", "u4", "i4", "u8", "i8", "f4", "f8"]:
            frames(f"{dtype}/{{}}.tif", VIEWS.reshape(4, 15, 37, 24).astype(dtype), first=8, byteorder=">")
            self.same(f"{dtype} {rest}")

    def test_damage_never_crashes(self):
        tifffile.imwrite("a.tif", VIEWS[:6, :3], compression="zlib", photometric="minisblack")
        tifffile.imwrite("b.tif", VIEWS[:6, :3], imagej=True, truncate=True)
        write_nxtomo(STACK[:13, :2], KEYS[:13], STACK_ANGLES[:13] * 10, flips=["lr"])
        for name in ["a.tif", "b.tif", "a.nx"]:
            whole = np.frombuffer(Path(name).read_bytes(), "u1")
            for _ in range(60):
                damaged, places = whole.copy(), RANDOM.choice(np.flatnonzero(whole), 3)
                damaged[places] = RANDOM.integers(0, 256, 3)
                Path(f"bad{name}").write_bytes(damaged.tobytes())
                kalpha(f"recon bad{name} --air 2 --angles 0:180 --center 5 -o out.npy --force --memory 1GB")


if __name__ == "__main__":
    unittest.main()
