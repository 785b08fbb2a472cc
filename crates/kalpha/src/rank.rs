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

/// A quantile of the finite values, or 0 if there are none.
pub(crate) fn finite_quantile(values: &[f32], share: f64) -> f32 {
    let mut finite: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
    if finite.is_empty() { 0.0 } else { quantile(&mut finite, share) }
}

/// The mean of the finite values, or NaN if there are none.
pub(crate) fn finite_mean(values: &[f32]) -> f32 {
    let finite = values.iter().filter(|value| value.is_finite());
    finite.clone().sum::<f32>() / finite.count() as f32
}
