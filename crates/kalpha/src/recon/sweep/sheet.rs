//! The picture on which the trials of a sweep are compared.
//!
//! A wrong centre shows in fine detail, so a slice that is too large is cropped to its middle, and not shrunk.

use crate::picture::{LETTER_WIDTH, LINE_HEIGHT, Picture};
use crate::rank::quantile;
use crate::recon::setup::Setup;

/// All of these are in pixels.
const WIDEST_SHEET: usize = 3200;
const WIDEST_TILE: usize = 640;
/// Small slices are enlarged up to this side.
const WIDEST_ENLARGED: usize = 384;
const GAP: usize = 4;

const BLACK: [u8; 3] = [0; 3];
const WHITE: [u8; 3] = [255; 3];

/// A trial gets greys of its own if the range of its values is this many times that of the first trial, or as many times less.
const OTHER_RANGE: f32 = 3.0;

pub(super) struct Sheet {
    pub picture: Picture,
    /// The height and the width of the part of a slice that is shown, in the voxels of the finest trial.
    shown: [usize; 2],
    /// The binning of the finest trial. Coarser ones are enlarged to match it.
    least_bin: usize,
    zoom: usize,
    tiles_across: usize,
    /// The values that are shown as black and as white, for one voxel of the finest trial. The first trial sets them.
    window: Option<[f32; 2]>,
}

impl Sheet {
    /// `setups` are those of all trials.
    pub fn new(tiles_across: Option<usize>, setups: &[Setup]) -> Self {
        let trials = setups.len();
        let tiles_across = tiles_across.unwrap_or((trials as f64).sqrt().ceil() as usize);
        let tiles_down = trials.div_ceil(tiles_across);
        let least_bin = setups.iter().map(|setup| setup.binning.side).min().unwrap_or(1);
        let largest = [0, 1].map(|axis| {
            setups
                .iter()
                .map(|setup| setup.slice_shape()[axis] * setup.binning.side / least_bin)
                .fold(1, usize::max)
        });
        let side = WIDEST_TILE.min(WIDEST_SHEET / tiles_across.max(tiles_down));
        let shown = largest.map(|length| length.min(side));
        let zoom = (side.min(WIDEST_ENLARGED) / largest[0].max(largest[1])).max(1);
        let [tile_width, tile_height] = tile_size(shown, zoom);
        let picture = Picture::new([tiles_across * tile_width, tiles_down * tile_height], WHITE);
        Self { picture, shown, least_bin, zoom, tiles_across, window: None }
    }

    /// Draws the middle one of a trial's `slices`.
    pub fn add(&mut self, trial: usize, setup: &Setup, slices: &[f32], label: &str) {
        let [shown_height, shown_width] = self.shown;
        let values = self.shown_values(setup, slices);
        let mut finite: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
        finite.resize(finite.len().max(1), 0.0);
        let own = [0.005, 0.998].map(|share| quantile(&mut finite, share));
        let shared = *self.window.get_or_insert(own);
        let ratio = (own[1] - own[0]) / (shared[1] - shared[0]);
        let has_own_greys = ratio > OTHER_RANGE || ratio < OTHER_RANGE.recip();
        let [black, white] = if has_own_greys { own } else { shared };

        let [tile_width, tile_height] = tile_size(self.shown, self.zoom);
        let left = trial % self.tiles_across * tile_width;
        let top = trial / self.tiles_across * tile_height;
        let middle = setup.slices.start + setup.slices.len() / 2;
        let row = setup.binning.raw_rows(&(middle..middle + 1)).start;
        let label = format!("{}{label}, row {row}", if has_own_greys { "own greys: " } else { "" });
        let fitting: String = label.chars().take(tile_width / LETTER_WIDTH).collect();
        self.picture.write([left, top], &fitting, BLACK, WHITE);
        for y in 0..shown_height * self.zoom {
            for x in 0..shown_width * self.zoom {
                let grey =
                    255.0 * (values[y / self.zoom * shown_width + x / self.zoom] - black) / (white - black);
                self.picture.paint([left + x, top + LINE_HEIGHT + y], [grey as u8; 3], 1.0);
            }
        }
    }

    /// The middle of the middle slice in the voxels of the finest trial, with NaN beyond a small slice.
    fn shown_values(&self, setup: &Setup, slices: &[f32]) -> Vec<f32> {
        let [depth, height, width] = setup.volume_shape();
        let slice = &slices[depth / 2 * height * width..];
        let enlargement = setup.binning.side as f32 / self.least_bin as f32;
        // The attenuation per voxel grows with the voxel.
        let scale = if setup.values.scale.is_some() { 1.0 } else { enlargement.recip() };
        let own_place = |place: usize, shown: usize, length: usize| {
            let own = (place as f32 + 0.5 - shown as f32 / 2.0) / enlargement + length as f32 / 2.0;
            (0.0..length as f32).contains(&own).then_some(own as usize)
        };
        let [shown_height, shown_width] = self.shown;
        let value = |place: usize| {
            let y = own_place(place / shown_width, shown_height, height)?;
            let x = own_place(place % shown_width, shown_width, width)?;
            Some(scale * slice[y * width + x])
        };
        (0..shown_height * shown_width).map(|place| value(place).unwrap_or(f32::NAN)).collect()
    }
}

/// The width and height that a trial takes, with its label and the gap.
fn tile_size([height, width]: [usize; 2], zoom: usize) -> [usize; 2] {
    [width * zoom + GAP, height * zoom + GAP + LINE_HEIGHT]
}
