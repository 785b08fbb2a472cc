//! Scans of a ball on the rotation axis, whose rays cross slices. The ball looks the same in every view.

use std::f64::consts::TAU;

use kalpha::Geometry;

/// The source's distance from the axis, in detector widths at the axis. It gives a cone of 9.5 degrees to each side.
pub(super) const SOURCE: f64 = 3.0;
/// The ball's radius, and its height above the volume's middle, as shares of the detector's shorter side.
const RADIUS: f64 = 0.3;
const HEIGHT: f64 = 0.1;
const LAMINO_DEGREES: f64 = 30.0;
/// The angle by which a tilted detector is turned in its own plane.
const TILT_DEGREES: f64 = 0.5;
/// A result is wrong if its error against the exact ball reaches this.
pub(super) const MOST_ERROR: f64 = 0.02;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Path {
    Cone,
    TiltedCone,
    Lamino,
}

/// The ball has an attenuation of 1 in each voxel.
pub(super) struct BallScan {
    pub path: Path,
    /// The views, rows and columns.
    pub shape: [usize; 3],
}

impl BallScan {
    /// The angles of a full turn, in radians.
    pub fn angles(&self) -> Vec<f64> {
        let views = self.shape[0];
        (0..views).map(|view| TAU * view as f64 / views as f64).collect()
    }

    fn source(&self) -> f64 {
        SOURCE * self.shape[2] as f64
    }

    fn shorter_side(&self) -> f64 {
        self.shape[1].min(self.shape[2]) as f64
    }

    pub fn diameter(&self) -> f64 {
        2.0 * RADIUS * self.shorter_side()
    }

    pub fn geometry(&self) -> Geometry {
        let [_, rows, columns] = self.shape;
        let cone = || {
            Geometry::cone(&self.angles(), [rows, columns], self.source(), 2.0 * self.source())
                .pixel_size(2.0)
        };
        match self.path {
            Path::Cone => cone(),
            Path::TiltedCone => cone().detector_tilts(TILT_DEGREES.to_radians(), 0.0, 0.0),
            Path::Lamino => Geometry::parallel(&self.angles(), [rows, columns])
                .lamino(LAMINO_DEGREES.to_radians())
                .slices(rows),
        }
    }

    /// The flags that give `kalpha recon` this geometry.
    pub fn flags(&self) -> Vec<String> {
        let [_, rows, columns] = self.shape;
        let source = self.source();
        let cone = format!(
            "--beam=cone --source-axis={source}mm --source-detector={}mm --pixel-size=2mm",
            2.0 * source
        );
        let of_path = match self.path {
            Path::Cone => cone,
            Path::TiltedCone => format!("{cone} --tilt={TILT_DEGREES}"),
            Path::Lamino => format!("--lamino={LAMINO_DEGREES} --slices={rows}"),
        };
        of_path
            .split(' ')
            .map(String::from)
            .chain([format!("--center={}", (columns - 1) as f64 / 2.0)])
            .collect()
    }

    /// The line integrals of one view.
    pub fn view(&self) -> Vec<f32> {
        let [_, rows, columns] = self.shape;
        let source = self.source();
        let height = HEIGHT * self.shorter_side();
        let (sin, cos) =
            if self.path == Path::TiltedCone { TILT_DEGREES.to_radians() } else { 0.0 }.sin_cos();
        let chord = |at: usize| {
            let column = (at % columns) as f64 - (columns - 1) as f64 / 2.0;
            let row = (at / columns) as f64 - (rows - 1) as f64 / 2.0;
            let x = column * cos - row * sin;
            let z = column * sin + row * cos;
            // The square of the ray's distance from the ball's middle.
            let miss = if self.path == Path::Lamino {
                x * x + (z - height * LAMINO_DEGREES.to_radians().cos()).powi(2)
            } else {
                let along = (source * source + z * height).powi(2) / (x * x + source * source + z * z);
                source * source + height * height - along
            };
            (self.diameter().powi(2) - 4.0 * miss).max(0.0).sqrt() as f32
        };
        (0..rows * columns).map(chord).collect()
    }

    /// The true values of one slice. A voxel at the surface has the share of it that the ball fills.
    pub fn slice(&self, number: usize) -> Vec<f32> {
        let [_, rows, columns] = self.shape;
        let from_middle = |at: usize, count: usize| at as f32 - (count - 1) as f32 / 2.0;
        let z = from_middle(number, rows) - (HEIGHT * self.shorter_side()) as f32;
        let radius = self.diameter() as f32 / 2.0;
        let value = |y: f32, x: f32| (radius + 0.5 - (x * x + y * y + z * z).sqrt()).clamp(0.0, 1.0);
        let places = || (0..columns).map(|at| from_middle(at, columns));
        places().flat_map(|y| places().map(move |x| value(y, x))).collect()
    }

    /// The slice through the ball's middle.
    pub fn middle_slice(&self) -> usize {
        self.shape[1] / 2 + (HEIGHT * self.shorter_side()) as usize
    }

    /// The mean relative error along a line through the inner half of the ball, in its middle `slice` by a direct method.
    pub fn error_of(&self, slice: &[f32]) -> f64 {
        let columns = self.shape[2];
        // Laminography misses a cone of frequencies about the axis.
        let expected = if self.path == Path::Lamino { LAMINO_DEGREES.to_radians().cos() } else { 1.0 };
        let reach = (self.diameter() / 4.0) as usize;
        let inside = &slice[columns / 2 * columns + columns / 2 - reach..][..2 * reach + 1];
        inside.iter().map(|&value| (f64::from(value) / expected - 1.0).abs()).sum::<f64>()
            / inside.len() as f64
    }
}
