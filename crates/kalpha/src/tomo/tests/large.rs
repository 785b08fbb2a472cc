//! Arrays whose places do not fit 32 bits.

use std::f64::consts::PI;

use crate::testing::{distance, gpus, noise};
use crate::{Algorithm, Array, Device, Geometry, Layout, Method, Projector, ProjectorKind, ReconPlan};

const SIDE: usize = 2048;
const ROWS: usize = 1032;
/// Slices that start at 2^31 and 2^32, and the last. In projections, the last views of every row are beyond both.
const MARKED: [usize; 3] = [512, 1024, ROWS - 1];

type Operator<'a> = &'a dyn Fn(&Device, &Geometry, &Array<f32>, &mut Array<f32>);

/// The marked rows of a large array must come out as one row alone does, and the others as zeros.
fn check(device: &Device, is_forward: bool, operator: Operator) {
    let angles: Vec<_> = (0..SIDE).map(|view| PI * view as f64 / SIDE as f64).collect();
    let marker = noise(SIDE * SIDE, 1);
    let [from, to] = if is_forward { [0, 1] } else { [1, 0] };
    let results = |rows: usize, marked: &[usize], read: &[usize]| {
        let geometry = Geometry::parallel(&angles, [rows, SIDE]);
        let shapes = [geometry.volume_shape(), geometry.projections_shape()];
        let [mut source, mut target] = [from, to].map(|axis| Array::zeros(device, &shapes[axis]).unwrap());
        for &row in marked {
            let part = source.layout().slice(from, row..row + 1).unwrap();
            source.upload_part(&part, &marker, &Layout::contiguous(part.shape())).unwrap();
        }
        operator(device, &geometry, &source, &mut target);
        let of_row = |&row: &usize| {
            let part = target.layout().slice(to, row..row + 1).unwrap();
            let mut values = vec![0.0; SIDE * SIDE];
            target
                .download_part(&part, &mut values, &Layout::contiguous(part.shape()))
                .map(|()| values)
                .unwrap()
        };
        read.iter().map(of_row).collect::<Vec<_>>()
    };
    let expected = results(1, &[0], &[0]).remove(0);
    let found = results(ROWS, &MARKED, &[&MARKED[..], &[0, 7, 519]].concat());
    assert!(found[..3].iter().all(|values| distance(values, &expected) < 1e-5), "{device:?}");
    assert!(found[3..].iter().flatten().all(|&value| value == 0.0), "{device:?}");
}

#[test]
#[ignore = "needs a GPU with 50 GB"]
fn markers_beyond_two_to_the_31_and_32_come_out_in_their_places() {
    let roomy: Vec<_> =
        gpus().into_iter().filter(|device| device.properties().global_memory > Some(50 << 30)).collect();
    assert!(!roomy.is_empty());
    for device in &roomy {
        for method in [Method::Fourier, Method::Fbp] {
            let algorithm = Algorithm::default().method(method);
            check(device, false, &|device, geometry, from, to| {
                ReconPlan::new(device, geometry, &algorithm).unwrap().run(from, to).unwrap()
            });
        }
        for &kind in ProjectorKind::ALL {
            check(device, true, &|device, geometry, from, to| {
                Projector::new(device, geometry, kind).unwrap().forward(from, to).unwrap()
            });
            check(device, false, &|device, geometry, from, to| {
                Projector::new(device, geometry, kind).unwrap().adjoint(from, to).unwrap()
            });
        }
    }
}
