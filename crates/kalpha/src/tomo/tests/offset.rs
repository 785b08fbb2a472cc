//! Full turns whose axis is near an edge of the detector.

use std::f64::consts::TAU;

use crate::testing::gpus;
use crate::{Algorithm, Array, Device, DeviceId, Geometry, Method, ProjectorKind, ReconPlan};

const COLUMNS: usize = 100;
/// The middle and the radius of a disc of 1, which is far wider than the overlap.
const DISC: [f64; 3] = [5.0, -3.0, 62.0];

/// The greatest error of the mean of a ring of voxels.
fn worst_ring(
    device: &Device,
    (views, center): (usize, f64),
    source: Option<f64>,
    algorithm: &Algorithm,
) -> f64 {
    let angles: Vec<_> = (0..views).map(|view| 0.2 + TAU * view as f64 / views as f64).collect();
    let geometry = source
        .map_or(Geometry::parallel(&angles, [1, COLUMNS]), |source| {
            Geometry::fan(&angles, [1, COLUMNS], source, source)
        })
        .center(center)
        .widened();
    let chord = |angle: f64, off: f64| {
        let fan = source.map_or(0.0, |source| (off / source).atan());
        let distance = off * fan.cos() - DISC[0] * (angle - fan).cos() - DISC[1] * (angle - fan).sin();
        2.0 * (DISC[2].powi(2) - distance * distance).max(0.0).sqrt()
    };
    let pixel = |at: usize| {
        (0..8)
            .map(|part| {
                chord(angles[at / COLUMNS], (at % COLUMNS) as f64 - center + (f64::from(part) - 3.5) / 8.0)
                    / 8.0
            })
            .sum::<f64>() as f32
    };
    let data =
        Array::from_slice(device, &[views, 1, COLUMNS], &(0..views * COLUMNS).map(pixel).collect::<Vec<_>>())
            .unwrap();
    let mut volume = Array::zeros(device, &geometry.volume_shape()).unwrap();
    let size = geometry.shape()[1];
    assert!(size as f64 >= 2.0 * center.max(COLUMNS as f64 - 1.0 - center) && size % 2 == COLUMNS % 2);
    ReconPlan::new(device, &geometry, algorithm).unwrap().run(&data, &mut volume).unwrap();
    let mut rings = [[0.0; 2]; 50];
    for (at, value) in volume.to_vec().unwrap().into_iter().enumerate() {
        let [y, x] = [at / size, at % size].map(|place| place as f64 - (size - 1) as f64 / 2.0);
        if let Some([sum, count]) = rings.get_mut(x.hypot(y) as usize) {
            (*sum, *count) = (*sum + f64::from(value), *count + 1.0);
        }
    }
    rings.iter().map(|[sum, count]| (sum / count - 1.0).abs()).fold(0.0, f64::max)
}

#[test]
fn the_whole_field_has_its_value_and_no_ring_at_the_seam() {
    let of = |method| Algorithm::default().method(method);
    let cpu = Device::open(DeviceId::Cpu).unwrap();
    for scan in [(361, 9.3), (360, 88.75), (401, 25.5)] {
        for (source, method) in [(None, Method::Fourier), (None, Method::Fbp), (Some(400.0), Method::Fbp)] {
            for device in gpus().iter().chain([&cpu]).filter(|device| crate::testing::is_fast(device)) {
                let worst = worst_ring(device, scan, source, &of(method));
                assert!(worst < 0.005, "{device:?}, {scan:?}, {source:?}, {method}: {worst}");
            }
        }
    }
    let fast = of(Method::Cgls).projector(ProjectorKind::Fourier);
    for algorithm in
        [of(Method::Cgls), fast, of(Method::Sirt), of(Method::Sart), of(Method::Mlem), of(Method::Tv)]
    {
        let worst = worst_ring(&cpu, (361, 9.3), None, &algorithm);
        assert!(worst < 0.01, "{algorithm:?}: {worst}");
    }
}
