//! Medians and other quantiles.

/// The value with `share` of the others below it. There must be one. They are left in another order.
pub(crate) fn quantile<T: Copy + Into<f64>>(values: &mut [T], share: f64) -> T {
    let place = ((share * values.len() as f64) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(place, |&one, &other| one.into().total_cmp(&other.into())).1
}

/// Of an even number, the upper.
pub(crate) fn median<T: Copy + Into<f64>>(values: &mut [T]) -> T {
    quantile(values, 0.5)
}
