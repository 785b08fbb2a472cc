//! The table of options. To add one, add its row here; `docs/adding-an-operation.md` has the whole recipe.

use std::mem::take;
use std::ops::Range;

use serde_json::Value;

use super::identity::InIdentity::{self, Absent, AsAsked, AsUsed, FileName};
use super::kinds::{self, AirColumns, angle, count, frames, length, line, number, path, switch};
use super::syntax::Kind;
use super::values::OrFile;
use super::{Arguments, Group, Parameter};
use crate::calc::Border;
use crate::{
    Algorithm, Beam, BeamOptions, Check, Data, Filter, Method, Orient, Padding, ProjectorKind, ReconOptions,
    Remedy, Rings, ScanOptions, Start, Units,
};

/// The kind of an enum whose variants have names.
macro_rules! choice {
    ($value_name:literal, $choices:ty) => {
        kinds::choice($value_name, <$choices>::ALL, <$choices>::name)
    };
}

/// The rows so far, and the group that further ones join.
struct Table {
    rows: Vec<Parameter>,
    group: Group,
}

impl Table {
    fn group(&mut self, group: Group) -> &mut Self {
        self.group = group;
        self
    }

    /// `store` puts a value that has been parsed among the arguments.
    fn row<T: 'static>(
        &mut self,
        key: &'static str,
        Kind { syntax, parse }: Kind<T>,
        help: &'static str,
        in_identity: InIdentity,
        store: impl Fn(&mut Arguments, T) + Send + Sync + 'static,
    ) -> &mut Self {
        let set: super::Setter =
            Box::new(move |arguments, given| parse(given).map(|value| store(arguments, value)));
        self.rows.push(Parameter { key, group: self.group, help, syntax, in_identity, set });
        self
    }
}

// The next four functions turn a builder method of the library's options into a row's setter.
fn scan<T>(set: fn(ScanOptions, T) -> ScanOptions) -> impl Fn(&mut Arguments, T) {
    move |all, value| all.scan = set(take(&mut all.scan), value)
}

fn recon<T>(set: fn(ReconOptions, T) -> ReconOptions) -> impl Fn(&mut Arguments, T) {
    move |all, value| all.recon = set(take(&mut all.recon), value)
}

fn beam<T>(set: fn(BeamOptions, T) -> BeamOptions) -> impl Fn(&mut Arguments, T) {
    move |all, value| all.recon.beam = set(all.recon.beam, value)
}

fn method<T>(set: fn(Algorithm, T) -> Algorithm) -> impl Fn(&mut Arguments, T) {
    move |all, value| all.recon.algorithm = set(take(&mut all.recon.algorithm), value)
}

pub(super) fn rows() -> Vec<Parameter> {
    let mut table = Table { rows: Vec::new(), group: Group::Center };
    for add in [axis_and_field, sources, geometry, checks, corrections, methods, series, output] {
        add(&mut table);
    }
    table.rows
}

fn axis_and_field(table: &mut Table) {
    table.group(Group::Center).row(
        "center",
        kinds::column_or_auto().also_spelt(&["centre"]),
        "The detector column of the rotation axis, counted from 0 [default: auto]",
        AsAsked("center", |setup| Some(setup.options.center.map_or("auto".into(), Value::from))),
        |all, column| all.recon.center = column,
    );
    table.group(Group::Tilt).row("tilt", kinds::angle_or_auto(),
        "The tilt of the rotation axis, which is positive if its column grows with the row. The centre is then that of the middle row [default: 0, or what a scanner's file states]",
        AsAsked("tilt_degrees", |setup| setup.options.finds_tilt().then(|| "auto".into())),
        recon(|options, tilt| match tilt { Some(tilt) => options.tilt(tilt), None => options.find_tilt() }));
    table.group(Group::Rows).row("rows", kinds::span(),
        "The detector rows to reconstruct, with STOP excluded. In a cone, in laminography and with vectors, these are slices of the volume [default: all]",
        AsUsed, |all, rows| all.rows = Some(rows));
    table.group(Group::Size).row("size", count("N"),
        "The side of a slice in voxels, which crops or widens the field [default: all that the detector sees]",
        AsAsked("size", |setup| Some(setup.options.size.into())), recon(ReconOptions::size));
    table.row("box", kinds::slice_box(),
        "Make only these rows and columns of each slice, counted in the voxels of the whole one. A box that is one voxel thick is a vertical slice",
        AsUsed, |all, spans| all.recon.slice_box = Some(spans));
}

