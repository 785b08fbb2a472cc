"""Fast X-ray tomography on CPU, CUDA and OpenCL.

Projections are ``[view, row, column]`` and volumes ``[z, y, x]``. Angles are in radians, lengths in metres and
energies in keV; text with a unit, such as ``"50mm"``, serves too. An array comes back as the kind that went in.
"""

import importlib
from typing import TYPE_CHECKING

from ._kalpha import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from . import corrections as corrections
    from . import diffraction as diffraction
    from . import fft as fft
    from . import torch as torch
    from ._align import Alignment as Alignment
    from ._align import align as align
    from ._astra import from_astra as from_astra
    from ._batch import Outcome as Outcome
    from ._batch import reconstruct_all as reconstruct_all
    from ._batch import watch as watch
    from ._calc import calc as calc
    from ._center import Center as Center
    from ._center import find_center as find_center
    from ._center import sweep_center as sweep_center
    from ._center import sweep_lamino as sweep_lamino
    from ._devices import Device as Device
    from ._devices import DeviceInfo as DeviceInfo
    from ._devices import devices as devices
    from ._errors import ArgumentError as ArgumentError
    from ._errors import DeviceError as DeviceError
    from ._errors import Finding as Finding
    from ._errors import InputError as InputError
    from ._errors import KalphaError as KalphaError
    from ._errors import KalphaWarning as KalphaWarning
    from ._errors import OutOfMemoryError as OutOfMemoryError
    from ._errors import OutputError as OutputError
    from ._geometry import ConeBeam as ConeBeam
    from ._geometry import FanBeam as FanBeam
    from ._geometry import Geometry as Geometry
    from ._geometry import ParallelBeam as ParallelBeam
    from ._live import Live as Live
    from ._live import follow as follow
    from ._operators import Transpose as Transpose
    from ._plans import Projector as Projector
    from ._plans import ReconPlan as ReconPlan
    from ._plans import Solution as Solution
    from ._plans import project as project
    from ._programs import Kernel as Kernel
    from ._programs import Program as Program
    from ._progress import Progress as Progress
    from ._recon import Report as Report
    from ._recon import correct as correct
    from ._recon import reconstruct as reconstruct
    from ._scans import Scan as Scan
    from ._scans import info as info
    from ._scans import open_scan as open_scan
    from ._scans import read as read
    from ._stitch import Stitching as Stitching
    from ._stitch import reconstruct_stack as reconstruct_stack
    from ._stitch import stitch as stitch
    from ._view import Viewer as Viewer
    from ._view import view as view
else:
    # Names are loaded on first use, so that the `kalpha` command does not wait for NumPy.
    _MODULES = ("corrections", "diffraction", "fft", "torch")
    _HOMES = {
        name: module
        for module, names in {
            "_align": "Alignment align",
            "_astra": "from_astra",
            "_batch": "Outcome reconstruct_all watch",
            "_calc": "calc",
            "_center": "Center find_center sweep_center sweep_lamino",
            "_devices": "Device DeviceInfo devices",
            "_errors": "ArgumentError DeviceError Finding InputError KalphaError KalphaWarning "
            "OutOfMemoryError OutputError",
            "_geometry": "ConeBeam FanBeam Geometry ParallelBeam",
            "_live": "Live follow",
            "_operators": "Transpose",
            "_plans": "Projector ReconPlan Solution project",
            "_programs": "Kernel Program",
            "_progress": "Progress",
            "_recon": "Report correct reconstruct",
            "_scans": "Scan info open_scan read",
            "_stitch": "Stitching reconstruct_stack stitch",
            "_view": "Viewer view",
        }.items()
        for name in names.split()
    }
    __all__ = [*sorted(_HOMES)]  # noqa: PLE0604

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'kalpha' has no attribute {name!r}")
        module = importlib.import_module(f".{_HOMES[name]}", __name__)
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        # Tools fetch all that is listed, and `torch` needs PyTorch.
        return ["__version__", *__all__, *_MODULES[:-1]]
