//! The text files of CrystFEL, the suite for serial crystallography. Lengths come back in metres, and angles in radians.

mod cell;
mod centring;
mod geometry;
mod orientations;
mod reflections;
mod spectrum;
pub(crate) mod text;

pub use cell::read_cell;
pub use centring::Centring;
pub use geometry::{
    BeamQuantity, Block, Dim, Gain, GeometryFile, Header, Marks, Panel, STACK_GEOMETRY_HEADING, Setting,
};
pub use orientations::{Quaternions, StreamCells};
pub use reflections::{Reflection, ReflectionList};
pub use spectrum::read_spectrum;
