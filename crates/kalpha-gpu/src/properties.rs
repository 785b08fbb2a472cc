//! What a device says of itself.

use serde::Serialize;

use crate::{Address, Error};

/// A device's description and limits. Sizes are in bytes, and `None` means that it has no such thing.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Properties {
    /// The device's own name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// Its OpenCL version, CUDA compute capability, or instruction set.
    pub version: String,
    /// The version of its driver.
    pub driver: Option<String>,
    /// The name of its OpenCL platform.
    pub platform: Option<String>,
    /// What kind of hardware it is.
    #[serde(rename = "type")]
    pub kind: DeviceKind,
    /// Bits in an address.
    pub address_bits: u32,
    /// Whether the lowest byte of a number comes first.
    pub little_endian: bool,
    /// Multiprocessors or cores.
    pub compute_units: usize,
    /// Threads that run in step: a warp, a wavefront, or SIMD lanes.
    pub warp_width: Option<usize>,
    /// The most threads in one work-group.
    pub max_work_group_size: Option<usize>,
    /// The most threads along each axis of a work-group.
    pub max_work_item_sizes: Option<[usize; 3]>,
    /// All of its memory.
    pub global_memory: Option<usize>,
    /// The local memory that one work-group may declare.
    pub local_memory: Option<usize>,
    /// The largest constant buffer.
    pub constant_memory: Option<usize>,
    /// The largest single buffer.
    pub max_allocation: Option<usize>,
    /// Whether its memory is the host's, as on a CPU or an integrated GPU.
    pub shares_host_memory: bool,
    /// The size of all parameters of one kernel.
    pub max_parameter_size: Option<usize>,
    /// The most `__constant` parameters of one kernel.
    pub max_constant_arguments: Option<usize>,
    /// The largest width and height of an image or texture.
    pub max_image_2d: Option<[usize; 2]>,
    /// The largest width, height and depth of one.
    pub max_image_3d: Option<[usize; 3]>,
    /// The preferred length of a vector of each type.
    pub vector_widths: Option<VectorWidths>,
    /// Whether it computes in `f64`.
    pub double_support: bool,
    /// OpenCL extensions, or a CPU's vector instruction sets.
    pub extensions: Vec<String>,
    /// The card's identity, which is the same through every API.
    pub uuid: Option<String>,
    /// The card's PCI domain, bus and device.
    pub pci_address: Option<String>,
}

/// What kind of hardware a device is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's processors.
    #[default]
    Cpu,
    /// A graphics card.
    Gpu,
    /// Anything else.
    Accelerator,
}

/// The preferred length of a vector of each OpenCL type, or 0 if the device lacks the type.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct VectorWidths {
    /// Of `char`.
    pub char: usize,
    /// Of `short`.
    pub short: usize,
    /// Of `int`.
    pub int: usize,
    /// Of `long`.
    pub long: usize,
    /// Of `half`.
    pub half: usize,
    /// Of `float`.
    pub float: usize,
    /// Of `double`.
    pub double: usize,
}

/// One entry of a back end's list of devices.
pub struct Listed {
    /// How to open it.
    pub address: Address,
    /// What it says of itself.
    pub properties: Properties,
    /// Why it cannot be used, if it cannot.
    pub problem: Option<Error>,
}

pub(crate) fn uuid_text(bytes: &[u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(*bytes));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub(crate) fn pci_text([domain, bus, device]: [usize; 3]) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}")
}
