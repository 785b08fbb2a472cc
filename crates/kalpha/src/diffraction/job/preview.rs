//! The assembled detector, with rings of resolution.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, DVec3};
use rayon::prelude::*;

use crate::diffraction::Detector;
use crate::diffraction::detector::first_met;
use crate::picture::{Colour, LETTER_WIDTH, LINE_HEIGHT, Picture};

const SIDE: usize = 1200;
const MARGIN: usize = 16;
const FOOTER: usize = 3 * LINE_HEIGHT;
const NO_PANEL: Colour = [205, 214, 224];
const RING: Colour = [200, 40, 30];
const WHITE: Colour = [255; 3];
const BLACK: Colour = [0; 3];
const MOST_DECADES: f32 = 6.0;

/// From directions to places in the picture.
struct View {
    /// A plane cannot show wide angles, so the radius is then the angle itself.
    is_flat: bool,
    beam: DVec2,
    scale: f64,
    size: [usize; 2],
}

impl View {
    fn new(detector: &Detector) -> Self {
        let is_flat =
            detector.panels.iter().flat_map(|panel| panel.corners()).all(|corner| corner.normalize().z > 0.2);
        let mut view = Self { is_flat, beam: DVec2::ZERO, scale: 1.0, size: [0; 2] };
        let grid =
            || (0..17 * 17).map(|point| DVec2::new(f64::from(point % 17), f64::from(point / 17)) / 16.0);
        let places = detector
            .panels
            .iter()
            .flat_map(|panel| grid().map(|share| view.place(panel.position(share * panel.extent()))));
        let (low, high) =
            places.fold((DVec2::MAX, DVec2::MIN), |(low, high), place| (low.min(place), high.max(place)));
        view.scale = (SIDE - 2 * MARGIN) as f64 / (high - low).max_element().max(1e-12);
        view.beam = MARGIN as f64 - low * view.scale;
        view.size = ((high - low) * view.scale).to_array().map(|length| length.round() as usize + 2 * MARGIN);
        view
    }

    fn radius(&self, angle: f64) -> f64 {
        self.scale * if self.is_flat { angle.min(1.57).tan() } else { angle }
    }

    fn place(&self, position: DVec3) -> DVec2 {
        let across = DVec2::new(position.x, -position.y);
        match self.is_flat {
            true => self.beam + across * (self.scale / position.z),
            false => {
                self.beam + across.normalize_or(DVec2::X) * self.radius(across.length().atan2(position.z))
            }
        }
    }

    fn pixel(&self, place: DVec2) -> Option<[usize; 2]> {
        let pixel = place.to_array().map(|part| part as usize);
        (place.min_element() >= 0.0 && pixel[0] < self.size[0] && pixel[1] < self.size[1]).then_some(pixel)
    }

    fn direction(&self, place: DVec2) -> DVec3 {
        let across = (place - self.beam) * DVec2::new(1.0, -1.0) / self.scale;
        if self.is_flat {
            across.extend(1.0)
        } else {
            (across.normalize_or_zero() * across.length().sin()).extend(across.length().min(PI).cos())
        }
    }

    /// The largest value under each pixel of the picture, so that no spot is lost. NaN is off the panels.
    fn assemble(&self, detector: &Detector, values: &[f32]) -> Vec<f32> {
        let mut assembled = vec![f32::NAN; self.size[0] * self.size[1]];
        for (number, panel) in detector.panels.iter().enumerate() {
            for (column, row) in
                (0..panel.size[1]).flat_map(|row| (0..panel.size[0]).map(move |column| (column, row)))
            {
                let on_panel = DVec2::new(column as f64, row as f64) + 0.5;
                let Some([x, y]) = self.pixel(self.place(panel.position(on_panel))) else { continue };
                assembled[y * self.size[0] + x] =
                    values[detector.place(number, on_panel)].max(assembled[y * self.size[0] + x]);
            }
        }
        // Where the detector's pixels are the larger ones, that has left holes.
        assembled.par_iter_mut().enumerate().filter(|(_, value)| value.is_nan()).for_each(|(at, value)| {
            let direction =
                self.direction(DVec2::new((at % self.size[0]) as f64, (at / self.size[0]) as f64) + 0.5);
            *value = first_met(&detector.panels, direction)
                .map_or(f32::NAN, |(number, on_panel)| values[detector.place(number, on_panel)]);
        });
        assembled
    }
}

