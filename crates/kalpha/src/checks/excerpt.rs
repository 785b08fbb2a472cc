//! A small part of a scan, with its flats and its dark: a few rows of many views, or a few views in large pixels.

use kalpha_io::Frames;
use kalpha_io::scan::Reference;
use rayon::prelude::*;

use crate::rank::{finite_mean, finite_quantile};
use crate::{Data, Result, Scan};

/// Whole frames are binned to about this many pixels along their longer side. They keep up to the second number of pixels, if
/// their shorter side would else have fewer than the third.
const USUAL_SIDE: usize = 192;
const LONGEST_SIDE: usize = 512;
const SHORTEST_SIDE: usize = 24;
/// Of the raw rows in a binned one, this many are read.
const ROWS_A_BIN: usize = 2;
/// The raw values that are held at once, unless one frame has more.
const VALUES_AT_ONCE: usize = 1 << 22;
/// The most copies of a flat or a dark that are read. Where there are many series, each gets fewer.
const COPIES: usize = 3;
const MOST_FLATS: usize = 12;
/// A flat counts if it has this share of the brightest flat's level, and a pixel if it has the second share of the usual beam.
const DIMMEST_FLAT: f32 = 0.3;
const DIMMEST_PIXEL: f32 = 0.05;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// The pixels that an excerpt has of each frame.
#[derive(Clone)]
pub(super) struct Pixels {
    /// The raw rows that are read, in rising order. Each `rows_a_pixel` of them make one row.
    raw_rows: Vec<usize>,
    rows_a_pixel: usize,
    /// The raw rows and the raw columns that one pixel stands for.
    pub bin: [usize; 2],
    /// The rows and the columns.
    pub shape: [usize; 2],
}

impl Pixels {
    /// Some raw rows, as they are.
    pub fn of_rows(scan: &Scan, raw_rows: Vec<usize>) -> Self {
        Self { shape: [raw_rows.len(), scan.shape()[2]], raw_rows, rows_a_pixel: 1, bin: [1; 2] }
    }

    /// Whole frames, binned.
    pub fn of_frames(scan: &Scan) -> Self {
        let [_, height, width] = scan.shape();
        let longer = height.max(width);
        let side = longer
            .div_ceil(USUAL_SIDE)
            .min(height.min(width) / SHORTEST_SIDE)
            .max(longer.div_ceil(LONGEST_SIDE));
        let bin = [side.min(height), side.min(width)];
        let shape = [height / bin[0], width / bin[1]];
        let rows_a_pixel = bin[0].min(ROWS_A_BIN);
        let within_bin = |place: usize| (2 * place + 1) * bin[0] / (2 * rows_a_pixel);
        let raw_rows =
            (0..shape[0] * rows_a_pixel).map(|at| at / rows_a_pixel * bin[0] + within_bin(at % rows_a_pixel));
        Self { raw_rows: raw_rows.collect(), rows_a_pixel, bin, shape }
    }

    /// A raw row near the middle of a row.
    pub fn raw_row(&self, row: usize) -> usize {
        self.raw_rows[row * self.rows_a_pixel]
    }

    /// The place along a row that a raw column has.
    pub fn column_of_raw(&self, raw: f64) -> f64 {
        (raw + 0.5) / self.bin[1] as f64 - 0.5
    }

    /// Reads these pixels of some frames, which are in rising order. A pixel that is wholly dead or masked is NaN.
    fn read(&self, scan: &Scan, frames: &Frames, wanted: &[usize]) -> Result<Vec<Vec<f32>>> {
        let width = frames.shape()[2];
        let binned = |mut raw: Vec<f32>| {
            for (line, &row) in raw.chunks_mut(width).zip(&self.raw_rows) {
                let is_dead = scan.dead_pixels.get(row * width..).unwrap_or_default();
                line.iter_mut()
                    .zip(is_dead)
                    .filter(|(_, is_dead)| **is_dead)
                    .for_each(|(value, _)| *value = f32::NAN);
            }
            if self.bin == [1; 2] { raw } else { self.binned(&raw, width) }
        };
        let mut all = Vec::new();
        for batch in wanted.chunks((VALUES_AT_ONCE / (self.raw_rows.len() * width)).max(1)) {
            all.par_extend(frames.scattered(batch, &self.raw_rows)?.into_par_iter().map(binned));
        }
        Ok(all)
    }

