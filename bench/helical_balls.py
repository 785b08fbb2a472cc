"""Exact views of a long rod with balls in it, on a helix, and how well a volume shows them.

As a script, it prints how well `kalpha recon --feed` does. Usage: helical_balls.py KALPHA [DEVICE]
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
ROD_VALUE = 0.01
BALL_VALUE = 0.01
# The x of the rod's middle, as a share of the columns.
ROD_X = 0.02


@dataclass(frozen=True)
class Helix:
    """Lengths are in pixels at the axis, each of which is 1 mm. The path passes z = 0 midway."""

    feed: float
    rows: int = 64
    columns: int = 128
    travel: float = 160
    views_in_turn: int = 240
    source: float | None = 400
    """None is parallel beam."""
    sense: int = 1
    center: float | None = None
    has_balls: bool = True

    def angles(self) -> Floats:
        count = round(self.views_in_turn * self.travel / abs(self.feed)) + 1
        return np.asarray(self.sense * 2 * np.pi * np.arange(count) / self.views_in_turn + 0.3)

    def flags(self) -> str:
        first, last = np.degrees(self.angles()[[0, -1]])
        flags = f"--data attenuation --angles={first}:{last}:inclusive --feed={self.feed}mm"
        if self.source is None:
            return f"{flags} --pixel-size 1mm"
        return f"{flags} --beam cone --source-axis {self.source}mm --source-detector {2 * self.source}mm --pixel-size 2mm"

    def rod_radius(self) -> float:
        return 0.42 * self.columns

    def balls(self) -> Floats:
        """The x, y, z and radius of each ball. They lie on a spiral, and leave the rod's axis free."""
        steps = np.arange(6 * self.has_balls)
        away = self.columns * (0.16 + 0.03 * steps)
        heights = 0.6 * self.travel * (steps / 5 - 0.5) + 0.3
        radii = np.full(len(steps), 0.07 * self.columns)
        return np.column_stack([away * np.cos(2.4 * steps), away * np.sin(2.4 * steps), heights, radii])

    def vectors(self) -> Floats:
        """The source or the rays' direction, the detector's middle, and the steps to the next column and row."""
        angles = self.angles()
        up = np.array([0.0, 0, 1]) + 0 * angles[:, None]
        rise = up * self.feed * (angles - angles.mean())[:, None] / (2 * np.pi)
        across = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
        ray = np.cross(up, across)
        aside = 0 if self.center is None else (self.columns - 1) / 2 - self.center
        source = ray if self.source is None else rise - self.source * ray
        return np.column_stack([source, rise + aside * across, across, up])

    def scan(self) -> NDArray[np.float32]:
        """The attenuation, `[view, row, column]`."""
        return np.array([self.view(vectors) for vectors in self.vectors().reshape(-1, 4, 3)], "f4")

    def view(self, vectors: Floats) -> Floats:
        """The attenuation of one view, from its four vectors."""
        source, middle, across, down = vectors
        rows, columns = (np.arange(side) - (side - 1) / 2 for side in (self.rows, self.columns))
        points = middle + rows[:, None, None] * down + columns[:, None] * across
        rays = np.broadcast_to(source, points.shape) if self.source is None else points - source
        rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        level = np.hypot(rays[..., 0], rays[..., 1])
        miss = (
            (points[..., 0] - ROD_X * self.columns) * rays[..., 1] - points[..., 1] * rays[..., 0]
        ) / level
        values = 2 * ROD_VALUE * np.sqrt(np.maximum(self.rod_radius() ** 2 - miss**2, 0)) / level
        for *place, radius in self.balls():
            if abs(place[2] - middle[2]) < self.rows + radius:
                to_ball = points - place
                square_of_miss = (to_ball**2).sum(-1) - (to_ball * rays).sum(-1) ** 2
                values += 2 * BALL_VALUE * np.sqrt(np.maximum(radius**2 - square_of_miss, 0))
        return np.asarray(values)

    def errors(self, volume: NDArray[np.float32]) -> dict[str, float]:
        """The worst share by which a ball's value and its mass are off, and the voxels by which its place is.

        `bands` is the range of the rod's mean from slice to slice, as a share, in its core or in the ring around that.
        With balls, that is mostly the shadows which the cone leaves at their poles.
        """
        z, y, x = np.meshgrid(
            *(np.arange(side) - (side - 1) / 2 for side in volume.shape), indexing="ij", sparse=True
        )
        y = -y
        errors = {"value": 0.0, "mass": 0.0, "place": 0.0}
        is_rod = np.broadcast_to(abs(z) < self.travel / 2 - self.rows / 2, volume.shape)
        for *place, radius in self.balls():
            away = np.sqrt((x - place[0]) ** 2 + (y - place[1]) ** 2 + (z - place[2]) ** 2)
            extra = np.where(away < radius + 2.5, volume - ROD_VALUE, 0)
            found = [(extra * axis).sum() / extra.sum() for axis in (x, y, z)]
            own = {
                "value": abs(extra[away < radius - 2.5].mean() / BALL_VALUE - 1),
                "mass": abs(extra.sum() / (BALL_VALUE * 4 / 3 * np.pi * radius**3) - 1),
                "place": np.linalg.norm(np.subtract(found, place)),
            }
            errors = {name: max(errors[name], float(own[name])) for name in errors}
            is_rod = is_rod & (away > radius + 3)
        bands = 0.0
        for inner, outer in [(0, 0.5), (0.5, 0.9)]:
            ring = is_rod & (
                abs(np.hypot(x - ROD_X * self.columns, y) / self.rod_radius() - (inner + outer) / 2)
                < (outer - inner) / 2
            )
            counts = ring.sum((1, 2))
            means = (volume * ring).sum((1, 2))[counts > 0] / counts[counts > 0]
            bands = max(bands, float(np.ptp(means)) / ROD_VALUE)
        return errors | {"bands": bands}


def errors_of(helix: Helix) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        scan, volume = Path(folder, "scan.npy"), Path(folder, "volume.npy")
        np.save(scan, helix.scan())
        flags = f"{helix.flags()} --device {sys.argv[2] if sys.argv[2:] else 'auto'} --quiet"
        subprocess.run([sys.argv[1], "recon", str(scan), "-o", str(volume), *flags.split()], check=True)
        return helix.errors(np.load(volume))


def main() -> None:
    for heights in (0.3, 0.6, 0.9, 1.2):
        errors = errors_of(Helix(feed=heights * 64))
        bands = errors_of(Helix(feed=heights * 64, has_balls=False))["bands"]
        print(
            f"a feed of {heights} heights: values {errors['value']:.2%}, masses {errors['mass']:.2%},",
            f"places {errors['place']:.3f} voxel, shadows {errors['bands']:.1%}, bands without balls {bands:.3%}",
        )


if __name__ == "__main__":
    main()
