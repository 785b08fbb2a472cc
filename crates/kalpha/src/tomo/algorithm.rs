//! A method's options as a user gives them ([`Algorithm`]), and as a plan takes them once they have been checked
//! against a geometry and their defaults filled in ([`Settings`]).

use std::cmp::Ordering;
use std::ops::Range;

use serde_json::{Value, json};

use super::Helical;
use super::coverage::Coverage;
use super::direct::Filtering;
use super::mask::Elements;
use super::solvers::Solving;
use super::{Filter, Geometry, Mask, Method, Padding, ProjectorKind, RayWeights, Start};
use crate::error::{Result, error};
use crate::ops::volumetric::Tiling;

/// In laminography, the Fourier method pays off only for this many slices, and only for slices that are this wide.
const LEAST_FOURIER_SIDE: usize = 16;
/// It makes whole tiles, and pays off only if one in this many of their slices is wanted.
const SLICES_FOR_EACH_WANTED: usize = 3;
const MOST_ITERATIONS: usize = 1_000_000;
const USUAL_SUBSETS: usize = 16;

/// A method with its options. An option that the method has no use for is refused.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Algorithm {
    method: Option<Method>,
    filter: Option<Filter>,
    padding: Option<Padding>,
    projector: Option<ProjectorKind>,
    iterations: Option<usize>,
    subsets: Option<usize>,
    bounds: Option<[f64; 2]>,
    start: Option<Start>,
    tolerance: Option<f64>,
    tv_weight: Option<f64>,
    mask: Option<Mask>,
    ray_mask: Option<Mask>,
    ray_weights: Option<RayWeights>,
}

/// An algorithm that fits a geometry, with its defaults filled in.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Settings {
    pub method: Method,
    /// The choices of filtered backprojection, if that is the method or the start of a solver.
    pub filtering: Option<Filtering>,
    /// The choices of the solver, if the method is one.
    pub solving: Option<Solving>,
    /// The mask of the voxels, if the method is direct. That of a solver is among its choices.
    pub direct_mask: Option<Mask>,
    /// Whether the user chose where the solver starts.
    pub is_start_chosen: bool,
}

