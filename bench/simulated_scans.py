"""Seeded scans of random samples, sound or with one fault, for `check_survey.py`.

Lengths are in pixels at the rotation axis. The line integrals are exact, since every sample is made of ellipsoids.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from scipy.ndimage import gaussian_filter

Random = np.random.Generator
DARK = 100
TALL = 1e4


@dataclass(frozen=True)
class Ellipsoid:
    middle: tuple[float, float, float]
    radii: tuple[float, float, float]
    turn: float
    value: float


@dataclass(frozen=True)
class Scan:
    """How a scan was really taken, and what its file says."""

    sample: list[Ellipsoid]
    degrees: np.ndarray
    rows: int
    columns: int
    center: float
    source: float = 0
    """The distance from the source to the axis. It is 0 in parallel beam."""
    is_cone: bool = False
    lamino: float = 0
    tilt: float = 0
    shifts: np.ndarray | None = None
    """How far each view is displaced, along the rows and along the columns."""
    peak: float = 1.5
    """The greatest line integral."""
    photons: float = 20000
    stripes: float = 0
    hardening: float = 0
    fringes: float = 0
    flicker: float = 0
    """How much the beam's profile changes from frame to frame."""
    flux: np.ndarray | float = 1
    stated_degrees: np.ndarray | None = None
    is_transposed: bool = False
    is_normalised: bool = False
    flats_with_sample: int = 0
    ceiling: int = 65535
    cropped: int = 0
    """The columns that are cut from each side."""

    def flags(self) -> list[str]:
        flags = ["--lamino", str(self.lamino)] if self.lamino else []
        if self.source:
            flags += ["--beam", "cone" if self.is_cone else "fan", "--pixel-size", "2mm"]
            flags += ["--source-axis", f"{self.source}mm", "--source-detector", f"{2 * self.source}mm"]
        return flags


def line_integrals(scan: Scan) -> np.ndarray:
    """Gives [view, row, column], with two rays through each pixel."""
    angle = np.radians(scan.degrees)[:, None, None]
    shifts = np.zeros((len(angle), 2)) if scan.shifts is None else scan.shifts
    down = (np.arange(scan.rows) - (scan.rows - 1) / 2)[:, None] - shifts[:, 0, None, None]
    along = (np.arange(2 * scan.columns) - 0.5) / 2 - scan.center - shifts[:, 1, None, None]
    tilt, climb = np.radians([scan.tilt, scan.lamino])
    off = along * np.cos(tilt) - down * np.sin(tilt)
    height = along * np.sin(tilt) + down * np.cos(tilt)
    # The parts of each vector are across the beam, along the level beam, and along the axis.
    point = [off, -height * np.sin(climb), height * np.cos(climb)]
    ray = [np.zeros(1), np.cos([climb]), np.sin([climb])]
    if scan.source:
        ray = [off / scan.source, ray[1], height / scan.source * scan.is_cone]
    length = np.sqrt(sum(part**2 for part in ray))
    point = [np.asarray(part, "f4") for part in point]
    ray = [np.asarray(part / length, "f4") for part in ray]

    total = np.zeros(off.shape, "f4")
    for body in scan.sample:
        cos, sin = (np.asarray(wave(angle - body.turn), "f4") for wave in (np.cos, np.sin))
        x, y, z = body.middle
        middle = [
            x * np.cos(body.turn) + y * np.sin(body.turn),
            y * np.cos(body.turn) - x * np.sin(body.turn),
            z,
        ]
        start = [point[0] * cos - point[1] * sin, point[0] * sin + point[1] * cos, point[2]]
        step = [ray[0] * cos - ray[1] * sin, ray[0] * sin + ray[1] * cos, ray[2]]
        start = [
            (part - float(at)) / float(radius)
            for part, at, radius in zip(start, middle, body.radii, strict=True)
        ]
        step = [part / float(radius) for part, radius in zip(step, body.radii, strict=True)]
        speed = sum(part * part for part in step)
        nearest = sum(one * other for one, other in zip(start, step, strict=True)) / speed
        miss = sum((one - nearest * other) ** 2 for one, other in zip(start, step, strict=True))
        total += 2 * body.value * np.sqrt(np.maximum(1 - miss, 0) / speed)
    integrals: np.ndarray = (total[..., ::2] + total[..., 1::2]) / 2
    return integrals


