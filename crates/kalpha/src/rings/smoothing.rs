//! Filters along a line whose every place has `L` independent values. The ends of a line are repeated.

pub(super) type Line<const L: usize> = Vec<[f32; L]>;

#[inline(always)]
fn at<const L: usize>(line: &[[f32; L]], place: usize, back: usize) -> &[f32; L] {
    &line[place.saturating_sub(back).min(line.len() - 1)]
}

#[inline(always)]
pub(super) fn combined<const L: usize>(
    one: &[[f32; L]],
    other: &[[f32; L]],
    rule: impl Fn(f32, f32) -> f32,
) -> Line<L> {
    let mut out = one.to_vec();
    out.as_flattened_mut()
        .iter_mut()
        .zip(other.as_flattened())
        .for_each(|(one, &other)| *one = rule(*one, other));
    out
}

/// The median of the places within `reach` of each. The window stays sorted without a branch, so all `L` go at once.
#[inline(always)]
pub(super) fn running_median<const L: usize>(line: &[[f32; L]], reach: usize) -> Line<L> {
    let mut window = vec![line[0]; 2 * reach + 1];
    window.push([f32::INFINITY; L]);
    let mut out = Vec::with_capacity(line.len());
    for place in 0..line.len() + reach {
        let coming = *at(line, place, 0);
        let going = *at(line, place, 2 * reach + 1);
        let mut below = [f32::NEG_INFINITY; L];
        for rank in 0..=2 * reach {
            let own = window[rank];
            let next = window[rank + 1];
            let mut new = [0.0; L];
            for lane in 0..L {
                let kept = if own[lane] < going[lane] { own[lane] } else { next[lane] };
                let raised = if below[lane] > coming[lane] { below[lane] } else { coming[lane] };
                (new[lane], below[lane]) = (if raised < kept { raised } else { kept }, kept);
            }
            window[rank] = new;
        }
        if place >= reach {
            out.push(window[reach]);
        }
    }
    out
}

/// Convolves a line with `weights` that are `step` places apart, about the middle one.
#[inline(always)]
pub(super) fn convolved<const L: usize>(line: &[[f32; L]], weights: &[f32], step: usize) -> Line<L> {
    let mut out = vec![[0.0; L]; line.len()];
    for (place, sums) in out.iter_mut().enumerate() {
        for (tap, weight) in weights.iter().enumerate() {
            let values = at(line, place + tap * step, weights.len() / 2 * step);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    out
}

#[inline(always)]
fn running_mean<const L: usize>(line: &[[f32; L]], reach: usize) -> Line<L> {
    convolved(line, &vec![1.0 / (2 * reach + 1) as f32; 2 * reach + 1], 1)
}

/// What stands out of a line. A median alone would leave a narrow peak's share on a slope, so it is taken again of
/// what its own trend leaves.
#[inline(always)]
pub(super) fn outstanding<const L: usize>(line: &[[f32; L]], reach: usize, trend_reach: usize) -> Line<L> {
    let level = combined(line, &running_mean(&running_median(line, reach), trend_reach), |value, trend| {
        value - trend
    });
    combined(&level, &running_median(&level, reach), |value, median| value - median)
}

/// The mean of the values that are left when `trimmed` are taken from each end.
pub(super) fn trimmed_mean<const L: usize>(mut values: [f32; L], trimmed: usize) -> f32 {
    values.sort_unstable_by(f32::total_cmp);
    values[trimmed..L - trimmed].iter().sum::<f32>() / (L - 2 * trimmed) as f32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::noise;

    #[test]
    fn the_running_median_is_that_of_each_window() {
        for (length, reach) in [(1, 3), (5, 0), (7, 9), (60, 4)] {
            let values: Vec<_> = noise(2 * length, 1).iter().map(|value| (8.0 * value).round()).collect();
            let line: &[[f32; 2]] = values.as_chunks().0;
            for (place, medians) in running_median(line, reach).iter().enumerate() {
                let of = |lane: usize| {
                    crate::rank::median(
                        &mut (0..=2 * reach)
                            .map(|tap| at(line, place + tap, reach)[lane])
                            .collect::<Vec<_>>(),
                    )
                };
                assert_eq!(*medians, [of(0), of(1)]);
            }
        }
    }
}
