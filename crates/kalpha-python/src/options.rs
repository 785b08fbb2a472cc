//! From keywords to the library's options.

use kalpha::calc::LineOptions;
use kalpha::{Algorithm, AngleUnit, BeamOptions, Mask, Output, ReconOptions, Scan, ScanOptions, Share};

use crate::calls::{Result, wrong};
use crate::keywords::Keywords;

type Slice = (Option<isize>, Option<isize>, Option<isize>);

/// `$options = $options.$method(value)`, if there is a value.
macro_rules! set {
    ($options:ident: $($method:ident = $value:expr),* $(,)?) => { $(
        if let Some(value) = $value {
            $options = $options.$method(value);
        }
    )* };
}
pub(crate) use set;

/// But for what is given as arrays.
pub fn scan(given: &mut Keywords) -> Result<ScanOptions> {
    let mut options =
        ScanOptions::default().sinograms(given.flag("sinograms")?).allow_gaps(given.flag("allow_gaps")?);
    if given.is("monitor", "auto") {
        options = options.own_monitor();
    }
    let mut unit = match given.take::<String>("angle_unit")?.as_deref() {
        None => None,
        Some("deg") => Some(AngleUnit::Degrees),
        Some("rad") => Some(AngleUnit::Radians),
        Some(other) => return Err(wrong(format!("angle_unit is 'deg' or 'rad', and not '{other}'"))),
    };
    let angles_file = given.path("angles_file")?;
    let vectors_file = given.path("vectors_file")?;
    options = angles_file.iter().chain(&vectors_file).fold(options, ScanOptions::protect);
    let from_file = angles_file.map(|path| kalpha::read_angles(path, unit.take())).transpose()?;
    let (angles, readings) = (from_file.or(given.take("angles")?), given.take::<Vec<f64>>("monitor_values")?);
    let vectors = vectors_file.map(kalpha::read_vectors).transpose()?.or(given.take("vectors")?);
    set!(options:
        vectors = vectors.as_deref(),
        data = given.choice("data")?,
        entry = given.take::<String>("entry")?,
        flats = given.path("flats")?,
        darks = given.path("darks")?,
        keys = given.path("keys")?,
        dead_pixels = given.path("dead_pixels")?,
        monitor = given.path("monitor")?,
        monitor_values = readings.as_deref(),
        angles = angles.as_deref(),
        angle_unit = unit,
        air_edges = given.take("air")?,
        air_columns = given.take::<(Option<usize>, usize, ())>("air_columns")?.map(|(start, stop, ())| start.unwrap_or(0)..stop),
    );
    Ok(match given.take::<Slice>("views")? {
        Some((start, stop, step)) => {
            options.views(start.unwrap_or(0), stop, step.unwrap_or(1).max(0) as usize)
        }
        None => options,
    })
}

fn mask(given: &mut Keywords, name: &str) -> Result<Option<Mask>> {
    if given.is(name, "disc") {
        return Ok(Some(Mask::disc()));
    }
    let image = given.take::<([usize; 2], String)>(name)?;
    Ok(image.map(|(shape, digits)| {
        Mask::new(shape, &digits.bytes().map(|digit| digit == b'1').collect::<Vec<_>>())
    }))
}

pub fn algorithm(given: &mut Keywords) -> Result<Algorithm> {
    let mut algorithm = Algorithm::default();
    set!(algorithm:
        method = given.choice("method")?,
        filter = given.choice("filter")?,
        padding = given.choice("pad")?,
        projector = given.choice("projector")?,
        iterations = given.take("iterations")?,
        tolerance = given.take("tolerance")?,
        start = given.choice("start")?,
        subsets = given.take("subsets")?,
        tv_weight = given.take("tv_weight")?,
        mask = mask(given, "mask")?,
        ray_mask = mask(given, "ray_mask")?,
    );
    Ok(match given.take::<[Option<f64>; 2]>("bounds")? {
        Some([low, high]) => {
            algorithm.bounds(low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))
        }
        None => algorithm,
    })
}

pub fn lines(given: &mut Keywords) -> Result<LineOptions> {
    let defines = given.take::<std::collections::BTreeMap<String, f64>>("define")?.unwrap_or_default();
    let options = LineOptions::default().border(given.choice("border")?.unwrap_or_default());
    Ok(defines.into_iter().fold(options, |options, (name, value)| options.define(name, value)))
}

pub fn share(given: &mut Keywords) -> Result<Share> {
    Ok(match given.take("shard")? {
        Some((index, count)) => Share::Shard { index, count },
        None if given.flag("finish")? => Share::Finish,
        None => Share::All,
    })
}

pub fn recon(given: &mut Keywords, scan: &Scan, force: bool) -> Result<ReconOptions> {
    let [pitch, yaw] =
        ["detector_pitch", "detector_yaw"].map(|name| given.angle(name).map(Option::unwrap_or_default));
    let mut beam = BeamOptions::default().detector_pitch_yaw(pitch?, yaw?);
    set!(beam:
        beam = given.choice("beam")?,
        source_axis = given.length("source_axis")?,
        source_detector = given.length("source_detector")?,
        pixel_size = given.length("pixel_size")?,
        voxel_size = given.length("voxel_size")?,
        center_row = given.take("center_row")?,
        lamino = given.angle("lamino")?,
    );
    let mut options = ReconOptions::default()
        .beam(beam)
        .algorithm(algorithm(given)?)
        .line_options(lines(given)?)
        .zingers(given.flag("zingers")?);
    if given.is("tilt", "auto") {
        options = options.find_tilt();
    }
    given.is("center", "auto");
    set!(options: bin = given.take("bin")?, slices = given.take("slices")?);
    let height = options.height(scan)?;
    let place = |at: isize| if at < 0 { height.checked_add_signed(at) } else { Some(at as usize) };
    let rows = |(start, stop, step): Slice| {
        let rows = start
            .map_or(Some(0), place)
            .zip(stop.map_or(Some(height), place))
            .filter(|_| step.unwrap_or(1) == 1);
        rows.map(|(start, stop)| start..stop)
            .ok_or_else(|| wrong(format!("rows must be a slice of this scan's {height} rows, with no step")))
    };
    let hardening = given.take::<Vec<f64>>("hardening")?;
    set!(options:
        center = given.take("center")?,
        rows = given.take("rows")?.map(rows).transpose()?,
        size = given.take("size")?,
        tilt = given.angle("tilt")?,
        zinger_threshold = given.take("zinger_threshold")?,
        rings = given.choice("rings")?,
        ring_width = given.take("ring_width")?,
        delta_beta = given.take("delta_beta")?,
        energy = given.energy("energy")?,
        distance = given.length("distance")?,
        hardening = hardening.as_deref(),
        pre = given.take::<String>("pre")?,
        post = given.take::<String>("post")?,
        units = given.choice("units")?,
        bits = given.take("bits")?,
        scratch = given.path("scratch")?,
        report = given.path("report")?.map(|path| Output::new(path).force(force)),
    );
    Ok(given.take("range")?.into_iter().fold(options, |options, (low, high)| options.range(low, high)))
}
