//! A few whole views in large pixels, which show where on the detector the sample is.

use super::excerpt::{Excerpt, Pixels, sample_of};
use crate::rank::finite_mean;
use crate::{Result, Scan};

const VIEWS: usize = 8;
/// A line holds the sample if it has this share of the best line's contrast.
const LEAST_CONTRAST: f32 = 0.4;

pub(super) struct Overview {
    pub excerpt: Excerpt,
    /// The attenuation of each of the excerpt's views.
    pub images: Vec<Vec<f32>>,
    /// The excerpt's rows that hold the sample, in rising order. There is at least one.
    pub rows_with_sample: Vec<usize>,
}

impl Overview {
    pub fn read(scan: &Scan) -> Result<Self> {
        let excerpt = Excerpt::read(scan, sample_of(scan.shape()[0], VIEWS), Pixels::of_frames(scan))?;
        let images = excerpt.attenuation(scan);
        let width = excerpt.pixels.shape[1];
        let rows_with_sample = rows_with_sample(&images, width);
        Ok(Self { excerpt, images, rows_with_sample })
    }

    /// The raw rows from the first that holds the sample to the last.
    pub fn sample_height(&self) -> usize {
        (self.rows_with_sample[self.rows_with_sample.len() - 1] + 1 - self.rows_with_sample[0])
            * self.excerpt.pixels.bin[0]
    }

    /// Every raw row within the rows that hold the sample.
    pub fn raw_rows_with_sample(&self) -> Vec<usize> {
        let bin = self.excerpt.pixels.bin[0];
        self.rows_with_sample.iter().flat_map(|row| row * bin..(row + 1) * bin).collect()
    }
}

/// The rows of some images whose attenuation varies most along the row. Without any contrast, that is the middle row.
pub(super) fn rows_with_sample(images: &[Vec<f32>], width: usize) -> Vec<usize> {
    let contrast = |line: &[f32]| {
        // Noise is no contrast, so it is averaged away first.
        let parts: Vec<_> =
            line.chunks(width.div_ceil(24)).map(finite_mean).filter(|part| part.is_finite()).collect();
        let mean = finite_mean(&parts);
        parts.iter().map(|part| (part - mean).powi(2)).sum::<f32>().sqrt()
    };
    let of_row =
        |row: usize| images.iter().map(|image| contrast(&image[row * width..][..width])).sum::<f32>();
    let contrasts: Vec<_> = (0..images[0].len() / width).map(of_row).collect();
    let least = LEAST_CONTRAST * contrasts.iter().copied().fold(0.0, f32::max);
    let rows: Vec<_> = (0..contrasts.len()).filter(|&row| contrasts[row] > least).collect();
    if rows.is_empty() { vec![contrasts.len() / 2] } else { rows }
}
