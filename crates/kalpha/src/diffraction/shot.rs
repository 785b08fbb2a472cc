//! All that differs from one pattern to the next.

use glam::{DMat3, DVec3};

use super::cell;
use super::spectrum::Density;

/// One pulse, and the crystals that it hits: the truth about a pattern.
///
/// The methods that describe one crystal are about the first. Of a blank, they give NaN, or no cells and no domains.
#[derive(Debug, Clone)]
pub struct Shot {
    pub(super) number: u64,
    pub(super) pulse: Pulse,
    pub(super) crystals: Vec<Crystal>,
}

/// The beam during one shot.
#[derive(Debug, Clone)]
pub(super) struct Pulse {
    pub photons: f64,
    /// The wavenumbers of this pulse, over the nominal ones.
    pub energy_ratio: f64,
    /// The middle of the spectrum, as the geometry's wavenumber is of the nominal one.
    pub wavenumber: f64,
    pub density: Density,
    /// Wavenumbers and their weights, in ascending order.
    pub colours: Vec<[f64; 2]>,
    /// How far the detector lies from where the geometry puts it, as seen from the crystals.
    pub detector_shift: DVec3,
}

/// One crystal of a [`Shot`].
#[derive(Debug, Clone)]
pub struct Crystal {
    pub(super) quaternion: [f64; 4],
    /// a, b and c in the laboratory, as columns.
    pub(super) cell: DMat3,
    pub(super) cells: [u32; 3],
    /// The rotation vector of each mosaic domain, of which there is at least one.
    pub(super) domains: Vec<DVec3>,
}

/// Stands for a crystal that a shot lacks.
static ABSENT: Crystal =
    Crystal { quaternion: [f64::NAN; 4], cell: DMat3::NAN, cells: [0; 3], domains: Vec::new() };

impl Shot {
    /// The shot's place in the series, from 0.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The crystals in the beam. A blank has none.
    pub fn crystals(&self) -> &[Crystal] {
        &self.crystals
    }

    /// The first crystal's [`Crystal::quaternion`].
    pub fn quaternion(&self) -> [f64; 4] {
        self.crystal(0).quaternion()
    }

    /// The first crystal's [`Crystal::reciprocal`].
    pub fn reciprocal(&self) -> [[f64; 3]; 3] {
        self.crystal(0).reciprocal()
    }

    /// The first crystal's [`Crystal::cells`].
    pub fn cells(&self) -> [u32; 3] {
        self.crystal(0).cells()
    }

    /// The first crystal's [`Crystal::domains`].
    pub fn domains(&self) -> Vec<[f64; 3]> {
        self.crystal(0).domains()
    }

    /// The photons in the pulse.
    pub fn photons(&self) -> f64 {
        self.pulse.photons
    }

    /// The geometry's wavelength, with this pulse's jitter.
    pub fn wavelength(&self) -> f64 {
        1.0 / self.pulse.wavenumber
    }

    /// Each wavelength that is simulated, and its share of the photons.
    pub fn spectrum(&self) -> Vec<[f64; 2]> {
        self.pulse.colours.iter().map(|&[wavenumber, weight]| [1.0 / wavenumber, weight]).collect()
    }

    /// What the jitter adds to the x, y and z of every panel.
    pub fn detector_shift(&self) -> [f64; 3] {
        self.pulse.detector_shift.into()
    }

    /// A crystal by its number, or one of NaN if the shot has fewer.
    pub(super) fn crystal(&self, number: usize) -> &Crystal {
        self.crystals.get(number).unwrap_or(&ABSENT)
    }
}

impl Pulse {
    /// The lowest and the highest wavenumber that are simulated.
    pub fn wavenumbers(&self) -> [f64; 2] {
        [self.colours[0][0], self.colours[self.colours.len() - 1][0]]
    }
}

impl Crystal {
    /// The orientation, as [`Orientation::from_quaternion`](super::Orientation::from_quaternion) takes it.
    pub fn quaternion(&self) -> [f64; 4] {
        self.quaternion
    }

    /// a*, b* and c* in the laboratory, in m⁻¹.
    pub fn reciprocal(&self) -> [[f64; 3]; 3] {
        self.cell.inverse().transpose().to_cols_array_2d()
    }

    /// The unit cells along a, b and c.
    pub fn cells(&self) -> [u32; 3] {
        self.cells
    }

    /// The rotation vector of each mosaic domain. A perfect crystal has one, which is zero.
    pub fn domains(&self) -> Vec<[f64; 3]> {
        self.domains.iter().map(DVec3::to_array).collect()
    }

    pub(super) fn counts(&self) -> DVec3 {
        DVec3::from_array(self.cells.map(f64::from))
    }

    /// The lengths of the crystal's edges.
    pub(super) fn size(&self) -> DVec3 {
        cell::lengths(self.cell) * self.counts()
    }

    /// The crystal's longest diagonal, which sets the finest fringes.
    pub(super) fn diameter(&self) -> f64 {
        let corners = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
            .map(|[b, c]| self.counts() * DVec3::new(1.0, b, c));
        corners.into_iter().map(|corner| (self.cell * corner).length()).fold(0.0, f64::max)
    }
}
