//! Virtual datasets. The library holds all their sources open, and reads any that it cannot open as the fill value.

use std::collections::{BTreeSet, HashMap, VecDeque};

use std::sync::{Arc, Mutex, PoisonError};

use rust_hdf5::{Hyperslab, Selection, VirtualMapping};

use super::links::Target;
use super::search::{Reference, find_file};
use super::{Dataset, Reader};
use crate::dtype::with_aligned;
use crate::source::is_possible;
use crate::unwritten::UnwrittenChunks;
use crate::{Error, InputFile, Result};

/// Sources that stay open between reads.
const KEPT_OPEN: usize = 4;
const MOST_NESTED: usize = 8;
const MOST_TILES: usize = 1 << 22;
/// Numbered sources are looked for beyond this many in a row that are missing.
const LONGEST_GAP: usize = 100;
const UNLIMITED: u64 = u64::MAX;

pub(super) struct Mosaic {
    sources: Vec<(InputFile, String)>,
    tiles: Vec<Tile>,
    open: Mutex<VecDeque<(usize, Arc<Dataset>)>>,
    depth: usize,
    /// The shape of a source's chunks, along this dataset's axes.
    pub chunk: Option<Vec<usize>>,
    pub is_filtered: bool,
    pub files: Vec<InputFile>,
    /// What is amiss with the sources: one warning of each kind.
    pub doubts: Vec<String>,
    unwritten: UnwrittenChunks,
}

/// Evenly spaced blocks along one axis.
#[derive(Clone, Copy)]
struct Comb {
    start: usize,
    stride: usize,
    block: usize,
    /// Of all blocks together.
    length: usize,
}

struct Tile {
    source: usize,
    here: Vec<Comb>,
    there: Vec<Comb>,
    /// For each axis here that is longer than 1, its axis there.
    partners: Vec<Option<usize>>,
}

impl Comb {
    fn at(self, number: usize) -> usize {
        self.start + number / self.block * self.stride + number % self.block
    }

    /// How many of its places are below `place`.
    fn below(self, place: usize) -> usize {
        let beyond = place.saturating_sub(self.start);
        (beyond / self.stride * self.block + (beyond % self.stride).min(self.block)).min(self.length)
    }

    /// Nothing, for a selection that is not one such grid. An endless one is cut at the shape.
    fn of(selection: &Selection, shape: &[usize]) -> Option<Vec<Self>> {
        let run = |start: u64, length: u64| Self {
            start: start as usize,
            stride: length.max(1) as usize,
            block: length.max(1) as usize,
            length: length as usize,
        };
        let is_sane = |numbers: &[u64]| numbers.iter().all(|&number| number < 1 << 31 || number == UNLIMITED);
        match selection {
            Selection::Hyperslab { rank, form: Hyperslab::Regular(grid) } if *rank == shape.len() => (0
                ..*rank)
                .map(|axis| match [grid.start[axis], grid.stride[axis], grid.count[axis], grid.block[axis]] {
                    numbers if !is_sane(&numbers) || numbers[0] == UNLIMITED => None,
                    [start, _, _, UNLIMITED] => Some(run(start, (shape[axis] as u64).saturating_sub(start))),
                    [start, _, 1, block] => Some(run(start, block)),
                    [_, stride, _, block] if block == 0 || stride < block || stride == UNLIMITED => None,
                    [start, stride, count, block] => {
                        let comb = Self {
                            stride: stride as usize,
                            block: block as usize,
                            ..run(start, count.saturating_mul(block))
                        };
                        Some(Self {
                            length: if count == UNLIMITED { comb.below(shape[axis]) } else { comb.length },
                            ..comb
                        })
                    }
                })
                .collect(),
            // Older files list the blocks of a grid one by one.
            _ => {
                let boxes = selection
                    .to_boxes(&shape.iter().map(|&length| length as u64).collect::<Vec<_>>())
                    .ok()?;
                let along = |axis: usize| {
                    let blocks: BTreeSet<_> =
                        boxes.iter().map(|(start, count)| [start[axis], count[axis]]).collect();
                    let (&[start, block], mut starts) =
                        (blocks.first()?, blocks.iter().map(|block| block[0]));
                    let stride = starts.nth(1).map_or(block, |second| second - start);
                    let is_even = (0..)
                        .zip(&blocks)
                        .all(|(number, own)| is_sane(own) && *own == [start + number * stride, block]);
                    let comb = || Self {
                        stride: stride.max(1) as usize,
                        length: blocks.len() * block as usize,
                        ..run(start, block)
                    };
                    (is_even && stride >= block && start.max(block) != UNLIMITED).then(comb)
                };
                let combs = (0..shape.len()).map(along).collect::<Option<Vec<_>>>()?;
                let count =
                    combs.iter().map(|comb| comb.length.div_ceil(comb.block).max(1) as f64).product::<f64>();
                (count == boxes.len() as f64).then_some(combs)
            }
        }
    }
}

