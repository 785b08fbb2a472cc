"""How often the checks stop a sound scan, and how often they name the fault of a faulty one.

Usage: check_survey.py KALPHA [COUNT] [FIRST_SEED]. It prints two tables for COUNT scans of each sort, which are 300 by default.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
from simulated_scans import FAULTS, SOUND, Scan, faulty_scan, line_integrals, sound_scan, write

# A faulty scan counts if its slices are further than this from those without the fault, after a blur of 1.5 pixels.
WRONG = 0.1


@dataclass(frozen=True)
class Outcome:
    seed: int
    kind: str
    checks: list[str]
    is_stopped: bool
    is_wrong: bool = False
    """Whether a fault has spoilt the slices."""
    is_truncated: bool = False
    """Whether the sample is wider than the view, in a scan that is otherwise sound."""

    @property
    def is_false_alarm(self) -> bool:
        """Whether a sound scan has a finding that is not true of it."""
        return any(check != "truncated" or not self.is_truncated for check in self.checks)

    @property
    def is_named(self) -> bool:
        return FAULTS[self.kind].check in self.checks


def reconstruct(
    program: str, scan: Scan, integrals: np.ndarray, *flags: str
) -> tuple[dict[str, Any], np.ndarray]:
    """Gives the command's JSON, and its volume, which is empty after a failure."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "scan.h5"), Path(folder, "volume.npy")
        write(scan, integrals, source)
        line = [program, "recon", str(source), *scan.flags(), *flags, "-o", str(target), "--json", "--quiet"]
        ended = subprocess.run([*line, "--device", "cpu"], capture_output=True, text=True, check=False)
        return json.loads(ended.stdout), np.load(target) if target.exists() else np.zeros(0)


def outcome_of(program: str, scan: Scan, integrals: np.ndarray, seed: int) -> tuple[list[str], bool]:
    """The checks that find something, and whether they stop the scan. Every second scan has its centre given."""
    center = (
        ["--center", str(scan.center - scan.cropped)]
        if seed // len(SOUND) % 2 and not scan.is_transposed
        else []
    )
    told, _ = reconstruct(program, scan, integrals, *center, "--size", "8")
    return [finding["check"] for finding in told["findings"]], "--ignore" in told.get("error", "")


def try_sound(program: str, seed: int) -> Outcome:
    kind, scan = sound_scan(seed)
    integrals = line_integrals(scan)
    reaches_edge = integrals[..., [0, -1]].max(axis=(0, 1)) > 0
    is_truncated = reaches_edge.all() if kind == "Wide scans" else reaches_edge.any()
    return Outcome(seed, kind, *outcome_of(program, scan, integrals, seed), is_truncated=bool(is_truncated))


def try_faulty(program: str, seed: int) -> Outcome:
    kind, faulty, sound = faulty_scan(seed)
    sound_integrals = line_integrals(sound)
    integrals = line_integrals(faulty) if faulty.tilt or faulty.shifts is not None else sound_integrals
    size = faulty.columns - 2 * faulty.cropped

    def blurred_slices(scan: Scan, integrals: np.ndarray) -> np.ndarray:
        center = (scan.rows - 1) / 2 if scan.is_transposed else scan.center - scan.cropped
        volume = reconstruct(
            program, scan, integrals, "--ignore", "all", "--center", str(center), "--size", str(size)
        )[1]
        inside = np.hypot(*(np.indices((size, size)) - (size - 1) / 2)) < 0.45 * size
        return np.asarray(gaussian_filter(volume, (0, 1.5, 1.5))[:, inside]) if volume.size else volume

    expected = blurred_slices(sound, sound_integrals)
    spoilt = blurred_slices(faulty, integrals)
    is_wrong = spoilt.shape != expected.shape or np.linalg.norm(spoilt - expected) > WRONG * np.linalg.norm(
        expected
    )
    return Outcome(seed, kind, *outcome_of(program, faulty, integrals, seed), is_wrong=bool(is_wrong))


def survey(program: str, scans: int, first_seed: int = 0) -> tuple[list[Outcome], list[Outcome]]:
    """The outcomes of so many sound scans, and of as many faulty ones whose slices are wrong."""
    with ProcessPoolExecutor() as pool:
        sound = list(pool.map(partial(try_sound, program), range(first_seed, first_seed + scans)))

        def spoilt() -> Iterator[Outcome]:
            for first in count(first_seed, len(FAULTS)):
                outcomes = pool.map(partial(try_faulty, program), range(first, first + len(FAULTS)))
                yield from (outcome for outcome in outcomes if outcome.is_wrong)

        return sound, list(islice(spoilt(), scans))


def print_tables(sound: list[Outcome], faulty: list[Outcome]) -> None:
    print("| Sound scans | Scans | Stopped | With a false warning |\n|---|---|---|---|")
    for kind in [*SOUND, "All"]:
        own = [outcome for outcome in sound if kind in (outcome.kind, "All")]
        stopped = sum(outcome.is_stopped for outcome in own)
        print(f"| {kind} | {len(own)} | {stopped} | {sum(outcome.is_false_alarm for outcome in own)} |")
    print("\n| Fault | Check | Scans | Found by that check | Stopped |\n|---|---|---|---|---|")
    for kind in [*FAULTS, "All"]:
        own = [outcome for outcome in faulty if kind in (outcome.kind, "All")]
        check = f"`{FAULTS[kind].check}`" if kind in FAULTS else ""
        named = sum(outcome.is_named for outcome in own)
        print(f"| {kind} | {check} | {len(own)} | {named} | {sum(outcome.is_stopped for outcome in own)} |")
    print()
    print(*(f"False alarm: {outcome}" for outcome in sound if outcome.is_false_alarm), sep="\n")
    print(*(f"Missed: {outcome}" for outcome in faulty if not outcome.is_named), sep="\n")


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[2:]]
    print_tables(*survey(sys.argv[1], *(numbers or [300])))
