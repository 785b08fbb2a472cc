//! Reading the pairs of opposite frames in which the tilt is searched for.

use std::sync::Arc;

use super::calibration::FoundTilt;
use super::center::lit_rows;
use super::contrast::rows_with_sample;
use crate::array::zeroed_vec;
use crate::center::opposite_views;
use crate::center::tilt::{FEWEST_ROWS, Frame, estimate};
use crate::device::Footprint;
use crate::error::{Error, Result, error};
use crate::ops::cut;
use crate::recon::ReconOptions;
use crate::recon::correct::SlabCorrector;
use crate::recon::read::{FrameReader, RawSlab};
use crate::recon::setup::Setup;
use crate::{Array, Device};

const MOST_PAIRS: usize = 3;
/// Frames are binned to about this many pixels a side, which still gives the tilt to thousandths of a degree.
const BINNED_SIDE: usize = 512;
const ROWS_AT_ONCE: usize = 16;

/// A frame as a weighted sum of views. Each term is a view's number and its weight.
type Mixture = Vec<(usize, f32)>;

fn refusal(circumstance: &str) -> Error {
    error!(Input, "the tilt cannot be found {circumstance}. Give it as a number, with --tilt")
}

pub(in crate::recon) fn find_tilt(Setup { scan, options, .. }: &Setup, device: &Device) -> Result<FoundTilt> {
    let host = device.host()?;
    let [_, height, columns] = scan.shape();
    if options.beam.fan().is_some() || options.beam.is_volumetric() {
        return Err(refusal("in a fan, a cone or laminography, where opposite views are no mirror images"));
    }
    if !scan.shifts.is_empty() {
        return Err(refusal("in views that have --shifts"));
    }
    let pairs = opposite_views(scan.angles(), columns, MOST_PAIRS);
    if pairs.is_empty() {
        return Err(refusal("without opposite views"));
    }
    let mut views: Vec<_> = pairs.iter().flatten().flatten().map(|&(view, _)| view).collect();
    views.sort_unstable();
    views.dedup();
    let among_few = |&(view, weight): &(usize, f32)| (views.partition_point(|&other| other < view), weight);
    let mixtures: Vec<Mixture> =
        pairs.iter().flatten().map(|terms| terms.iter().map(among_few).collect()).collect();

    let mut reader = FrameReader::new(Arc::new(scan.of_views(&views)));
    reader.cache(
        (0..height).collect(),
        &host,
        Footprint::default(),
        options.scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let raw_rows = host.cpu().pool.install(|| lit_rows(&reader, &rows_with_sample(scan)?, height))?;
    let shorter_side = raw_rows.len().min(columns);
    let longer_side = raw_rows.len().max(columns);
    if shorter_side < FEWEST_ROWS {
        return Err(refusal(&format!("in fewer than {FEWEST_ROWS} rows or columns with beam")));
    }
    let bin = (longer_side / BINNED_SIDE).min(shorter_side / (4 * FEWEST_ROWS)).max(1);
    let binned = Setup::of_shared(reader.scan.clone(), &ReconOptions::default().rows(raw_rows).bin(bin))?;
    let needed = Footprint::on_host(&[8 * pairs.len(), binned.slices.len(), binned.geometry.columns, 4])
        + Footprint::on_host(&[views.len(), ROWS_AT_ONCE * bin, columns, 12]);
    host.first_that_fits([()], |()| needed, "give the tilt")?;

    let [angle, uncertainty] = host.cpu().pool.install(|| {
        let mut frames = read_frames(&reader, &binned, &mixtures, &host)?.into_iter();
        estimate(&std::iter::from_fn(|| Some([frames.next()?, frames.next()?])).collect::<Vec<_>>())
    })?;
    let pixels_at_edge = uncertainty * longer_side as f64 / 2.0;
    let warning = (pixels_at_edge > 1.0).then(|| {
        let degrees = uncertainty.to_degrees();
        format!("the tilt is only known to ± {degrees:.3} degrees, which is {pixels_at_edge:.1} pixels at the frame's edge. More rows with the sample would fix it better")
    });
    Ok(FoundTilt { angle, uncertainty, warning })
}

/// The attenuation of each mixture, in the rows and with the binning of `setup`.
fn read_frames(
    reader: &FrameReader,
    setup: &Setup,
    mixtures: &[Mixture],
    host: &Device,
) -> Result<Vec<Frame>> {
    let all_rows = &setup.slices;
    let width = setup.geometry.columns;
    let mut slab = RawSlab::new(&setup.scan, host, ROWS_AT_ONCE * setup.binning.side)?;
    let mut corrector = SlabCorrector::new(setup, host, ROWS_AT_ONCE)?;
    let mut attenuation = Array::zeros(host, &[setup.geometry.views(), ROWS_AT_ONCE, width])?;
    let mut frames =
        mixtures.iter().map(|_| zeroed_vec::<f32>(all_rows.len() * width)).collect::<Result<Vec<_>>>()?;
    for rows in cut(all_rows.clone(), ROWS_AT_ONCE) {
        slab.read(reader, setup.binning.raw_rows(&rows), 0)?;
        corrector.run_uncounted(&slab, &mut attenuation)?;
        for (frame, mixture) in frames.iter_mut().zip(mixtures) {
            let sums = &mut frame[(rows.start - all_rows.start) * width..][..rows.len() * width];
            for (view, weight) in mixture {
                let values = &attenuation.host()?[view * ROWS_AT_ONCE * width..];
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    }
    Ok(frames.into_iter().map(|values| Frame::new(values, [all_rows.len(), width])).collect())
}
