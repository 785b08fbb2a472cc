//! The flags that correct projections.

use clap::Args;
use kalpha::{ReconOptions, Rings};

use crate::calc::LineFlags;
use crate::values::{one_of, parse_length};

#[derive(Args)]
#[command(next_help_heading = "Corrections, in their order")]
pub struct CorrectionFlags {
    /// Replace zingers and stuck pixels
    #[arg(long)]
    zingers: bool,
    /// By how much a zinger's transmission stands out, beyond the noise [default: 0.02]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    zinger_threshold: Option<f64>,
    /// A line, as for `kalpha calc`, to run on the transmission of each view before its logarithm
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    pub pre: Option<String>,
    /// Average N x N pixels. --center, --rows and --pixel-size stay those of the raw detector
    #[arg(long, value_name = "N")]
    bin: Option<usize>,
    /// Remove rings. Try vo first [default: none]
    #[arg(long, value_parser = one_of!(Rings))]
    rings: Option<Rings>,
    /// The widest stripe to remove, in raw pixels [default: 30]
    #[arg(long, value_name = "PIXELS")]
    ring_width: Option<usize>,
    /// Retrieve the phase by Paganin's method, for this δ/β. It needs the next two and --pixel-size, unless the scan states them
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    delta_beta: Option<f64>,
    /// That of the beam, such as 20keV
    #[arg(long, allow_hyphen_values = true, value_parser = crate::quantities::energy)]
    energy: Option<f64>,
    /// From the sample to the detector, such as 50mm
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = parse_length)]
    distance: Option<f64>,
    /// Correct beam hardening: a line integral p becomes A1 p + A2 p² + ...
    #[arg(long, value_name = "A1,A2,...", allow_hyphen_values = true, value_parser = parse_coefficients)]
    hardening: Option<std::vec::Vec<f64>>,
    /// A line to run on each slice, in its --units
    #[arg(long, value_name = "LINE", allow_hyphen_values = true)]
    pub post: Option<String>,
    #[command(flatten)]
    lines: LineFlags,
}

impl CorrectionFlags {
    pub fn apply(&self, options: ReconOptions) -> ReconOptions {
        let mut options = options.zingers(self.zingers).line_options(self.lines.options());
        options = self.zinger_threshold.into_iter().fold(options, ReconOptions::zinger_threshold);
        options = self.pre.iter().fold(options, ReconOptions::pre);
        options = self.bin.into_iter().fold(options, ReconOptions::bin);
        options = self.rings.into_iter().fold(options, ReconOptions::rings);
        options = self.ring_width.into_iter().fold(options, ReconOptions::ring_width);
        options = self.delta_beta.into_iter().fold(options, ReconOptions::delta_beta);
        options = self.energy.into_iter().fold(options, ReconOptions::energy);
        options = self.distance.into_iter().fold(options, ReconOptions::distance);
        options = self.hardening.as_deref().into_iter().fold(options, ReconOptions::hardening);
        self.post.iter().fold(options, ReconOptions::post)
    }
}

fn parse_coefficients(text: &str) -> Result<Vec<f64>, &'static str> {
    text.split(',')
        .map(|part| part.trim().parse().ok())
        .collect::<Option<_>>()
        .ok_or("give the coefficients of p, p² and so on, as in 1,0.05")
}
