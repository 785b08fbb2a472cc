//! The names of devices.

use std::fmt;
use std::str::FromStr;

use kalpha_gpu::Address;

use crate::error::{Error, error};

/// Which device to use. It is written `auto`, `cpu`, `cuda[:N]` or `opencl[:PLATFORM.DEVICE]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum DeviceId {
    /// CUDA if it can be used, else an OpenCL GPU, else the CPU.
    #[default]
    Auto,
    /// The host's processors.
    Cpu,
    /// A CUDA device, by its ordinal.
    Cuda(usize),
    /// The first OpenCL GPU, or else the first OpenCL device of any kind.
    AnyOpenCl,
    /// An OpenCL device, by the places of its platform and of itself in their lists.
    OpenCl(usize, usize),
}

impl DeviceId {
    pub(super) fn at(address: Address) -> Self {
        match address {
            Address::Cuda(ordinal) => Self::Cuda(ordinal),
            Address::OpenCl { platform, device } => Self::OpenCl(platform, device),
        }
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let pair = |(platform, device): (&str, &str)| {
            Some(Self::OpenCl(platform.parse().ok()?, device.parse().ok()?))
        };
        match (name.as_str(), name.split_once(':')) {
            ("auto", _) => Some(Self::Auto),
            ("cpu", _) => Some(Self::Cpu),
            ("cuda", _) => Some(Self::Cuda(0)),
            ("opencl", _) => Some(Self::AnyOpenCl),
            (_, Some(("cuda", ordinal))) => ordinal.parse().ok().map(Self::Cuda),
            (_, Some(("opencl", places))) => places.split_once('.').and_then(pair),
            _ => None,
        }
        .ok_or_else(|| {
            error!(Argument, "`{text}` is not a device. Use auto, cpu, cuda[:N] or opencl[:PLATFORM.DEVICE]")
        })
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => out.pad("auto"),
            Self::Cpu => out.pad("cpu"),
            Self::Cuda(ordinal) => out.pad(&format!("cuda:{ordinal}")),
            Self::AnyOpenCl => out.pad("opencl"),
            Self::OpenCl(platform, device) => out.pad(&format!("opencl:{platform}.{device}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_a_round_trip_and_nonsense_is_refused() {
        for name in ["auto", "cpu", "cuda:3", "opencl", "opencl:1.2"] {
            assert_eq!(name.parse::<DeviceId>().unwrap().to_string(), name);
        }
        assert_eq!("CUDA".parse::<DeviceId>().unwrap(), DeviceId::Cuda(0));
        for name in ["", "gpu", "cuda:", "cuda:-1", "cpu:0", "opencl:1", "opencl:0.0.0"] {
            assert!(name.parse::<DeviceId>().is_err(), "{name}");
        }
    }
}
