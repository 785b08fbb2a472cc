//! Splitting a transform into stages and passes, and laying a stage out on a work-group.

use super::{Course, Transform};
use crate::device::usable_local_bytes;

/// Larger butterflies need so many registers that too few threads run.
const LARGEST_RADIX: usize = 20;
const LARGEST_PRIME: usize = 31;
/// Fewer threads than this in a group leave a GPU idle, so short lines share a group.
const SMALL_GROUP: usize = 128;
/// The pieces of a long line that a group takes together, so that it moves whole memory sectors.
const PIECES_ABREAST: usize = 8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Limits {
    pub threads: usize,
    pub local_bytes: usize,
}

impl Limits {
    /// No more than a large GPU has, so that an OpenCL CPU tests the kernels that such a GPU runs.
    pub fn of(device: &kalpha_gpu::Properties) -> Self {
        Self {
            threads: device.max_work_group_size.unwrap_or(0).min(1024),
            local_bytes: usable_local_bytes(device),
        }
    }
}

/// One kernel. It takes `pieces` interleaved pieces of each line through a transform of `group.length`.
#[derive(Debug, Clone)]
pub(super) struct Stage {
    pub group: Group,
    pub course: Course,
    pub pieces: usize,
    /// The length that earlier stages have transformed in this direction, as it loads and as it stores.
    pub done_before_load: usize,
    pub done_before_store: usize,
    pub is_first: bool,
    pub is_last: bool,
}

impl Stage {
    /// How many groups must fit a compute unit. Left alone, NVIDIA's compiler takes more registers than pay.
    pub fn resident_groups(&self, value_bytes: usize) -> Option<usize> {
        let Group { length, radices, threads_a_line, abreast, .. } = &self.group;
        let threads = match held(*length, radices, *threads_a_line)? * value_bytes {
            _ if *abreast => return None,
            ..=136 if self.course != Course::RoundTrip => 768,
            ..=320 => 512,
            _ => return None,
        };
        Some(threads / self.group.size()).filter(|&groups| groups > 1)
    }
}

/// The most values that one of a line's threads has in any pass.
fn held(length: usize, radices: &[usize], threads: usize) -> Option<usize> {
    radices.iter().map(|radix| (length / radix).div_ceil(threads) * radix).max()
}

/// How a work-group transforms `lines` lines of `length`.
#[derive(Debug, Clone)]
pub(super) struct Group {
    pub length: usize,
    pub radices: Vec<usize>,
    pub threads_a_line: usize,
    pub lines: usize,
    /// Whether neighbouring threads take neighbouring lines, rather than neighbouring values.
    pub abreast: bool,
    /// Whether real and imaginary parts take turns in local memory, which halves what is needed.
    pub halves: bool,
    /// Values in one row of local memory's banks.
    banks: usize,
}

impl Group {
    pub fn size(&self) -> usize {
        self.threads_a_line * self.lines
    }

    /// A pass writes runs of `done` values, `done * radix` apart. This many unused places after each such
    /// block put consecutive runs in different banks.
    pub fn padding(&self, done: usize, radix: usize) -> usize {
        let banks = if self.abreast { (self.banks / self.lines).max(1) } else { self.banks };
        match done {
            _ if done >= banks => 0,
            1 => 1 - radix % 2,
            _ => (banks - (done * radix - done) % banks) % banks,
        }
    }

    /// Places in local memory for one line, in either order of the passes.
    pub fn pitch(&self) -> usize {
        let needed = |radices: &mut dyn Iterator<Item = usize>| {
            let mut done = 1;
            let padded = radices.take(self.radices.len().saturating_sub(1)).map(|radix| {
                let padding = self.padding(done, radix);
                done *= radix;
                self.length + self.length / done * padding
            });
            padded.max().unwrap_or(1)
        };
        needed(&mut self.radices.iter().copied()).max(needed(&mut self.radices.iter().rev().copied()))
    }