impl Mosaic {
    /// The shape of a virtual dataset, given the one that the library `found`. The library ends a numbered series of sources
    /// at the first that it does not find, so this takes the shape that the file states, or the last source that exists.
    pub fn whole_shape(
        target: &Target,
        found: Vec<usize>,
        mappings: &[VirtualMapping],
    ) -> Result<Vec<usize>> {
        let mut shape = found;
        let holder = target.file.input();
        for mapping in mappings {
            let Some(axis) = mapping.virtual_selection.unlim_dim().filter(|&axis| axis < shape.len()) else {
                continue;
            };
            let stated = target.file.stated_shape(&target.name)?.get(axis).copied().unwrap_or(0);
            shape[axis] = shape[axis].max(stated as usize);
            let combs = Comb::of(&mapping.virtual_selection, &shape);
            let Some(comb) =
                combs.filter(|_| is_numbered(&mapping.source_file_name)).map(|combs| combs[axis])
            else {
                continue;
            };
            let exists = |block: &usize| {
                find_file(holder, &spelled(&mapping.source_file_name, *block), Reference::VirtualSource)
                    .is_some()
            };
            let mut blocks = comb.length.div_ceil(comb.block);
            while let Some(block) = (blocks..blocks + LONGEST_GAP).find(exists) {
                blocks = block + 1;
                shape[axis] = comb.start + block * comb.stride + comb.block;
            }
        }
        match is_possible(shape.iter().map(|&length| length as u64)) {
            true => Ok(shape),
            false => {
                Err(holder.error(format_args!("claims the impossible shape {shape:?}. The file is damaged")))
            }
        }
    }