impl Algorithm {
    /// Sets the method. The default is Fourier where the geometry allows it, and else FBP. For a few slices of laminography
    /// it is FBP too, which is faster there.
    pub fn method(self, method: Method) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Sets the filter of a direct method, or of a solver's start from one.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: Some(filter), ..self }
    }

    /// Sets how rows are padded before they are filtered.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// Sets a solver's projector. The default is the direct one, but TV takes the Fourier projector where that applies.
    pub fn projector(self, projector: ProjectorKind) -> Self {
        Self { projector: Some(projector), ..self }
    }

    /// Sets the most iterations. The default is 100 for SIRT, 10 for SART, 20 for CGLS and 50 for MLEM. Unless this or a
    /// tolerance is set, TV stops when it has converged, and at the latest after 200.
    pub fn iterations(self, iterations: usize) -> Self {
        Self { iterations: Some(iterations), ..self }
    }

    /// Sets the number of SART's subsets. The default is 16, or a view each if there are fewer.
    pub fn subsets(self, subsets: usize) -> Self {
        Self { subsets: Some(subsets), ..self }
    }

    /// Keeps voxels between two values, which may be infinite. For SIRT, SART and TV.
    pub fn bounds(self, low: f64, high: f64) -> Self {
        Self { bounds: Some([low, high]), ..self }
    }

    /// Sets where a solver starts. The default is zero, but TV starts from FBP with Hann's filter where it can.
    pub fn start(self, start: Start) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Stops each slice once its relative residual is this or less. TV stops all of them together, one iteration after
    /// their joint residual is.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Sets λ in ½ Σ w (Ax - p)² + λ TV(x). The default follows the noise and the scale of the data.
    pub fn tv_weight(self, weight: f64) -> Self {
        Self { tv_weight: Some(weight), ..self }
    }

    /// Makes only these voxels. The others are 0. For a direct method, the mask must hold for every slice.
    pub fn mask(self, mask: Mask) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Fits only these rays. The start cannot then be FBP.
    pub fn ray_mask(self, mask: Mask) -> Self {
        Self { ray_mask: Some(mask), ..self }
    }

    /// Sets how much each ray counts in a solver's misfit.
    pub fn ray_weights(self, weights: RayWeights) -> Self {
        Self { ray_weights: Some(weights), ..self }
    }

    pub(crate) fn is_method_chosen(&self) -> bool {
        self.method.is_some()
    }

    /// Checks the geometry and these options, and fills in the defaults.
    pub(crate) fn settings(&self, geometry: &Geometry) -> Result<Settings> {
        self.settings_for_slices(geometry, &(0..geometry.volume_shape()[0]))
    }

    /// The settings for making only some of the geometry's `slices`.
    pub(crate) fn settings_for_slices(&self, geometry: &Geometry, slices: &Range<usize>) -> Result<Settings> {
        geometry.check()?;
        check_directions(geometry)?;
        let method = self.method.unwrap_or_else(|| usual_method(geometry, slices));
        let is_solver = method.usual_iterations().is_some();
        let solving = is_solver.then(|| self.solving(method, geometry));
        // Rays with little or no weight may hold anything, and FBP would take them all.
        let starts_from_fbp_unasked = method == Method::Tv
            && !solving.as_ref().is_some_and(Solving::has_uneven_rays)
            && check_filterable(geometry).is_ok();
        let is_filtered =
            !is_solver || self.start.map_or(starts_from_fbp_unasked, |start| start == Start::Fbp);
        self.check_used(method, is_solver, is_filtered)?;
        if is_filtered {
            check_filterable(geometry)?;
        }
        if method == Method::Fourier && !geometry.is_plain() && !geometry.is_plain_laminography() {
            return Err(error!(
                Argument,
                "--method fourier needs parallel beam at angles, and voxels as wide as the pixels. In tomography it also needs \
                 square slices about the axis, and in laminography a detector without pitch or yaw. Use --method fbp"
            ));
        }
        let filtering = is_filtered.then(|| Filtering {
            is_fourier: method == Method::Fourier || is_solver && geometry.is_plain(),
            filter: self.filter.unwrap_or(if method == Method::Tv {
                Filter::Hann
            } else {
                Filter::default()
            }),
            padding: self.padding.unwrap_or_default(),
        });
        if let Some(solving) = &solving {
            self.check_numbers(solving, geometry.views())?;
            self.check_masks()?;
            solving.check_weights(geometry.volume_shape(), geometry.projections_shape(), false)?;
            solving.projector.check(geometry)?;
        }
        let direct_mask = self.mask.clone().filter(|_| !is_solver);
        if let Some(mask) = &direct_mask {
            if mask.is_3d() {
                return Err(error!(
                    Argument,
                    "with --method {method}, --mask must be disc or an array of [y, x]. Only solvers take one in 3D"
                ));
            }
            mask.check("--mask", Elements::Voxels, geometry.volume_shape(), false)?;
        }
        Ok(Settings { method, filtering, solving, direct_mask, is_start_chosen: self.start.is_some() })
    }

    /// Refuses the first option that is given but has no effect on the method.
    fn check_used(&self, method: Method, is_solver: bool, is_filtered: bool) -> Result<()> {
        let refuse = |flag: &'static str, is_given: bool, users: &str| {
            if is_given {
                return Err(crate::Error::unused(
                    flag,
                    format_args!("with --method {method}. It is for {users}"),
                ));
            }
            Ok(())
        };
        if !is_filtered {
            let users = "fourier and fbp, and for a solver that starts from fbp";
            refuse("--filter", self.filter.is_some(), users)?;
            refuse("--pad", self.padding.is_some(), users)?;
        }
        if !is_solver {
            let users = "sirt, sart, cgls, mlem and tv";
            refuse("--projector", self.projector.is_some(), users)?;
            refuse("--iterations", self.iterations.is_some(), users)?;
            refuse("--start", self.start.is_some(), users)?;
            refuse("--tolerance", self.tolerance.is_some(), users)?;
            refuse("--ray-mask", self.ray_mask.is_some(), users)?;
            refuse("--ray-weights", self.ray_weights.is_some(), users)?;
        }
        if method != Method::Sart {
            refuse("--subsets", self.subsets.is_some(), "sart")?;
        }
        if !matches!(method, Method::Sirt | Method::Sart | Method::Tv) {
            refuse("--bounds", self.bounds.is_some(), "sirt, sart and tv")?;
        }
        if method != Method::Tv {
            refuse("--tv-weight", self.tv_weight.is_some(), "tv")?;
            refuse(
                "--ray-weights equal",
                self.ray_weights.as_ref().is_some_and(RayWeights::are_equal),
                "tv",
            )?;
        }
        Ok(())
    }

    /// The choices of a solver, with their defaults.
    fn solving(&self, method: Method, geometry: &Geometry) -> Solving {
        let views = geometry.views();
        let usual_subsets = if method == Method::Sart { USUAL_SUBSETS.min(views) } else { 1 };
        let is_fourier = method == Method::Tv && geometry.is_plain();
        Solving {
            method,
            projector: self.projector.unwrap_or(if is_fourier {
                ProjectorKind::Fourier
            } else {
                ProjectorKind::Direct
            }),
            stops_when_converged: method == Method::Tv
                && self.iterations.is_none()
                && self.tolerance.is_none(),
            iterations: self.iterations.or(method.usual_iterations()).unwrap_or(0),
            subsets: self.subsets.unwrap_or(usual_subsets),
            bounds: self.bounds_or_infinite().map(|bound| bound as f32),
            tolerance: self.tolerance.unwrap_or(0.0),
            tv_weight: self.tv_weight,
            mask: self.mask.clone(),
            ray_mask: self.ray_mask.clone(),
            ray_weights: self.ray_weights.clone(),
        }
    }

    fn bounds_or_infinite(&self) -> [f64; 2] {
        self.bounds.unwrap_or([f64::NEG_INFINITY, f64::INFINITY])
    }

    /// Refuses a solver's number that is out of its range.
    fn check_numbers(&self, solving: &Solving, views: usize) -> Result<()> {
        if !(1..=MOST_ITERATIONS).contains(&solving.iterations) {
            return Err(error!(Argument, "--iterations must be from 1 to {MOST_ITERATIONS}"));
        }
        if !(1..=views).contains(&solving.subsets) {
            return Err(error!(Argument, "--subsets must be from 1 to the {views} views"));
        }
        if solving.bounds[0].partial_cmp(&solving.bounds[1]) != Some(Ordering::Less) {
            let [low, high] = self.bounds_or_infinite();
            return Err(error!(Argument, "--bounds must have LOW below HIGH, not {low}:{high}"));
        }
        if self.tolerance.is_some_and(|tolerance| !(tolerance > 0.0 && tolerance < 1.0)) {
            return Err(error!(Argument, "--tolerance is a relative residual, above 0 and below 1"));
        }
        if self.tv_weight.is_some_and(|weight| !(weight > 0.0 && (weight as f32).is_normal())) {
            return Err(error!(Argument, "--tv-weight must be above 0, and finite"));
        }
        Ok(())
    }

    fn check_masks(&self) -> Result<()> {
        if self.ray_mask.as_ref().is_some_and(Mask::is_disc) {
            return Err(error!(Argument, "--ray-mask cannot be a disc. Give an array of [view, column]"));
        }
        if self.start == Some(Start::Fbp) && self.ray_weights.as_ref().is_some_and(RayWeights::leave_rays_out)
        {
            return Err(error!(
                Argument,
                "--start fbp would take the rays whose --ray-weights are 0. Start from zero"
            ));
        }
        if self.ray_mask.is_some() && self.start == Some(Start::Fbp) {
            return Err(error!(
                Argument,
                "--start fbp would take the rays that --ray-mask leaves out. Start from zero"
            ));
        }
        Ok(())
    }
}