fn sources(table: &mut Table) {
    table.group(Group::Sources);
    table.row(
        "entry",
        kinds::name(),
        "The scan to take from a file that holds several, such as entry0001. recon and watch also take all",
        AsUsed,
        scan(ScanOptions::entry),
    );
    table.row(
        "flats",
        kinds::frames_or_level(),
        "Flat fields that replace the scan's own, in any format that INPUT may have, or a number that is the level of all pixels",
        FileName,
        scan(|options, given| match given {
            OrFile::File(name) => options.flats(name),
            OrFile::Value(level) => options.flat_level(level),
        }),
    );
    table.row(
        "darks",
        kinds::frames_or_level(),
        "Dark fields that replace the scan's own, in any format that INPUT may have, or a number that is the level of all pixels",
        FileName,
        scan(|options, given| match given {
            OrFile::File(name) => options.darks(name),
            OrFile::Value(level) => options.dark_level(level),
        }),
    );
    table.row("keys", path("ARRAY"), "An array or text with each frame's image key: 0 for a view, 1 a flat, 2 a dark, and 3 or -1 a frame to leave out", FileName, scan(ScanOptions::keys));
    table.row(
        "data",
        choice!("DATA", Data),
        "What the values of the views are. Counts need flat fields or --air [default: counts]",
        AsUsed,
        scan(ScanOptions::data),
    );
    table.row(
        "sinograms",
        switch(),
        "Read the array as [row, view, column], or as one [view, column]",
        AsUsed,
        scan(ScanOptions::sinograms),
    );
    table.row("orient", kinds::orientation(), "Turn or mirror every frame by transpose, flip-rows and flip-columns, in the order given. Rows and columns count after that", AsUsed, scan(|options, changes: Vec<Orient>| options.orient(&changes)));
    table.row("without-remedy", kinds::remedies(), "Do not use these remedies that the file holds: exposure-times, monitor, marked-pixels, flats (leaving out those with the sample), translations (of the stage, or a scanner's shifts), rotation-sense (negating a scanner's angles), or all", Absent, scan(|options, remedies: Vec<Remedy>| options.without_remedy(&remedies)));
    table.row(
        "allow-gaps",
        switch(),
        "Go on though some numbered files are missing. The other files keep the angles of their numbers",
        AsUsed,
        scan(ScanOptions::allow_gaps),
    );
    table.row(
        "views",
        kinds::views(),
        "The views to use, as Python's start:stop:step [default: all]",
        AsUsed,
        scan(|options, [start, stop, step]: [Option<isize>; 3]| {
            options.views(start.unwrap_or(0), stop, step.unwrap_or(1).max(0) as usize)
        }),
    );
    table.row("columns", kinds::span(), "The detector columns to use, with STOP excluded. --center and --air still count from the whole frame's first [default: all]", AsUsed, |all, columns| all.scan.columns = Some(columns));
    table.row(
        "skip-views",
        kinds::runs_of_views(),
        "Views to leave out, such as 100:120,305. They count among all views of the scan",
        AsUsed,
        scan(|options, runs: Vec<Range<usize>>| options.skip_views(&runs)),
    );
    table.row("shifts", kinds::shifts(), "Move the views back by their shifts. auto finds those. A table has a line for each view: how far its image lies from where it should, in raw pixels, as rows and then columns", AsUsed,
        |all, shifts| match shifts {
            Some(shifts) => all.shifts = Some(shifts),
            None => all.scan = take(&mut all.scan).find_shifts(),
        });
    table.row(
        "air",
        kinds::air(),
        "Divide each row of each view by its mean over N columns at both edges, or over the columns A:B",
        AsUsed,
        scan(|options, columns| match columns {
            AirColumns::AtEachEdge(count) => options.air_edges(count),
            AirColumns::Within(columns) => options.air_columns(columns),
        }),
    );
    table.row("monitor", kinds::monitor(), "Correct the beam's decay by the scan's own monitor, or by an array or text with a value for each view", FileName,
        scan(|options, monitor: Option<OrFile<Vec<f64>>>| match monitor {
            None => options.own_monitor(),
            Some(OrFile::File(name)) => options.monitor(name),
            Some(OrFile::Value(readings)) => options.monitor_values(&readings),
        }));
    table.row(
        "dead-pixels",
        frames(),
        "An image that is not 0 where the detector is dead. Those pixels are interpolated",
        FileName,
        scan(ScanOptions::dead_pixels),
    );
}

