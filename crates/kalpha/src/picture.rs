//! Pictures with labels, for people to look at.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use kalpha_io::PartialFile;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::error::{Result, error};

pub(crate) type Colour = [u8; 3];

pub(crate) const LETTER_WIDTH: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size16);
pub(crate) const LINE_HEIGHT: usize = 16;

/// The key and the value of the text that marks a PNG as kalpha's.
const MARK: [&str; 2] = ["Software", "kalpha"];

/// Whether a file is a PNG that kalpha wrote.
pub(crate) fn is_own_picture(path: &Path) -> bool {
    let reader =
        File::open(path).ok().and_then(|file| png::Decoder::new(BufReader::new(file)).read_info().ok());
    reader.is_some_and(|reader| {
        reader.info().uncompressed_latin1_text.iter().any(|text| [&text.keyword[..], &text.text[..]] == MARK)
    })
}

/// Places are a column and a row, from the top left. What falls outside is cut off.
pub(crate) struct Picture {
    size: [usize; 2],
    pixels: Vec<Colour>,
}

impl Picture {
    pub fn new(size: [usize; 2], colour: Colour) -> Self {
        Self { size, pixels: vec![colour; size[0] * size[1]] }
    }

    /// Some values in grey, `width` to a row, from the first value of the `window` as black to the second as white.
    pub fn of_values(values: &[f32], width: usize, [black, white]: [f32; 2]) -> Self {
        let grey = |value: &f32| [(255.0 * (value - black) / (white - black)) as u8; 3];
        Self { size: [width, values.len() / width], pixels: values.iter().map(grey).collect() }
    }

    pub fn paint(&mut self, [x, y]: [usize; 2], colour: Colour, opacity: f64) {
        if x < self.size[0] && y < self.size[1] {
            let parts = self.pixels[y * self.size[0] + x].iter_mut().zip(colour);
            parts.for_each(|(old, new)| {
                *old = (f64::from(*old) + opacity * (f64::from(new) - f64::from(*old))).round() as u8
            });
        }
    }

    /// One line, on its own ground.
    pub fn write(&mut self, [left, top]: [usize; 2], text: &str, ink: Colour, ground: Colour) {
        let raster = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16);
        for (place, letter) in text.chars().filter_map(|letter| raster(letter).or(raster('?'))).enumerate() {
            for (at, &cover) in letter.pixels().iter().enumerate() {
                let at = [left + place * LETTER_WIDTH + at % letter.width(), top + at / letter.width()];
                self.paint(at, ground, 1.0);
                self.paint(at, ink, f64::from(cover) / 255.0);
            }
        }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.size[0] as u32, self.size[1] as u32);
        let is_grey = self.pixels.iter().all(|&[red, green, blue]| red == green && red == blue);
        let channel_step = if is_grey { 3 } else { 1 };
        let channels: Vec<_> = self.pixels.as_flattened().iter().step_by(channel_step).copied().collect();
        encoder.set_color(if is_grey { png::ColorType::Grayscale } else { png::ColorType::Rgb });
        // Noisy slices hardly shrink more with a slower method.
        encoder.set_compression(png::Compression::Fast);
        let marked = encoder.add_text_chunk(MARK[0].into(), MARK[1].into());
        let encoded = marked
            .and_then(|()| encoder.write_header())
            .and_then(|mut writer| writer.write_image_data(&channels));
        encoded
            .map(|()| bytes)
            .map_err(|cause| error!(Output, "cannot make a picture of {:?} pixels: {cause}", self.size))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(PartialFile::create(path)?.publish_with(&self.png()?)?)
    }
}