/// The fastest direct method for making some `slices`.
fn usual_method(geometry: &Geometry, slices: &Range<usize>) -> Method {
    let do_tiles_pay_off = || {
        let [height, width] = geometry.shape();
        let depth = Tiling::of(&geometry.rig()).depth;
        let made = depth * (slices.end.div_ceil(depth) - slices.start / depth);
        slices.len().min(height).min(width) >= LEAST_FOURIER_SIDE
            && SLICES_FOR_EACH_WANTED * slices.len() >= made
    };
    let is_fourier = geometry.is_plain() || geometry.is_plain_laminography() && do_tiles_pay_off();
    if is_fourier { Method::Fourier } else { Method::Fbp }
}

fn has_one_direction(geometry: &Geometry) -> bool {
    Coverage::of(geometry.angles()).directions == 1
}

/// Refuses several views whose angles all have one direction.
fn check_directions(geometry: &Geometry) -> Result<()> {
    if geometry.angles().len() > 1 && has_one_direction(geometry) {
        let views = geometry.views();
        return Err(error!(
            Input,
            "all {views} views have the same direction. Give the right angles with --angles"
        ));
    }
    Ok(())
}

/// Refuses a geometry that filtered backprojection cannot treat.
fn check_filterable(geometry: &Geometry) -> Result<()> {
    if Helical::of(geometry).is_some() {
        return Ok(());
    }
    if geometry.feed_per_turn().is_some() {
        return Err(error!(
            Argument,
            "filtered backprojection of a helix needs an upright detector, no --lamino, and views in the order of their angles, over \
             more than the fan. Use a solver from zero: --method cgls, sirt, sart, mlem or tv"
        ));
    }
    if geometry.has_angles() && geometry.orbit().is_none() {
        return Err(error!(
            Argument,
            "filtered backprojection needs the detector's rows within 2 degrees of the orbit. Use a solver from zero, or \
             reconstruct the scan with --tilt, which turns its frames back"
        ));
    }
    if geometry.is_volumetric() && geometry.orbit().is_none_or(|orbit| has_one_direction(&orbit)) {
        return Err(error!(
            Argument,
            "filtered backprojection needs a circle about the z axis, with the detector's rows along it, or a helix with an upright detector, and these vectors \
             follow another path. Use a solver from zero: --method cgls, sirt, sart, mlem or tv"
        ));
    }
    if !geometry.has_angles() && !geometry.is_volumetric() {
        return Err(error!(
            Argument,
            "filtered backprojection needs angles, not vectors. Use a solver such as cgls, from zero"
        ));
    }
    Ok(())
}