fn geometry(table: &mut Table) {
    table.group(Group::Angles);
    table.row("angles", kinds::angles(), "The angles of the views: START:STOP in degrees, or START:STOP:STEP, with :inclusive if the last view is at STOP; or a text file, .npy or file.h5::/dataset", AsUsed, |all, angles| all.angles = Some(angles));
    table.row(
        "angle-unit",
        kinds::angle_unit(),
        "The unit of the angles, whatever a file says",
        AsUsed,
        |all, unit| all.angle_unit = Some(unit),
    );
    table.row(
        "reverse",
        switch(),
        "Negate the angles, wherever they come from, for a sample that turns the other way",
        AsUsed,
        scan(ScanOptions::reverse),
    );
    table.row("vectors", kinds::vectors().not_with(&["angles", "angle-unit", "reverse"]), "A path of any shape, in place of angles: 12 numbers for each view, in voxels or in --vectors-unit, as in ASTRA's cone_vec or parallel3d_vec", AsUsed, |all, vectors| all.vectors = Some(vectors));

    table.group(Group::Beam);
    table.row("beam", choice!("BEAM", Beam), "The shape of the beam. A fan or a cone needs --source-axis, --source-detector and --pixel-size [default: parallel, or what a scanner's file states]", AsUsed, beam(BeamOptions::beam));
    table.row(
        "source-axis",
        length(),
        "The distance from the source to the rotation axis, such as 410mm",
        AsUsed,
        beam(BeamOptions::source_axis),
    );
    table.row(
        "source-detector",
        length(),
        "The distance from the source to the detector, such as 550mm",
        AsUsed,
        beam(BeamOptions::source_detector),
    );
    table.row("axis-offset", kinds::signed_length(), "The distance from the central ray of a fan or a cone to the rotation axis, towards later columns, where the stage was moved sideways. --center is still the axis's column", AsUsed, beam(BeamOptions::axis_offset));
    table.row(
        "vectors-unit",
        kinds::unit_of_length(),
        "The unit of --vectors, such as mm, if they are lengths and not voxels",
        AsUsed,
        beam(BeamOptions::vectors_unit),
    );
    table.row("pixel-size", length(), "The width of a pixel in the plane of the detector, such as 0.65um [default: what a scanner's file or a scan in parallel beam states]", AsUsed, beam(BeamOptions::pixel_size));
    table.row(
        "voxel-size",
        length(),
        "The side of a voxel [default: the pixel size over the magnification]",
        AsUsed,
        beam(BeamOptions::voxel_size),
    );
    table.row(
        "center-row",
        number("ROW").also_spelt(&["centre-row"]),
        "The detector row of the central ray, in a cone or in laminography [default: the middle row, or what a scanner's file states]",
        AsUsed,
        beam(BeamOptions::center_row),
    );
    table.row(
        "lamino",
        angle(),
        "The angle of laminography, by which the rays climb towards +z. 0 is ordinary tomography",
        AsUsed,
        beam(BeamOptions::lamino),
    );
    table.row("feed", kinds::signed_length(), "For a helical scan: how far the source and the detector climb along +z, towards later rows, in each turn of growing angle", AsUsed, beam(BeamOptions::feed));
    table.row(
        "detector-pitch",
        angle(),
        "The detector's turn about its rows, which is positive if later rows are farther from the source",
        AsUsed,
        |all, pitch| all.recon.beam.slants[0] = pitch,
    );
    table.row("detector-yaw", angle(), "The detector's turn about the rotation axis, which is positive if later columns are farther from the source", AsUsed, |all, yaw| all.recon.beam.slants[1] = yaw);
}

fn checks(table: &mut Table) {
    table.group(Group::Checks);
    table.row("ignore", kinds::checks(), "Go on in spite of what these checks find: angles, rotation-sense, axis-direction, flats, darks, air-level, beam-drift, tilt, motion, truncated, saturation, center, or all", Absent, recon(|options, checks: Vec<Check>| options.ignore(&checks)));
    table.row("strict", switch(), "Fail on any finding of a check that is not ignored, and not only on those that make the volume useless", Absent, recon(ReconOptions::strict));
}

