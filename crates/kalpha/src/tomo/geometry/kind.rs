//! The kinds of geometry: how the views are given, and the shape of their rays.

use crate::tomo::Beam;

/// The path of a scan's views, with the rays that are possible on that path.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind {
    /// Views on a circle about the z axis, at angles in radians.
    Circle { angles: Vec<f64>, beam: CircleBeam },
    /// Views in the plane of a slice. Each has the x and y of the source or of the rays' direction, of the
    /// detector's middle, and of the step to the next column.
    PlaneVectors { vectors: Vec<[f64; 6]>, rays: Rays },
    /// Views anywhere in space. Each has the x, y and z of the source or of the rays' direction, of the
    /// detector's middle, of the step to the next column, and of the step to the next row.
    SpaceVectors { vectors: Vec<[f64; 12]>, rays: Rays },
}

/// The beam of a scan on a circle.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum CircleBeam {
    Parallel,
    Fan(Distances),
    Cone(Distances),
}

/// The distances from the source to the rotation axis and to the detector.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Distances {
    pub source_axis: f64,
    pub source_detector: f64,
}

/// The shape of the rays of views that are given by vectors.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Rays {
    /// A view's first vector is the direction of its rays.
    Parallel,
    /// A view's first vector is the source of its rays: a fan in a plane, and a cone in space.
    Divergent,
}

impl Kind {
    pub fn views(&self) -> usize {
        match self {
            Self::Circle { angles, .. } => angles.len(),
            Self::PlaneVectors { vectors, .. } => vectors.len(),
            Self::SpaceVectors { vectors, .. } => vectors.len(),
        }
    }

    /// The shape of the beam, on any path.
    pub fn beam(&self) -> Beam {
        match self {
            Self::Circle { beam: CircleBeam::Parallel, .. }
            | Self::PlaneVectors { rays: Rays::Parallel, .. }
            | Self::SpaceVectors { rays: Rays::Parallel, .. } => Beam::Parallel,
            Self::Circle { beam: CircleBeam::Fan(_), .. }
            | Self::PlaneVectors { rays: Rays::Divergent, .. } => Beam::Fan,
            Self::Circle { beam: CircleBeam::Cone(_), .. }
            | Self::SpaceVectors { rays: Rays::Divergent, .. } => Beam::Cone,
        }
    }

    /// Whether rays of this kind cross slices even if nothing is set for z or for the detector's rows.
    pub fn is_always_volumetric(&self) -> bool {
        matches!(self, Self::Circle { beam: CircleBeam::Cone(_), .. } | Self::SpaceVectors { .. })
    }
}
