//! The memory that a job takes on one device, for a choice of slabs.

use kalpha_io::Frames;

use super::{Halo, Slabs};
use crate::device::Footprint;
use crate::recon::correct::{self, Cropping, HaloWindow, SlabCorrector, SlabSize, SpillFile, Stage};
use crate::recon::output::{HtmlReport, Quantisation};
use crate::recon::run::{Accumulator, Cutter, Encoding};
use crate::recon::setup::Setup;
use crate::scan::recorded;
use crate::stream::Staged;
use crate::tomo::Parked;
use crate::{Device, ReconPlan};

impl Slabs {
    pub fn footprint(self, setup: &Setup, device: &Device) -> Footprint {
        let window = setup.widest_window(self.blocks.slices);
        let setup = window.as_ref().unwrap_or(setup);
        let correcting = self.reading(setup, device) + SlabCorrector::footprint(setup, device, self.rows);
        let reconstructing = self.reconstructing(setup, device);
        match self.halo {
            Halo::None => correcting + reconstructing,
            Halo::Window { filtered_rows } => {
                let size = SlabSize { filtered_rows, ..SlabSize::of_all_views(setup, self.rows) };
                correcting + reconstructing + HaloWindow::footprint(setup, device, size)
            }
            // The passes through the file come one after another, so only the largest counts.
            Halo::Spilled { frames } => {
                let spilled_slab = [setup.geometry.views(), self.rows, setup.frame_columns(), 4];
                let of_slabs = correcting.max(reconstructing) + self.staged(device, &spilled_slab);
                of_slabs.max(SpillFile::footprint(setup, device, frames))
            }
        }
    }

    /// The buffers that carry slabs of this many bytes to or from the device. The bytes are given as factors.
    fn staged(self, device: &Device, bytes: &[usize]) -> Footprint {
        Staged::<u8>::footprint(device, bytes).times(self.buffers)
    }

    /// The raw slabs, the decoders that fill them, and the averaging of flats and darks.
    fn reading(self, setup: &Setup, device: &Device) -> Footprint {
        let scan = &setup.scan;
        let [views, _, columns] = scan.shape();
        let raw_rows = setup.raw_slab_rows(self.rows);
        let decoding = |frames: &Frames| Footprint {
            host: frames.reading_bytes(raw_rows, device.cpu().threads()),
            ..Footprint::default()
        };
        let averaging = |frames: &Frames| {
            decoding(frames)
                + Footprint::on_host(&[frames.shape()[0], raw_rows, columns, 4 + frames.dtype().size()])
        };
        let references = [&scan.flats, &scan.darks].into_iter().filter_map(recorded);
        self.staged(device, &[views, raw_rows, columns, scan.views.dtype().size()])
            + self.staged(device, &[raw_rows, scan.planes() * columns + views, 4])
            + decoding(&scan.views)
            + references.map(averaging).sum::<Footprint>()
    }

    /// The compressed bytes of a slab, and the few copies that each thread has of a chunk.
    fn compressing(self, setup: &Setup, device: &Device, encoding: Encoding) -> Footprint {
        let [height, width] = setup.slice_shape();
        let chunk = [height.min(1024), width.min(1024), encoding.value_bytes()];
        let of_threads = Footprint::on_host(&chunk).times(3 * device.cpu().threads());
        let of_slab = Footprint::on_host(&[self.rows, height, width, encoding.value_bytes()]);
        (of_threads + of_slab).times(setup.options.compress.into())
    }

    /// All from a slab of attenuation to the slices that are written.
    fn reconstructing(self, setup: &Setup, device: &Device) -> Footprint {
        let [height, width] = setup.slice_shape();
        let domain = setup.domain(&setup.binning.all_rows());
        let geometry = self.plan_geometry(setup, domain.as_ref());
        let encoding = Encoding::of(setup.values.bits.map(|bits| Quantisation { bits, range: [0.0, 1.0] }));
        let size = SlabSize::of_all_views(setup, self.rows);
        Footprint::on_device(&[setup.geometry.views(), self.rows, setup.geometry.columns, 4])
            + Cropping::footprint(setup, self.rows)
            + encoding.footprint(device, [self.rows, height, width], self.buffers)
            + Cutter::footprint(setup, self.rows)
            + self.compressing(setup, device, encoding)
            + HtmlReport::footprint(setup)
            + correct::footprint(setup, Stage::LineIntegral, device, size)
            + correct::footprint(setup, Stage::Slice, device, size)
            + ReconPlan::footprint(device, &geometry, &setup.method, self.portion())
            + domain
                .map(|_| Accumulator::footprint(&geometry, self.portion(), setup.is_iterative()))
                .unwrap_or_default()
            + Parked::footprint(&geometry, setup.slices.len()).times(self.are_joined(setup).into())
    }
}