fn corrections(table: &mut Table) {
    table.group(Group::Corrections);
    table.row("zingers", switch(), "Replace zingers and stuck pixels", AsUsed, recon(ReconOptions::zingers));
    table.row(
        "zinger-threshold",
        number("X"),
        "By how much a zinger's transmission stands out, beyond the noise [default: 0.02]",
        AsUsed,
        recon(ReconOptions::zinger_threshold),
    );
    table.row(
        "pre",
        line(),
        "A line of code, as for `kalpha calc`, to run on the transmission of each view before its logarithm",
        AsUsed,
        recon(ReconOptions::pre),
    );
    table.row(
        "bin",
        count("N"),
        "Average N x N pixels. --center, --rows and --pixel-size stay those of the raw detector",
        AsUsed,
        recon(ReconOptions::bin),
    );
    table.row(
        "rings",
        choice!("RINGS", Rings),
        "The method that removes rings. Try vo first [default: none]",
        AsUsed,
        recon(ReconOptions::rings),
    );
    table.row(
        "ring-width",
        count("PIXELS"),
        "The widest stripe that --rings removes, in raw pixels [default: 30]",
        AsUsed,
        recon(ReconOptions::ring_width),
    );
    table.row(
        "scratch",
        path("FOLDER"),
        "The folder for frames that are needed whole and do not fit in memory [default: beside the output]",
        Absent,
        recon(ReconOptions::scratch),
    );

    table.group(Group::LateCorrections);
    table.row("delta-beta", number("X"), "Retrieve the phase by Paganin's method, for a sample with this δ/β. It needs --energy, --distance and --pixel-size, unless the scan states them", AsUsed, recon(ReconOptions::delta_beta));
    table.row(
        "energy",
        kinds::energy(),
        "The energy of the beam for phase retrieval, such as 20keV",
        AsUsed,
        recon(ReconOptions::energy),
    );
    table.row(
        "distance",
        length(),
        "The distance from the sample to the detector for phase retrieval, such as 50mm",
        AsUsed,
        recon(ReconOptions::distance),
    );
    table.row(
        "unsharp",
        kinds::unsharp_mask(),
        "Sharpen the transmission I after phase retrieval, to (1 + C) I - C G(I), where G is a Gaussian blur of SIGMA raw pixels",
        AsUsed,
        recon(|options, [strength, deviation]: [f64; 2]| options.unsharp(strength, deviation)),
    );
    table.row(
        "hardening",
        kinds::coefficients_or_auto(),
        "Correct beam hardening: a line integral p becomes A1 p + A2 p² + ... auto finds the coefficients that make the main material even",
        AsAsked("hardening", |setup| setup.options.late.finds_hardening.then(|| "auto".into())),
        recon(|options, coefficients: Option<Vec<f64>>| match coefficients {
            Some(coefficients) => options.hardening(&coefficients),
            None => options.find_hardening(),
        }),
    );

    table.group(Group::OneLiners);
    table.row(
        "define",
        kinds::defines(),
        "Name a number that a line of code uses. Changing the number compiles nothing anew",
        AsUsed,
        |all, defines| {
            for (name, value) in defines {
                all.recon.line_options = take(&mut all.recon.line_options).define(name, value);
            }
        },
    );
    table.row("border", choice!("BORDER", Border), "What a line of code reads beyond an image's edge. flat continues in the next or the previous row, and fails above or below the image [default: flat]", AsUsed,
        |all, border| all.recon.line_options = take(&mut all.recon.line_options).border(border));
}

