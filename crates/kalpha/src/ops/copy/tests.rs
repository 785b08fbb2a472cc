use num_complex::Complex64;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use crate::testing::devices;
use crate::{Array, Element, Layout};

fn places(layout: &Layout) -> Vec<usize> {
    layout.shape.iter().zip(&layout.strides).fold(vec![layout.offset], |places, (&length, &stride)| {
        let along = |place: usize| (0..length as isize).map(move |at| place.wrapping_add_signed(at * stride));
        places.into_iter().flat_map(along).collect()
    })
}

/// A view of `shape` with margins, steps and its axes in any order, and the number of values that it lies in.
fn random_view(shape: &[usize], random: &mut SmallRng) -> (Layout, usize) {
    let mut order: Vec<_> = (0..shape.len()).collect();
    order.shuffle(random);
    let cuts: Vec<(usize, isize)> =
        shape.iter().map(|_| (random.random_range(0..2), [1, 1, -1, 2][random.random_range(0..4)])).collect();
    let mut whole = vec![0; shape.len()];
    (0..shape.len())
        .for_each(|axis| whole[order[axis]] = shape[axis] * cuts[axis].1.unsigned_abs() + cuts[axis].0);
    let view = (0..shape.len()).fold(Layout::contiguous(&whole).permute(&order).unwrap(), |view, axis| {
        view.slice(axis, cuts[axis].0..whole[order[axis]]).unwrap().step(axis, cuts[axis].1).unwrap()
    });
    (view, whole.iter().product())
}

fn check_random_copies<T: Element + PartialEq>(value: impl Fn(usize) -> T) {
    let mut random = SmallRng::seed_from_u64(size_of::<T>() as u64);
    let shapes: [&[usize]; 7] =
        [&[], &[1500], &[0, 4], &[45, 70], &[3, 33, 9], &[2, 3, 9, 2, 10, 2], &[700, 500]];
    for shape in shapes.iter().flat_map(|shape| [shape; 3]) {
        let (from, from_count) = random_view(shape, &mut random);
        let (to, to_count) = random_view(shape, &mut random);
        let (source, blank): (Vec<_>, _) = ((1..=from_count).map(&value).collect(), vec![value(0); to_count]);
        let mut expected = blank.clone();
        places(&from).into_iter().zip(places(&to)).for_each(|(from, to)| expected[to] = source[from]);
        for device in devices() {
            let array = |values: &[T]| Array::from_slice(&device, &[values.len()], values).unwrap();
            let mut copied = array(&blank);
            let mut uploaded = array(&blank);
            let mut downloaded = blank.clone();
            copied.copy_part(&to, &array(&source), &from).unwrap();
            uploaded.upload_part(&to, &source, &from).unwrap();
            array(&source).download_part(&from, &mut downloaded, &to).unwrap();
            for result in [copied.to_vec().unwrap(), uploaded.to_vec().unwrap(), downloaded] {
                assert!(result == expected, "{device:?}: {from:?} to {to:?}");
            }
        }
    }
}

#[test]
fn random_views_are_copied_and_nothing_else_is_touched() {
    check_random_copies(|at| at as u8);
    check_random_copies(|at| at as f32);
    check_random_copies(|at| Complex64::new(at as f64, -1.0));
}

#[test]
fn whole_arrays_are_copied_transposed_repeated_and_zeroed() {
    for device in devices() {
        let source = Array::from_slice(&device, &[2, 3], &[1i16, 2, 3, 4, 5, 6]).unwrap();
        let mut copy = Array::zeros(&device, &[2, 3]).unwrap();
        let mut turned = Array::zeros(&device, &[3, 2]).unwrap();
        copy.copy_from(&source).unwrap();
        copy.transpose(&[1, 0], &mut turned).unwrap();
        assert_eq!(turned.to_vec().unwrap(), [1, 4, 2, 5, 3, 6]);
        copy.copy_part(&copy.layout(), &source, &Layout::strided(3, &[2, 3], &[0, 1]).unwrap()).unwrap();
        assert_eq!(copy.to_vec().unwrap(), [4, 5, 6, 4, 5, 6]);
        copy.zero().unwrap();
        assert_eq!(copy.to_vec().unwrap(), [0; 6]);
    }
}

#[test]
fn layouts_that_do_not_fit_are_refused() {
    let mut array = Array::<u8>::zeros(&devices()[0], &[2, 3]).unwrap();
    let whole = array.layout();
    let mut refusal =
        |to: &Layout, from: &Layout| array.upload_part(to, &[0; 6], from).unwrap_err().to_string();
    assert!(refusal(&whole, &Layout::pitched([2, 3], 4)).contains("from value 0 to 6"));
    assert!(refusal(&whole, &Layout::pitched([2, 3], usize::MAX)).contains("there are 6 values"));
    assert!(refusal(&whole, &Layout::strided(0, &[2, 3], &[3, -1]).unwrap()).contains("from value -2"));
    assert!(refusal(&Layout::pitched([2, 3], 2), &whole).contains("overlap"));
    assert!(refusal(&whole, &Layout::contiguous(&[3, 2])).contains("cannot copy the shape [3, 2]"));
    assert!(whole.clone().slice(1, 2..4).is_err() && whole.clone().slice(2, 0..1).is_err());
    assert!(
        whole.clone().step(0, 0).is_err()
            && whole.clone().permute(&[0, 0]).is_err()
            && whole.permute(&[0]).is_err()
    );
    assert!(Array::<f32>::zeros(&devices()[0], &[usize::MAX, 2, 0]).is_err());
}
