//! The flags that become the simulator's options.

use std::path::PathBuf;

use clap::Args;
use kalpha::diffraction::{Gradients, Profile, SimulatorOptions, Spectrum};
use kalpha::internal::parameters::quantities::{DEGREES, METRES, NANOMETRES, PER_METRE, quantity, with_unit};

use crate::failure::{Failure, Result};
use crate::values::one_of;

/// Whether a flag has no effect, its name, and why.
type Idle = (bool, &'static str, &'static str);

/// A method that sets one number of the options.
type Setter = fn(SimulatorOptions, f64) -> SimulatorOptions;

/// Sets each of the numbers that is given.
pub fn set_numbers(options: SimulatorOptions, numbers: &[(Option<f64>, Setter)]) -> SimulatorOptions {
    numbers.iter().fold(options, |options, &(number, set)| number.into_iter().fold(options, set))
}

#[derive(Args)]
#[command(next_help_heading = "Crystal")]
pub struct CrystalFlags {
    /// The number of unit cells along a, b and c [default: 8,8,8]
    #[arg(long, value_name = "NA,NB,NC", value_parser = parse_cells, conflicts_with_all = ["min_size", "max_size"])]
    cells: Option<[u32; 3]>,
    /// The least size from which each edge of a crystal is drawn. A bare number is in nm
    #[arg(long, value_name = "LENGTH", value_parser = quantity(NANOMETRES), requires = "max_size")]
    min_size: Option<f64>,
    /// The greatest size from which each edge of a crystal is drawn. A bare number is in nm
    #[arg(long, value_name = "LENGTH", value_parser = quantity(NANOMETRES), requires = "min_size")]
    max_size: Option<f64>,
    /// The intensity between reflections: the nearest, trilinear, or trilinear with phases
    #[arg(long, short = 't', value_name = "METHOD", default_value_t, ignore_case = true, value_parser = one_of!(Gradients))]
    gradients: Gradients,
    /// Keep only the main lobe of each peak
    #[arg(long)]
    no_fringes: bool,
    /// Keep only the main lobe of each peak, and make it a box
    #[arg(long)]
    flat: bool,
    /// The full width at half maximum of the domains' tilts. A bare number is in degrees; mrad may be given
    #[arg(long, value_name = "ANGLE", value_parser = quantity(DEGREES))]
    mosaic_spread: Option<f64>,
    /// How many domains, each of the crystal's size, are averaged
    #[arg(long, value_name = "N", default_value_t = 16, requires = "mosaic_spread")]
    mosaic_domains: usize,
}

#[derive(Args)]
#[command(next_help_heading = "Beam")]
pub struct BeamFlags {
    /// The shape of the spectrum: tophat, gaussian, sase, twocolour or fromfile, with the geometry's bandwidth [default: tophat]
    #[arg(long, short = 'x', alias = "type-spectrum", value_name = "SHAPE", value_parser = parse_spectrum)]
    spectrum: Option<Spectrum>,
    /// The number of wavelengths at which the spectrum is sampled
    #[arg(long, short, value_name = "N", default_value_t = 3)]
    sample_spectrum: usize,
    /// The file for --spectrum fromfile: the line `# energy/keV current/A`, and then those two columns
    #[arg(long, value_name = "FILE")]
    spectrum_file: Option<PathBuf>,
    /// The standard deviation of a SASE spike, in 1/m [default: 2e6]
    #[arg(long, value_name = "WIDTH", value_parser = quantity(PER_METRE))]
    sase_spike_width: Option<f64>,
    /// The distance of the two colours, in 1/m [default: 8e6]
    #[arg(long, value_name = "WIDTH", value_parser = quantity(PER_METRE))]
    twocol_separation: Option<f64>,
    /// The number of photons in a pulse [default: 1e12]
    #[arg(long, value_name = "N")]
    nphotons: Option<f64>,
    /// The radius of the beam, over which the photons are spread. A bare number is in m [default: 1um]
    #[arg(long, value_name = "LENGTH", value_parser = quantity(METRES))]
    beam_radius: Option<f64>,
    /// The polarisation: horizontal, vertical, unpolarised, or the share that is horizontal [default: no polarisation factor]
    #[arg(long, alias = "polarization", value_name = "KIND", value_parser = parse_polarisation)]
    polarisation: Option<f64>,
    /// The full angle of the beam's cone. A bare number is in degrees; mrad may be given
    #[arg(long, value_name = "ANGLE", value_parser = quantity(DEGREES))]
    divergence: Option<f64>,
    /// The number of directions at which the beam's cone is sampled
    #[arg(long, value_name = "N", default_value_t = 8, requires = "divergence")]
    divergence_samples: usize,
    /// The number of photons that are added to each pixel
    #[arg(long, value_name = "PHOTONS")]
    background: Option<f64>,
    /// Add the rings of this thickness of water, such as 2um
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    water: Option<f64>,
    #[arg(long, short = 'b', alias = "beam-bandwidth", hide = true)]
    beam: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingFlags {
    /// The number of points along each side of a pixel. auto is within 2% of the converged pattern; pattern_sim took 4
    #[arg(long, value_name = "N|auto", default_value = "auto", value_parser = parse_oversample)]
    oversample: std::option::Option<usize>,
    /// Write the expected values, with no Poisson noise
    #[arg(long)]
    pub no_noise: bool,
}

impl CrystalFlags {
    pub fn options(&self) -> SimulatorOptions {
        let profile = match (self.flat, self.no_fringes) {
            (true, _) => Profile::Flat,
            (false, true) => Profile::NoFringes,
            (false, false) => Profile::Full,
        };
        let options = SimulatorOptions::default().profile(profile).gradients(self.gradients);
        let options = self.cells.into_iter().fold(options, SimulatorOptions::cells);
        let sizes = self.min_size.zip(self.max_size).into_iter();
        let options = sizes.fold(options, |options, (least, most)| options.sizes(least * 1e-9, most * 1e-9));
        self.mosaic_spread
            .into_iter()
            .fold(options, |options, spread| options.mosaic(spread.to_radians(), self.mosaic_domains))
    }