fn methods(table: &mut Table) {
    table.group(Group::Method);
    table.row("method", choice!("METHOD", Method), "The method of reconstruction. fourier and fbp filter and backproject, and the others are iterative solvers [default: fourier in parallel beam, but fbp for a few slices of laminography and in any other beam]", AsUsed, method(Algorithm::method));
    table.row(
        "filter",
        choice!("FILTER", Filter),
        "The filter of fourier and fbp, listed from the sharpest to the least noisy [default: ramp, and hann for the start of tv]",
        AsUsed,
        method(Algorithm::filter),
    );
    table.row(
        "pad",
        choice!("PAD", Padding),
        "What the filter finds beyond the ends of a detector row [default: edge]",
        AsUsed,
        method(Algorithm::padding),
    );
    table.row(
        "projector",
        choice!("PROJECTOR", ProjectorKind),
        "The projector of a solver. fourier is many times faster, and needs parallel beam [default: direct, but for tv fourier where it applies]",
        AsUsed,
        method(Algorithm::projector),
    );
    table.row(
        "iterations",
        count("N"),
        "The most iterations that a solver does [default: sirt 100, sart 10, cgls 20, mlem 50, and tv until it has converged]",
        AsUsed,
        method(Algorithm::iterations),
    );
    table.row(
        "tolerance",
        number("X"),
        "Stop a solver once its residual |Ax - p| / |p| is this small, such as 0.01",
        AsUsed,
        method(Algorithm::tolerance),
    );
    table.row(
        "start",
        choice!("START", Start),
        "The volume that a solver starts from [default: zero, but for tv fbp where it applies]",
        AsUsed,
        method(Algorithm::start),
    );
    table.row(
        "bounds",
        kinds::bounds(),
        "Keep the voxels of sirt, sart and tv within these values, in the volume's units. `--bounds 0:` forbids negative values",
        AsUsed,
        method(|algorithm, [low, high]: [f64; 2]| algorithm.bounds(low, high)),
    );
    table.row(
        "mask",
        kinds::mask("disc|FILE"),
        "Make only the voxels in the largest disc, or where an array of [y, x] is not 0. The others are 0. A solver also takes an array of [z, y, x]",
        AsUsed,
        |all, mask| all.mask = Some(mask),
    );
    table.row(
        "ray-mask",
        kinds::mask("FILE"),
        "Let a solver fit only the rays where an array of [view, column] or [view, row, column] is not 0",
        AsUsed,
        |all, mask| all.ray_mask = Some(mask),
    );
    table.row(
        "ray-weights",
        kinds::ray_weights(),
        "How much each ray counts for a solver: an array of [view, row, column] or [view, column], such as one over the variances [default: equal, but tv weighs rays by their photons if their noise grows with the attenuation]",
        AsUsed,
        |all, weights| all.ray_weights = Some(weights),
    );
    table.row(
        "subsets",
        count("N"),
        "The number of subsets of views that sart takes in turn [default: 16]",
        AsUsed,
        method(Algorithm::subsets),
    );
    table.row(
        "tv-weight",
        number("X"),
        "How strongly tv smooths [default: estimated from the noise, and printed at the end]",
        AsUsed,
        method(Algorithm::tv_weight),
    );
}

fn series(table: &mut Table) {
    table.group(Group::Series);
    table.row("window", angle(), "Cut a continuous rotation into a time series, with a volume for each window of this angle, such as 180", AsUsed, recon(ReconOptions::window));
    table.row(
        "stride",
        angle(),
        "The angle from the start of one window to that of the next [default: the window]",
        AsUsed,
        recon(ReconOptions::stride),
    );
}

fn output(table: &mut Table) {
    table.group(Group::Output);
    table.row("slices", count("N"), "The number of slices in the whole volume, in a cone, in laminography or with vectors [default: one for each row]", AsUsed, recon(ReconOptions::slices));
    table.row(
        "units",
        choice!("UNITS", Units),
        "Give the attenuation per voxel, or per length, which needs a pixel size [default: per-voxel]",
        AsUsed,
        recon(ReconOptions::units),
    );
    table.row(
        "post",
        line(),
        "A line of code, as for `kalpha calc`, to run on each slice, whose values are in --units",
        AsUsed,
        recon(ReconOptions::post),
    );
    table.group(Group::Storage);
    table.row(
        "bits",
        count("8|16|32"),
        "Write unsigned integers of 8 or 16 bits over one --range, or floats of 32 bits [default: 32]",
        AsAsked("bits", |setup| Some(setup.values.bits.unwrap_or(32).into())),
        recon(ReconOptions::bits),
    );
    table.row(
        "range",
        kinds::value_range(),
        "The values that are stored as 0 and as 255 or 65535, in --units [default: found in some of the slices]",
        AsAsked("range", |setup| Some(setup.values.range.into())),
        |all, range| all.recon.range = Some(range),
    );
    table.row(
        "compress",
        switch(),
        "Compress a .zarr or .h5 output without loss",
        AsAsked("compress", |setup| setup.options.compress.then_some(true.into())),
        recon(ReconOptions::compress),
    );
    table.group(Group::Report);
    table.row(
        "report",
        path("FILE.html"),
        "Write a web page with slices, the evidence for the centre, warnings, settings and times",
        Absent,
        |all, name| all.report = Some(name),
    );
}
