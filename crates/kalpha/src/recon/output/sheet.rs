//! The picture on which the trials of a sweep are compared.
//!
//! A wrong centre shows in fine detail, so a slice that is too large is cropped to its middle, and not shrunk.

use crate::picture::{LINE_HEIGHT, Picture};
use crate::rank::quantile;

/// All of these are in pixels.
const WIDEST_SHEET: usize = 3200;
const WIDEST_TILE: usize = 640;
/// Small slices are enlarged up to this side.
const WIDEST_ENLARGED: usize = 384;
const GAP: usize = 4;

const BLACK: [u8; 3] = [0; 3];
const WHITE: [u8; 3] = [255; 3];

pub(super) struct Sheet {
    pub picture: Picture,
    /// The width and height of a slice.
    slice_size: [usize; 2],
    /// The width and height of the part of it that is shown.
    shown: [usize; 2],
    zoom: usize,
    tiles_across: usize,
    /// The values that are shown as black and as white. The first trial sets them.
    window: Option<[f32; 2]>,
}

impl Sheet {
    pub fn new(trials: usize, slice_size: [usize; 2]) -> Self {
        let tiles_across = (trials as f64).sqrt().ceil() as usize;
        let side = WIDEST_TILE.min(WIDEST_SHEET / tiles_across);
        let shown = slice_size.map(|length| length.min(side));
        let zoom = (side.min(WIDEST_ENLARGED) / slice_size[0].max(slice_size[1])).max(1);
        let [tile_width, tile_height] = tile_size(shown, zoom);
        let picture =
            Picture::new([tiles_across * tile_width, trials.div_ceil(tiles_across) * tile_height], WHITE);
        Self { picture, slice_size, shown, zoom, tiles_across, window: None }
    }

    pub fn add(&mut self, trial: usize, slice: &[f32], label: &str) {
        let Self { slice_size: [width, height], shown: [shown_width, shown_height], zoom, .. } = *self;
        let value_at = |x: usize, y: usize| {
            slice[((height - shown_height) / 2 + y) * width + (width - shown_width) / 2 + x]
        };
        let [black, white] = *self.window.get_or_insert_with(|| {
            let shown = (0..shown_width * shown_height)
                .map(|place| value_at(place % shown_width, place / shown_width));
            let mut values: Vec<_> = shown.collect();
            [0.005, 0.998].map(|share| quantile(&mut values, share))
        });
        let [tile_width, tile_height] = tile_size(self.shown, zoom);
        let left = trial % self.tiles_across * tile_width;
        let top = trial / self.tiles_across * tile_height;
        self.picture.write([left, top], label, BLACK, WHITE);
        for y in 0..shown_height * zoom {
            for x in 0..shown_width * zoom {
                let grey = 255.0 * (value_at(x / zoom, y / zoom) - black) / (white - black);
                self.picture.paint([left + x, top + LINE_HEIGHT + y], [grey as u8; 3], 1.0);
            }
        }
    }
}

/// The width and height that a trial takes, with its label and the gap.
fn tile_size([width, height]: [usize; 2], zoom: usize) -> [usize; 2] {
    [width * zoom + GAP, height * zoom + GAP + LINE_HEIGHT]
}
