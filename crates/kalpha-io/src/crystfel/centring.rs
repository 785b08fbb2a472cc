//! The centring of a lattice, and the reflections that it forbids.

/// Which points a lattice has beside the corners of its cell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Centring {
    /// None.
    #[default]
    Primitive,
    /// The middle of the face of b and c.
    A,
    /// The middle of the face of a and c.
    B,
    /// The middle of the face of a and b.
    C,
    /// The middle of the cell.
    Body,
    /// The middles of all faces.
    Faces,
    /// Those of a rhombohedral lattice on hexagonal axes, in the obverse setting.
    Rhombohedral,
}

impl Centring {
    /// The centring that the first letter of a space group stands for, in a cell with the `angles` α, β and γ in radians.
    pub(crate) fn of_letter(letter: char, angles: [f64; 3]) -> Option<Self> {
        let has_hexagonal_axes = angles
            .iter()
            .zip([90.0, 90.0, 120.0])
            .all(|(angle, degrees)| (angle.to_degrees() - degrees).abs() < 1.0);
        Some(match letter.to_ascii_uppercase() {
            'A' => Self::A,
            'B' => Self::B,
            'C' => Self::C,
            'I' => Self::Body,
            'F' => Self::Faces,
            'R' | 'H' if has_hexagonal_axes => Self::Rhombohedral,
            'P' | 'R' | 'H' => Self::Primitive,
            _ => return None,
        })
    }

    /// Whether the lattice has a reflection with these Miller indices.
    pub fn allows(self, indices: [i32; 3]) -> bool {
        let [h, k, l] = indices.map(i64::from);
        let is_even = |sum: i64| sum % 2 == 0;
        match self {
            Self::Primitive => true,
            Self::A => is_even(k + l),
            Self::B => is_even(h + l),
            Self::C => is_even(h + k),
            Self::Body => is_even(h + k + l),
            Self::Faces => is_even(h + k) && is_even(k + l),
            Self::Rhombohedral => (k + l - h) % 3 == 0,
        }
    }
}
