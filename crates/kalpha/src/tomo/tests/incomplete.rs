//! Turns with gaps, on an offset detector or in a fan.

use super::*;
use crate::testing::{devices, distance};

const COLUMNS: usize = 64;
const SOURCE: f64 = 200.0;
/// The side of a slice, which holds the whole field.
const SIZE: usize = 96;

/// A round body whose value falls smoothly to 0 at its radius.
struct Blob {
    middle: [f64; 2],
    radius: f64,
}

/// The blobs that lie within 19 pixels of the axis.
const NARROW: [Blob; 2] =
    [Blob { middle: [2.0, -1.0], radius: 16.0 }, Blob { middle: [-8.0, 7.0], radius: 8.0 }];
/// The blobs that reach to 45 pixels from the axis.
const WIDE: [Blob; 2] =
    [Blob { middle: [2.0, -1.0], radius: 42.0 }, Blob { middle: [-18.0, 14.0], radius: 14.0 }];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Rays {
    Fourier,
    Parallel,
    Fan,
    Cone,
    /// A cone of vectors, whose columns run against the orbit.
    MirroredCone,
}

const ALL_RAYS: [Rays; 5] = [Rays::Fourier, Rays::Parallel, Rays::Fan, Rays::Cone, Rays::MirroredCone];

/// Views at steps of 2 degrees, from the first angle of each arc to just before its second.
fn arcs(arcs: &[[u32; 2]]) -> Vec<f64> {
    let degrees = arcs.iter().flat_map(|&[from, to]| (from..to).step_by(2));
    degrees.map(|angle| (f64::from(angle) + 20.0).to_radians()).collect()
}

/// Ten arcs with gaps of 16 degrees, each of which lies opposite another.
fn ten_arcs() -> Vec<f64> {
    arcs(&std::array::from_fn::<_, 10, _>(|arc| [0, 20].map(|end| 36 * arc as u32 + end)))
}

fn geometry(rays: Rays, angles: &[f64], center: f64) -> Geometry {
    let detector = [1, COLUMNS];
    let cone = Geometry::cone(angles, detector, SOURCE, SOURCE).center(center);
    let mirrored_view = |view: usize| {
        let [source, middle, across, down] = cone.vectors_of(view);
        std::array::from_fn(|at| [source, middle, -across, down][at / 3][at % 3])
    };
    let geometry = match rays {
        Rays::Fourier | Rays::Parallel => Geometry::parallel(angles, detector).center(center),
        Rays::Fan => Geometry::fan(angles, detector, SOURCE, SOURCE).center(center),
        Rays::Cone => cone,
        Rays::MirroredCone => {
            Geometry::cone_vectors(&(0..angles.len()).map(mirrored_view).collect::<Vec<_>>(), detector)
        }
    };
    geometry.size(SIZE)
}

fn sinogram(rays: Rays, angles: &[f64], center: f64, blobs: &[Blob]) -> Vec<f32> {
    let integral = |at: usize| {
        let column = if rays == Rays::MirroredCone { COLUMNS - 1 - at % COLUMNS } else { at % COLUMNS };
        let from_axis = column as f64 - center;
        let is_parallel = matches!(rays, Rays::Fourier | Rays::Parallel);
        let fan_angle = if is_parallel { 0.0 } else { (from_axis / SOURCE).atan() };
        let (sin, cos) = (angles[at / COLUMNS] - fan_angle).sin_cos();
        let of_blob = |Blob { middle: [x, y], radius }: &Blob| {
            let miss = (from_axis * fan_angle.cos() - x * cos - y * sin) / radius;
            16.0 / 15.0 * radius * (1.0 - miss * miss).max(0.0).powf(2.5)
        };
        blobs.iter().map(of_blob).sum::<f64>() as f32
    };
    (0..angles.len() * COLUMNS).map(integral).collect()
}

/// The largest relative error on any device, within the first blob.
fn error(rays: Rays, angles: &[f64], center: f64, blobs: &[Blob]) -> f64 {
    let value = |blob: &Blob, at: usize| {
        let [x, y] = [at % SIZE, SIZE - 1 - at / SIZE].map(|place| place as f64 - (SIZE - 1) as f64 / 2.0);
        (1.0 - ((x - blob.middle[0]).hypot(y - blob.middle[1]) / blob.radius).powi(2)).max(0.0).powi(2)
    };
    let inside: Vec<_> = (0..SIZE * SIZE).filter(|&at| value(&blobs[0], at) > 0.0).collect();
    let expected: Vec<f64> =
        inside.iter().map(|&at| blobs.iter().map(|blob| value(blob, at)).sum()).collect();
    let method = if rays == Rays::Fourier { Method::Fourier } else { Method::Fbp };
    let geometry = geometry(rays, angles, center);
    let sinogram = sinogram(rays, angles, center, blobs);
    let on_device = |device: &Device| {
        let slice = reconstruct(device, &geometry, &Algorithm::default().method(method), &sinogram);
        distance(&inside.iter().map(|&at| slice[at]).collect::<Vec<_>>(), &expected)
    };
    devices().iter().map(on_device).max_by(f64::total_cmp).unwrap()
}

