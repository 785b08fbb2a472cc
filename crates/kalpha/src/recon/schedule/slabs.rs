//! Choosing how large and how many the buffers of slabs are.
//!
//! All choices are listed with the fastest first, and the first whose footprint fits every device is taken.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use super::blocks::{blocks, can_keep_rows};
use crate::device::Footprint;
use crate::error::error;
use crate::ops::batches_for;
use crate::recon::correct::Stage;
use crate::recon::setup::{PlanDomain, Setup};
use crate::tomo::{Blocks, Portion};
use crate::{Device, DeviceId, Geometry, Method, Result};

/// Larger slabs compute hardly faster, and take longer to fill and drain the pipeline.
pub(super) const MOST_ROWS: usize = 16;
/// A solver takes so long over a slab that only the speed of computing counts.
const MOST_SOLVED_ROWS: usize = 64;
/// With this many buffers, the files are kept busy while a GPU sums a thin block, or a batch of the Fourier method's tiles.
const BUFFERS_FOR_LONG_SUMS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::recon) struct Slabs {
    /// The rows of each slab but the last.
    pub rows: usize,
    /// The batch of the primitives that work on them.
    pub batch: usize,
    /// The slabs that can be on their way in, and as many on their way out.
    pub buffers: usize,
    #[serde(rename = "way")]
    pub halo: Halo,
    #[serde(default)]
    pub blocks: Blocks,
}

/// Where the rows wait that phase retrieval and the tilt need beside a slab's own. The renamed parts keep the keys that
/// records have.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(in crate::recon) enum Halo {
    /// No step needs such rows.
    #[serde(rename = "Alone")]
    None,
    /// The rows wait in a window on the device, and `filtered_rows` of them are filtered at once.
    Window {
        #[serde(rename = "block")]
        filtered_rows: usize,
    },
    /// All rows go through a file, in which this many whole `frames` are treated at once.
    #[serde(rename = "Scratch")]
    Spilled { frames: usize },
}

impl Halo {
    /// The choices that keep all in memory, with the fastest first.
    fn in_memory(setup: &Setup) -> Vec<Self> {
        let filter_halo = setup.corrections.halo(Stage::FrameFilter);
        let resampling_halo = setup.corrections.halo(Stage::Resampling);
        let all_filtered = (setup.source_rows.len() + 2 * resampling_halo).min(setup.binning.frame()[0]);
        // Even blocks leave no short one at the end.
        let even =
            |most: usize| Self::Window { filtered_rows: all_filtered.div_ceil(all_filtered.div_ceil(most)) };
        match filter_halo {
            0 if resampling_halo == 0 => vec![Self::None],
            0 => vec![Self::Window { filtered_rows: 1 }],
            _ => [3 * filter_halo, filter_halo, filter_halo / 4].map(even).into(),
        }
    }

    /// The choices that go through a file, with the fastest first.
    fn spilled(setup: &Setup, device: &Device) -> Vec<Self> {
        let of = |frames: usize| Self::Spilled { frames: frames.min(setup.geometry.views()) };
        // A spill file has all views, and the windows of a helix or of a time series have not.
        if setup.frame_halo() == 0 || setup.has_windows() {
            Vec::new()
        } else {
            [2 * device.cpu().threads(), 8, 2].map(of).into()
        }
    }
}

impl Slabs {
    /// The fastest slabs that fit, or an error with the least memory that would do. Those of `earlier` work come first.
    pub fn choose(setup: &Setup, devices: &[Device], earlier: Option<Self>) -> Result<Self> {
        Self::choose_beside(setup, devices, earlier, Footprint::default())
    }

    /// As [`Self::choose`], leaving room for what is needed `besides`.
    pub fn choose_beside(
        setup: &Setup,
        devices: &[Device],
        earlier: Option<Self>,
        besides: Footprint,
    ) -> Result<Self> {
        if let Some(reason) = setup.reason_to_join_slices().filter(|_| devices.len() > 1) {
            return Err(error!(Argument, "{reason}, so it runs on one --device"));
        }
        let mut choices = choices(setup, devices, earlier);
        // A solver's slices hold the sample whatever their `--size`.
        let remedy = match (joins_slabs(setup), setup.surround.width) {
            (true, 0) => "take fewer --rows or a smaller --size",
            (true, _) => "take fewer --rows or a larger --bin",
            (false, 0) => "set a smaller --size",
            (false, _) => "set a larger --bin",
        };
        for (own, device) in devices.iter().enumerate() {
            let footprint = |&choice: &usize| choices[choice].footprint_among(setup, devices, own) + besides;
            let first = device.first_that_fits(0..choices.len(), footprint, remedy)?;
            choices.drain(..first);
        }
        Ok(choices[0])
    }

    /// The footprint on device number `own`, with what the other devices take of the host's memory.
    pub fn footprint_among(self, setup: &Setup, devices: &[Device], own: usize) -> Footprint {
        let others = devices.iter().enumerate().filter(|&(number, _)| number != own);
        let host = others.map(|(_, other)| other.on_host(self.footprint(setup, other))).sum();
        self.footprint(setup, &devices[own]) + Footprint { host, ..Footprint::default() }
    }

    pub fn portion(self) -> Portion {
        Portion { batch: self.batch, blocks: self.blocks }
    }

