//! A pass through all slices of a scan's volume, which keeps its vertical planes and a binned copy.

use std::ops::Range;
use std::sync::Mutex;

use super::{Prepared, Previewer};
use crate::locking::locked;
use crate::recon::ReconOptions;
use crate::recon::report::Counts;
use crate::recon::run::{Encoding, Job, SliceSink, TaskGroup};
use crate::sections::{Sections, Selection};
use crate::stream::Watcher;
use crate::{Method, Result};

/// What one pass has kept.
pub(super) struct KeptVolume {
    /// The fingerprint of the options.
    pub options: u64,
    pub sections: Sections,
}

struct Keeper<'a> {
    sections: Mutex<&'a mut Sections>,
    first_slice: usize,
    /// The block of the sections whose box the job makes, unless it makes whole slices.
    block: Option<usize>,
}

impl SliceSink for Keeper<'_> {
    type TaskState = ();

    fn encoding(&self) -> Encoding {
        Encoding::Floats
    }

    fn put(&self, (): &mut (), numbers: Range<usize>, bytes: &[u8]) -> Result<()> {
        let values: &[f32] = bytemuck::cast_slice(bytes);
        let mut sections = locked(&self.sections);
        for (slice, number) in values.chunks(values.len() / numbers.len()).zip(numbers) {
            match self.block {
                Some(block) => sections.add_to_block(block, number - self.first_slice, slice),
                None => sections.add(number - self.first_slice, slice),
            }
        }
        Ok(())
    }

    fn end_task(&self, (): &mut (), _: Range<usize>, _: Counts) -> Result<()> {
        Ok(())
    }
}

impl Prepared {
    /// Whether a box has the very values that it has in whole slices, and costs less.
    fn has_exact_boxes(&self) -> bool {
        let setup = &self.setup;
        setup.method.method == Method::Fbp
            && setup.method.direct_mask.is_none()
            && setup.options.post.is_none()
    }
}

impl Previewer {
    /// Keeps the vertical planes through a `place`, which is a y and an x. Only whole slices give a binned copy.
    pub(super) fn pass_through_volume(
        &mut self,
        prepared: &Prepared,
        place: [usize; 2],
        needs_whole_slices: bool,
        progress: Watcher,
    ) -> Result<&Sections> {
        self.volume = None;
        let shape = prepared.setup.volume_shape();
        let job =
            self.job(prepared, prepared.setup.clone(), Selection::least(shape, place).footprint(), progress)?;
        let selection = Selection::most(shape, place, job.first_device(), self.footprint_with(&job))?;
        let mut sections = Sections::new(selection.clone())?;
        if selection.is_whole() || needs_whole_slices || !prepared.has_exact_boxes() {
            self.fill(&mut sections, None, &job, progress)?;
        } else {
            let [_, top, left] = prepared.origin();
            for (block, [rows, columns]) in selection.blocks.iter().enumerate() {
                let options = ReconOptions::clone(&prepared.asked.options)
                    .slice_box(top + rows.start..top + rows.end, left + columns.start..left + columns.end);
                let job = self.job(prepared, prepared.part(options)?, selection.footprint(), progress)?;
                self.fill(&mut sections, Some(block), &job, progress)?;
            }
        }
        Ok(&self.volume.insert(KeptVolume { options: prepared.fingerprint, sections }).sections)
    }

    fn fill(
        &mut self,
        sections: &mut Sections,
        block: Option<usize>,
        job: &Job,
        progress: Watcher,
    ) -> Result<()> {
        let keeper = Keeper { sections: Mutex::new(sections), first_slice: job.setup.slices.start, block };
        self.workers.run(job, vec![TaskGroup::of_job(job)], &keeper, progress).map(drop)
    }
}
