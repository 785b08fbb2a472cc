//! Warnings of settings that are allowed, but may not give what was meant.

use super::experiment::Experiment;
use super::options::{Size, Spread};
use super::{Gradients, PLANCK_TIMES_LIGHT, Shot, Spectrum, cell};

/// From here on, rounding can change a peak by a percent.
const MANY_FRINGES: f64 = 1e5;

/// `shot` has the largest crystal.
pub(super) fn warnings(experiment: &Experiment, shot: &Shot) -> Vec<String> {
    let Experiment { detector, cell, reflections, options, .. } = experiment;
    let mut warnings =
        [&detector.warnings[..], &cell.warnings, reflections.as_ref().map_or(&[], |list| &list.warnings)]
            .concat();
    if detector.distance() < 0.0 {
        warnings.push(format!(
            "the detector is behind the crystal, at z = {:.4} m. Check clen and coffset",
            detector.distance()
        ));
    }
    if matches!(options.size, Size::Between(least, _) if cell.lengths().iter().any(|&length| least < length * (1.0 - 1e-9)))
    {
        warnings.push("--min-size is below an edge of the unit cell, so crystals have at least one cell. A bare number is in nm".into());
    }
    if experiment.fringes_to_the_edge(&shot.pulse, shot.crystal(0)) > MANY_FRINGES {
        warnings.push("the crystal is so large that single precision may change its outer peaks by over 1%. Use smaller mosaic domains".into());
    }
    let mean_wavenumber: f64 =
        shot.pulse.colours.iter().map(|[wavenumber, weight]| wavenumber * weight).sum();
    let mean_energy = mean_wavenumber / shot.pulse.energy_ratio * PLANCK_TIMES_LIGHT;
    if options.spectrum_file.is_some() && (mean_energy / detector.energy - 1.0).abs() > 0.02 {
        let nominal = detector.energy;
        warnings.push(format!("the spectrum's mean is {mean_energy:.0} eV, but the geometry, which sets the gain and the files' wavelength, has {nominal:.0} eV"));
    }
    if options.spectrum == Spectrum::Gaussian && detector.file.bandwidth.is_none() {
        warnings.push("--spectrum gaussian has no effect without a `bandwidth` in the geometry".into());
    }
    warnings.extend(of_intensities(experiment));
    warnings.extend(of_sampling(experiment, shot));
    warnings
}

fn of_intensities(Experiment { reflections, options, cell, .. }: &Experiment) -> Vec<String> {
    let Some(list) = reflections else {
        let unused = format!("--gradients {} has no effect without --intensities", options.gradients);
        return Vec::from_iter((options.gradients != Gradients::Mosaic).then_some(unused));
    };
    let mut warnings = Vec::new();
    let group = &list.group.name;
    if !list.group.suits(cell.vectors) {
        let remedy = if list.group.knows_phases() {
            "Check that the list belongs to this cell"
        } else {
            "The unique axis is c, unless the name ends in _uaa or _uab"
        };
        warnings.push(format!("the cell does not have the symmetry {group}. {remedy}"));
    }
    if let Some(own) = &list.cell
        && !is_similar(own.vectors, cell.vectors)
    {
        let [a, b, c] = own.lengths().map(|length| length * 1e10);
        warnings.push(format!("{} is of a cell of {a:.1}, {b:.1} and {c:.1} Å, which is not that of --pdb. Check that they belong together", list.origin));
    }
    if list.has_any_forbidden_by(cell.centring) {
        warnings.push(format!(
            "{} has reflections that the cell's centring forbids, which are left out. Check that the list belongs to this cell",
            list.origin
        ));
    }
    if options.gradients == Gradients::Phased && list.without_phase > 0 {
        warnings.push(format!(
            "{} reflections of {} have no phase, and are given 0",
            list.without_phase, list.origin
        ));
    } else if options.gradients == Gradients::Phased && list.group.order() > 1 && !list.group.knows_phases() {
        warnings.push(format!(
            "mates in {group} all take the listed phase. For their true phases, give a list in point group 1"
        ));
    }
    warnings
}

/// Each ray has its own Ewald sphere, and puts a spot in its own place. The rays must be closer than a peak is thick,
/// and than a spot or a pixel is wide.
fn of_sampling(experiment: &Experiment, shot: &Shot) -> impl Iterator<Item = String> {
    /// A grid over ten standard deviations needs these to have the right width.
    const FOR_A_GAUSSIAN: f64 = 7.0;
    /// Random domains fill a place evenly only with this many.
    const CROWD: f64 = 10.0;
    let options = &experiment.options;
    let [low, high] = experiment.density.span();
    let crystal = shot.crystal(0);
    let listed = experiment
        .reflections
        .as_ref()
        .map(|list| glam::DVec3::from(list.reach.map(f64::from)) / cell::lengths(crystal.cell));
    let q = experiment.largest_q(&shot.pulse).min(listed.map_or(f64::MAX, |reach| reach.max_element()));
    let peak = 1.0 / crystal.size().max_element();
    let spot = peak.max(high * experiment.widest_pixel);
    let for_spectrum = |width: f64| width * ((q / high).powi(2) / 2.0 / peak).max(q / high / spot);
    let wavelengths = match for_spectrum(high - low) {
        // Sharp lines each get their own sample.
        all if for_spectrum(experiment.density.line_width()) < 1.0 => all.min(2.0),
        all if options.spectrum == Spectrum::Gaussian => all.max(FOR_A_GAUSSIAN),
        all => all,
    };
    let spreads = [
        Some(("--sample-spectrum", wavelengths, options.wavelengths)),
        options.divergence.map(|Spread { width, samples }| {
            (
                "--divergence-samples",
                (width * q / peak).max(width * high / spot) * (width * high / spot).max(1.0),
                samples,
            )
        }),
        options.mosaic.map(|Spread { width, samples }| {
            ("--mosaic-domains", CROWD * ((1.0 + width * q / peak) * (1.0 + width * q / spot) - 1.0), samples)
        }),
    ];
    spreads.into_iter().flatten().filter(|&(_, needed, samples)| needed.ceil() > samples as f64).map(|(flag, needed, samples)| {
        format!("with {flag} {samples}, the outer peaks of this crystal show the single rays. Take {} or more for smooth ones", needed.ceil())
    })
}

/// A stream's cell takes the place of the given one, which still sets the number of cells.
pub(super) fn of_own_cell(experiment: &Experiment, shot: &Shot) -> Option<String> {
    let own = shot.crystals.first()?.cell;
    let [a, b, c] = (cell::lengths(own) * 1e10).to_array();
    (!is_similar(own, experiment.cell.vectors)).then(|| {
        format!("crystal {} has its own cell of {a:.1}, {b:.1} and {c:.1} Å, which is used, but is not that of --pdb", shot.number + 1)
    })
}

/// Whether the edges of two cells agree within 5%.
fn is_similar(one: glam::DMat3, other: glam::DMat3) -> bool {
    (cell::lengths(one) / cell::lengths(other) - 1.0).abs().max_element() <= 0.05
}
