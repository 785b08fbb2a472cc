//! Telling the sample from the air in some sinograms.
//!
//! Real air is often far from an attenuation of 0, so an edge of the detector is not judged by its level alone. Air is flat
//! along the row, and alike at both edges in each view. A sample that is wider than the view is neither.

use super::binned::Shadow;
use super::sinograms::Sinograms;
use crate::rank::{finite_mean, finite_quantile};

/// A row is looked at in about this many strips.
const STRIPS: usize = 40;
/// An edge is darker than air beyond this attenuation, plus this share of the sample's own, plus the noise.
const UNEVEN_AIR: f32 = 0.03;
const EDGE_SHARE: f32 = 0.08;
/// An edge slopes if it differs from the strip beside it by this share of the sample's attenuation, plus the noise.
const SLOPE_SHARE: f32 = 0.025;
/// The beam's profile is not taken to have changed by more than this attenuation since the flats.
const MOST_UNEVENNESS: f32 = 0.1;
/// The sample is called wider than the view if it reaches an edge in this share of the rows.
pub(super) const CUT_ROWS: f64 = 0.4;
/// The shadow begins at this share of the sample's attenuation, plus the noise.
const SHADOW_SHARE: f32 = 0.04;

pub(super) struct Outline {
    /// Its columns count within the sinograms. It is cut on a side if the sample reaches that edge in any row.
    pub shadow: Shadow,
    /// Where the strips that hold the sample begin and end, without the margin that the shadow has. Of a whole sample, only
    /// the strips that change from view to view count. Those are all that can lie farther from the axis than an edge does.
    pub extent: Option<[f64; 2]>,
    /// The share of the rows in which the sample reaches the first column, and the last.
    pub cut_shares: [f64; 2],
    /// The attenuation that the outermost columns have in the views in which they are darkest.
    pub edges: [f32; 2],
    /// The attenuation of the air in each view. It is empty if no edge sees air.
    pub air: Vec<f32>,
    /// The sample's greatest attenuation above that of the brighter edge.
    pub height: f32,
    /// The change in the air that a sample which grazes the edges could explain.
    pub grazing: f32,
    /// By how much the beam seems to have changed its profile since the flats, as an attenuation.
    pub unevenness: f32,
}

/// One row in strips.
pub(super) struct Strips {
    /// For each strip, its mean in each view.
    pub means: Vec<Vec<f32>>,
    /// The standard deviation of such a mean, from noise and stripes.
    pub noise: f32,
}

impl Strips {
    /// Cuts a sinogram of `width` columns into the strips of an outline.
    pub fn of_row(sinogram: &[f32], width: usize) -> Self {
        Self::new(sinogram, width, strip_count(width))
    }

    /// Cuts a sinogram of `width` columns into `count` strips.
    pub fn new(sinogram: &[f32], width: usize, count: usize) -> Self {
        let of_strip = |strip: usize| {
            let columns = strip * width / count..(strip + 1) * width / count;
            sinogram.chunks(width).map(|line| finite_mean(&line[columns.clone()])).collect()
        };
        let lines = sinogram.chunks(width).step_by((sinogram.len() / width).div_ceil(8));
        let bends: Vec<_> = lines
            .flat_map(|line| {
                line.array_windows().map(|[before, own, after]| (before + after - 2.0 * own).abs())
            })
            .collect();
        // The median magnitude of a second difference is 1.65 deviations of one pixel.
        let noise = finite_quantile(&bends, 0.5) / 1.65 / ((width / count) as f32).sqrt();
        Self { means: (0..count).map(of_strip).collect(), noise }
    }

    /// How far any strip is brighter than the flats, beyond what a longer exposure does to both edges. No sample does that, so
    /// the beam has changed its profile by as much.
    fn unevenness(&self) -> f32 {
        let of_view = |view: usize| {
            let darker_edge = self.means[0][view].max(self.means[self.means.len() - 1][view]);
            darker_edge.min(0.0) - self.means.iter().map(|strip| strip[view]).fold(f32::MAX, f32::min)
        };
        let brightenings: Vec<_> = (0..self.means[0].len()).map(of_view).collect();
        (finite_quantile(&brightenings, 0.9) - 3.0 * self.noise).clamp(0.0, MOST_UNEVENNESS)
    }

    /// Whether an edge darkens in some views by more than `least`, while the row as a whole does not. A beam that fades would
    /// darken both alike, so part of the sample crosses that edge.
    fn is_crossed(&self, edge: usize, least: f32) -> bool {
        let own = &self.means[edge];
        let [low, high] = [0.03, 0.97].map(|share| finite_quantile(own, share));
        let level_of_row = |is_chosen: &dyn Fn(f32) -> bool| {
            let views = (0..own.len()).filter(|&view| is_chosen(own[view]));
            let levels = views.flat_map(|view| self.means.iter().map(move |strip| strip[view]));
            finite_mean(&levels.collect::<Vec<_>>())
        };
        let rise_of_row = level_of_row(&|level| level >= high) - level_of_row(&|level| level <= low);
        high - low > least && rise_of_row < (high - low) / 2.0
    }

    /// The median attenuation of a strip over the views.
    pub fn level(&self, strip: usize) -> f32 {
        finite_quantile(&self.means[strip], 0.5)
    }

    /// The first or the last strip, whichever has less attenuation.
    pub fn brighter_edge(&self) -> usize {
        let last = self.means.len() - 1;
        if self.level(0) < self.level(last) { 0 } else { last }
    }

    /// A quantile over the views of how far one strip is above another.
    pub fn excess(&self, strip: usize, other: usize, share: f64) -> f32 {
        let differences: Vec<_> =
            self.means[strip].iter().zip(&self.means[other]).map(|(own, other)| own - other).collect();
        finite_quantile(&differences, share)
    }
}

