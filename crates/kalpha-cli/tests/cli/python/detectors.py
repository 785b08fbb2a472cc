"""Writers that record a scan as detectors do, a piece at a time, and a command that runs beside them."""

import io
import json
import queue
import subprocess
import threading
from pathlib import Path

import h5py
import numpy as np
import tifffile
from common import KALPHA
from viewer_client import write_scan

PATIENCE = 60
"""The seconds after which a test gives up waiting. No test takes nearly so long."""


def recorded(shape=(90, 16, 64)):
    """The datasets of a finished scan, which is also left in `whole.h5`."""
    write_scan("whole.h5", shape)
    with h5py.File("whole.h5") as file:
        return {name: values[()] for name, values in file["exchange"].items()}


class Running:
    """A command that goes on while the test does."""

    def __init__(self, line):
        command = [KALPHA, *line.split(), "--json", "--threads", "2"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.results = self._lines_of(self.process.stdout)
        self.messages = self._lines_of(self.process.stderr)

    @staticmethod
    def _lines_of(stream):
        lines = queue.Queue()

        def read():
            with stream:
                for line in stream:
                    lines.put(line)
            lines.put("")

        threading.Thread(target=read, daemon=True).start()
        return lines

    def result(self):
        return json.loads(self.results.get(timeout=PATIENCE))

    def await_message(self, words):
        while words not in (line := self.messages.get(timeout=PATIENCE)):
            assert line, f"the command has ended without saying {words!r}"
        return line

    def end(self):
        """Waits for the exit status."""
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()


class SwmrWriter:
    """As areaDetector's plugin, with the angles added after the file has been closed, as tomoscan does."""

    def __init__(self, scan, name="live.h5"):
        self.scan = scan
        self.name = name
        self.file = h5py.File(name, "w", libver="latest")
        for part in ["data_white", "data_dark"]:
            self.file[f"exchange/{part}"] = scan[part]
        frame = scan["data"].shape[1:]
        self.views = self.file.create_dataset(
            "exchange/data", (0, *frame), "u2", maxshape=(None, *frame), chunks=(1, *frame)
        )
        self.file.swmr_mode = True
        self.written = 0

    def write_until(self, end):
        for number in range(self.written, end):
            # For a moment, the new frame reads as zeros.
            self.views.resize(number + 1, axis=0)
            self.views.flush()
            self.views[number] = self.scan["data"][number]
            self.views.flush()
        self.written = end

    def close(self, adds_angles=True):
        self.file.close()
        if adds_angles:
            with h5py.File(self.name, "r+") as file:
                file["exchange/theta"] = self.scan["theta"][: self.written]


def tiff_bytes(frame):
    stream = io.BytesIO()
    tifffile.imwrite(stream, frame)
    return stream.getvalue()


def write_references(scan, folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, part in [("flat", "data_white"), ("dark", "data_dark")]:
        for number, frame in enumerate(scan[part]):
            Path(folder, f"{name}_{number:04}.tif").write_bytes(tiff_bytes(frame))


def write_views(scan, folder, numbers):
    for number in numbers:
        Path(folder, f"view_{number:04}.tif").write_bytes(
            tiff_bytes(np.ascontiguousarray(scan["data"][number]))
        )
