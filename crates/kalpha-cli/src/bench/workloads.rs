//! The names of the workloads, and what each of them runs.

use clap::ValueEnum;
use kalpha::{Method, ProjectorKind};

use super::ball::Path;
use super::command::Variant;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Workload {
    /// All of `kalpha recon` in a new process, from 16-bit HDF5 to TIFF slices
    Command,
    /// As `command`, with the search for the centre
    CommandAuto,
    /// As `command`, from frames with bitshuffle and LZ4
    CommandCompressed,
    /// As `command`, with zingers, Vo's ring removal and phase retrieval
    CommandCorrected,
    /// As `command`, to integers of 16 bits
    #[value(name = "command-16")]
    Command16,
    /// As `command`, to OME-Zarr
    CommandZarr,
    /// As `command`, to OME-Zarr in 16 bits
    #[value(name = "command-zarr-16")]
    CommandZarr16,
    /// As `command`, to compressed OME-Zarr in 16 bits
    CommandZarrCompress,
    /// As `command`, to one HDF5 file
    CommandHdf5,
    /// As `command`, with the HTML report
    CommandReport,
    /// As `command`, by total variation until it has converged
    CommandTv,
    /// The Fourier method with its filter, on arrays in the device's memory
    Fourier,
    /// Direct backprojection with its filter, on arrays in the device's memory
    Fbp,
    /// One iteration of CGLS with the direct projector
    Cgls,
    /// One iteration of CGLS with the Fourier projector
    CglsFourier,
    /// Total variation until it has converged, with 1000 photons a ray: 768 views of 1024 columns
    LowDose,
    /// The search for the shifts of a foam, whose error is in pixels: 768 views of 128 x 1024 on a GPU, and 192 of 32 x 256 on the CPU
    Align,
    /// FDK, and a projection with its transpose, in a cone: 1024 views of 1024 x 1024 on a GPU, and 256 of each on the CPU
    Cone,
    /// As `cone`, with a detector that is tilted by half a degree
    ConeTilted,
    /// As `cone`, in laminography at 30 degrees, and with the Fourier method too
    Lamino,
    /// Weighted backprojection of a helix, with the detector, the volume and the views in a turn of `cone`. Each voxel has 1 / 0.6 times the updates
    Helix,
    /// All of `kalpha recon` in a cone, to 16 bits: 1600 views of 2000 x 2000 on a GPU, and 256 of each on the CPU
    CommandCone,
    /// All of `kalpha recon` in laminography at 30 degrees: 1536 views of 1024 x 2048 on a GPU, and 384 of 128 x 256 on the CPU
    CommandLamino,
    /// `kalpha view` in a new process: the time until its first slice has arrived, and until that of a new centre has
    View,
    /// The scan of `command` arrives at 2 GB/s: the time from its last frame to the volume of `recon --follow`, and that from one vertical plane of `view --follow` to the next
    Follow,
    /// All of `kalpha recon` on 100 windows of a time series, and on one scan with as many slices: windows of 1024 views of 16 x 1024 on a GPU, and 256 of 16 x 256 on the CPU
    Series,
    /// Complex transforms of fixed shapes: twelve on a GPU, and one on the CPU
    Fft,
    /// Flat field and logarithm as a one-liner, on frames of 2048 x 2048: 64 on a GPU, and 16 on the CPU
    Calc,
    /// Noisy patterns of a 500 nm crystal on 1440 x 1440 pixels, to the host and to files
    Diffract,
}

/// What a workload runs.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// It reconstructs the phantom in parallel beam.
    Phantom(OfPhantom),
    /// The kernels of a scan of a ball.
    BallKernels(Path),
    /// The whole command on a scan of a ball.
    BallCommand(Path),
    Helix,
    Align,
    View,
    Follow,
    Series,
    Fft,
    Calc,
    Diffract,
}

#[derive(Clone, Copy)]
pub(super) enum OfPhantom {
    Command(Variant),
    Direct(Method),
    Cgls(ProjectorKind),
    LowDose,
}

impl Workload {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn kind(self) -> Kind {
        let plain = Variant::default();
        let command = |variant| Kind::Phantom(OfPhantom::Command(variant));
        match self {
            Self::Command => command(plain),
            Self::CommandAuto => command(Variant { finds_center: true, ..plain }),
            Self::CommandCompressed => command(Variant { has_compressed_frames: true, ..plain }),
            Self::CommandCorrected => command(Variant { corrects: true, ..plain }),
            Self::Command16 => command(Variant { flags: &["--bits=16"], ..plain }),
            Self::CommandZarr => command(Variant { extension: "zarr", ..plain }),
            Self::CommandZarr16 => command(Variant { extension: "zarr", flags: &["--bits=16"], ..plain }),
            Self::CommandZarrCompress => {
                command(Variant { extension: "zarr", flags: &["--bits=16", "--compress"], ..plain })
            }
            Self::CommandHdf5 => command(Variant { extension: "h5", ..plain }),
            Self::CommandReport => command(Variant { flags: &["--report"], ..plain }),
            Self::CommandTv => command(Variant { flags: &["--method=tv"], ..plain }),
            Self::Fourier => Kind::Phantom(OfPhantom::Direct(Method::Fourier)),
            Self::Fbp => Kind::Phantom(OfPhantom::Direct(Method::Fbp)),
            Self::Cgls => Kind::Phantom(OfPhantom::Cgls(ProjectorKind::Direct)),
            Self::CglsFourier => Kind::Phantom(OfPhantom::Cgls(ProjectorKind::Fourier)),
            Self::LowDose => Kind::Phantom(OfPhantom::LowDose),
            Self::Align => Kind::Align,
            Self::View => Kind::View,
            Self::Follow => Kind::Follow,
            Self::Series => Kind::Series,
            Self::Helix => Kind::Helix,
            Self::Cone => Kind::BallKernels(Path::Cone),
            Self::ConeTilted => Kind::BallKernels(Path::TiltedCone),
            Self::Lamino => Kind::BallKernels(Path::Lamino),
            Self::CommandCone => Kind::BallCommand(Path::Cone),
            Self::CommandLamino => Kind::BallCommand(Path::Lamino),
            Self::Fft => Kind::Fft,
            Self::Calc => Kind::Calc,
            Self::Diffract => Kind::Diffract,
        }
    }
}

impl Kind {
    /// Whether the flags for a scan's sizes apply to it.
    pub fn has_scan(self) -> bool {
        !matches!(self, Self::Fft | Self::Calc | Self::Diffract)
    }

    pub fn has_budgets(self) -> bool {
        !matches!(self, Self::Fft | Self::Calc)
    }

    pub fn writes_files(self) -> bool {
        matches!(
            self,
            Self::Phantom(OfPhantom::Command(_))
                | Self::BallCommand(_)
                | Self::View
                | Self::Follow
                | Self::Series
                | Self::Diffract
        )
    }
}