def write(scan: Scan, integrals: np.ndarray, path: Path) -> None:
    """Exposes the line integrals, and writes them as Data Exchange."""
    random = np.random.default_rng(len(scan.degrees))
    absorbed = np.maximum(integrals, 0) * scan.peak / integrals.max()
    soft = scan.hardening
    transmission = (1 - soft) * np.exp(-absorbed * (1 - soft)) + soft * np.exp(-absorbed * (2 + soft))
    if scan.fringes:
        transmission *= np.exp(
            scan.fringes * np.clip(gaussian_filter(absorbed, (0, 0, 1), (0, 0, 2)), -0.3, 0.3)
        )
    frame = transmission.shape[1:]
    place = np.linspace(-1, 1, scan.columns)
    gains = 1 + scan.stripes * random.normal(size=frame) * np.where(random.random(frame) < 0.05, 5, 1)

    def expose(shadows: np.ndarray) -> np.ndarray:
        wobble = random.normal(0, scan.flicker, (3, len(shadows), 1, 1))
        profile = (1 - 0.3 * place**2) * (1 + wobble[0] + wobble[1] * place + wobble[2] * np.cos(7 * place))
        mean = scan.photons * profile * shadows
        counts = DARK + mean + np.sqrt(mean) * random.standard_normal(mean.shape, "f4")
        return np.asarray(np.clip(counts.round(), 0, scan.ceiling), "u2")

    views = expose(transmission * gains * np.reshape(scan.flux, (-1, 1, 1)))
    flats = expose(
        np.array([transmission[0] if flat < scan.flats_with_sample else np.ones(frame) for flat in range(8)])
    )
    darks = np.full((2, *frame), DARK * (not scan.is_normalised), "u2")
    if scan.is_normalised:
        views = ((views - DARK) / (flats.mean(0) - DARK)).astype("f4")
    with h5py.File(path, "w") as file:
        for name, frames in {"data": views, "data_white": flats, "data_dark": darks}.items():
            kept = frames[..., scan.cropped : scan.columns - scan.cropped]
            file[f"exchange/{name}"] = kept.transpose(0, 2, 1) if scan.is_transposed else kept
        file["exchange/theta"] = scan.degrees if scan.stated_degrees is None else scan.stated_degrees


def grains(random: Random, radius: float, height: float, count: int = 12) -> list[Ellipsoid]:
    """A body with pores, grains and plates in it, all within `radius` of the axis."""
    x, y = random.uniform(-0.1, 0.1, 2) * radius
    radii = (0.85 * radius, random.uniform(0.55, 0.85) * radius, TALL if height < 8 else 0.42 * height)
    sample = [Ellipsoid((x, y, 0), radii, random.uniform(0, np.pi), 1)]
    for _ in range(count):
        away = 0.6 * radius * np.sqrt(random.random())
        direction, turn = random.uniform(0, 2 * np.pi, 2)
        long, short = random.uniform([0.05, 0.02], [0.25, 0.12]) * radius
        middle = (away * np.cos(direction), away * np.sin(direction), random.uniform(-0.3, 0.3) * height)
        tall = max(random.uniform(0.08, 0.2) * height, 4)
        sample.append(Ellipsoid(middle, (long, short, tall), turn, random.choice([-0.8, 1, 3])))
    return sample


def lattice(random: Random, radius: float) -> list[Ellipsoid]:
    """Equal rods on a square or a hexagonal grid, which look the same after a part of a turn."""
    spacing = radius / random.uniform(2.2, 3.6)
    slant = random.choice([np.pi / 2, np.pi / 3])
    middle = random.choice([0, 0.05 * radius])
    nodes = [spacing * (i + j * np.exp(1j * slant)) for i in range(-5, 6) for j in range(-5, 6)]
    rod = (0.25 * spacing, 0.25 * spacing, TALL)
    return [Ellipsoid((at.real + middle, at.imag, 0), rod, 0, 1) for at in nodes if abs(at) < 0.8 * radius]


def symmetric(random: Random, radius: float) -> list[Ellipsoid]:
    """A rod, a tube or an elliptic tube, on the axis or beside it."""
    middle = (random.choice([0, 0.01, 0.2]) * radius, 0, 0)
    long = 0.75 * radius
    short = random.choice([1, 1, 0.6]) * long
    bore = random.choice([0.01, 0.5, 0.9])
    return [
        Ellipsoid(middle, (long, short, TALL), 1, 1),
        Ellipsoid(middle, (bore * long, bore * short, TALL), 1, -1),
    ]


def turning(random: Random, views: int, span: float) -> np.ndarray:
    first = random.choice([0, 0, -90, 37])
    angles: np.ndarray = first + np.linspace(0, span, views, endpoint=bool(random.integers(2)))
    return angles


