//! The fit against the exact line integrals of a few discs.

use super::Resolution::Fine;
use super::{Fit, Fitter};
use crate::checks::binned::{Binned, Shadow};

const COLUMNS: usize = 90;
const VIEWS: usize = 80;
const CENTER: f64 = 46.3;
/// The x, y and radius of each disc.
const DISCS: [[f64; 3]; 3] = [[3.0, -2.0, 26.0], [14.0, 9.0, 8.0], [-12.0, -15.0, 5.0]];

fn angles(degrees: f64) -> Vec<f64> {
    (0..VIEWS).map(|view| degrees.to_radians() * view as f64 / VIEWS as f64).collect()
}

/// The discs' sinogram, in a fan if there is a `source`. The detector passes through the axis. `shift` moves a view along it.
fn sinogram(angles: &[f64], source: Option<f64>, shift: impl Fn(usize) -> f64) -> Binned {
    let integral = |angle: f64, offset: f64| {
        let (sin, cos) = angle.sin_cos();
        let chord = |[x, y, radius]: [f64; 3]| {
            let across = x * cos + y * sin;
            let along = y * cos - x * sin;
            let miss = source.map_or(offset - across, |source| {
                (offset * (along + source) - across * source) / offset.hypot(source)
            });
            2.0 * (radius * radius - miss * miss).max(0.0).sqrt()
        };
        DISCS.map(chord).iter().sum::<f64>() as f32
    };
    let value = |at: usize| {
        let view = at / COLUMNS;
        integral(angles[view], (at % COLUMNS) as f64 - CENTER - shift(view))
    };
    let shadow = Shadow { columns: 10..83, is_cut: [false; 2] };
    Binned::new(&[(0..VIEWS * COLUMNS).map(value).collect()], &shadow, COLUMNS, [0.0, 1.0], source)
}

/// Starts two columns away from the true centre.
fn fit(binned: &Binned, angles: &[f64]) -> Fit {
    Fitter::new(binned).fit(Fine, angles, binned.column_of_raw(CENTER + 2.0))
}

#[test]
fn exact_line_integrals_fit_their_own_geometry_about_its_centre_and_no_other() {
    for source in [None, Some(150.0)] {
        let binned = sinogram(&angles(360.0), source, |_| 0.0);
        let own = fit(&binned, &angles(360.0));
        assert!(own.misfit < 0.03, "{source:?}: {own:?}");
        assert!((binned.raw_column(own.center) - CENTER).abs() < 0.1, "{source:?}: {own:?}");
        assert!(own.beats(&fit(&binned, &angles(420.0)), 0.3), "{source:?}");

        // In parallel beam, the other sense gives the mirror image of the object.
        let ratio = fit(&binned, &angles(-360.0)).misfit / own.misfit;
        assert!(if source.is_some() { ratio > 3.0 } else { (ratio - 1.0).abs() < 1e-6 }, "{ratio}");
    }
}

#[test]
fn the_shifts_of_the_views_are_recovered() {
    let angles = angles(360.0);
    let shift = |view: usize| 1.5 * (2.0 * angles[view]).cos();
    let binned = sinogram(&angles, None, shift);
    let found = Fitter::new(&binned).align(&angles, binned.column_of_raw(CENTER));
    assert!(found.share_left < 0.3, "{}", found.share_left);
    for (view, found) in found.shifts.iter().enumerate() {
        assert!((found - shift(view)).abs() < 0.2, "view {view}: {found}");
    }
}