/// `what` names the values in the caption.
pub(super) fn draw(detector: &Detector, values: &[f32], what: &str) -> Picture {
    let view = View::new(detector);
    let assembled = view.assemble(detector, values);
    let [white, black] = levels(&assembled);
    let mut picture = Picture::new([view.size[0].max(SIDE * 2 / 3), view.size[1] + FOOTER], NO_PANEL);
    for (at, value) in assembled.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        let darkness = ((value / white).max(1.0).ln() / (black / white).ln()).min(1.0);
        picture.paint([at % view.size[0], at / view.size[0]], [(255.0 * (1.0 - darkness)) as u8; 3], 1.0);
    }
    let is_on_panel = |[x, y]: [usize; 2]| !assembled[y * view.size[0] + x].is_nan();
    draw_rings(&mut picture, &view, detector.wavenumber(), is_on_panel);

    let lines = [
        format!(
            "{what} at {:.4} keV and {:.2} mm; x is to the right, and y up",
            detector.photon_energy(),
            1e3 * detector.distance()
        ),
        format!("Logarithmic, from white at {white:.2e} to black at {black:.2e} detector units"),
    ];
    for (number, line) in lines.iter().enumerate() {
        picture.write([MARGIN, view.size[1] + number * (LINE_HEIGHT + 2)], line, BLACK, NO_PANEL);
    }
    picture
}

/// The values that are white and black. A few bright pixels must not hide the rest.
fn levels(assembled: &[f32]) -> [f32; 2] {
    let mut lit: Vec<_> = assembled.iter().copied().filter(|value| value.is_normal()).collect();
    if lit.is_empty() {
        return [1.0, 10.0];
    }
    let mut quantile = |share: f64| crate::rank::quantile(&mut lit, share);
    // Spots must stand out from a background too.
    let black = quantile(0.9995).max(20.0 * quantile(0.9));
    let white = (quantile(0.05) / 2.0).max(black.min(f32::MAX) / 10f32.powf(MOST_DECADES));
    [white, black.min(f32::MAX)]
}

fn draw_rings(picture: &mut Picture, view: &View, wavenumber: f64, is_on_panel: impl Fn([usize; 2]) -> bool) {
    // Round numbers of Å come first, and the others only where there is room.
    let tiers: [&[f64]; 4] = [
        &[1.0, 2.0, 5.0],
        &[3.0, 1.5],
        &[4.0, 2.5, 1.2, 1.8, 7.0, 8.0, 6.0],
        &[1.1, 1.3, 1.4, 1.6, 1.7, 1.9, 2.2, 2.4, 2.6, 2.8, 3.2, 3.5, 3.8, 4.5, 9.0],
    ];
    let spacings = tiers.into_iter().flat_map(|tier| {
        (-2..4).flat_map(move |power| tier.iter().map(move |first| first * 10f64.powi(power)))
    });
    let mut radii = vec![0.0];
    for spacing in spacings {
        let radius = view.radius(2.0 * (1e10 / (2.0 * spacing * wavenumber)).asin());
        if !(radius < 1e6 && radii.iter().all(|other: &f64| (radius - other).abs() > SIDE as f64 / 14.0))
            || spacing * wavenumber < 0.5e10
        {
            continue;
        }
        let points = (radius * 7.0) as u32;
        let at = |point: u32| {
            view.pixel(
                view.beam + radius * DVec2::from_angle(TAU * (f64::from(point) / f64::from(points) - 0.125)),
            )
        };
        let label = format!("{} Å", spacing as f32);
        let has_room =
            |&[x, y]: &[usize; 2]| x + 8 * LETTER_WIDTH < view.size[0] && y + LINE_HEIGHT < view.size[1];
        let Some(corner) = (0..points).filter_map(at).filter(has_room).find(|&pixel| is_on_panel(pixel))
        else {
            continue;
        };
        (0..points)
            .filter(|point| point % 10 < 6)
            .filter_map(at)
            .for_each(|pixel| picture.paint(pixel, RING, 0.7));
        picture.write(corner, &label, RING, WHITE);
        radii.push(radius);
    }
    let cross = (-6..=6).map(f64::from).flat_map(|step| [DVec2::X * step, DVec2::Y * step]);
    cross.filter_map(|step| view.pixel(view.beam + step)).for_each(|pixel| picture.paint(pixel, RING, 1.0));
}
