"""Streams arrays of every type and shape through `kalpha calc`."""

import json
import subprocess
import sys

import h5py
import numpy as np
import tifffile


def calc(*arguments, output="out.npy"):
    command = [sys.argv[1], "calc", *arguments, "-o", output, "--force", "--json"]
    summary = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return summary.get("error") or " ".join(summary["warnings"])


def saved(name, values):
    np.save(name, values)
    return f"{name}.npy"


random = np.random.default_rng(1)
values = random.integers(0, 127, (5, 3, 7))
names = [
    saved(dtype, values.astype(f">{dtype}"))
    for dtype in ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4"]
]
assert calc(" + ".join(f"in{number}_px" for number in range(9)), *names) == ""
assert np.array_equal(np.load("out.npy"), 9 * values)

assert "float64" in calc("v", saved("double", values / 3))
assert "2^24" in calc("v", saved("large", values + 2**24))
assert "does not use in_1" in calc("v", *names[:2])
assert "105 result(s) are NaN" in calc("sqrt(-1 - v)", names[0])
assert "complex" in calc("sqrt(v)", saved("complex", values * 1j))
assert "no frames" in calc("v", saved("empty", values[:0]))

for shape in [(7,), (3, 7), (1, 3, 7), (2, 4, 3, 7)]:
    stack = random.random(shape, "f4")
    single = random.random(shape[-2:], "f4")
    assert calc("v - in_1_px + frame", saved("single", single), saved("stack", stack)) == ""
    frames = np.arange(stack.size // single.size, dtype="f4").reshape(shape[:-2] + (1,) * single.ndim)
    assert np.array_equal(np.load("out.npy"), single - stack + frames)

# Several batches, the last one short, from compressed chunks that are deeper than a frame.
stack = random.integers(0, 60000, (43, 200, 300)).astype("u2")
with h5py.File("long.h5", "w") as file:
    file.create_dataset("frames", data=stack, chunks=(2, 50, 300), compression="gzip", compression_opts=1)
tifffile.imwrite("flat.tif", stack[0])
line = "v - IMG_VAL(sizeX - 1 - x, y, in_1) + frame"
assert calc(line, "long.h5", "flat.tif", "--memory=12MiB", output="out.h5") == ""
with h5py.File("out.h5") as file:
    assert np.array_equal(file["/entry/data/data"], stack + np.arange(43)[:, None, None] - stack[0, :, ::-1])
    assert json.loads(file["/entry/process/settings/data"][()])["line"]["text"] == line
assert "frame 41, at pixel x=0, y=0" in calc("in_0[px_index - frame / 41]", "long.h5", "--memory=12MiB")
