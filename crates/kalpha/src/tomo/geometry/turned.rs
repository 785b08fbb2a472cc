//! Adds copies of views to a geometry, each turned about the axis.

use std::f64::consts::TAU;

use super::Geometry;
use super::kind::Kind;
use super::space::flattened;

/// A copy of a view.
#[derive(Clone, Copy)]
pub(crate) struct TurnedView {
    pub view: usize,
    /// What is added to the view's angle on its [orbit](Geometry::orbit), in radians.
    pub angle: f64,
}

impl Geometry {
    /// This geometry with the `copies` after its own views. It must have an orbit.
    pub(crate) fn with_turned_views(&self, copies: &[TurnedView]) -> Self {
        let mut longer = self.clone();
        match &mut longer.kind {
            Kind::Circle { angles, .. } => {
                angles
                    .extend(copies.iter().map(|copy| self.angles()[copy.view].rem_euclid(TAU) + copy.angle));
            }
            Kind::SpaceVectors { vectors, .. } => {
                let sense = self.orbit_sense();
                vectors.extend(copies.iter().map(|copy| {
                    let turned = self.vectors_of(copy.view).map(|vector| vector.rotate_z(sense * copy.angle));
                    flattened(turned)
                }));
            }
            Kind::PlaneVectors { .. } => {}
        }
        longer
    }
}