fn strip_count(width: usize) -> usize {
    STRIPS.min(width / 2)
}

/// Whether the sample reaches the first of a row's strips, and the last.
pub(super) fn cut_edges(strips: &Strips) -> [bool; 2] {
    Row::new(strips).is_cut
}

/// The outline of one row.
struct Row {
    is_cut: [bool; 2],
    /// The first and the last strip with the sample, if any has it.
    shadow: Option<[usize; 2]>,
    /// The same for the strips that the sample enters and leaves.
    passage: Option<[usize; 2]>,
    height: f32,
    edges: [Vec<f32>; 2],
    /// By how much the step from each edge to the strip beside it changes through the scan.
    grazing: [f32; 2],
    unevenness: f32,
}

impl Row {
    fn new(strips: &Strips) -> Self {
        let last = strips.means.len() - 1;
        let brighter = strips.brighter_edge();
        let height = (0..=last).map(|strip| strips.excess(strip, brighter, 0.75).abs()).fold(0.0, f32::max);
        let unevenness = strips.unevenness();
        let darker_than_air = UNEVEN_AIR + 2.0 * unevenness + EDGE_SHARE * height + 5.0 * strips.noise;
        let is_dark = |edge: usize| finite_quantile(&strips.means[edge], 0.9) > darker_than_air;
        let is_darker = |edge: usize| strips.excess(edge, last - edge, 0.9) > darker_than_air;
        let is_cut = |edge: usize| {
            let slopes = |inwards: usize| {
                let steps = [0.1, 0.9].map(|share| strips.excess(edge.abs_diff(inwards), edge, share).abs());
                steps[0].max(steps[1]) > SLOPE_SHARE * height + 3.5 * strips.noise
            };
            // Where the other edge sees the sample, a gentler slope is enough to show that this one does too.
            is_darker(edge)
                || is_dark(edge) && (slopes(1) || is_darker(last - edge) && slopes(3))
                || !is_darker(last - edge) && strips.is_crossed(edge, darker_than_air)
        };
        let has_sample = |&strip: &usize| {
            strips.excess(strip, brighter, 0.98) > SHADOW_SHARE * height + 6.0 * strips.noise
        };
        // A beam that wanders changes all strips smoothly, so each is compared with its outer neighbour.
        let is_passed = |&strip: &usize| {
            let outer = if 2 * strip < last { strip.saturating_sub(1) } else { last.min(strip + 1) };
            let range = strips.excess(strip, outer, 0.98) - strips.excess(strip, outer, 0.02);
            range > SHADOW_SHARE * height + 9.0 * strips.noise
        };
        Self {
            passage: (0..=last).find(is_passed).zip((0..=last).rfind(is_passed)).map(Into::into),
            is_cut: [0, last].map(is_cut),
            shadow: (0..=last).find(has_sample).zip((0..=last).rfind(has_sample)).map(Into::into),
            height,
            unevenness,
            edges: [0, last].map(|strip| strips.means[strip].clone()),
            grazing: [0, last].map(|edge| {
                strips.excess(edge.abs_diff(1), edge, 0.95) - strips.excess(edge.abs_diff(1), edge, 0.05)
            }),
        }
    }
}

impl Outline {
    pub fn new(sinograms: &Sinograms) -> Self {
        let width = sinograms.width();
        let count = strip_count(width);
        let rows: Vec<_> = sinograms.rows.iter().map(|row| Row::new(&Strips::of_row(row, width))).collect();
        let cut_shares =
            [0, 1].map(|side| rows.iter().filter(|row| row.is_cut[side]).count() as f64 / rows.len() as f64);
        let is_cut = cut_shares.map(|share| share > 0.0);

        let shadows = || rows.iter().filter_map(|row| row.shadow);
        let first = shadows().map(|[first, _]| first.saturating_sub(1)).min().filter(|_| !is_cut[0]);
        let end = shadows().map(|[_, last]| count.min(last + 2)).max().filter(|_| !is_cut[1]);
        let columns = first.unwrap_or(0) * width / count..end.unwrap_or(count) * width / count;

        let of_air = rows.iter().flat_map(|row| {
            (0..2)
                .filter(|&side| cut_shares[side] < CUT_ROWS && !row.is_cut[side])
                .map(|side| &row.edges[side])
        });
        let of_air: Vec<_> = of_air.collect();
        let air_in = |view: usize| finite_mean(&of_air.iter().map(|edge| edge[view]).collect::<Vec<_>>());
        let over_rows = |measure: &dyn Fn(&Row) -> f32| {
            finite_quantile(&rows.iter().map(measure).collect::<Vec<_>>(), 0.5)
        };
        Self {
            shadow: Shadow { columns, is_cut },
            extent: rows
                .iter()
                .filter_map(|row| if is_cut == [false; 2] { row.passage } else { row.shadow })
                .reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])])
                .map(|[first, last]| [first, last + 1].map(|strip| (strip * width / count) as f64)),
            cut_shares,
            edges: [0, 1].map(|side| over_rows(&|row| finite_quantile(&row.edges[side], 0.9))),
            air: (0..sinograms.views.len()).filter(|_| !of_air.is_empty()).map(air_in).collect(),
            height: over_rows(&|row| row.height),
            unevenness: over_rows(&|row| row.unevenness),
            grazing: (0..2)
                .filter(|&side| cut_shares[side] < CUT_ROWS)
                .map(|side| over_rows(&|row| row.grazing[side]))
                .fold(0.0, f32::max),
        }
    }
}