    /// Opens each source once, to check it. `refuse` names the virtual dataset in an error.
    pub fn new(
        holder: &InputFile,
        shape: &[usize],
        mappings: Vec<VirtualMapping>,
        depth: usize,
        unwritten: UnwrittenChunks,
        refuse: &dyn Fn(String) -> Error,
    ) -> Result<Self> {
        if depth > MOST_NESTED {
            return Err(refuse("is a virtual dataset that leads in a circle".into()));
        }
        let mut mosaic = Self {
            sources: Vec::new(),
            tiles: Vec::new(),
            open: Mutex::default(),
            depth,
            chunk: None,
            is_filtered: false,
            files: Vec::new(),
            doubts: Vec::new(),
            unwritten,
        };
        let mut numbers = HashMap::new();
        let mut substitution = None;
        let irregular = || {
            refuse("is virtual, with a mapping that is not a regular grid. Copy it to a plain dataset".into())
        };
        for mapping in &mappings {
            let whole = Comb::of(&mapping.virtual_selection, shape).ok_or_else(irregular)?;
            // With %b in a name, each block along the endless axis has a source of its own.
            let endless = mapping.virtual_selection.unlim_dim().filter(|&axis| axis < whole.len());
            let numbered = endless
                .filter(|_| is_numbered(&mapping.source_file_name) || is_numbered(&mapping.source_dset_name));
            for block in 0..numbered.map_or(1, |axis| whole[axis].length.div_ceil(whole[axis].block)) {
                let mut here = whole.clone();
                if let Some(comb) = numbered.map(|axis| &mut here[axis]) {
                    (comb.start, comb.length) = (comb.start + block * comb.stride, comb.block);
                }
                let file = spelled(&mapping.source_file_name, block);
                let name = spelled(&mapping.source_dset_name, block);
                let frames =
                    here.first().map_or(0..0, |comb| comb.start..comb.at(comb.length.max(1) - 1) + 1);
                let unread = |why: &str| {
                    let (start, end) = (frames.start, frames.end);
                    refuse(format!(
                        "takes frames {start}:{end} from {name} in {file}, which cannot be read whole ({why}). {}",
                        Reference::VirtualSource.remedy()
                    ))
                };
                let linked = find_file(holder, &file, Reference::VirtualSource)
                    .ok_or_else(|| unread("it is missing"))?;
                substitution = substitution.or_else(|| linked.warning(holder, &file));
                let place = (linked.path, name.clone());
                let is_new = !numbers.contains_key(&place);
                let source = *numbers.entry(place.clone()).or_insert(mosaic.sources.len());
                mosaic.sources.extend(is_new.then(|| (InputFile::new(&place.0), place.1)));
                let dataset = mosaic.source(source).map_err(|cause| unread(&cause.to_string()))?;
                let mut there = Comb::of(&mapping.source_selection, &dataset.shape).ok_or_else(irregular)?;
                if let (Some(own), Some(other)) =
                    (endless, mapping.source_selection.unlim_dim().filter(|&axis| axis < there.len()))
                {
                    let length = here[own].length.min(there[other].length);
                    (here[own].length, there[other].length) = (length, length);
                }
                let count = |combs: &[Comb]| combs.iter().map(|comb| comb.length as f64).product::<f64>();
                if there.iter().zip(&dataset.shape).any(|(comb, &length)| comb.below(length) < comb.length)
                    || count(&there) < count(&here)
                {
                    return Err(unread(&format!("its shape is only {:?}", dataset.shape)));
                }
                let partners = partners(&here, &there)
                    .filter(|_| mosaic.tiles.len() < MOST_TILES)
                    .ok_or_else(irregular)?;
                mosaic.adopt(&dataset, &partners, is_new);
                mosaic.tiles.push(Tile { source, here, there, partners });
            }
        }
        mosaic.doubts.extend(substitution);
        Ok(mosaic)
    }

    /// Says which part of the dataset has no source, if any has none.
    pub fn gap(&self, shape: &[usize]) -> Option<String> {
        let size_of = |tile: &Tile| tile.here.iter().map(|comb| comb.length as f64).product::<f64>();
        let covered: f64 = self.tiles.iter().map(size_of).sum();
        let whole: f64 = shape.iter().map(|&length| length as f64).product();
        (covered < whole).then(|| {
            format!(
                "is virtual, and has a gap: {} of its {whole} values have no source, and read as the fill value",
                whole - covered
            )
        })
    }

    /// Whether some of each frame has no source.
    pub fn has_gaps(&self, shape: &[usize]) -> bool {
        let area = |tile: &Tile| tile.here.iter().skip(1).map(|comb| comb.length as f64).product::<f64>();
        let first = self.tiles.first().and_then(|tile| tile.here.first()).map_or(0, |comb| comb.start);
        let of_one = self
            .tiles
            .iter()
            .filter(|tile| tile.here.first().is_some_and(|comb| comb.below(first) < comb.below(first + 1)));
        of_one.map(area).sum::<f64>() < shape.iter().skip(1).map(|&length| length as f64).product()
    }

    pub fn report_unwritten_to(&mut self, unwritten: UnwrittenChunks) {
        self.unwritten = unwritten;
        // The sources that are open still have the earlier list.
        self.open = Mutex::default();
    }

    fn adopt(&mut self, source: &Dataset, partners: &[Option<usize>], is_new: bool) {
        self.is_filtered |= source.is_filtered;
        let along_own_axes = |chunk: Vec<usize>| {
            partners.iter().map(|partner| partner.map_or(1, |axis| chunk[axis])).collect()
        };
        self.chunk = self.chunk.take().or_else(|| source.chunk().map(along_own_axes));
        self.files.extend(source.files.iter().filter(|_| is_new).cloned());
        // Thousands of sources may be amiss in one way, so only the first is told of.
        if self.doubts.is_empty() {
            self.doubts.clone_from(&source.doubts);
        }
    }

