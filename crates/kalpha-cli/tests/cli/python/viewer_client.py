"""What the tests of the viewer and of sweeps share: a small scan, and a client that talks to the viewer as its page does."""

import http.client
import json
import struct
import subprocess
from urllib.parse import urlsplit

import h5py
import numpy as np
from common import KALPHA


class Viewer:
    def __init__(self, line=""):
        command = [KALPHA, "view", *line.split(), "--json", "--quiet", "--no-open", "--until-input-ends"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = json.loads(self.process.stdout.readline())["url"]
        self.address = urlsplit(self.url)

    def close(self):
        self.process.communicate(timeout=20)
        assert self.process.returncode == 0

    def fetch(self, path, body=None, **headers):
        """Gives the status, the headers and the body."""
        connection = http.client.HTTPConnection(self.address.netloc)
        connection.request("GET" if body is None else "POST", path, body, headers)
        with connection.getresponse() as response:
            reply = response.status, response.headers, response.read()
        connection.close()
        return reply

    def ask(self, request, **details):
        """Gives the reply's JSON, with any array under `values`."""
        body = self.fetch(self.address.path + "api", json.dumps({"request": request, **details}))[2]
        [length] = struct.unpack_from("<I", body)
        reply = json.loads(body[4 : 4 + length])
        if "image" in reply:
            reply["values"] = np.frombuffer(body, "<f4", offset=4 + length).reshape(reply["image"]["shape"])
        elif len(body) > 4 + length:
            reply["values"] = np.frombuffer(body, "u1", offset=4 + length).reshape(reply["shape"])
        return reply

    def look(self, subject, kind, **target):
        return self.ask("look", subject=subject, target={"kind": kind, **target})

    def plane(self, subject, axis, place):
        reply = self.look(subject, "plane", axis=axis, place=place)
        assert "error" not in reply, (subject, reply)
        return reply["values"]


def subject(name, flags="", is_volume=False):
    """Each of the `flags` is written as `--key=word`, or as `--key` for a switch."""
    settings = dict(flag[2:].partition("=")[::2] for flag in flags.split())
    return {"inputs": [name], "is_volume": is_volume, "settings": settings}


def write_scan(name="a.h5", shape=(90, 40, 64), **options):
    """A cylinder with some balls in it, about an axis 2 columns off the middle, with one stripe."""
    views, rows, columns = shape
    angles = np.linspace(0, 360, views, endpoint=False)
    turns = np.radians(angles)[:, None, None]
    across = (np.arange(columns) - (columns + 3) / 2) / columns
    down = (np.arange(rows)[:, None] - rows / 2) / columns
    lengths = np.sqrt(np.maximum(0.35**2 - across**2, 0)) + np.zeros(shape)
    for x, y, z in [(0.2, 0, 0), (-0.1, 0.15, 0.1), (0, -0.2, -0.1)]:
        miss = np.hypot(across - x * np.cos(turns) - y * np.sin(turns), down - z)
        lengths += 3 * np.sqrt(np.maximum(0.08**2 - miss**2, 0))
    lengths[..., columns // 3] += 0.03
    with h5py.File(name, "w") as file:
        file.create_dataset("exchange/data", data=(100 + 9900 * np.exp(-lengths)).astype("u2"), **options)
        file["exchange/data_white"] = np.full((2, rows, columns), 10000, "u2")
        file["exchange/data_dark"] = np.full((2, rows, columns), 100, "u2")
        file["exchange/theta"] = angles
