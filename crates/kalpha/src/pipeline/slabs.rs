//! How large and how many the buffers of slabs are.

use std::mem::discriminant;

use kalpha_io::Frames;
use serde::{Deserialize, Serialize};

use super::assembly::Assembly;
use super::correction::Correction;
use super::coupling::{Coupling, Portion};
use super::field::Domain;
use super::page::Preview;
use super::request::Request;
use super::stash::Stash;
use crate::device::{Backend, Footprint};
use crate::error::error;
use crate::ops::batches_for;
use crate::scan::recorded;
use crate::stream::Staged;
use crate::tomo::{self, Blocks, Parked, halvings};
use crate::{Device, Geometry, Method, ReconPlan, Result};

/// Larger slabs compute hardly faster, and take longer to fill and drain the pipeline.
const MOST_ROWS: usize = 16;
/// A solver takes so long over a slab that only the speed of computing counts.
const MOST_SOLVED_ROWS: usize = 64;
/// The slices of a block on the CPU and on a GPU, unless each needs so many lines that those would be read too often. Thicker
/// ones would lose more to a stop.
const USUAL_BLOCK: [usize; 2] = [64, 256];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Slabs {
    /// Lines in each slab but the last.
    pub rows: usize,
    /// The batch of the primitives that work on them.
    pub batch: usize,
    /// Slabs that can be on their way in, and as many on their way out.
    pub buffers: usize,
    pub way: Way,
    #[serde(default)]
    pub blocks: Blocks,
}

/// How a line comes by the others that it needs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Way {
    /// It needs none.
    Alone,
    /// They are held on the device, and filtered so many at once.
    Window { block: usize },
    /// All go through a file, in which so many frames are treated at once.
    Scratch { frames: usize },
}

impl Way {
    /// Those in memory and those through a file, each with the fastest first.
    fn choices(request: &Request, device: &Device) -> [Vec<Self>; 2] {
        let [phase, tilt] = request.reaches();
        let filtered = (request.seen.len() + 2 * tilt).min(request.binning.frame()[0]);
        let blocks = match phase {
            0 if tilt == 0 => return [vec![Self::Alone], Vec::new()],
            0 => vec![1],
            // Even blocks leave no short one at the end.
            _ => [3 * phase, phase, phase / 4].map(|most| filtered.div_ceil(filtered.div_ceil(most))).into(),
        };
        let frames = [2 * device.cpu().threads(), 8, 2]
            .map(|frames| Self::Scratch { frames: frames.min(request.geometry.views()) });
        [blocks.into_iter().map(|block| Self::Window { block }).collect(), frames.into()]
    }
}

impl Slabs {
    /// The fastest slabs that fit, or an error with the least memory that would do. Those of `earlier` work come first.
    pub fn choose(request: &Request, devices: &[Device], earlier: Option<Self>) -> Result<Self> {
        let (all, method, device) = (request.slices.len(), request.settings.method, &devices[0]);
        if let Some(reason) = request.joint().filter(|_| devices.len() > 1) {
            return Err(error!(Argument, "{reason}, so it runs on one --device"));
        }
        let (frame, domain) = (request.binning.frame()[0], request.domain(&(0..request.binning.frame()[0])));
        let read = (request.seen.len() + 2 * request.reach()).min(frame);
        let slabs = |batch: usize, buffers: usize| {
            let rows = batch.min(read);
            Self {
                rows,
                batch,
                buffers: buffers.min(read.div_ceil(rows)),
                way: Way::Alone,
                blocks: Blocks::default(),
            }
        };
        let most = match method {
            _ if domain.is_some() => MOST_ROWS,
            // Touching fresh memory takes as long as this method's pass through it, so a short scan takes less.
            Method::Fourier if all < 4 * MOST_ROWS => MOST_ROWS / 2,
            Method::Fourier | Method::Fbp => MOST_ROWS,
            _ => MOST_SOLVED_ROWS,
        };
        let is_taken = |batch: &usize| {
            devices.iter().all(|device| batches_for(device, usize::MAX).any(|own| own == *batch))
        };
        let batches = batches_for(device, request.seen.len().min(most)).filter(is_taken);
        let (choices, remedy): (Vec<_>, _) = if method == Method::Tv && domain.is_none() {
            let whole = batches.clone().map(|batch| Self { rows: all, ..slabs(batch, 1) });
            (
                whole.chain(batches.map(|batch| slabs(batch, 1))).collect(),
                "take fewer --rows or a smaller --size",
            )
        } else {
            // One buffer to fill, one to work on, and one to copy if there is a bus to cross.
            let buffers =
                if device.shares_host_memory() || request.settings.solving.is_some() { 2..=2 } else { 2..=3 };
            let overlapped =
                batches.clone().flat_map(|batch| buffers.clone().rev().map(move |count| slabs(batch, count)));
            (
                overlapped.chain([slabs(batches.clone().last().unwrap_or_default(), 1)]).collect(),
                "set a smaller --size",
            )
        };
        let blocks =
            domain.as_ref().map_or(vec![Blocks::default()], |domain| blocks(request, domain, device));
        let choices: Vec<_> = blocks
            .into_iter()
            .flat_map(|blocks| choices.iter().map(move |&slabs| Self { blocks, ..slabs }))
            .collect();
        let ways = Way::choices(request, device);
        let all = ways.iter().flat_map(|ways| {
            choices.iter().flat_map(|&slabs| ways.iter().map(move |&way| Self { way, ..slabs }))
        });
        let earlier = earlier.filter(|slabs| {
            is_taken(&slabs.batch)
                && (slabs.blocks.slices.min(slabs.blocks.views) > 0) == domain.is_some()
                && ways.iter().flatten().any(|way| discriminant(way) == discriminant(&slabs.way))
        });
        let mut choices: Vec<_> = earlier
            .iter()
            .flat_map(|&slabs| {
                (1..=slabs.buffers.clamp(1, 3)).rev().map(move |buffers| Self { buffers, ..slabs })
            })
            .chain(all)
            .collect();
        let others = |slabs: &Self, own: usize| {
            let footprints = devices
                .iter()
                .enumerate()
                .filter(|&(other, _)| other != own)
                .map(|(_, other)| other.on_host(slabs.footprint(request, other)));
            Footprint { host: footprints.sum(), ..Footprint::default() }
        };
        for (own, device) in devices.iter().enumerate() {
            let first = device.first_that_fits(
                0..choices.len(),
                |&at| choices[at].footprint(request, device) + others(&choices[at], own),
                remedy,
            )?;
            choices.drain(..first);
        }
        Ok(choices[0])
    }