    fn source(&self, number: usize) -> Result<Arc<Dataset>> {
        let open = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, dataset)) = open().iter().find(|(known, _)| *known == number) {
            return Ok(dataset.clone());
        }
        let (file, name) = &self.sources[number];
        let dataset = Reader::open(file)?.nested_dataset(name, self.depth + 1)?;
        let mut dataset = dataset.ok_or_else(|| file.error(format_args!("has no dataset {name}")))?;
        dataset.report_unwritten_to(self.unwritten.for_source(&format!("{}::{name}", file.name().display())));
        let dataset = Arc::new(dataset);
        let mut open = open();
        open.truncate(KEPT_OPEN - 1);
        open.push_front((number, dataset.clone()));
        Ok(dataset)
    }

    /// What no source covers is left as it is.
    pub fn read(&self, whole: &Dataset, start: &[usize], count: &[usize], out: &mut [u8]) -> Result<()> {
        let size = whole.dtype.size();
        for tile in &self.tiles {
            let within = |axis: usize| {
                tile.here[axis].below(start[axis])..tile.here[axis].below(start[axis] + count[axis])
            };
            if (0..count.len()).any(|axis| within(axis).is_empty()) {
                continue;
            }
            // The box of the source that holds all of it.
            let (mut from, mut lengths): (Vec<_>, Vec<_>) =
                tile.there.iter().map(|comb| (comb.start, 1)).unzip();
            for (axis, other) in
                tile.partners.iter().enumerate().filter_map(|(axis, partner)| Some((axis, (*partner)?)))
            {
                from[other] = tile.there[other].at(within(axis).start);
                lengths[other] = tile.there[other].at(within(axis).end - 1) + 1 - from[other];
            }
            let offsets = |axis: usize| -> Vec<[usize; 2]> {
                let offset = |number| {
                    let there = tile.partners[axis].map_or(0, |other| {
                        (tile.there[other].at(number) - from[other])
                            * lengths[other + 1..].iter().product::<usize>()
                    });
                    [
                        (tile.here[axis].at(number) - start[axis])
                            * count[axis + 1..].iter().product::<usize>()
                            * size,
                        there * size,
                    ]
                };
                within(axis).map(offset).collect()
            };
            let (source, offsets) =
                (self.source(tile.source)?, (0..count.len()).map(offsets).collect::<Vec<_>>());
            with_aligned(lengths.iter().product::<usize>() * size, |values| {
                source
                    .read_converted(&from, &lengths, whole.dtype, values)
                    .map(|()| scatter(&offsets, values, out, size))
            })?;
        }
        Ok(())
    }
}

/// Whether a source's name has `%b`, which stands for the number of a block.
fn is_numbered(name: &str) -> bool {
    name.replace("%%", "").contains("%b")
}

/// The name of the source of one block.
fn spelled(name: &str, block: usize) -> String {
    let parts: Vec<_> = name.split("%%").map(|part| part.replace("%b", &block.to_string())).collect();
    parts.join("%")
}

/// Axes of length 1 aside, the two must have one shape.
fn partners(here: &[Comb], there: &[Comb]) -> Option<Vec<Option<usize>>> {
    let mut long_axes = (0..there.len()).filter(|&axis| there[axis].length != 1);
    let partner = |comb: &Comb| {
        if comb.length == 1 {
            Some(None)
        } else {
            long_axes.next().filter(|&axis| there[axis].length == comb.length).map(Some)
        }
    };
    let partners = here.iter().map(partner).collect::<Option<_>>()?;
    long_axes.next().is_none().then_some(partners)
}

/// Each axis has the offsets of its places in `to` and in `from`.
fn scatter(offsets: &[Vec<[usize; 2]>], from: &[u8], to: &mut [u8], size: usize) {
    match offsets {
        [] => to[..size].copy_from_slice(&from[..size]),
        [line]
            if (0..2).all(|side| line[line.len() - 1][side] - line[0][side] == (line.len() - 1) * size) =>
        {
            to[line[0][0]..][..line.len() * size].copy_from_slice(&from[line[0][1]..][..line.len() * size]);
        }
        [first, rest @ ..] => {
            first.iter().for_each(|&[here, there]| scatter(rest, &from[there..], &mut to[here..], size))
        }
    }
}
