//! Reading the frames in which the tilt is searched for.

use super::correction::Correction;
use super::reader::Reader;
use super::request::Request;
use super::source::RawSlab;
use super::{ReconOptions, center};
use crate::array::zeroed_vec;
use crate::center::opposite_views;
use crate::center::tilt::{FEWEST_ROWS, Frame, estimate};
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::ops::cut;
use crate::{Array, Device, Scan};

const MOST_PAIRS: usize = 3;
/// Frames are binned to about this many pixels a side, which still gives the tilt to thousandths of a degree.
const SIDE: usize = 512;
const LINES_AT_ONCE: usize = 16;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Found {
    pub angle: f64,
    pub uncertainty: f64,
    pub warning: Option<String>,
}

pub(super) fn find(scan: &Scan, options: &ReconOptions, device: &Device) -> Result<Found> {
    let (host, [_, height, columns]) = (device.host()?, scan.shape());
    let refused = |why: &str| error!(Input, "the tilt cannot be found {why}. Give it as --tilt DEGREES");
    let mixtures = opposite_views(scan.angles(), columns, MOST_PAIRS);
    if options.beam.fan().is_some() || options.beam.is_volumetric() {
        return Err(refused("in a fan, a cone or laminography, where opposite views are no mirror images"));
    } else if mixtures.is_empty() {
        return Err(refused("without opposite views"));
    }
    let mut views: Vec<_> = mixtures.iter().flatten().flatten().map(|&(view, _)| view).collect();
    views.sort_unstable();
    views.dedup();
    let few = scan.of_views(&views);
    let mut reader = Reader::new(&few);
    reader.hold(
        (0..height).collect(),
        &host,
        Footprint::default(),
        options.scratch.as_deref(),
        &mut || Ok(()),
    )?;
    let rows =
        host.cpu().pool.install(|| center::lit_rows(&reader, &center::rows_with_sample(scan)?, height))?;
    if rows.len().min(columns) < FEWEST_ROWS {
        return Err(refused(&format!("in fewer than {FEWEST_ROWS} rows or columns with beam")));
    }
    let side = (columns.max(rows.len()) / SIDE).min(rows.len().min(columns) / (4 * FEWEST_ROWS)).max(1);
    let request = Request::new(&few, &ReconOptions::default().rows(rows.clone()).bin(side))?;
    let (lines, width) = (&request.slices, request.geometry.columns);
    let needed = Footprint::on_host(&[8 * mixtures.len(), lines.len(), width, 4])
        + Footprint::on_host(&[views.len(), LINES_AT_ONCE * side, columns, 12]);
    host.first_that_fits([()], |()| needed, "give the tilt")?;

    let (mut slab, mut correction) =
        (RawSlab::new(&few, &host, LINES_AT_ONCE * side)?, Correction::new(&host, &request, LINES_AT_ONCE)?);
    let mut attenuation = Array::zeros(&host, &[views.len(), LINES_AT_ONCE, width])?;
    let mut frames = (0..2 * mixtures.len())
        .map(|_| zeroed_vec::<f32>(lines.len() * width))
        .collect::<Result<Vec<_>>>()?;
    let [angle, uncertainty] = host.cpu().pool.install(|| {
        for part in cut(lines.clone(), LINES_AT_ONCE) {
            slab.read(&reader, request.binning.rows(&part), 0)?;
            correction.run(&slab, &mut attenuation, (&part, &mut Default::default()))?;
            for (frame, mixture) in frames.iter_mut().zip(mixtures.iter().flatten()) {
                for (view, weight) in mixture {
                    let own = &attenuation.host()?
                        [views.partition_point(|other| other < view) * LINES_AT_ONCE * width..]
                        [..part.len() * width];
                    frame[(part.start - lines.start) * width..]
                        .iter_mut()
                        .zip(own)
                        .for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        let mut frames = frames.into_iter().map(|values| Frame::new(values, [lines.len(), width]));
        estimate(&std::iter::from_fn(|| Some([frames.next()?, frames.next()?])).collect::<Vec<_>>())
    })?;
    let doubt = uncertainty * columns.max(rows.len()) as f64 / 2.0;
    let warning = (doubt > 1.0).then(|| {
        format!("the tilt is only known to ± {:.3} degrees, which is {doubt:.1} pixels at the frame's edge. More rows with the sample would fix it better", uncertainty.to_degrees())
    });
    Ok(Found { angle, uncertainty, warning })
}