    pub fn portion(self) -> tomo::Portion {
        tomo::Portion { batch: self.batch, blocks: self.blocks }
    }

    /// That of the plan.
    pub fn geometry(self, request: &Request, domain: Option<&Domain>) -> Geometry {
        domain.map_or_else(
            || request.geometry.part(0..request.geometry.views(), self.rows),
            |domain| domain.geometry.clone(),
        )
    }

    pub fn is_stashed(self) -> bool {
        matches!(self.way, Way::Scratch { .. })
    }

    /// Whether there are several, and the method needs all of them at once.
    pub fn are_joined(self, request: &Request) -> bool {
        request.settings.method == Method::Tv && request.field.is_none() && self.rows < request.slices.len()
    }

    pub fn footprint(self, request: &Request, device: &Device) -> Footprint {
        let Request { scan, geometry, settings, lines, slices, .. } = request;
        let ([views, _, columns], [height, width]) = (scan.shape(), geometry.shape());
        let domain = request.domain(&(0..request.binning.frame()[0]));
        let (held, threads, slab) =
            (request.held_rows(self.rows), device.cpu().threads(), self.geometry(request, domain.as_ref()));
        let staged = |factors: &[usize]| Staged::<u8>::footprint(device, factors).times(self.buffers);
        let on_host = |host: f64| Footprint { host, ..Footprint::default() };
        let averaging = |frames: &Frames| {
            on_host(frames.reading_bytes(held, threads))
                + Footprint::on_host(&[frames.shape()[0], held, columns, 4 + frames.dtype().size()])
        };
        let (references, attenuation) = (
            [&scan.flats, &scan.darks].into_iter().filter_map(recorded),
            [views, self.rows, geometry.columns, 4],
        );
        let correcting = staged(&[views, held, columns, scan.views.dtype().size()])
            + staged(&[held, scan.planes() * columns + views, 4])
            + on_host(scan.views.reading_bytes(held, threads))
            + references.map(averaging).sum::<Footprint>()
            + Correction::footprint(request, self.rows);
        let reconstructing = Footprint::on_device(&attenuation)
            + staged(&[self.rows, height, width, 4])
            + Footprint::on_host(&[self.rows, height, width, request.values.bits.map_or(0, |_| 2)])
            + Footprint::on_host(&[usize::from(request.has_page), Preview::BYTES])
            + lines.footprint(self.rows)
            + ReconPlan::footprint(device, &slab, settings, self.portion())
            + domain
                .map(|_| Assembly::footprint(&slab, self.portion(), settings.solving.is_some()))
                .unwrap_or_default()
            + Parked::footprint(&slab, slices.len()).times(self.are_joined(request).into());
        match self.way {
            Way::Alone => correcting + reconstructing,
            Way::Window { block } => {
                correcting
                    + reconstructing
                    + Coupling::footprint(device, request, Portion { views, slab: self.rows, block })
            }
            Way::Scratch { frames } => (correcting.max(reconstructing) + staged(&attenuation))
                .max(Stash::footprint(device, request, frames)),
        }
    }
}

/// With the fastest first.
fn blocks(request: &Request, Domain { geometry, .. }: &Domain, device: &Device) -> Vec<Blocks> {
    if request.settings.solving.is_some() {
        return Blocks::resident(geometry).chain(Blocks::parked(geometry)).collect();
    }
    let (all, views) = (&request.slices, geometry.views());
    let lines = |slices: usize| {
        let ends = [all.start..all.start + slices, all.end - slices..all.end]
            .map(|block| request.lines_for(&block, &request.seen).len());
        (ends[0].max(ends[1]) + slices / 2).min(request.seen.len())
    };
    let usual = USUAL_BLOCK[usize::from(matches!(device.backend(), Backend::Gpu(_)))];
    let depths = halvings(usual.max(lines(1).next_power_of_two()), 4).map(|slices| slices.min(all.len()));
    let bands = |slices: usize| {
        [lines(slices), lines(slices).min(slices)].map(|band| Blocks {
            slices,
            views,
            band,
            is_parked: false,
        })
    };
    depths.flat_map(bands).collect()
}