    /// The geometry that the method's plan is made for.
    pub fn plan_geometry(self, setup: &Setup, domain: Option<&PlanDomain>) -> Geometry {
        match domain {
            Some(domain) => domain.geometry.clone(),
            None => setup.geometry.part(0..setup.geometry.views(), self.rows),
        }
    }

    pub fn is_spilled(self) -> bool {
        matches!(self.halo, Halo::Spilled { .. })
    }

    /// Whether there are several slabs, and the method needs all of them at once.
    pub fn are_joined(self, setup: &Setup) -> bool {
        joins_slabs(setup) && self.rows < setup.slices.len()
    }
}

/// Whether the method couples slices that no ray does.
fn joins_slabs(setup: &Setup) -> bool {
    setup.method.method == Method::Tv && setup.row_map.is_none()
}

/// All choices, with the fastest first. Any in memory is faster than any through a file.
fn choices(setup: &Setup, devices: &[Device], earlier: Option<Slabs>) -> Vec<Slabs> {
    let device = &devices[0];
    let suits_all =
        |batch: &usize| devices.iter().all(|device| batches_for(device, usize::MAX).any(|own| own == *batch));
    let batches: Vec<_> = batches_for(device, setup.source_rows.len().min(most_rows(setup, device)))
        .filter(suits_all)
        .collect();
    let sizes = sizes(setup, device, &batches);
    let blocks = match setup.domain(&setup.binning.all_rows()) {
        Some(domain) => blocks(setup, &domain.geometry, devices),
        None => vec![Blocks::default()],
    };
    let has_tiles = setup.row_map.as_ref().is_some_and(|map| setup.method.has_tiles(&map.whole));
    let halos = [Halo::in_memory(setup), Halo::spilled(setup, device)];

    // A record is only text, so its slabs must be of a kind that this job could have chosen.
    let is_possible = |slabs: &Slabs| {
        let has_blocks = slabs.blocks.slices.min(slabs.blocks.views) > 0;
        suits_all(&slabs.batch)
            && (!slabs.blocks.keeps_rows || can_keep_rows(setup, devices))
            && has_blocks == setup.row_map.is_some()
            && halos.iter().flatten().any(|halo| discriminant(halo) == discriminant(&slabs.halo))
    };
    let mut choices = Vec::new();
    if let Some(earlier) = earlier.filter(is_possible) {
        choices.extend(
            (1..=earlier.buffers.clamp(1, BUFFERS_FOR_LONG_SUMS))
                .rev()
                .map(|buffers| Slabs { buffers, ..earlier }),
        );
    }
    for halos in &halos {
        let is_spilled = halos.iter().any(|halo| matches!(halo, Halo::Spilled { .. }));
        for &blocks in blocks.iter().filter(|blocks| !(is_spilled && blocks.keeps_rows)) {
            for &size in &sizes {
                let has_long_sums = blocks.keeps_rows || has_tiles;
                let more = (has_long_sums && size.buffers == 3).then_some(BUFFERS_FOR_LONG_SUMS);
                for buffers in more.into_iter().chain([size.buffers]) {
                    choices.extend(halos.iter().map(|&halo| Slabs { halo, blocks, buffers, ..size }));
                }
            }
        }
    }
    choices
}

/// Whether the pinned memory of a slab takes longer to get than the Fourier method takes over many slabs.
fn has_costly_buffers(setup: &Setup, device: &Device) -> bool {
    let is_opencl = matches!(device.id(), DeviceId::OpenCl { .. });
    is_opencl && !device.shares_host_memory() && setup.method.method == Method::Fourier
}

fn most_rows(setup: &Setup, device: &Device) -> usize {
    match setup.method.method {
        _ if setup.row_map.is_some() => MOST_ROWS,
        // Touching fresh memory takes as long as this method's pass through it, so a short scan takes less.
        Method::Fourier if setup.all_slices().len() < 4 * MOST_ROWS => MOST_ROWS / 2,
        Method::Fourier if has_costly_buffers(setup, device) => MOST_ROWS / 2,
        Method::Fourier | Method::Fbp => MOST_ROWS,
        _ => MOST_SOLVED_ROWS,
    }
}

/// The rows, batches and buffers to try, with the fastest first. They have no halo and no blocks yet.
fn sizes(setup: &Setup, device: &Device, batches: &[usize]) -> Vec<Slabs> {
    let rows_to_read = (setup.source_rows.len() + 2 * setup.frame_halo()).min(setup.binning.frame()[0]);
    let slabs = |batch: usize, buffers: usize| {
        let rows = batch.min(rows_to_read);
        let buffers = buffers.min(setup.times() * rows_to_read.div_ceil(rows));
        Slabs { rows, batch, buffers, halo: Halo::None, blocks: Blocks::default() }
    };
    if joins_slabs(setup) {
        let all_at_once = batches.iter().map(|&batch| Slabs { rows: setup.slices.len(), ..slabs(batch, 1) });
        return all_at_once.chain(batches.iter().map(|&batch| slabs(batch, 1))).collect();
    }
    // One buffer is filled while one is worked on, and a third is copied if there is a bus to cross.
    let needs_no_third = device.shares_host_memory() || setup.is_iterative();
    let most_buffers = if needs_no_third || has_costly_buffers(setup, device) { 2 } else { 3 };
    let overlapped =
        batches.iter().flat_map(|&batch| (2..=most_buffers).rev().map(move |buffers| slabs(batch, buffers)));
    let smallest = slabs(batches.last().copied().unwrap_or_default(), 1);
    overlapped.chain([smallest]).collect()
}
