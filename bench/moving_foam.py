"""Exact views of a foam that moves, in parallel beam, laminography and a cone, and the error of shifts that were found in them.

As a script, it prints how well `kalpha align` does. Usage: moving_foam.py KALPHA [DEVICE]
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Each pixel is the mean of two rays each way, at these places in it.
SUBSAMPLES = np.array([-0.25, 0.25])
VOXELS_FOR_EACH_BALL = 4000


@dataclass(frozen=True)
class Foam:
    """A cylinder along z that holds pores and grains, and a scan of it. Lengths are in pixels at the axis."""

    views: int
    rows: int
    columns: int
    degrees: tuple[float, float] = (0, 180)
    radius_share: float = 0.45
    """The cylinder's radius, as a share of the columns."""
    height: float | None = None
    """None is a cylinder without ends."""
    balls: int | None = None
    lamino_degrees: float = 0
    tilt_degrees: float = 0
    source: float | None = None
    """The distance of a cone's source."""
    photons: float = 1e4

    def angles(self) -> Floats:
        return np.radians(np.linspace(*self.degrees, self.views, endpoint=False))

    def flags(self) -> str:
        """The flags that describe the scan to kalpha, but for its tilt."""
        flags = f"--data attenuation --angles={self.degrees[0]}:{self.degrees[1]}"
        if self.source:
            flags += f" --beam cone --source-axis {self.source}mm --source-detector {self.source}mm --pixel-size 1mm"
        return flags + (f" --lamino {self.lamino_degrees}" if self.lamino_degrees else "")

    def motion(self, jump: tuple[float, float] = (0, 4)) -> Floats:
        """Shifts with a jitter of 2 pixels, a drift of 6, and a `jump` of rows and columns."""
        progress = np.linspace(0, 1, self.views)[:, None]
        jitter = np.random.default_rng(1).normal(0, 2, (self.views, 2))
        return np.asarray(jitter + 6 * (progress - 0.5) + np.array(jump) * ((progress > 0.64) - 0.36))

    def error(self, found: Floats, truth: Floats) -> Floats:
        """The RMS of the rows and of the columns by which two sets of shifts differ, beyond what only moves the sample."""
        angles = self.angles()
        climb = np.sin(np.radians(self.lamino_degrees))
        along_z = [1 + 0 * angles, 0 * angles]
        along_x = [climb * np.sin(angles), np.cos(angles)]
        along_y = [-climb * np.cos(angles), np.sin(angles)]
        modes = np.array([along_z, along_x, along_y]).reshape(3, -1).T
        difference = (found - truth).T.ravel()
        left = difference - modes @ np.linalg.lstsq(modes, difference)[0]
        return np.asarray(np.sqrt(np.mean(left.reshape(2, -1) ** 2, 1)))

    def scan(self, shifts: Floats) -> NDArray[np.float32]:
        """The noisy attenuation, `[view, row, column]`, of images that lie `shifts` from where they should."""
        balls = self._balls()
        lengths = np.array(
            [self._view(angle, shift, balls) for angle, shift in zip(self.angles(), shifts, strict=True)]
        )
        counts = np.random.default_rng(2).poisson(self.photons * np.exp(-2 * lengths / lengths.max()))
        return np.asarray(-np.log(np.maximum(counts, 1) / self.photons), "f4")

    def _radius(self) -> float:
        return self.radius_share * self.columns

    def _balls(self) -> Floats:
        """The x, y, z, radius and value of each ball. No two overlap."""
        random = np.random.default_rng(0)
        height = self.height or 1.5 * self.rows
        usual_count = int(4 * self._radius() ** 2 * height / VOXELS_FOR_EACH_BALL)
        balls = np.empty((0, 5))
        for size in (
            2 + 0.03 * self.columns * random.random(usual_count if self.balls is None else self.balls) ** 4
        ):
            away = (self._radius() - size - 2) * np.sqrt(random.random())
            bearing = 2 * np.pi * random.random()
            place = [
                away * np.cos(bearing),
                away * np.sin(bearing),
                (height - 2 * size) * (random.random() - 0.5),
            ]
            if np.all(np.linalg.norm(balls[:, :3] - place, axis=1) > balls[:, 3] + size):
                balls = np.vstack([balls, [*place, size, random.choice([-1, 0.5, 1])]])
        return balls

    def _view(self, angle: float, shift: Floats, balls: Floats) -> Floats:
        """The length of each pixel's rays within the foam."""
        lamino = np.radians(self.lamino_degrees)
        tilt = np.radians(self.tilt_degrees)
        level = np.array([np.cos(angle), np.sin(angle), 0])
        central_ray = np.cross([0, 0, 1], level) * np.cos(lamino) + np.array([0, 0, np.sin(lamino)])
        upright = np.cross(level, central_ray)
        to_next_row = upright * np.cos(tilt) - level * np.sin(tilt)
        to_next_column = level * np.cos(tilt) + upright * np.sin(tilt)
        steps = np.array([to_next_row, to_next_column])
        shape = np.array([self.rows, self.columns])
        rows, columns = ((np.arange(side)[:, None] + SUBSAMPLES).ravel() for side in shape)
        middle = (shape - 1) / 2 + shift
        points = (rows[:, None, None] - middle[0]) * steps[0] + (columns[:, None] - middle[1]) * steps[1]
        rays = (
            points + self.source * central_ray if self.source else np.broadcast_to(central_ray, points.shape)
        )
        rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True)

        lengths = self._through_cylinder(points, rays)
        scales = (
            self.source / (self.source + balls[:, :3] @ central_ray) if self.source else np.ones(len(balls))
        )
        images = 2 * (scales[:, None] * (balls[:, :3] @ steps.T) + middle)
        reaches = 2.2 * (scales * balls[:, 3])[:, None] + 3
        firsts, lasts = (np.maximum(images + side * reaches, 0).astype(int).tolist() for side in (-1, 1))
        for ball, first, last in zip(balls, firsts, lasts, strict=True):
            window = np.s_[first[0] : last[0], first[1] : last[1]]
            to_ball = points[window] - ball[:3]
            square_of_miss = (to_ball**2).sum(-1) - (to_ball * rays[window]).sum(-1) ** 2
            lengths[window] += 2 * ball[4] * np.sqrt(np.maximum(ball[3] ** 2 - square_of_miss, 0))
        return np.asarray(lengths.reshape(self.rows, 2, self.columns, 2).mean((1, 3)))

    def _through_cylinder(self, points: Floats, rays: Floats) -> Floats:
        x, y, z = np.moveaxis(points, -1, 0)
        along_x, along_y, climb = np.moveaxis(rays, -1, 0)
        level = along_x**2 + along_y**2
        nearest = -(x * along_x + y * along_y) / level
        half = np.sqrt(np.maximum(nearest**2 - (x**2 + y**2 - self._radius() ** 2) / level, 0))
        if self.height is None:
            return np.asarray(2 * half)
        faces = [(side * self.height / 2 - z) / np.where(climb == 0, 1e-12, climb) for side in (-1, 1)]
        inside = np.minimum(nearest + half, np.maximum(*faces)) - np.maximum(
            nearest - half, np.minimum(*faces)
        )
        return np.asarray(np.maximum(inside, 0))


