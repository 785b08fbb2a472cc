//! Cholesky's factor of a small symmetric matrix that is positive definite.

/// The lower triangle L of a matrix L Lᵀ, row by row.
pub(crate) struct Cholesky {
    rows: Vec<Vec<f64>>,
}

/// The sum of products over the shorter of two lists. Eight partial sums let the compiler vectorise it.
pub(crate) fn dot(one: &[f64], other: &[f64]) -> f64 {
    let length = one.len().min(other.len());
    let (one_blocks, one_rest) = one[..length].as_chunks::<8>();
    let (other_blocks, other_rest) = other[..length].as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (one, other) in one_blocks.iter().zip(other_blocks) {
        for lane in 0..8 {
            sums[lane] += one[lane] * other[lane];
        }
    }
    sums.iter().sum::<f64>() + one_rest.iter().zip(other_rest).map(|(one, other)| one * other).sum::<f64>()
}

/// Adds `factor` times some values to as many sums.
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Cholesky {
    /// Factors the matrix whose row i has these first i + 1 entries.
    pub fn new(mut rows: Vec<Vec<f64>>) -> Self {
        for row in 0..rows.len() {
            let (done, rest) = rows.split_at_mut(row);
            let own = &mut rest[0];
            for (column, earlier) in done.iter().enumerate() {
                own[column] = (own[column] - dot(&own[..column], earlier)) / earlier[column];
            }
            own[row] = (own[row] - dot(&own[..row], &own[..row])).max(f64::MIN_POSITIVE).sqrt();
        }
        Self { rows }
    }

    /// The same for a matrix that may be singular. Each diagonal entry grows by this `share` of itself, or from 0 to 1.
    pub fn with_ridge(mut rows: Vec<Vec<f64>>, share: f64) -> Self {
        for diagonal in rows.iter_mut().filter_map(|row| row.last_mut()) {
            *diagonal = if *diagonal > 0.0 { *diagonal * (1.0 + share) } else { 1.0 };
        }
        Self::new(rows)
    }

    pub fn log_determinant(&self) -> f64 {
        self.rows.iter().enumerate().map(|(row, entries)| 2.0 * entries[row].ln()).sum()
    }

    /// Replaces b by the x for which L Lᵀ x = b.
    pub fn solve(&self, values: &mut [f64]) {
        for (row, entries) in self.rows.iter().enumerate() {
            values[row] = (values[row] - dot(&values[..row], entries)) / entries[row];
        }
        for (row, entries) in self.rows.iter().enumerate().rev() {
            values[row] /= entries[row];
            let solved = values[row];
            add_scaled(&mut values[..row], -solved, entries);
        }
    }
}
