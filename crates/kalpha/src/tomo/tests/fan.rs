//! Filtered backprojection of fans, and onto any grid.

use super::*;
use crate::testing::{devices, distance};

const FAN: Option<[f64; 2]> = Some([3.0, 5.0]);

fn arc(from: f64, degrees: usize) -> Vec<f64> {
    (0..degrees).map(|step| (from + step as f64).to_radians()).collect()
}

#[test]
fn full_and_short_scans_give_the_phantom() {
    let backwards = arc(-100.0, 260).into_iter().rev().collect();
    for bench in [
        Bench::new(full_turn(300), 128, FAN),
        Bench::new(arc(0.0, 361), 127, FAN).skewed(),
        // The fan is 37 degrees wide.
        Bench::new(arc(250.0, 219), 128, FAN),
        Bench::new(backwards, 128, FAN).skewed(),
        Bench::new(half_turn(150), 128, None).skewed(),
    ] {
        let geometry = bench.geometry();
        assert_eq!(geometry.warnings(false), [""; 0]);
        for device in devices() {
            let volume = reconstruct(
                &device,
                &geometry,
                &Algorithm::default().padding(Padding::Zero),
                &bench.projections(),
            );
            // The corners are out of view.
            let disc = disc(bench.shape).repeat(2);
            let [got, expected] = [volume, bench.volume()].map(|values| {
                values.iter().zip(&disc).map(|(value, is_in)| value * is_in).collect::<Vec<_>>()
            });
            let error = distance(&got, &expected);
            assert!(error < 0.005, "{device:?}, {} views: {error}", bench.angles.len());
        }
    }
}

#[test]
fn a_scan_that_is_too_short_or_has_a_gap_is_warned_of() {
    let warning = |angles| Bench::new(angles, 128, FAN).geometry().warnings(false).concat();
    assert!(warning(arc(0.0, 180)).contains("35.9 of 215.9 degrees"), "{}", warning(arc(0.0, 180)));
    assert!(warning([arc(0.0, 100), arc(130.0, 140)].concat()).contains("30.0 of"));
}
