//! The flags that every command takes.

use clap::Args;
use kalpha::{Device, DeviceId, DeviceOptions};

use crate::failure::Result;
use crate::values::parse_bytes;

#[derive(Args)]
#[command(next_help_heading = "Every command", next_display_order = 100)]
pub struct Common {
    /// auto, cpu, cuda[:N] or opencl[:PLATFORM.DEVICE]. auto is CUDA, else an OpenCL GPU, else the CPU
    #[arg(long, global = true, env = "KALPHA_DEVICE", default_value = "auto")]
    pub device: DeviceId,
    /// Host threads [default: the processors that this process may use]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<usize>,
    /// The most host memory to use, such as 8GiB [default: most of what is free]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes)]
    pub memory: Option<u64>,
    /// The most device memory to use [default: most of what is free]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_bytes)]
    pub device_memory: Option<u64>,
    /// Print one JSON object on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Show only warnings and errors
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show more: what was read, how long each stage took, or all about each device
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

impl Common {
    pub fn open_device(&self) -> Result<Device> {
        self.open(self.device)
    }

    pub fn open(&self, id: DeviceId) -> Result<Device> {
        let options = self.threads.into_iter().fold(DeviceOptions::default(), DeviceOptions::threads);
        let options = self.memory.into_iter().fold(options, DeviceOptions::memory);
        let options = self.device_memory.into_iter().fold(options, DeviceOptions::device_memory);
        Ok(Device::open_with(id, &options)?)
    }
}