    pub fn is_random(&self) -> bool {
        self.min_size != self.max_size || self.mosaic_spread.is_some()
    }

    pub fn idle_flags(&self) -> [Idle; 1] {
        [(self.flat && self.no_fringes, "--no-fringes", "with --flat")]
    }
}

impl BeamFlags {
    fn shape(&self) -> Spectrum {
        self.spectrum.unwrap_or(if self.spectrum_file.is_some() {
            Spectrum::FromFile
        } else {
            Spectrum::default()
        })
    }

    pub fn apply(&self, options: SimulatorOptions) -> Result<SimulatorOptions> {
        if self.beam.is_some() {
            return Err(Failure::usage(
                "--beam and --beam-bandwidth are not taken. Put `photon_energy` and `bandwidth` in the geometry",
            ));
        }
        let options = set_numbers(
            options,
            &[
                (self.sase_spike_width, SimulatorOptions::spike_width),
                (self.twocol_separation, SimulatorOptions::colour_separation),
                (self.nphotons, SimulatorOptions::photons),
                (self.beam_radius, SimulatorOptions::beam_radius),
                (self.polarisation, SimulatorOptions::polarisation),
                (self.background, SimulatorOptions::background),
                (self.water, SimulatorOptions::water),
            ],
        );
        let file = self.spectrum_file.iter().filter(|_| self.shape() == Spectrum::FromFile);
        let options = file
            .fold(options.spectrum(self.shape()), SimulatorOptions::spectrum_file)
            .wavelengths(self.sample_spectrum);
        Ok(self
            .divergence
            .into_iter()
            .fold(options, |options, angle| options.divergence(angle.to_radians(), self.divergence_samples)))
    }

    pub fn is_random(&self) -> bool {
        self.shape() == Spectrum::Sase
    }

    pub fn idle_flags(&self) -> [Idle; 3] {
        let lacks = |shape| self.shape() != shape;
        [
            (
                self.spectrum_file.is_some() && lacks(Spectrum::FromFile),
                "--spectrum-file",
                "without --spectrum fromfile",
            ),
            (
                self.sase_spike_width.is_some() && lacks(Spectrum::Sase),
                "--sase-spike-width",
                "without --spectrum sase",
            ),
            (
                self.twocol_separation.is_some() && lacks(Spectrum::TwoColour),
                "--twocol-separation",
                "without --spectrum twocolour",
            ),
        ]
    }
}

impl SamplingFlags {
    pub fn apply(&self, options: SimulatorOptions) -> SimulatorOptions {
        self.oversample.into_iter().fold(options.noise(!self.no_noise), SimulatorOptions::oversample)
    }
}

fn parse_cells(text: &str) -> std::result::Result<[u32; 3], &'static str> {
    let counts = text.split(',').map(|count| count.trim().parse().ok()).collect::<Option<Vec<_>>>();
    counts.and_then(|counts| counts.try_into().ok()).ok_or("give three whole numbers, such as 40,40,80")
}

/// Reads a length that must have its unit, as metres.
pub fn parse_length(text: &str) -> std::result::Result<f64, &'static str> {
    with_unit(text, METRES)
        .or((text == "0").then_some(0.0))
        .ok_or("give a length with its unit, such as 2um or 0.5mm")
}

fn parse_spectrum(text: &str) -> kalpha::Result<Spectrum> {
    match text.to_ascii_lowercase().as_str() {
        "twocolor" | "twocolors" | "twocolours" => Ok(Spectrum::TwoColour),
        _ => text.parse(),
    }
}

fn parse_polarisation(text: &str) -> std::result::Result<f64, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "horizontal" | "horiz" => Ok(1.0),
        "vertical" | "vert" => Ok(0.0),
        "unpolarised" | "unpolarized" => Ok(0.5),
        share => share.parse().map_err(
            |_| "give horizontal, vertical, unpolarised, or the share that is horizontal, such as 0.95",
        ),
    }
}

fn parse_oversample(text: &str) -> std::result::Result<Option<usize>, &'static str> {
    if text.eq_ignore_ascii_case("auto") {
        Ok(None)
    } else {
        text.parse().map(Some).map_err(|_| "give auto, or a whole number")
    }
}
