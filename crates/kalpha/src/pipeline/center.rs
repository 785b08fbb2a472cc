//! Choosing and reading the rows in which the centre is searched for.

use kalpha_io::scan::Reference;
use rayon::prelude::*;

use super::ReconOptions;
use super::correction::Correction;
use super::reader::Reader;
use super::request::Request;
use super::source::RawSlab;
use crate::center::{Sinograms, estimate};
use crate::device::Footprint;
use crate::{Array, BeamOptions, Center, Data, Device, Result, Scan};

const MOST_ROWS: usize = 7;
/// A row's contrast is that between this many parts of it.
const PARTS: usize = 48;
/// A row is used with these shares of the best row's beam and contrast.
const LEAST_BEAM: f32 = 0.2;
const LEAST_CONTRAST: f32 = 0.4;

/// Finds the detector column of the rotation axis, by several methods in several rows that hold the sample. It is an
/// error if there is nothing to go by.
///
/// The work is done on the host's threads of `device`, so the answer is the same with every GPU.
pub fn find_center(scan: &Scan, beam: &BeamOptions, device: &Device) -> Result<Center> {
    let (rows, mut reader) = (device.cpu().pool.install(|| rows_with_sample(scan))?, Reader::new(scan));
    reader.hold(rows.clone(), device, Footprint::default(), None, &mut || Ok(()))?;
    let found = find(&reader, &rows, beam, device)?;
    Ok(Center { warnings: [scan.warnings.clone(), found.warnings].concat(), ..found })
}

/// Evenly spread over those with contrast in a few views. They do not depend on the rows that are reconstructed.
pub(super) fn rows_with_sample(scan: &Scan) -> Result<Vec<usize>> {
    let [views, rows, columns] = scan.shape();
    if rows == 1 {
        return Ok(vec![0]);
    }
    let width = columns.div_ceil(PARTS);
    let mean = |part: &[f32]| {
        let finite = part.iter().filter(|value| value.is_finite());
        finite.clone().sum::<f32>() / finite.count() as f32
    };
    let coarse = |frames: &kalpha_io::Frames, frame: usize| {
        Result::Ok(
            frames
                .floats(frame, 0..rows)?
                .chunks(columns)
                .flat_map(|line| line.chunks(width).map(mean))
                .collect::<Vec<_>>(),
        )
    };
    let parts = columns.div_ceil(width);
    // One frame may be blank or lit, so this takes the better of two.
    let level = |reference: &Option<Reference>, better: fn(f32, f32) -> f32, lacking: f32| match reference {
        Some(Reference::Frames(frames)) => {
            let (one, other) = rayon::join(
                || coarse(frames, frames.shape()[0] / 3),
                || coarse(frames, frames.shape()[0] - 1),
            );
            Result::Ok(one?.into_iter().zip(other?).map(|(one, other)| better(one, other)).collect())
        }
        &Some(Reference::Constant(value)) => Ok(vec![value as f32; rows * parts]),
        None => Ok(vec![lacking; rows * parts]),
    };
    let read_views = || {
        [1, 3, 5]
            .into_par_iter()
            .map(|sixths| coarse(&scan.views, views * sixths / 6))
            .collect::<Result<Vec<_>>>()
    };
    let (views, (flat, dark)) = rayon::join(read_views, || {
        rayon::join(|| level(&scan.flats, f32::max, 1.0), || level(&scan.darks, f32::min, 0.0))
    });
    let (views, flat, dark): (_, Vec<f32>, Vec<f32>) = (views?, flat?, dark?);
    let beam = |at: usize| if scan.flats.is_some() { flat[at] - dark[at] } else { 1.0 };
    let least_beam = LEAST_BEAM * (0..rows * parts).map(beam).fold(0.0, f32::max);
    let contrast = |row: usize| {
        let lit = (row * parts..(row + 1) * parts).filter(|&at| beam(at) > least_beam);
        let in_view = |view: &Vec<f32>| {
            let values = lit.clone().map(|at| {
                if scan.data == Data::Attenuation {
                    view[at]
                } else {
                    ((view[at] - dark[at]) / beam(at)).ln()
                }
            });
            let values: Vec<_> = values.filter(|value| value.is_finite()).collect();
            let middle = mean(&values);
            (values.iter().map(|value| (value - middle).powi(2)).sum::<f32>() / parts as f32).sqrt()
        };
        views.iter().map(in_view).sum::<f32>()
    };
    let contrasts: Vec<_> = (0..rows).map(contrast).collect();
    let least = LEAST_CONTRAST * contrasts.iter().copied().fold(0.0, f32::max);
    let good: Vec<_> = (0..rows).filter(|&row| contrasts[row] >= least).collect();
    let count = good.len().min(MOST_ROWS);
    Ok(if good.is_empty() {
        vec![rows / 2]
    } else {
        (0..count).map(|place| good[(2 * place + 1) * good.len() / (2 * count)]).collect()
    })
}

pub(super) fn find(reader: &Reader, rows: &[usize], beam: &BeamOptions, device: &Device) -> Result<Center> {
    let (scan, host, [views, _, columns]) = (reader.scan, device.host()?, reader.scan.shape());
    let request = Request::new(scan, &ReconOptions::default().beam(*beam))?;
    let needed = |_: &()| Footprint::on_host(&[rows.len() + 3, views, columns, 4]);
    host.first_that_fits([()], needed, "give --center")?;
    let sinogram = |&row: &usize| {
        let (mut slab, mut attenuation) =
            (RawSlab::new(scan, &host, 1)?, Array::zeros(&host, &[views, 1, columns])?);
        slab.read(reader, row..row + 1, 0)?;
        Correction::new(&host, &request, 1)?.run(&slab, &mut attenuation)?;
        Result::Ok((row, attenuation.to_vec()?))
    };
    host.cpu().pool.install(|| {
        // A row that cannot be read matters only if it is reconstructed, or if no other can be.
        let read: Vec<_> = rows.par_iter().map(sinogram).collect();
        let rows = if read.iter().any(Result::is_ok) {
            read.into_iter().flatten().collect()
        } else {
            read.into_iter().collect::<Result<_>>()?
        };
        estimate(Sinograms { rows, angles: scan.angles().to_vec(), columns, fan: beam.fan() }, &host)
    })
}
