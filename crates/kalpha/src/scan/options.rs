//! What the user says of a scan.

use std::ops::Range;
use std::path::PathBuf;

use kalpha_io::scan::{Given, Overrides};
use kalpha_io::{InputFile, Reorientation};
use serde_json::{Value, json};

use super::{AngleUnit, Span};
use crate::choices::named_choices;
use crate::error::{Result, error};

named_choices! {
    /// What the values of a scan's views are.
    Data, "kind of data" {
        /// What the detector gave. They need flat fields.
        #[default]
        Counts = "counts",
        /// The share of the beam that came through.
        Transmission = "transmission",
        /// Line integrals, which are minus the logarithm of the transmission.
        Attenuation = "attenuation",
    }
}

named_choices! {
    /// Something in a scan's own files that is used without being asked for, where the views do not contradict it.
    Remedy, "remedy" {
        /// Each view is scaled to the exposure time of the flats.
        #[default]
        ExposureTimes = "exposure-times",
        /// Each view is divided by the reading of the scan's monitor.
        Monitor = "monitor",
        /// Pixels that always have the greatest value of their type are interpolated.
        MarkedPixels = "marked-pixels",
        /// Flats that hold the sample are left out.
        Flats = "flats",
        /// The views are moved back by the translations of the sample stage.
        Translations = "translations",
        /// The angles of a scanner's file are negated if the views fit that better.
        RotationSense = "rotation-sense",
    }
}

named_choices! {
    /// One change to the orientation of a scan's frames.
    Orient, "change of orientation" {
        /// Rows become columns, and columns rows.
        #[default]
        Transpose = "transpose",
        /// The rows come in the opposite order.
        FlipRows = "flip-rows",
        /// The columns come in the opposite order.
        FlipColumns = "flip-columns",
    }
}

/// The columns that see only air.
#[derive(Debug, Clone)]
pub(super) enum Air {
    Edges(usize),
    Columns(Range<usize>),
}

#[derive(Debug, Clone)]
pub(super) enum Angles {
    Range { start: f64, stop: f64, inclusive: bool },
    List(Vec<f64>),
    Vectors(Vec<[f64; 12]>),
}

/// What a scan's file does not say, or says wrongly.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ScanOptions {
    pub(super) angles: Option<Angles>,
    pub(super) angle_unit: Option<AngleUnit>,
    pub(crate) is_reversed: bool,
    pub(super) orient: Vec<Orient>,
    pub(super) unused_remedies: Vec<Remedy>,
    pub(super) data: Data,
    pub(super) views: Option<(isize, Option<isize>, usize)>,
    pub(crate) columns: Option<Span>,
    pub(super) skipped_views: Vec<Range<usize>>,
    pub(super) shifts: Option<Vec<[f64; 2]>>,
    pub(super) finds_shifts: bool,
    pub(super) air: Option<Air>,
    /// The user's pixel size in metres, for the translations of a stage whose file states none.
    pub(crate) pixel_size: Option<f64>,
    pub(super) places: Overrides,
    pub(super) protected: Vec<InputFile>,
}

impl ScanOptions {
    /// Spaces the views evenly from `start` to `stop`, in radians, in place of the file's angles. The last view
    /// is at `stop` if `inclusive`, and else one step short of it.
    pub fn angle_range(self, start: f64, stop: f64, inclusive: bool) -> Self {
        Self { angles: Some(Angles::Range { start, stop, inclusive }), ..self }
    }

    /// Gives each view's angle, in radians, in place of the file's.
    pub fn angles(self, angles: &[f64]) -> Self {
        Self { angles: Some(Angles::List(angles.to_vec())), ..self }
    }

    /// Gives each view's vectors in place of any angles: in voxels, and in the order of
    /// [`Geometry::cone_vectors`](crate::Geometry::cone_vectors).
    pub fn vectors(self, vectors: &[[f64; 12]]) -> Self {
        Self { angles: Some(Angles::Vectors(vectors.to_vec())), ..self }
    }

