"""Writes counts as each laboratory scanner would. Nothing here has been compared with a vendor's own projections."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tifffile


@dataclass(frozen=True)
class Scan:
    """Lengths are in millimetres. A full turn ends with a frame that repeats its first."""

    counts: np.ndarray
    step: float
    is_full_turn: bool = True
    source_axis: float = 210.66
    source_detector: float = 553.74
    pixel: float = 0.8
    white: float = 60000
    central_column: float | None = None

    @property
    def voxel(self):
        return self.pixel * self.source_axis / self.source_detector

    @property
    def views(self):
        return len(self.counts) - self.is_full_turn

    @property
    def middle(self):
        return (np.array(self.counts.shape[1:]) - 1) / 2

    @property
    def central(self):
        return self.middle[1] if self.central_column is None else self.central_column

    def backwards(self):
        return replace(self, counts=self.counts[::-1])


def write_ini(path, sections, changes):
    """A change of None leaves its key out. One for a key that is not there goes into the first section."""
    known = {key for keys in sections.values() for key in keys}
    sections[next(iter(sections))] |= {key: value for key, value in changes.items() if key not in known}
    lines = []
    for title, keys in sections.items():
        values = {key: changes.get(key, value) for key, value in keys.items()}
        lines += [f"[{title}]", *(f"{key}={value}" for key, value in values.items() if value is not None)]
    Path(path).write_text("\n".join(lines) + "\n", newline="\r\n")
    return str(path)


def write_frames(folder, pattern, frames, first):
    Path(folder).mkdir(exist_ok=True)
    for number, frame in enumerate(frames, first):
        tifffile.imwrite(Path(folder, pattern.format(number)), frame)


def nikon(scan, folder, **changes):
    write_frames(folder, "nut_{:04}.tif", scan.counts, 1)
    keys = {
        "Name": "nut",
        "InputSeparator": "_",
        "SrcToObject": scan.source_axis,
        "SrcToDetector": scan.source_detector,
        "DetectorPixelsX": scan.counts.shape[2],
        "DetectorPixelsY": scan.counts.shape[1],
        "DetectorPixelSizeX": scan.pixel,
        "DetectorPixelSizeY": scan.pixel,
        "DetectorOffsetX": (scan.middle[1] - scan.central) * scan.pixel,
        "Projections": scan.views,
        "InitialAngle": 0.0,
        "AngularStep": scan.step,
        "WhiteLevel": scan.white,
        "Units": "mm",
    }
    return write_ini(Path(folder, "nut.xtekct"), {"XTekCT": keys, "Xrays": {"XraykV": 40}}, changes)


def bruker(scan, folder, **changes):
    write_frames(folder, "nut~00{:08}.tif", scan.counts, 0)
    write_frames(folder, "nut~00arc.tif", scan.counts[:1, ::2, ::2], 0)
    keys = {
        "Filename Prefix": "nut~00",
        "Filename Index Length": 8,
        "Number Of Files": f"{len(scan.counts):5}",
        "Number Of Rows": scan.counts.shape[1],
        "Number Of Columns": scan.counts.shape[2],
        "Optical Axis (line)": scan.middle[0],
        "Object to Source (mm)": scan.source_axis,
        "Camera to Source (mm)": scan.source_detector,
        "Image Pixel Size (um)": 1e3 * scan.voxel,
        "Reference Intensity": scan.white,
        "Rotation Step (deg)": scan.step,
        "Use 360 Rotation": "YES" if scan.is_full_turn else "NO",
        "Flat Field Correction": "ON",
        "Scanning Trajectory": "ROUND",
    }
    sections = {"Acquisition": keys, "System": {"Scanner": "SkyScan2214"}}
    return write_ini(Path(folder, "nut~00.log"), sections, changes)


def waygate(scan, folder, **changes):
    write_frames(folder, "nut{:05}.tif", scan.counts, 1)
    sections = {
        "Geometry": {
            "FDD": scan.source_detector,
            "FOD": scan.source_axis,
            "VoxelSizeX": scan.voxel,
            "CalibValue": 0,
            "cx": scan.central,
            "cy": scan.middle[0],
        },
        "CT": {"NumberImages": scan.views, "RotationSector": scan.views * scan.step},
        "Image": {"DimX": scan.counts.shape[2], "DimY": scan.counts.shape[1], "FreeRay": scan.white},
        "Helixscan": {"Active": 0},
    }
    return write_ini(Path(folder, "nut.pca"), sections, changes)


def uneven_beam(scan):
    """The gain of each pixel, from 0.8 to 1."""
    return np.random.default_rng(0).uniform(0.8, 1, scan.counts.shape[1:])


def tescan(scan, folder, **changes):
    gain = uneven_beam(scan)
    write_frames(folder, "scan_{:06}.tif", np.round(100 + gain * scan.counts).astype("u2"), 0)
    write_frames(folder, "io{:06}.tif", [np.round(100 + gain * scan.white).astype("u2")] * 2, 0)
    write_frames(folder, "di{:06}.tif", [np.full(gain.shape, 100, "u2")], 0)
    sections = {
        "CT-parameters IN": {
            "SOD": scan.source_axis,
            "SDD": scan.source_detector,
            "Voxel size": scan.voxel,
            "HC": scan.central,
            "VC": scan.middle[0],
            "COR": scan.central,
        },
        "Acquisition settings": {
            "total projections": len(scan.counts),
            "CT start angle": 0,
            "CT stop angle": (len(scan.counts) - 1) * scan.step,
        },
        "Camera settings": {"Rows": gain.shape[0], "Columns": gain.shape[1]},
    }
    quoted = {title: {key: f' "{value}"' for key, value in keys.items()} for title, keys in sections.items()}
    return write_ini(Path(folder, "Acquisition settings XRE.txt"), quoted, changes)


def zeiss(scan, folder, **changes):
    """The frames are moved by a few whole pixels, which the file's shifts undo."""
    count, rows, columns = scan.counts.shape
    moves = np.random.default_rng(1).integers(-2, 3, (count, 2))
    padded = np.pad(scan.counts, ((0, 0), (2, 2), (2, 2)), "edge")
    gain = uneven_beam(scan)
    streams = {
        "ImageInfo/NoOfImages": np.uint32(count),
        "ImageInfo/ImagesTaken": np.uint32(count),
        "ImageInfo/ImageHeight": np.uint32(rows),
        "ImageInfo/ImageWidth": np.uint32(columns),
        "ImageInfo/DataType": np.uint32(5),
        "ImageInfo/XrayGeometry": np.uint32(1),
        "ImageInfo/AcquisitionMode": np.uint32(0),
        "ImageInfo/PixelSize": np.float32(1e3 * scan.voxel),
        "ImageInfo/Angles": np.float32(scan.step * np.arange(count)),
        "ImageInfo/StoRADistance": np.full(count, -scan.source_axis, "f4"),
        "ImageInfo/DtoRADistance": np.full(count, scan.source_detector - scan.source_axis, "f4"),
        "Alignment/Y-Shifts": np.float32(moves[:, 0]),
        "Alignment/X-Shifts": np.float32(moves[:, 1]),
        "ReferenceData/DataType": np.uint32(10),
        "ReferenceData/Image": np.float32(gain * scan.white),
    }
    for number, (frame, (down, across)) in enumerate(zip(padded, moves, strict=True), 1):
        moved = frame[2 + down :, 2 + across :][:rows, :columns]
        streams[f"ImageData{(number + 99) // 100}/Image{number}"] = np.round(gain * moved).astype("u2")
    Path(folder).mkdir(exist_ok=True)
    path = Path(folder, "nut.txrm")
    kept = {name: value.tobytes() for name, value in (streams | changes).items() if value is not None}
    path.write_bytes(compound_file(kept))
    return str(path)