impl Settings {
    /// Whether the method is the Fourier method of laminography, which works in tiles.
    pub fn has_tiles(&self, geometry: &Geometry) -> bool {
        self.method == Method::Fourier && geometry.is_volumetric()
    }

    /// Refuses 3D masks and weights that lack the shape of the whole `volume` or of its `projections`.
    pub fn check_whole(&self, volume: [usize; 3], projections: [usize; 3]) -> Result<()> {
        self.solving.as_ref().map_or(Ok(()), |solving| solving.check_weights(volume, projections, true))
    }

    /// The description of these settings that is stored with an output. What the method does not use is left out.
    pub fn provenance(&self) -> Value {
        let mut record = json!({ "method": self.method.name() });
        if let Some(Filtering { filter, padding, .. }) = self.filtering {
            record["filter"] = filter.name().into();
            record["pad"] = padding.name().into();
        }
        if let Some(mask) = &self.direct_mask {
            record["mask"] = format!("{mask:?}").into();
        }
        if let Some(solving) = &self.solving {
            let describe = |mask: &Option<Mask>| mask.as_ref().map(|mask| format!("{mask:?}"));
            let start = if self.filtering.is_some() { Start::Fbp } else { Start::Zero };
            record["solver"] = json!({
                "projector": solving.projector.name(),
                "iterations": solving.iterations,
                "subsets": solving.subsets,
                "bounds": solving.bounds,
                "tolerance": solving.tolerance,
                "tv_weight": solving.tv_weight,
                "start": start.name(),
                "mask": describe(&solving.mask),
                "ray_mask": describe(&solving.ray_mask),
            });
            if let Some(weights) = &solving.ray_weights {
                record["solver"]["ray_weights"] = format!("{weights:?}").into();
            }
            if solving.stops_when_converged {
                record["solver"]["stops_when_converged"] = true.into();
            }
        }
        record
    }
}
