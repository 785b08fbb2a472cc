//! Finding the tilt: in pairs of opposite frames where those are mirror images, and else by projection matching.

use std::sync::Arc;

use super::binned::{BinnedFrames, all_lit_rows};
use super::calibration::FoundTilt;
use super::matching::{Purpose, match_projections};
use crate::Device;
use crate::align::Interruption;
use crate::array::zeroed_vec;
use crate::center::opposite_views;
use crate::center::tilt::{FEWEST_ROWS, Frame, estimate};
use crate::checks::LEAST_LEAN;
use crate::device::Footprint;
use crate::error::{Error, ErrorKind, Result, error};
use crate::recon::ReconOptions;
use crate::recon::read::FrameReader;
use crate::recon::setup::Setup;

const MOST_PAIRS: usize = 3;
/// Frames are binned to about this many pixels a side, which still gives the tilt to thousandths of a degree.
const BINNED_SIDE: usize = 512;

/// A frame as a weighted sum of views. Each term is a view's number and its weight.
type Mixture = Vec<(usize, f32)>;

pub(super) fn refusal(circumstance: &str) -> Error {
    error!(Input, "the tilt cannot be found {circumstance}. Give it as a number, with --tilt")
}

/// The tilt that the views show, if it clearly differs from the one that a scanner's file has given the setup.
pub(super) fn corrected_tilt(
    setup: &Setup,
    device: &Device,
    interruption: Interruption,
) -> Result<Option<FoundTilt>> {
    let found = match find_tilt(setup, device, interruption) {
        Err(error) if matches!(error.kind(), ErrorKind::Input | ErrorKind::Memory) => return Ok(None),
        found => found?,
    };
    let stated = setup.axis.tilt;
    let least_difference = (2.0 * found.uncertainty).max(LEAST_LEAN / setup.scan.shape()[1] as f64);
    if (found.angle - stated).abs() <= least_difference {
        return Ok(None);
    }
    // If only its sign is wrong, the scanner's own measure is the more exact one.
    let angle = if (found.angle + stated).abs() <= found.uncertainty { 0.0 - stated } else { found.angle };
    let [taken, stated] = [angle, stated].map(f64::to_degrees);
    let warning = format!(
        "the views show a tilt of {taken:.3} degrees, which was taken in place of the {stated:.3} of the scanner's file"
    );
    Ok(Some(FoundTilt { angle, warning: Some(warning), ..found }))
}

pub(in crate::recon) fn find_tilt(
    setup: &Setup,
    device: &Device,
    interruption: Interruption,
) -> Result<FoundTilt> {
    let Setup { scan, options, .. } = setup;
    let host = device.host()?;
    let columns = scan.shape()[2];
    let raw_rows = all_lit_rows(&FrameReader::new(scan.clone()), &host)?;
    let shorter_side = raw_rows.len().min(columns);
    let longer_side = raw_rows.len().max(columns);
    if shorter_side < FEWEST_ROWS {
        return Err(refusal(&format!("in fewer than {FEWEST_ROWS} rows or columns with beam")));
    }
    let pairs = opposite_views(scan.angles(), columns, MOST_PAIRS);
    let is_plain = options.beam.fan().is_none() && !options.beam.is_volumetric() && scan.shifts.is_empty();
    if pairs.is_empty() || !is_plain {
        return match_projections(setup, Purpose::Tilt, &host, interruption)?.tilt();
    }

    let mut views: Vec<_> = pairs.iter().flatten().flatten().map(|&(view, _)| view).collect();
    views.sort_unstable();
    views.dedup();
    let among_few = |&(view, weight): &(usize, f32)| (views.partition_point(|&other| other < view), weight);
    let mixtures: Vec<Mixture> =
        pairs.iter().flatten().map(|terms| terms.iter().map(among_few).collect()).collect();

    let bin = (longer_side / BINNED_SIDE).min(shorter_side / (4 * FEWEST_ROWS)).max(1);
    let of_frames = ReconOptions { scratch: options.scratch.clone(), ..ReconOptions::default() };
    let binned = Setup::of_shared(Arc::new(scan.of_views(&views)), &of_frames.rows(raw_rows).bin(bin))?;
    let mut frames = read_frames(&binned, &mixtures, &host, interruption)?.into_iter();
    let pairs: Vec<_> = std::iter::from_fn(|| Some([frames.next()?, frames.next()?])).collect();
    Ok(FoundTilt::new(host.cpu().pool.install(|| estimate(&pairs))?, longer_side))
}

/// The attenuation of each mixture, in the rows and with the binning of `setup`.
fn read_frames(
    setup: &Setup,
    mixtures: &[Mixture],
    host: &Device,
    interruption: Interruption,
) -> Result<Vec<Frame>> {
    let shape = [setup.slices.len(), setup.geometry.columns];
    // The search keeps blurred and smaller copies of each frame.
    let needed = Footprint::on_host(&[4 * mixtures.len(), shape[0], shape[1], 4]);
    let source = BinnedFrames::new(setup, host, needed, "give the tilt")?;
    let mut frames =
        mixtures.iter().map(|_| zeroed_vec::<f32>(shape[0] * shape[1])).collect::<Result<Vec<_>>>()?;
    source.for_each_slab(needed, interruption, |slab| {
        for (frame, mixture) in frames.iter_mut().zip(mixtures) {
            for &(view, weight) in mixture {
                let sums = frame[slab.rows.start * shape[1]..].iter_mut();
                sums.zip(slab.of_view(view)).for_each(|(sum, value)| *sum += weight * value);
            }
        }
    })?;
    Ok(frames.into_iter().map(|values| Frame::new(values, shape)).collect())
}