    fn binned(&self, raw: &[f32], width: usize) -> Vec<f32> {
        let mut pixels = Vec::with_capacity(self.shape[0] * self.shape[1]);
        for lines in raw.chunks(self.rows_a_pixel * width) {
            let block = |column: usize| {
                lines.chunks(width).map(move |line| &line[column * self.bin[1]..][..self.bin[1]])
            };
            let mean = |column: usize| block(column).map(finite_mean).sum::<f32>() / self.rows_a_pixel as f32;
            pixels.extend((0..self.shape[1]).map(mean));
        }
        pixels
    }
}

/// Up to `most` of `count` numbers, in rising order, with the first and the last. They are evenly spread but not periodic,
/// since the angles of a scan may be.
pub(super) fn sample_of(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    let within = |part: usize| {
        let [start, end] = [part, part + 1].map(|part| part * count / most);
        start + ((end - start) as f64 * (part as f64 * GOLDEN_RATIO).fract()) as usize
    };
    (0..most - 1).map(within).chain([count - 1]).collect()
}

/// Up to `most` of some items, each from the middle of an equal share.
pub(crate) fn spread(items: &[usize], most: usize) -> Vec<usize> {
    let count = items.len().min(most);
    (0..count).map(|place| items[(2 * place + 1) * items.len() / (2 * count)]).collect()
}

/// Every image is `[row, column]`.
pub(super) struct Excerpt {
    pub pixels: Pixels,
    /// The numbers of the views.
    pub views: Vec<usize>,
    /// Each view as it is stored.
    pub values: Vec<Vec<f32>>,
    /// The flat of each series. It is empty for a series that none of the views needs, and there is none without flats.
    pub flats: Vec<Vec<f32>>,
    pub dark: Vec<f32>,
}

impl Excerpt {
    pub fn read(scan: &Scan, views: Vec<usize>, pixels: Pixels) -> Result<Self> {
        let references = || Result::Ok((read_flats(scan, &views, &pixels)?, read_dark(scan, &pixels)?));
        let (values, references) = rayon::join(|| pixels.read(scan, &scan.views, &views), references);
        let (flats, dark) = references?;
        Ok(Self { values: values?, pixels, views, flats, dark })
    }

    /// The beam in each pixel of one of the excerpt's views: its flat less the dark.
    fn beam(&self, scan: &Scan, view: usize) -> Vec<f32> {
        let place = scan.among_flats[self.views[view]];
        let Some(before) = self.flats.get(place as usize) else { return vec![1.0; self.dark.len()] };
        let flats = before
            .iter()
            .zip(&self.flats[place.ceil() as usize])
            .map(|(before, after)| before + place.fract() * (after - before));
        flats.zip(&self.dark).map(|(flat, dark)| flat - dark).collect()
    }

    /// Whether each pixel has beam in the flats.
    pub fn lit_pixels(&self, scan: &Scan) -> Vec<bool> {
        let beam = self.beam(scan, 0);
        let least = DIMMEST_PIXEL * finite_quantile(&beam, 0.9).max(0.0);
        beam.iter().map(|&beam| beam > least).collect()
    }

    /// Each view's transmission, with NaN where there is no beam. Attenuation is given as it is.
    pub fn transmission(&self, scan: &Scan) -> Vec<Vec<f32>> {
        let is_lit = self.lit_pixels(scan);
        let of_view = |(view, values): (usize, &Vec<f32>)| {
            let factor = scan.flux.factors.get(self.views[view]).copied().unwrap_or(1.0);
            let beam = self.beam(scan, view);
            let divided = |at: usize| {
                if is_lit[at] { factor * (values[at] - self.dark[at]) / beam[at] } else { f32::NAN }
            };
            let mut image: Vec<_> = (0..values.len()).map(divided).collect();
            image.chunks_mut(self.pixels.shape[1]).for_each(|line| self.divide_by_air(scan, line));
            image
        };
        self.values.par_iter().enumerate().map(of_view).collect()
    }

