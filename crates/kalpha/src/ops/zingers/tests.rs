use super::*;
use crate::testing::{devices, noise};

const SHAPE: [usize; 3] = [30, 9, 150];

fn at([view, row, column]: [usize; 3]) -> usize {
    (view * SHAPE[1] + row) * SHAPE[2] + column
}

fn clean(device: &Device, values: &[f32], rows: Range<usize>) -> (Vec<f32>, u32) {
    let angles: Vec<_> = (0..SHAPE[0]).map(|view| 0.1 * view as f64 - 1.0).collect();
    let source = Array::from_slice(device, &SHAPE, values).unwrap();
    let mut target = Array::zeros(device, &SHAPE).unwrap();
    let counts = Zingers::new(device, &angles, SHAPE[1], 0.02)
        .unwrap()
        .run((&source, SHAPE[1]), rows.clone(), &mut target)
        .unwrap();
    (target.to_vec().unwrap()[..SHAPE[0] * rows.len() * SHAPE[2]].to_vec(), counts.iter().sum())
}

#[test]
fn zingers_and_stuck_pixels_go_while_edges_pores_and_noise_stay() {
    let mut sound: Vec<_> = noise(SHAPE.iter().product(), 1).iter().map(|noise| 0.5 + 0.01 * noise).collect();
    for (view, row) in (0..SHAPE[0]).flat_map(|view| (0..SHAPE[1]).map(move |row| (view, row))) {
        sound[at([view, row, 100 + view])..at([view, row, SHAPE[2]])]
            .iter_mut()
            .for_each(|value| *value += 0.4);
        sound[at([view, row, 40])] += if row == 4 { 0.2 + 0.005 * view as f32 } else { 0.0 };
    }
    let blob = [[7, 3, 20], [7, 3, 21], [7, 4, 20], [7, 4, 21]];
    let zingers =
        blob.into_iter().chain([[0, 0, 0], [29, 8, 149], [12, 5, 70]]).map(|place| (at(place), 3.0));
    let stuck = (0..SHAPE[0]).flat_map(|view| [(at([view, 2, 60]), 1.0), (at([view, 6, 80]), 0.1)]);
    let mut flawed = sound.clone();
    let flaws = zingers.chain(stuck).collect::<Vec<_>>();
    flaws.iter().for_each(|&(place, value)| flawed[place] = value);
    flawed[at([12, 5, 72])] = f32::NAN;
    for device in devices() {
        assert_eq!(clean(&device, &sound, 0..SHAPE[1]), (sound.clone(), 0), "{device:?}");
        let (cleaned, count) = clean(&device, &flawed, 0..SHAPE[1]);
        assert_eq!(count as usize, flaws.len(), "{device:?}");
        assert!(flaws.iter().all(|&(place, _)| (cleaned[place] - sound[place]).abs() < 0.02), "{device:?}");
        assert!(cleaned[at([12, 5, 72])].is_nan());
        assert_eq!(
            clean(&device, &flawed, 3..5).0[7 * 2 * SHAPE[2]..][..2 * SHAPE[2]],
            cleaned[at([7, 3, 0])..at([7, 5, 0])]
        );
    }
}