def ordinary(random: Random, geometry: str, has_frames: bool = False) -> Scan:
    """A sound scan in a geometry. Unless it `has_frames`, a parallel beam or a fan has only three rows."""
    has_frames = has_frames or geometry in ("cone", "laminography")
    columns = int(random.integers(80, 112) if has_frames else random.integers(128, 400))
    rows = int(random.integers(48, 72)) if has_frames else 3
    source = round(columns * random.uniform(1.5, 5)) if geometry in ("fan", "short fan", "cone") else 0
    short = 182 + 2 * np.degrees(np.arctan(columns / 2 / source)) if source else 0
    span = {"half turn": 180, "short fan": short}.get(geometry, 360)
    views = int(random.integers(90, 130) if has_frames else random.integers(160, 360))
    center = round((columns - 1) / 2 + columns * random.uniform(-0.02, 0.02), 2)
    radius = columns * random.uniform(0.3, 0.44)
    is_laminar = geometry == "laminography"
    return Scan(
        grains(random, radius, rows / 3 if is_laminar else rows, 7 if has_frames else 12),
        turning(random, views, span),
        rows,
        columns,
        center,
        source,
        is_cone=geometry == "cone",
        lamino=round(random.uniform(20, 40)) if is_laminar else 0,
        peak=random.uniform(0.5, 2.5),
        photons=10 ** random.uniform(3.3, 4.5),
        stripes=random.uniform(0, 0.004),
        hardening=random.uniform(0, 0.15),
        flicker=random.uniform(0, 0.002),
    )


def scaled(sample: list[Ellipsoid], factor: float) -> list[Ellipsoid]:
    def wider(sides: tuple[float, float, float]) -> tuple[float, float, float]:
        return factor * sides[0], factor * sides[1], sides[2]

    return [replace(body, middle=wider(body.middle), radii=wider(body.radii)) for body in sample]


def local(random: Random, scan: Scan) -> Scan:
    factor = random.uniform(1.6, 4)
    inner = grains(random, 0.5 * scan.columns, scan.rows, 6)[1:]
    return replace(scan, sample=scaled(scan.sample, factor) + inner)


def wide(random: Random, scan: Scan) -> Scan:
    share = random.uniform(0.08, 0.4)
    center = round(scan.columns * random.choice([share, 1 - share]), 2)
    degrees = turning(random, len(scan.degrees), 360)
    return replace(scan, sample=scaled(scan.sample, 2 * (1 - share)), center=center, degrees=degrees)


