//! The flags that every command takes.

use std::path::PathBuf;

use clap::Args;
use kalpha::internal::parameters::{Arguments, quantities};
use kalpha::{Device, DeviceId, DeviceOptions, Scan, ScanOptions};

use crate::failure::{Failure, Result};

#[derive(Args, Clone)]
#[command(next_help_heading = "Every command", next_display_order = 100)]
pub struct Common {
    /// The device to compute on: auto, cpu, cuda[:N] or opencl[:PLATFORM.DEVICE]. auto is CUDA, else an OpenCL GPU, else the CPU. recon also takes a list, or all
    #[arg(long, global = true, env = "KALPHA_DEVICE", default_value = "auto", value_parser = parse_devices)]
    device: Devices,
    /// The number of threads on the host [default: the processors that this process may use]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<usize>,
    /// The most host memory to use, such as 8GiB [default: most of what is free]
    #[arg(long, global = true, value_name = "SIZE", value_parser = quantities::bytes)]
    pub memory: Option<u64>,
    /// The most device memory to use [default: most of what is free]
    #[arg(long, global = true, value_name = "SIZE", value_parser = quantities::bytes)]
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

#[derive(Clone)]
enum Devices {
    All,
    Listed(Vec<DeviceId>),
}

fn parse_devices(text: &str) -> kalpha::Result<Devices> {
    if text.trim().eq_ignore_ascii_case("all") {
        Ok(Devices::All)
    } else {
        text.split(',').map(str::parse).collect::<kalpha::Result<_>>().map(Devices::Listed)
    }
}

impl Common {
    /// The options for opening a scan within the budget of memory.
    pub fn scan_options(&self, arguments: &Arguments) -> Result<ScanOptions> {
        Ok(self.memory.into_iter().fold(arguments.scan_options()?, ScanOptions::memory))
    }

    pub fn open_scan(&self, inputs: &[PathBuf], arguments: &Arguments) -> Result<Scan> {
        Ok(Scan::open_files(inputs, &self.scan_options(arguments)?)?)
    }

    /// All devices that were asked for.
    pub fn device_ids(&self) -> Result<Vec<DeviceId>> {
        match &self.device {
            Devices::All => Ok(kalpha::internal::all_devices()?),
            Devices::Listed(ids) => Ok(ids.clone()),
        }
    }

    pub fn device_id(&self) -> Result<DeviceId> {
        match self.device_ids()?[..] {
            [id] => Ok(id),
            _ => Err(Failure::usage("only recon shares its work among devices. Give one --device")),
        }
    }

    pub fn open_device(&self) -> Result<Device> {
        self.open(self.device_id()?)
    }

    pub fn open(&self, id: DeviceId) -> Result<Device> {
        let options = self.threads.into_iter().fold(DeviceOptions::default(), DeviceOptions::threads);
        let options = self.memory.into_iter().fold(options, DeviceOptions::memory);
        let options = self.device_memory.into_iter().fold(options, DeviceOptions::device_memory);
        Ok(Device::open_with(id, &options)?)
    }
}
