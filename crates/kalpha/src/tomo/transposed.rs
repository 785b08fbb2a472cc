//! The exact transpose of filtered backprojection, which carries a gradient from the volume back to the projections.
//!
//! It takes the method's steps in reverse. The volume is spread onto padded lines, those are filtered with the conjugate response, and
//! their padding is folded back.

use crate::device::{Device, Footprint};
use crate::ops::gridding::Gridding;
use crate::ops::row_filter::{Domain, Padding, RowFilter, Settings, View};
use crate::ops::unpad::{Lines, Unpad};
use crate::ops::volumetric::{Cosines, Reading, Rig, Splat};
use crate::ops::{Dimensions, Subset, cut};
use crate::{Array, Result};

use super::spectra;

/// How a direct method has summed its filtered rows.
pub(super) enum Sum<'a> {
    /// By backprojection.
    Interpolated(Rig, Reading),
    /// By gridding, with the views at these angles in the order of the filter's output.
    Gridded(&'a [f64]),
}

/// What the transpose must know of a direct method.
pub(super) struct Forward<'a> {
    pub filter: &'a Settings,
    pub sum: Sum<'a>,
    /// The frame of the projections that each view is made from.
    pub frames: Vec<u32>,
    pub projections_shape: [usize; 3],
    /// Whether [`Transposed::run`] will be given weights.
    pub has_cosines: bool,
}

enum Spreading {
    Splat(Box<Splat>),
    Gridding(Box<Gridding>),
}

pub(super) struct Transposed {
    dimensions: Dimensions,
    spreading: Spreading,
    /// All padded rows, `[view, row, column]`.
    lines: Array<f32>,
    /// The transposed filter, which takes and gives padded rows.
    filter: RowFilter,
    /// A batch of rows in the layout of that filter.
    batch: Array<f32>,
    /// A batch of rows of ones, and their weighted copy.
    weights: Option<[Array<f32>; 2]>,
    unpad: Unpad,
}

impl Transposed {
    pub fn new(device: &Device, forward: Forward) -> Result<Self> {
        let Forward { filter: settings, sum, frames, projections_shape, has_cosines } = forward;
        let [frame_count, rows, columns] = projections_shape;
        let dimensions @ Dimensions { views, padded, batch, .. } = settings.dimensions;
        let transposed = transposed_settings(settings);
        let summation = match sum {
            Sum::Interpolated(..) => Splat::footprint(views),
            Sum::Gridded(_) => {
                Gridding::footprint(device, dimensions, 1)
                    + Gridding::transposed_footprint(device, dimensions)
            }
        };
        let footprint = summation
            + spectra::footprint(device, dimensions, transposed.domain)
            + Footprint::on_device(&[views, rows, padded, 4])
            + Footprint::on_device(&[views, 2 * batch * usize::from(has_cosines) + 1, columns, 4]);
        device.first_that_fits(
            [()],
            |()| footprint,
            "use fewer views or rows, since a gradient needs all of them padded",
        )?;

        let ones = || {
            Array::from_slice(
                device,
                &[frame_count, batch, columns],
                &vec![1.0; frame_count * batch * columns],
            )
        };
        Ok(Self {
            dimensions,
            spreading: match sum {
                Sum::Interpolated(rig, reading) => {
                    Spreading::Splat(Box::new(Splat::new(device, rig, reading)?))
                }
                Sum::Gridded(angles) => {
                    Spreading::Gridding(Box::new(Gridding::new(device, dimensions, angles)?.paired()?))
                }
            },
            lines: Array::zeros(device, &[views, rows, padded])?,
            batch: Array::zeros(device, &spectra::filtered_shape(device, dimensions, transposed.domain))?,
            filter: RowFilter::new(device, transposed)?,
            weights: if has_cosines {
                Some([ones()?, Array::zeros(device, &[views, batch, columns])?])
            } else {
                None
            },
            unpad: Unpad::new(device, settings, &frames, frame_count)?,
        })
    }

    /// `cosines` are the weights that the method applies before its filter's own.
    pub fn run(
        &mut self,
        volume: &Array<f32>,
        cosines: Option<&Cosines>,
        projections: &mut Array<f32>,
    ) -> Result<()> {
        let Dimensions { padded, batch, .. } = self.dimensions;
        let all_rows = projections.shape()[1];
        if let Spreading::Splat(splat) = &self.spreading {
            splat.run(volume, &mut self.lines)?;
        }
        for rows in cut(0..all_rows, batch) {
            let filtered = if let Spreading::Gridding(gridding) = &mut self.spreading {
                gridding.run_transposed(volume, rows.clone(), &mut self.batch)?;
                self.filter.run_transposed(&self.batch, rows.clone(), &mut self.lines)?;
                Lines {
                    values: &self.lines,
                    start: rows.start * padded,
                    strides: [all_rows * padded, padded, 1],
                }
            } else {
                self.filter.run(&self.lines, rows.clone(), Subset::ALL, &mut self.batch)?;
                Lines { values: &self.batch, start: 0, strides: [padded * batch, 1, batch] }
            };
            if let Some((cosines, [ones, weights])) = cosines.zip(self.weights.as_mut()) {
                cosines.run((ones, 0), rows.clone(), weights)?;
            }
            self.unpad.run(
                &filtered,
                self.weights.as_ref().map(|[_, weights]| weights),
                rows,
                projections,
            )?;
        }
        Ok(())
    }
}

/// The settings of the filter that transposes the convolution of another, without its padding and the weights of its rays.
fn transposed_settings(settings: &Settings) -> Settings {
    let mut transposed = Settings {
        dimensions: Dimensions { columns: settings.dimensions.padded, ..settings.dimensions },
        domain: settings.domain,
        padding: Padding::Zero,
        response: settings.response.clone(),
        views: settings.views.iter().map(|view| View { source: view.number, ..*view }).collect(),
        ray_weights: Vec::new(),
        is_paired: settings.domain == Domain::Spectra,
    };
    // A paired filter conjugates its response itself.
    if !transposed.is_paired {
        transposed.domain = Domain::Cells;
        transposed.views.sort_by_key(|view| view.number);
        transposed.response.iter_mut().for_each(|factor| *factor = factor.conj());
    }
    transposed
}