#[test]
fn a_sample_within_the_overlap_is_exact_if_each_line_was_measured() {
    let scans = [
        (arcs(&[[0, 346]]), 20.3),
        (arcs(&[[0, 230]]), 42.6),
        (arcs(&[[0, 270], [280, 284]]), 42.6),
        (arcs(&[[0, 100], [140, 200], [216, 360]]), 20.3),
    ];
    for (angles, center) in &scans {
        for rays in ALL_RAYS {
            let error = error(rays, angles, *center, &NARROW);
            assert!(error < 0.01, "{rays:?}, {} views: {error}", angles.len());
        }
    }
    // Two gaps share 4 degrees of directions, which only copies cover.
    let error = error(Rays::Parallel, &arcs(&[[0, 40], [70, 246], [276, 360]]), 20.3, &NARROW);
    assert!(error < 0.01, "{error}");
}

#[test]
fn a_wide_sample_is_joined_over_an_incomplete_turn() {
    // The outer lines in the directions of a gap are only copied, so the error grows with the gap.
    let scans = [
        (arcs(&[[0, 346]]), 10.4, 0.015),
        (arcs(&[[0, 150], [166, 360]]), 52.7, 0.015),
        (arcs(&[[0, 270]]), 10.4, 0.15),
        (ten_arcs(), 52.7, 0.05),
    ];
    for (angles, center, bound) in &scans {
        for rays in ALL_RAYS {
            let error = error(rays, angles, *center, &WIDE);
            assert!(error < *bound, "{rays:?}, {} views: {error}", angles.len());
        }
    }
}

#[test]
fn a_centred_fan_with_several_gaps_counts_each_line_once() {
    for rays in [Rays::Fan, Rays::Cone] {
        for (angles, bound) in [(arcs(&[[0, 60], [100, 150], [180, 360]]), 0.01), (ten_arcs(), 0.03)] {
            let error = error(rays, &angles, 31.5, &NARROW);
            assert!(error < bound, "{rays:?}, {} views: {error}", angles.len());
        }
    }
}

#[test]
fn only_lines_that_nothing_measured_are_warned_of() {
    let warnings = |rays, angles: &[f64], center| geometry(rays, angles, center).warnings(false);
    assert_eq!(warnings(Rays::Fan, &arcs(&[[0, 60], [100, 150], [180, 360]]), 31.5), [""; 0]);
    for rays in ALL_RAYS {
        let short = warnings(rays, &arcs(&[[0, 346]]), 10.4);
        assert!(short.len() == 1 && short[0].contains("lack 14.0 of 360"), "{short:?}");
        assert!(short[0].contains("no line over 11 pixels") && short[0].contains("copied"), "{short:?}");
        let opposite_gaps = warnings(rays, &ten_arcs(), 10.4);
        assert!(
            opposite_gaps[0].contains("leave 80.0 of") && opposite_gaps[0].contains("blurred"),
            "{opposite_gaps:?}"
        );
        assert!(warnings(rays, &arcs(&[[0, 200]]), 10.4)[0].contains("too much is missing"));
    }
}

#[test]
fn the_halves_are_joined_up_to_a_gap_of_135_degrees() {
    let offset = |end| geometry(Rays::Parallel, &arcs(&[[0, end]]), 10.4);
    assert!(offset(226).overlap().is_some() && offset(224).overlap().is_none());
}

#[test]
fn a_thick_sample_on_many_columns_has_no_ring_at_the_end_of_the_overlap() {
    let columns = 512;
    let center = 40.3;
    let radius = 420.0;
    let angles: Vec<_> = (0..800).map(|view| (0.4 * f64::from(view)).to_radians()).collect();
    let chord =
        |column: usize| 2.0 * (radius * radius - (column as f64 - center).powi(2)).max(0.0).sqrt() as f32;
    let sinogram = (0..columns).map(chord).collect::<Vec<_>>().repeat(angles.len());
    let geometry = Geometry::parallel(&angles, [1, columns]).center(center).size(120);
    for device in devices() {
        let slice = reconstruct(&device, &geometry, &Algorithm::default().method(Method::Fbp), &sinogram);
        let worst = slice.iter().map(|value| (value - 1.0).abs()).fold(0.0, f32::max);
        assert!(worst < 0.01, "{device:?}: {worst}");
    }
}
