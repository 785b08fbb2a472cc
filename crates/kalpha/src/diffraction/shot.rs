//! All that differs from one pattern to the next.

use glam::{DMat3, DVec3};

use super::cell;
use super::spectrum::Density;

/// One pulse on one crystal: the truth about a pattern.
#[derive(Debug, Clone)]
pub struct Shot {
    pub(super) number: u64,
    pub(super) quaternion: [f64; 4],
    /// a, b and c in the laboratory, as columns.
    pub(super) cell: DMat3,
    pub(super) cells: [u32; 3],
    pub(super) density: Density,
    /// Wavenumbers and their weights.
    pub(super) colours: Vec<[f64; 2]>,
    /// The rotation vector of each mosaic domain, of which there is at least one.
    pub(super) domains: Vec<DVec3>,
}

impl Shot {
    /// Its place in the series, from 0.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// As [`Orientation::from_quaternion`](super::Orientation::from_quaternion) takes it.
    pub fn quaternion(&self) -> [f64; 4] {
        self.quaternion
    }

    /// a*, b* and c* in the laboratory, in m⁻¹.
    pub fn reciprocal(&self) -> [[f64; 3]; 3] {
        self.cell.inverse().transpose().to_cols_array_2d()
    }

    /// The crystal's unit cells along a, b and c.
    pub fn cells(&self) -> [u32; 3] {
        self.cells
    }

    /// Each wavelength that is simulated, and its share of the photons.
    pub fn spectrum(&self) -> Vec<[f64; 2]> {
        self.colours.iter().map(|&[wavenumber, weight]| [1.0 / wavenumber, weight]).collect()
    }

    /// The rotation vector of each mosaic domain. A perfect crystal has one, which is zero.
    pub fn domains(&self) -> Vec<[f64; 3]> {
        self.domains.iter().map(DVec3::to_array).collect()
    }

    pub(super) fn counts(&self) -> DVec3 {
        DVec3::from_array(self.cells.map(f64::from))
    }

    /// The crystal's edges.
    pub(super) fn size(&self) -> DVec3 {
        cell::lengths(self.cell) * self.counts()
    }

    /// Its longest diagonal, which sets the finest fringes.
    pub(super) fn diameter(&self) -> f64 {
        let corners = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
            .map(|[b, c]| self.counts() * DVec3::new(1.0, b, c));
        corners.into_iter().map(|corner| (self.cell * corner).length()).fold(0.0, f64::max)
    }

    pub(super) fn wavenumbers(&self) -> [f64; 2] {
        [self.colours[0][0], self.colours[self.colours.len() - 1][0]]
    }
}