def main() -> None:
    plain = Foam(256, 64, 256)
    turn = Foam(240, 128, 160, degrees=(0, 360), radius_share=0.42)
    cases = [
        ("parallel beam", plain, (0, 4)),
        ("a wedge of 50 degrees missing", replace(plain, views=130, degrees=(-65, 65)), (0, 4)),
        ("a jump of a tenth of the frame", replace(plain, radius_share=0.36), (6.4, 25.6)),
        ("the same, out of the frame", plain, (6.4, 25.6)),
        ("a sample wider than the view", replace(plain, columns=192, radius_share=0.75), (0, 4)),
        ("a cone", replace(turn, source=500), (0, 4)),
        ("laminography", replace(turn, lamino_degrees=30, height=32), (0, 4)),
        (
            "the same, wider than the view",
            replace(turn, lamino_degrees=30, height=24, radius_share=1.2),
            (0, 4),
        ),
    ]
    with tempfile.TemporaryDirectory() as folder:
        scan, table = Path(folder, "scan.npy"), Path(folder, "shifts.csv")
        for name, foam, jump in cases:
            truth = foam.motion(jump)
            np.save(scan, foam.scan(truth))
            device = sys.argv[2] if sys.argv[2:] else "auto"
            flags = f"{foam.flags()} --center {(foam.columns - 1) / 2} --device {device} --force --json"
            command = [sys.argv[1], "align", str(scan), "-o", str(table), *flags.split()]
            summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            rows, columns = foam.error(np.loadtxt(table, delimiter=",", skiprows=1), truth)
            size = f"{foam.views} x {foam.rows} x {foam.columns}"
            print(
                f"{name:32}{size:>16}: {rows:.3f} rows, {columns:.3f} columns, in {summary['seconds']:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
