"""Running the `kalpha` command in a process of its own, with the flags that some keywords stand for."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from . import _kalpha
from .__main__ import launcher
from ._arrays import Array, on_host
from ._errors import ArgumentError
from ._keywords import Budgets, in_radians, is_path, take
from ._parameters import FILE_KEYWORDS

UNITS_OF_NUMBERS = {"LENGTH": "m", "DEGREES": "rad", "DEGREES|auto": "rad", "ENERGY": "keV"}
"""The unit that a bare number has in Python, by the name that the command's help gives the value."""


def start(words: Sequence[str]) -> subprocess.Popen[str]:
    """Starts a subcommand that prints only JSON."""
    package_parent = os.path.dirname(os.path.dirname(__file__))
    search_path = os.pathsep.join(filter(None, [package_parent, os.environ.get("PYTHONPATH")]))
    # In a process group of its own, the command outlives the interruption of a notebook's cell.
    return subprocess.Popen(
        [*launcher(), "--json", "--quiet", *words],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": search_path},
        start_new_session=True,
        text=True,
    )


def with_values(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those keywords that ask for anything."""
    return {name: value for name, value in keywords.items() if value is not None and value is not False}


def flags_of(of_command: Mapping[str, Any], of_reconstruction: Mapping[str, Any], folder: str) -> list[str]:
    """The flags for the keywords of a command itself, and for those of `reconstruct`. Arrays are saved in `folder`."""
    given = with_values(of_reconstruction)
    if "angles" in given and not is_path(given["angles"]):
        given |= {
            "angles": np.degrees(in_radians(given["angles"], given.get("angle_unit"))),
            "angle_unit": "deg",
        }
    own = with_values({**of_command, **take(given, Budgets)})
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in own.items()
    ]
    return words + [flag for name, value in given.items() for flag in _flags(name, value, folder)]


def saved(values: Array, name: str, folder: str) -> str:
    path = os.path.join(folder, f"{name}.npy")
    is_on_host = isinstance(values, np.ndarray | Sequence)
    np.save(path, values if is_on_host else on_host(values, name, "float32"))
    return path


def _flags(name: str, value: Any, folder: str) -> list[str]:
    """The flags that say what one keyword does."""
    key = name.replace("_", "-")
    value_name = _kalpha.value_name_of(key)
    if value_name is None:
        raise ArgumentError(f"`{name}` is only for `reconstruct`. Leave it out")
    if not value_name:
        return [f"--{key}"]
    if isinstance(value, Mapping):
        return [f"--{key}={own}={number}" for own, number in value.items()]
    if is_path(value):
        word = os.fspath(value)
    elif isinstance(value, Real):
        word = f"{value}{UNITS_OF_NUMBERS.get(value_name, '')}"
    elif name in FILE_KEYWORDS:
        word = saved(value, name, folder)
    elif isinstance(value, slice):
        word = _part(value)
    else:
        word = (":" if value_name == "LOW:HIGH" else ",").join(map(_part, value))
    return [f"--{key}={word}"]


def _part(value: Any) -> str:
    if not isinstance(value, slice):
        return "" if value is None else str(value)
    return ":".join(map(_part, [value.start, value.stop] + [value.step] * (value.step not in (None, 1))))