def few_views(random: Random, scan: Scan) -> Scan:
    return replace(scan, degrees=scan.degrees[:: len(scan.degrees) // int(random.integers(12, 45))])


def uneven(random: Random, scan: Scan) -> Scan:
    """Golden angles, interlaced turns, a missing wedge, or two exposures at each angle."""
    degrees = scan.degrees
    choices = [
        np.arange(len(degrees)) * 137.508 % 360,
        np.concatenate([degrees[first::4] for first in range(4)]),
        degrees[: int(len(degrees) * random.uniform(0.6, 0.85))],
        degrees[::2].repeat(2),
    ]
    return replace(scan, degrees=choices[random.integers(4)])


Change = Callable[[Random, Scan], Scan]
GEOMETRIES = ["half turn", "half turn", "full turn", "fan", "short fan", "cone", "laminography"]
PLANAR = GEOMETRIES[:5]

# Each kind of sound scan: its geometries, and what is done to an ordinary scan.
SOUND: dict[str, tuple[list[str], Change]] = {
    "Noise": (GEOMETRIES, lambda random, scan: replace(scan, photons=10 ** random.uniform(1.7, 2.7), peak=1)),
    "Stripes": (
        GEOMETRIES,
        lambda random, scan: replace(scan, stripes=random.uniform(0.01, 0.03), flicker=0.008),
    ),
    "Hardening": (GEOMETRIES, lambda random, scan: replace(scan, hardening=random.uniform(0.4, 0.7), peak=4)),
    "Fringes": (PLANAR, lambda random, scan: replace(scan, fringes=random.uniform(10, 60), peak=0.2)),
    "Local scans": (GEOMETRIES, local),
    "Lattices": (
        PLANAR,
        lambda random, scan: replace(scan, sample=lattice(random, 0.45 * scan.columns), hardening=0.3),
    ),
    "Symmetric samples": (
        GEOMETRIES[:6],
        lambda random, scan: replace(scan, sample=symmetric(random, 0.45 * scan.columns)),
    ),
    "Few views": (GEOMETRIES, few_views),
    "Wide scans": (["full turn", "fan", "cone"], wide),
    "Uneven angles": (PLANAR, uneven),
}


def stated_span(factors: Callable[[Random], float]) -> Change:
    def change(random: Random, scan: Scan) -> Scan:
        first = scan.degrees[0]
        return replace(scan, stated_degrees=first + factors(random) * (scan.degrees - first))

    return change


def stopped_early(random: Random, scan: Scan) -> Scan:
    """The views of part of the turn, with the angles of all of it."""
    first = scan.degrees[0]
    taken = first + random.uniform(0.6, 0.9) * (scan.degrees - first)
    return replace(scan, degrees=taken, stated_degrees=scan.degrees)


def bad_readback(random: Random, scan: Scan) -> Scan:
    """Angles that are renewed only now and then, or whose last ones were never written."""
    views = np.arange(len(scan.degrees))
    lag = int(random.integers(8, 25))
    unwritten = scan.degrees * (views < len(views) * random.uniform(0.75, 0.93))
    return replace(scan, stated_degrees=scan.degrees[views // lag * lag] if random.integers(2) else unwritten)


def moved(random: Random, scan: Scan) -> Scan:
    """Jitter, a jump or a drift across the axis."""
    time = np.linspace(0, 1, len(scan.degrees))
    paths = [
        random.normal(0, random.uniform(1.5, 5), len(time)),
        random.uniform(4, 12) * (time > random.uniform(0.3, 0.7)),
        random.uniform(8, 20) * time**2,
    ]
    path = paths[random.integers(3)]
    # A constant only moves the axis, and a sinusoid the whole sample.
    circle = np.c_[np.ones(len(time)), np.cos(np.radians(scan.degrees)), np.sin(np.radians(scan.degrees))]
    return replace(scan, shifts=np.c_[np.zeros(len(time)), path - circle @ np.linalg.lstsq(circle, path)[0]])


def fading(random: Random, scan: Scan) -> Scan:
    return replace(scan, flux=np.linspace(1, random.uniform(0.2, 0.5), len(scan.degrees)))


@dataclass(frozen=True)
class Fault:
    check: str
    """The check that should find it."""
    geometries: list[str]
    change: Change
    has_frames: bool = False


FAULTS = {
    "Span doubled or halved": Fault(
        "angles", GEOMETRIES, stated_span(lambda random: random.choice([0.5, 2]))
    ),
    "Span off by 10 to 40%": Fault(
        "angles",
        GEOMETRIES[:6],
        stated_span(lambda random: random.uniform(1.1, 1.4) ** random.choice([-1, 1])),
    ),
    "Scan stopped early": Fault("angles", GEOMETRIES[:6], stopped_early),
    "Angles in another unit": Fault(
        "angles", PLANAR, stated_span(lambda random: random.choice([10, 60, 1000]))
    ),
    "Angles repeated or unwritten": Fault("angles", GEOMETRIES[:6], bad_readback),
    "Other sense of rotation": Fault(
        "rotation-sense",
        ["fan", "short fan", "cone"],
        lambda _, scan: replace(scan, stated_degrees=-scan.degrees),
    ),
    "Axis along the rows": Fault(
        "axis-direction",
        ["half turn", "full turn", "cone"],
        lambda _, scan: replace(scan, is_transposed=True),
        True,
    ),
    "Tilted axis": Fault(
        "tilt",
        ["half turn", "full turn", "cone"],
        lambda random, scan: replace(scan, tilt=random.uniform(3, 8) * random.choice([-1, 1])),
        True,
    ),
    "Jitter, jump or drift": Fault("motion", GEOMETRIES[:6], moved),
    "Sample in all flats": Fault("flats", GEOMETRIES, lambda _, scan: replace(scan, flats_with_sample=8)),
    "Views normalised already": Fault(
        "air-level", GEOMETRIES, lambda _, scan: replace(scan, is_normalised=True)
    ),
    "Beam that fades": Fault(
        "beam-drift", GEOMETRIES, lambda random, scan: fading(random, replace(scan, peak=0.15))
    ),
    "Saturated flats": Fault(
        "saturation",
        GEOMETRIES,
        lambda random, scan: replace(scan, ceiling=4095, photons=random.uniform(5000, 9000)),
    ),
    "Sample wider than the view": Fault(
        "truncated",
        GEOMETRIES[:6],
        lambda random, scan: replace(scan, cropped=int(scan.columns * random.uniform(0.25, 0.35))),
    ),
}


def sound_scan(seed: int) -> tuple[str, Scan]:
    """Gives the kind of a sound scan, and the scan."""
    random = np.random.default_rng([0, seed])
    kind = list(SOUND)[seed % len(SOUND)]
    geometries, change = SOUND[kind]
    return kind, change(random, ordinary(random, random.choice(geometries)))


def faulty_scan(seed: int) -> tuple[str, Scan, Scan]:
    """Gives the kind of a fault, a scan that has it, and the same scan without it."""
    random = np.random.default_rng([1, seed])
    kind = list(FAULTS)[seed % len(FAULTS)]
    fault = FAULTS[kind]
    scan = ordinary(random, random.choice(fault.geometries), fault.has_frames)
    # A quarter of the scans with wrong angles are also local or wide, which leaves less to go by.
    if fault.check in ("angles", "rotation-sense", "motion") and not scan.lamino and random.random() < 0.25:
        scan = (
            wide(random, scan) if np.ptp(scan.degrees) > 350 and random.integers(2) else local(random, scan)
        )
    faulty = fault.change(random, scan)
    return kind, faulty, replace(scan, degrees=faulty.degrees, peak=faulty.peak)