    fn plan(length: usize, abreast: usize, value_bytes: usize, limits: Limits) -> Option<Self> {
        let radices = radices(length)?;
        let most_held = (256 / value_bytes).max(radices[0]);
        let choices =
            radices.iter().flat_map(|radix| (1..=16).map(move |rounds| (length / radix).div_ceil(rounds)));
        let (_, _, threads_a_line) = choices
            .filter_map(|threads| held(length, &radices, threads).map(|held| (threads * held, held, threads)))
            .filter(|&(_, held, threads)| held <= most_held && threads * abreast <= limits.threads)
            .min()?;
        let lines = abreast * (SMALL_GROUP.min(limits.threads) / (threads_a_line * abreast)).max(1);
        [false, true].into_iter().find_map(|halves| {
            let bytes = if halves { value_bytes / 2 } else { value_bytes };
            let radices = radices.clone();
            let group = Self {
                length,
                radices,
                threads_a_line,
                lines,
                abreast: abreast > 1,
                halves,
                banks: 128 / bytes,
            };
            (group.pitch() * lines * bytes <= limits.local_bytes).then_some(group)
        })
    }
}

/// The fewest factors of at most `largest`, or primes, and of those the most even. The largest comes first.
fn factors(length: usize, largest: usize) -> Option<Vec<usize>> {
    fn search(rest: usize, count: u32, most: usize, largest: usize) -> Option<Vec<usize>> {
        if count == 0 {
            return (rest == 1).then(Vec::new);
        }
        let is_prime = |number: usize| (2..number).all(|divisor| !number.is_multiple_of(divisor));
        (2..=most.min(rest))
            .filter(|&factor| rest.is_multiple_of(factor) && (factor <= largest || is_prime(factor)))
            .filter(|&factor| factor.checked_pow(count).is_none_or(|reach| reach >= rest))
            .find_map(|factor| {
                Some([vec![factor], search(rest / factor, count - 1, factor, largest)?].concat())
            })
    }
    (1..=length.max(2).ilog2()).find_map(|count| search(length, count, largest.max(LARGEST_PRIME), largest))
}

fn radices(length: usize) -> Option<Vec<usize>> {
    if length == 1 { Some(vec![1]) } else { factors(length, LARGEST_RADIX) }
}

/// Whether a length is a product of radices.
pub(super) fn is_smooth(length: usize) -> bool {
    let without = |rest: usize, factor| {
        std::iter::successors(Some(rest), |rest| rest.is_multiple_of(factor).then(|| rest / factor)).last()
    };
    (2..=LARGEST_PRIME).try_fold(length, without) == Some(1)
}

/// Plans the kernels, unless the length has a large prime factor or the device is too small.
pub(super) fn stages(transform: &Transform, limits: Limits) -> Option<Vec<Stage>> {
    let length = transform.length;
    let value_bytes = transform.value_bytes();
    let group = |length, abreast| Group::plan(length, abreast, value_bytes, limits);
    let whole =
        (0..=transform.abreast.ilog2()).find_map(|halvings| group(length, transform.abreast >> halvings));
    let groups = whole.map(|group| vec![group]).or_else(|| {
        [1024, 512, 256, 128, 64, 32].into_iter().find_map(|longest| {
            let lengths = factors(length, longest)?;
            lengths.into_iter().map(|length| group(length, PIECES_ABREAST)).collect()
        })
    })?;

    // A round trip comes back through the same lengths in reverse, so it can turn inside a kernel.
    let last = groups.len() - 1;
    let turns = transform.course == Course::RoundTrip;
    let order: Vec<usize> = (0..=last).chain((0..last).rev().filter(|_| turns)).collect();
    let mut done = 1;
    let stages = order.iter().enumerate().map(|(number, &which)| {
        let group = groups[which].clone();
        let course = match number.cmp(&last) {
            std::cmp::Ordering::Less if turns => Course::Forward,
            std::cmp::Ordering::Greater => Course::Inverse,
            _ => transform.course,
        };
        let done_before_load = done;
        let done_before_store = if course == Course::RoundTrip { 1 } else { done };
        done = done_before_store * group.length;
        let pieces = length / group.length;
        let is_first = number == 0;
        let is_last = number + 1 == order.len();
        Stage { group, course, pieces, done_before_load, done_before_store, is_first, is_last }
    });
    Some(stages.collect())
}