SECTOR = 4096
END_OF_CHAIN = 0xFFFFFFFE
NOTHING = 0xFFFFFFFF


def compound_file(streams):
    """A Microsoft compound file of version 4. Each stream is `storage/name`, and is padded so that none is a mini stream."""
    table = []
    sectors = bytearray()

    def store(data):
        first = len(table)
        count = -(-len(data) // SECTOR)
        table.extend([*range(first + 1, first + count), END_OF_CHAIN])
        sectors.extend(data.ljust(count * SECTOR, b"\0"))
        return first

    entries = [None]

    def entry(name, kind, siblings=(NOTHING, NOTHING), child=NOTHING, start=0, size=0):
        title = name.encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", title, len(title) + 2, kind, 1, *siblings, child, start, size)

    def add_tree(items):
        """Adds the entries of one storage as a balanced tree, and gives the number of its top."""
        if not items:
            return NOTHING
        items = sorted(items, key=lambda item: (len(item[0]), item[0].upper()))
        name, content = items[len(items) // 2]
        siblings = add_tree(items[: len(items) // 2]), add_tree(items[len(items) // 2 + 1 :])
        if isinstance(content, dict):
            entries.append(entry(name, 1, siblings, add_tree(list(content.items()))))
        else:
            padded = content.ljust(SECTOR, b"\0")
            entries.append(entry(name, 2, siblings, start=store(padded), size=len(padded)))
        return len(entries) - 1

    storages = {}
    for path, data in streams.items():
        storage, name = path.split("/")
        storages.setdefault(storage, {})[name] = data
    entries[0] = entry("Root Entry", 5, child=add_tree(list(storages.items())), start=END_OF_CHAIN)
    unused = struct.pack("<68x3I48x", NOTHING, NOTHING, NOTHING)
    directory = b"".join(entries) + unused * (-len(entries) % 32)
    first_of_directory = store(directory)
    of_table = list(range(len(table), len(table) + -(-len(table) // 1023)))
    table += [0xFFFFFFFD] * len(of_table)
    sectors.extend(np.array(table, "<u4").tobytes().ljust(len(of_table) * SECTOR, b"\xff"))
    header = struct.pack("<8s16x5H6x", bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 4, 0xFFFE, 12, 6)
    counts = [
        len(directory) // SECTOR,
        len(of_table),
        first_of_directory,
        0,
        SECTOR,
        END_OF_CHAIN,
        0,
        END_OF_CHAIN,
        0,
    ]
    header += struct.pack("<118I", *counts, *of_table, *[NOTHING] * (109 - len(of_table)))
    return header.ljust(SECTOR, b"\0") + sectors


WRITERS = [nikon, bruker, waygate, tescan, zeiss]