    /// Normalises a line by the columns of `--air`, if the scan has any.
    fn divide_by_air(&self, scan: &Scan, line: &mut [f32]) {
        let columns =
            scan.air.iter().cloned().flatten().map(|raw| (raw / self.pixels.bin[1]).min(line.len() - 1));
        let air: Vec<_> = columns.map(|column| line[column]).collect();
        if !air.is_empty() {
            let level = finite_mean(&air);
            line.iter_mut().for_each(|value| *value /= level);
        }
    }

    /// Each view's attenuation, with NaN where it has none.
    pub fn attenuation(&self, scan: &Scan) -> Vec<Vec<f32>> {
        let mut images = self.transmission(scan);
        let logged = |value: f32| if scan.data == Data::Attenuation { value } else { -value.ln() };
        images.par_iter_mut().flatten_iter().for_each(|value| {
            *value = Some(logged(*value)).filter(|value| value.is_finite()).unwrap_or(f32::NAN)
        });
        images
    }
}

/// For each series that the `views` need, the median of a few of its flats.
fn read_flats(scan: &Scan, views: &[usize], pixels: &Pixels) -> Result<Vec<Vec<f32>>> {
    let frames = match &scan.flats {
        Some(Reference::Frames(frames)) => frames,
        Some(Reference::Constant(level)) => {
            return Ok(vec![vec![*level as f32; pixels.shape[0] * pixels.shape[1]]]);
        }
        None => return Ok(Vec::new()),
    };
    let places = || views.iter().map(|&view| scan.among_flats[view]);
    let is_needed = |&series: &usize| places().any(|place| (place - series as f32).abs() < 1.0);
    let needed: Vec<_> = (0..scan.series.len()).filter(is_needed).collect();
    let mut flats = vec![Vec::new(); scan.series.len()];
    for &series in &needed {
        let first: usize = scan.series[..series].iter().sum();
        let own: Vec<_> = (first..first + scan.series[series]).collect();
        let mut copies =
            pixels.read(scan, frames, &spread(&own, (MOST_FLATS / needed.len()).clamp(1, COPIES)))?;
        let brightest = copies.iter().map(|copy| finite_mean(copy)).fold(0.0, f32::max);
        copies.sort_by(|one, other| finite_mean(other).total_cmp(&finite_mean(one)));
        copies.truncate(
            copies.iter().filter(|copy| finite_mean(copy) > DIMMEST_FLAT * brightest).count().max(1),
        );
        let median =
            |at: usize| crate::rank::median(&mut copies.iter().map(|copy| copy[at]).collect::<Vec<_>>());
        flats[series] = (0..copies[0].len()).map(median).collect();
    }
    // A series without beam gives way to the brightest.
    let brightest = needed
        .iter()
        .map(|&series| flats[series].clone())
        .max_by(|one, other| finite_mean(one).total_cmp(&finite_mean(other)));
    let brightest = brightest.unwrap_or_default();
    for flat in flats.iter_mut().filter(|flat| finite_mean(flat) < DIMMEST_FLAT * finite_mean(&brightest)) {
        flat.clone_from(&brightest);
    }
    Ok(flats)
}

/// The darkest of a few darks, since the beam may be on in some.
fn read_dark(scan: &Scan, pixels: &Pixels) -> Result<Vec<f32>> {
    let level = |level: f32| vec![level; pixels.shape[0] * pixels.shape[1]];
    match &scan.darks {
        Some(Reference::Frames(frames)) => {
            let copies = pixels.read(scan, frames, &sample_of(frames.shape()[0], COPIES))?;
            let written = copies.into_iter().filter(|copy| finite_mean(copy).is_normal());
            Ok(written
                .min_by(|one, other| finite_mean(one).total_cmp(&finite_mean(other)))
                .unwrap_or(level(0.0)))
        }
        Some(Reference::Constant(value)) => Ok(level(*value as f32)),
        None => Ok(level(0.0)),
    }
}