    /// Reads the file's angles in this unit, whatever the file says.
    pub fn angle_unit(self, unit: AngleUnit) -> Self {
        Self { angle_unit: Some(unit), ..self }
    }

    /// Whether the angles are negated, wherever they come from.
    pub fn reverse(self, is_reversed: bool) -> Self {
        Self { is_reversed, ..self }
    }

    /// Changes the orientation of the views, the flats, the darks and the dead pixels, in the order given. Rows and columns
    /// count after that.
    pub fn orient(self, changes: &[Orient]) -> Self {
        Self { orient: changes.to_vec(), ..self }
    }

    /// Keeps these remedies from being used unasked.
    pub fn without_remedy(self, remedies: &[Remedy]) -> Self {
        Self { unused_remedies: remedies.to_vec(), ..self }
    }

    /// Says what the values are. With all but counts, any flats and darks in the file are left alone.
    pub fn data(self, data: Data) -> Self {
        Self { data, ..self }
    }

    /// Whether the array is `[row, view, column]`, or one `[view, column]`.
    pub fn sinograms(mut self, sinograms: bool) -> Self {
        self.places.sinograms = sinograms;
        self
    }

    /// Chooses the scan in a file of several, by the path of its group.
    pub fn entry(mut self, name: impl Into<String>) -> Self {
        self.places.entry = Some(name.into());
        self
    }

    /// Takes the flat fields from any array that [`ArrayFile`](crate::ArrayFile) opens.
    pub fn flats(mut self, name: impl Into<PathBuf>) -> Self {
        self.places.flats = Some(Given::Named(name.into()));
        self
    }

    /// Takes the dark fields from any array that [`ArrayFile`](crate::ArrayFile) opens.
    pub fn darks(mut self, name: impl Into<PathBuf>) -> Self {
        self.places.darks = Some(Given::Named(name.into()));
        self
    }

    /// Takes one `level` for all pixels in place of flat fields, for frames that a scanner has corrected already.
    pub fn flat_level(mut self, level: f64) -> Self {
        self.places.flat_level = Some(level);
        self
    }

    /// Takes one `level` for all pixels in place of dark fields.
    pub fn dark_level(mut self, level: f64) -> Self {
        self.places.dark_level = Some(level);
        self
    }

    /// Takes each frame's image key from an array or from text: 0 for a view, 1 a flat, 2 a dark, and 3 or -1 for a
    /// frame to leave out.
    pub fn keys(mut self, name: impl Into<PathBuf>) -> Self {
        self.places.keys = Some(name.into());
        self
    }

    /// Whether files may be missing from the numbering of the views. The others keep the angles of their numbers.
    pub fn allow_gaps(mut self, allow: bool) -> Self {
        self.places.allow_gaps = allow;
        self
    }

    /// Keeps only these views, as Python's `start:stop:step` would, but that an end beyond the scan is an error.
    pub fn views(self, start: isize, stop: Option<isize>, step: usize) -> Self {
        Self { views: Some((start, stop, step)), ..self }
    }

    /// Keeps only these columns of every frame. The centre and the columns of air still count from the whole frame's first.
    pub fn columns(self, columns: Range<usize>) -> Self {
        Self { columns: Some(columns.into()), ..self }
    }

    /// Leaves out these runs of views, which count among all views of the scan.
    pub fn skip_views(self, runs: &[Range<usize>]) -> Self {
        Self { skipped_views: runs.to_vec(), ..self }
    }

    /// Gives how far the image of each view lies from where it should, in raw pixels: first the rows, and then the columns.
    /// The views are moved back by that.
    pub fn shifts(self, shifts: &[[f64; 2]]) -> Self {
        Self { shifts: Some(shifts.to_vec()), ..self }
    }

    /// Has the shifts found, as by [`align`](crate::align), whenever the scan is reconstructed. Any shifts that are given, or
    /// that the file states, are then the first guess.
    pub fn find_shifts(self) -> Self {
        Self { finds_shifts: true, ..self }
    }

