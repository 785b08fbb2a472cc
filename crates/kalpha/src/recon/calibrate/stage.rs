//! Turning the positions of the sample stage into shifts.
//!
//! Files disagree on the names and signs of the stage's axes. So each axis is tried in every direction on the detector, and its
//! usual one is kept unless the views fit another clearly better.

use serde::{Deserialize, Serialize};

use super::matching::{Prepared, Purpose};
use crate::Device;
use crate::align::{Interruption, Placement};
use crate::error::{ErrorKind, Result, error};
use crate::recon::setup::Setup;

/// The rows and columns by which an image may move for a step of the stage, and the words for each.
const DIRECTIONS: [([f64; 2], &str); 5] = [
    ([0.0, 0.0], "does not move the image"),
    ([1.0, 0.0], "moves the image to higher rows"),
    ([-1.0, 0.0], "moves the image to lower rows"),
    ([0.0, 1.0], "moves the image to higher columns"),
    ([0.0, -1.0], "moves the image to lower columns"),
];
/// Another direction is taken if it leaves less than this share of the misfit.
const CLEARLY_BETTER: f64 = 0.95;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::recon) struct FollowedStage {
    /// The shift of each view. There are none if the stage moves no image.
    pub shifts: Vec<[f64; 2]>,
    pub warnings: Vec<String>,
}

/// The shifts of the views, if each axis of the stage moves the image in one of these `directions`.
fn shifts_for(setup: &Setup, directions: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let pixel = setup.geometry.pixel_at_axis() / setup.binning.side as f64;
    let of_view = |view: usize, side: usize| {
        let parts = setup.scan.stage.iter().zip(directions);
        parts.map(|(axis, direction)| axis.positions[view] * direction[side]).sum::<f64>() / pixel + 0.0
    };
    (0..setup.scan.shape()[0]).map(|view| [0, 1].map(|side| of_view(view, side))).collect()
}

fn stays_in_frame(setup: &Setup, shifts: &[[f64; 2]]) -> bool {
    let [_, rows, columns] = setup.scan.shape();
    shifts.iter().all(|[down, across]| down.abs() < rows as f64 && across.abs() < columns as f64)
}

pub(super) fn follow_stage(
    setup: &Setup,
    device: &Device,
    interruption: Interruption,
) -> Result<FollowedStage> {
    if setup.options.beam.feed.is_some() {
        // The feed describes the stage's motion itself.
        return Ok(FollowedStage { shifts: Vec::new(), warnings: Vec::new() });
    }
    let axes = &setup.scan.stage;
    let mut directions: Vec<_> = axes.iter().map(|axis| axis.usual_direction).collect();
    let usual_shifts = shifts_for(setup, &directions);
    if !stays_in_frame(setup, &usual_shifts) {
        let names: Vec<_> = axes.iter().map(|axis| &axis.name[..]).collect();
        return Err(error!(
            Input,
            "by {}, the sample's translation takes it out of the frame, as in a helical scan. Give --feed, or its path with --vectors. If \
             it stayed in place all the same, add --without-remedy translations",
            names.join(" and ")
        ));
    }
    let mut is_to_scale = true;
    match Prepared::new(&setup.with_shifts(&usual_shifts)?, Purpose::Stage, &device.host()?, interruption) {
        Ok(prepared) => is_to_scale = choose_directions(setup, &prepared, &mut directions, interruption)?,
        // A scan that is too small to be matched keeps the usual directions.
        Err(error) if error.kind() == ErrorKind::Input => {}
        Err(error) => return Err(error),
    }

    let unusual =
        axes.iter().zip(&directions).filter(|(axis, direction)| axis.usual_direction != **direction);
    let warning = |name: &str, direction: &[f64; 2]| {
        let (_, effect) = DIRECTIONS.into_iter().find(|(known, _)| known == direction)?;
        Some(format!(
            "the views show that a growing translation in {name} {effect}, against the file's standard. The views were followed"
        ))
    };
    let mut warnings: Vec<_> =
        unusual.filter_map(|(axis, direction)| warning(&axis.name, direction)).collect();
    if !is_to_scale {
        warnings.push("the views have moved clearly more or less than the stage's translations say, which blurs the slices. Check --pixel-size, or add --shifts auto".into());
    }
    let has_shifts = directions.iter().any(|&direction| direction != [0.0; 2]);
    Ok(FollowedStage {
        shifts: if has_shifts { shifts_for(setup, &directions) } else { Vec::new() },
        warnings,
    })
}

/// Changes one axis after another to the direction that the views fit best. Says whether the translations then have the right size.
fn choose_directions(
    setup: &Setup,
    prepared: &Prepared,
    directions: &mut [[f64; 2]],
    interruption: Interruption,
) -> Result<bool> {
    let mut misfit_of = |directions: &[[f64; 2]]| {
        let shifts = shifts_for(setup, directions);
        if !stays_in_frame(setup, &shifts) {
            return Ok(f64::INFINITY);
        }
        let shifts = prepared.views.iter().map(|&view| shifts[view]).collect();
        prepared.search.least_misfit(Placement { shifts, tilt: setup.axis.tilt }, interruption)
    };
    let mut misfit = misfit_of(directions)?;
    for axis in 0..directions.len() {
        let mut to_beat = CLEARLY_BETTER * misfit;
        let mut trial = directions.to_vec();
        let usual = directions[axis];
        for (direction, _) in DIRECTIONS.into_iter().filter(|&(direction, _)| direction != usual) {
            trial[axis] = direction;
            let of_trial = misfit_of(&trial)?;
            if of_trial < to_beat {
                directions[axis] = direction;
                misfit = of_trial;
                to_beat = of_trial;
            }
        }
    }
    for factor in [0.6, 1.5] {
        let scaled: Vec<_> = directions.iter().map(|direction| direction.map(|part| factor * part)).collect();
        if misfit_of(&scaled)? < CLEARLY_BETTER * misfit {
            return Ok(false);
        }
    }
    Ok(true)
}
