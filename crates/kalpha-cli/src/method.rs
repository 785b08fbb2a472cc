//! The flags that choose a method of reconstruction.

use std::path::{Path, PathBuf};

use clap::Args;
use kalpha::{Algorithm, ArrayFile, Filter, Mask, Method, Padding, ProjectorKind, Start};

use crate::beam::protect;
use crate::failure::{Failure, Result};
use crate::values::{one_of, parse_bounds};

/// More than any slice has voxels or rays.
const LARGEST_MASK: usize = u32::MAX as usize;

#[derive(Args)]
#[command(next_help_heading = "Method")]
pub struct MethodFlags {
    /// The first two filter and backproject, and the others are solvers [default: fourier in parallel beam, else fbp]
    #[arg(long, value_parser = one_of!(Method))]
    method: Option<Method>,
    /// From the sharpest to the least noisy [default: ramp]
    #[arg(long, value_parser = one_of!(Filter))]
    pub filter: Option<Filter>,
    /// What the filter finds beyond the ends of a detector row [default: edge]
    #[arg(long, value_parser = one_of!(Padding))]
    pub pad: Option<Padding>,
    /// A solver's projector. fourier is many times faster, in parallel beam [default: direct]
    #[arg(long, value_parser = one_of!(ProjectorKind))]
    pub projector: Option<ProjectorKind>,
    /// The most iterations [default: sirt 100, sart 10, cgls 20, mlem 50, tv 200]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// Stop once the residual |Ax - p| / |p| is this small, such as 0.01
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    tolerance: Option<f64>,
    /// Where a solver starts [default: zero]
    #[arg(long, value_parser = one_of!(Start))]
    pub start: Option<Start>,
    /// Keep voxels within these, in --units, for sirt, sart and tv. 0: keeps them positive
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true, value_parser = parse_bounds)]
    bounds: Option<[f64; 2]>,
    /// Solve only for the voxels in the largest disc, or where an image of [y, x] is not 0
    #[arg(long, value_name = "disc|FILE")]
    mask: Option<PathBuf>,
    /// Fit only the rays where an image of [view, column] is not 0
    #[arg(long, value_name = "FILE")]
    ray_mask: Option<PathBuf>,
    /// The subsets of views that sart takes in turn [default: 16]
    #[arg(long, value_name = "N")]
    subsets: Option<usize>,
    /// How strongly tv smooths [default: from the noise; the closing line gives it]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    tv_weight: Option<f64>,
}

impl MethodFlags {
    pub fn algorithm(&self, output: &Path) -> Result<Algorithm> {
        let read = |path: &Option<PathBuf>| path.as_deref().map(|path| read_mask(path, output)).transpose();
        let mut algorithm = self.method.into_iter().fold(Algorithm::default(), Algorithm::method);
        algorithm = self.filter.into_iter().fold(algorithm, Algorithm::filter);
        algorithm = self.pad.into_iter().fold(algorithm, Algorithm::padding);
        algorithm = self.projector.into_iter().fold(algorithm, Algorithm::projector);
        algorithm = self.iterations.into_iter().fold(algorithm, Algorithm::iterations);
        algorithm = self.tolerance.into_iter().fold(algorithm, Algorithm::tolerance);
        algorithm = self.start.into_iter().fold(algorithm, Algorithm::start);
        algorithm =
            self.bounds.into_iter().fold(algorithm, |algorithm, [low, high]| algorithm.bounds(low, high));
        algorithm = read(&self.mask)?.into_iter().fold(algorithm, Algorithm::mask);
        algorithm = read(&self.ray_mask)?.into_iter().fold(algorithm, Algorithm::ray_mask);
        algorithm = self.subsets.into_iter().fold(algorithm, Algorithm::subsets);
        Ok(self.tv_weight.into_iter().fold(algorithm, Algorithm::tv_weight))
    }
}

fn read_mask(path: &Path, output: &Path) -> Result<Mask> {
    if ["disc", "disk"].iter().any(|word| path.as_os_str().eq_ignore_ascii_case(word)) {
        return Ok(Mask::disc());
    }
    protect(path, output)?;
    let file = ArrayFile::open(path)?;
    let (&[height, width] | &[1, height, width]) = file.shape() else {
        return Err(Failure::at(path)(format!(
            "has the shape {:?}, but a mask is one image, for all slices",
            file.shape()
        )));
    };
    if height * width > LARGEST_MASK {
        return Err(Failure::at(path)("is larger than any slice"));
    }
    let mut values = vec![0f32; height * width];
    file.read(0..file.shape()[0], &mut values)?;
    if values.iter().any(|value| value.is_nan()) {
        return Err(Failure::at(path)(
            "holds NaN. A mask is 0 for what is left out, and any other number for the rest",
        ));
    }
    Ok(Mask::new([height, width], &values.iter().map(|&value| value != 0.0).collect::<Vec<_>>()))
}
