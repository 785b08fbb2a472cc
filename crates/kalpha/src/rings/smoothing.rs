//! Filters along a line whose every place has `L` independent values. The ends of a line are repeated.

pub(super) type Line<const L: usize> = Vec<[f32; L]>;

/// The places that are sorted side by side, which fill the widest vectors of a CPU.
const PLACES_AT_ONCE: usize = 16;
/// An attenuation that stands in for 0 as a divisor.
const NEGLIGIBLE: f32 = 1e-12;

/// The values `back` places before `place`.
#[inline(always)]
pub(super) fn at<const L: usize>(line: &[[f32; L]], place: usize, back: usize) -> &[f32; L] {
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

/// The places of a line, with `reach` more that are mirrored at each end.
pub(super) fn mirrored(length: usize, reach: usize) -> impl Iterator<Item = usize> {
    (0..length + 2 * reach)
        .map(move |place| place.abs_diff(reach))
        .map(move |place| place.min((2 * length - 2).saturating_sub(place)))
}

/// Sorts the `L` values of each place. The comparisons have no branch, so many places go at once.
#[inline(always)]
pub(super) fn sorted<const L: usize>(line: &[[f32; L]]) -> Line<L> {
    let mut out = line.to_vec();
    for places in out.chunks_mut(PLACES_AT_ONCE) {
        let mut ranks = [[0.0; PLACES_AT_ONCE]; L];
        for (place, values) in places.iter().enumerate() {
            ranks.iter_mut().zip(values).for_each(|(rank, value)| rank[place] = *value);
        }
        for count in 1..L {
            let mut rising = ranks[count];
            for rank in &mut ranks[..count] {
                for (kept, rising) in rank.iter_mut().zip(&mut rising) {
                    let least = if *kept < *rising { *kept } else { *rising };
                    *rising = if *kept < *rising { *rising } else { *kept };
                    *kept = least;
                }
            }
            ranks[count] = rising;
        }
        for (place, values) in places.iter_mut().enumerate() {
            values.iter_mut().zip(&ranks).for_each(|(value, rank)| *value = rank[place]);
        }
    }
    out
}

/// The mean of what is left of some sorted values when `trimmed` are taken from each end.
#[inline(always)]
pub(super) fn inner_mean<const L: usize>(sorted: &[f32; L], trimmed: usize) -> f32 {
    sorted[trimmed..L - trimmed].iter().sum::<f32>() / (L - 2 * trimmed) as f32
}

/// The greatest of the places within `reach` of each.
#[inline(always)]
pub(super) fn running_max<const L: usize>(line: &[[f32; L]], reach: usize) -> Line<L> {
    let mut out = line.to_vec();
    for (place, greatest) in out.iter_mut().enumerate() {
        for tap in 0..=2 * reach {
            let values = at(line, place + tap, reach);
            for (greatest, &value) in greatest.iter_mut().zip(values) {
                *greatest = if value > *greatest { value } else { *greatest };
            }
        }
    }
    out
}

/// Rises evenly from 0 to 1 as `value` goes from one share of `whole` to a greater one. Decisions are made with this, and
/// not with a threshold, so that the rounding of a device cannot change a result by much.
#[inline(always)]
pub(super) fn ramp(value: f32, whole: f32, [from, to]: [f32; 2]) -> f32 {
    ((value / whole.max(NEGLIGIBLE) - from) / (to - from)).clamp(0.0, 1.0)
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

    #[test]
    fn the_values_of_each_place_are_sorted() {
        let values = noise(5 * 37, 2);
        let line: &[[f32; 5]] = values.as_chunks().0;
        let mut expected = line.to_vec();
        expected.iter_mut().for_each(|values| values.sort_by(f32::total_cmp));
        assert_eq!(sorted(line), expected);
    }
}