    /// Divides each row of each view by its mean over this many columns at either edge, which must see only air. The
    /// scan then needs no flats.
    pub fn air_edges(self, columns: usize) -> Self {
        Self { air: Some(Air::Edges(columns)), ..self }
    }

    /// Like [`air_edges`](Self::air_edges), with the mean over these columns.
    pub fn air_columns(self, columns: Range<usize>) -> Self {
        Self { air: Some(Air::Columns(columns)), ..self }
    }

    /// Corrects for the beam's decay by the scan's own monitor, which in NXtomo is `control/data`.
    pub fn own_monitor(mut self) -> Self {
        self.places.monitor = Some(None);
        self
    }

    /// Corrects for the beam's decay by an array or text, with a value for each view, or for each frame of a scan with keys.
    pub fn monitor(mut self, name: impl Into<PathBuf>) -> Self {
        self.places.monitor = Some(Some(name.into()));
        self
    }

    /// Corrects for the beam's decay by these readings of a monitor.
    pub fn monitor_values(mut self, readings: &[f64]) -> Self {
        self.places.monitor = Some(Some("the array of readings".into()));
        self.places.readings = Some(readings.to_vec());
        self
    }

    /// Refuses a scan that cannot be opened in this many bytes of memory, as one in huge compressed chunks may not. The
    /// default is all that is free.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.places.memory = Some(bytes);
        self
    }

    /// Keeps every output from replacing these files, from which the angles or other options have been read.
    pub(crate) fn protect(self, protected: Vec<InputFile>) -> Self {
        Self { protected, ..self }
    }

    pub(super) fn has_vectors(&self) -> bool {
        matches!(self.angles, Some(Angles::Vectors(_)))
    }

    /// What the angles are multiplied by.
    pub(super) fn sense(&self) -> Result<f64> {
        if self.is_reversed && self.has_vectors() {
            return Err(error!(Argument, "--reverse negates angles, and --vectors have none. Leave it out"));
        }
        Ok(if self.is_reversed { -1.0 } else { 1.0 })
    }

    pub(super) fn overrides(&self) -> Result<Overrides> {
        let is_corrected = self.data != Data::Counts;
        let places = self.places.clone();
        let has_flats = places.flats.is_some() || places.flat_level.is_some();
        let has_darks = places.darks.is_some() || places.dark_level.is_some();
        self.check_levels()?;
        if is_corrected && (has_flats || has_darks) {
            return Err(error!(
                Argument,
                "--flats and --darks are for counts, and not for --data {}. Leave one out", self.data
            ));
        }
        let memory = places.memory.or_else(crate::device::available_host_memory);
        let of_frames = |change: &Orient| match change {
            Orient::Transpose => Reorientation::Transpose,
            Orient::FlipRows => Reorientation::FlipRows,
            Orient::FlipColumns => Reorientation::FlipColumns,
        };
        let describes_frames = self.angles.is_some() && (has_flats || is_corrected || self.air.is_some());
        Ok(Overrides {
            is_corrected,
            describes_frames,
            memory,
            orient: self.orient.iter().map(of_frames).collect(),
            ..places
        })
    }

    fn check_levels(&self) -> Result<()> {
        let Overrides { flats, darks, flat_level, dark_level, .. } = &self.places;
        let is_number = |level: &f64| (*level as f32).is_finite();
        if flats.is_some() && flat_level.is_some() || darks.is_some() && dark_level.is_some() {
            Err(error!(
                Argument,
                "a level takes the place of the frames of --flats or --darks. Give only one of the two"
            ))
        } else if ![flat_level, dark_level].into_iter().flatten().all(is_number)
            || flat_level.is_some_and(|level| level <= dark_level.unwrap_or(0.0))
        {
            Err(error!(
                Argument,
                "a number in --flats is the level of the open beam, such as 60000. It must be finite, and above that of --darks"
            ))
        } else {
            Ok(())
        }
    }

    /// Whether some of what is read is in no file.
    pub(super) fn has_arrays(&self) -> bool {
        let Overrides { flats, darks, dead_pixels, readings, .. } = &self.places;
        readings.is_some()
            || [flats, darks, dead_pixels].into_iter().any(|given| matches!(given, Some(Given::Memory(_))))
    }

    /// Takes an image, stored as the frames are, that is not 0 where a pixel is to be interpolated along its row.
    pub fn dead_pixels(mut self, name: impl Into<PathBuf>) -> Self {
        self.places.dead_pixels = Some(Given::Named(name.into()));
        self
    }

    /// Angles that were given one by one are stored whole, since nothing else says what they were.
    pub(super) fn provenance(&self, paths: &[PathBuf], air: &[Range<usize>], angles: &[f64]) -> Value {
        let Overrides { entry, flats, darks, keys, monitor, dead_pixels, sinograms, allow_gaps, .. } =
            &self.places;
        let name = |path: &PathBuf| {
            std::path::absolute(path)
                .ok()
                .filter(|_| !path.to_string_lossy().starts_with("the array of"))
                .unwrap_or(path.clone())
                .to_string_lossy()
                .into_owned()
        };
        let given = |given: &Given| match given {
            Given::Named(path) => name(path),
            Given::Memory(array) => format!("{array:?}"),
        };
        let degrees = |angle: &f64| (1e6 * angle.to_degrees()).round() / 1e6;
        let listed = matches!(self.angles, Some(Angles::List(_)))
            .then(|| angles.iter().map(degrees).collect::<Vec<_>>());
        let mut settings = json!({ "input": paths.first().map(name),
            "last_input": paths[1..].last().map(name),
            "entry": entry,
            "flats": flats.as_ref().map(given),
            "darks": darks.as_ref().map(given),
            "keys": keys.as_ref().map(name),
            "monitor": monitor.as_ref().map(|given| given.as_ref().map_or("auto".into(), name)),
            "dead_pixels": dead_pixels.as_ref().map(given),
            "data": self.data.name(),
            "sinograms": sinograms,
            "allow_gaps": allow_gaps,
            "views": self.views,
            "air": Value::from_iter(air.iter().map(|air| json!([air.start, air.end]))),
            "degrees": (!self.has_vectors()).then(|| json!({
                "count": angles.len(), "first": angles.first().map(degrees), "last": angles.last().map(degrees), "all": listed,
            })),
        });
        for (key, level) in [("flats", self.places.flat_level), ("darks", self.places.dark_level)] {
            level.into_iter().for_each(|level| settings[key] = level.into());
        }
        if !self.skipped_views.is_empty() {
            settings["skip_views"] =
                self.skipped_views.iter().map(|run| json!([run.start, run.end])).collect();
        }
        if self.finds_shifts {
            settings["finds_shifts"] = true.into();
        }
        if !self.orient.is_empty() {
            settings["orient"] = self.orient.iter().map(|change| change.name()).collect();
        }
        settings
    }
}

/// What the user's options did to a scan's angles and frames. Advice on other options must allow for it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stated {
    pub is_reversed: bool,
    pub is_transposed: bool,
    /// Whether the angles were said to be in radians.
    pub has_radians: bool,
    /// The number of views before some were chosen.
    pub all_views: usize,
    /// The steps among all views from the first chosen one to the last.
    pub spanned_steps: usize,
    /// The angle of the first of all views, before any reversal.
    pub first_angle: f64,
}

impl Stated {
    /// `angles` are those of all views, of which at least one is `kept`.
    pub(super) fn new(options: &ScanOptions, angles: &[f64], kept: &[usize]) -> Self {
        Self {
            is_reversed: options.is_reversed,
            is_transposed: options.orient.contains(&Orient::Transpose),
            has_radians: options.angle_unit == Some(AngleUnit::Radians),
            all_views: angles.len(),
            spanned_steps: kept[kept.len() - 1] - kept[0],
            first_angle: angles[0],
        }
    }
}
