//! pattern_sim's way to choose a device.

use clap::Args;
use kalpha::{Device, DeviceId, DeviceKind};

use crate::common::Common;
use crate::failure::{Failure, Result};

#[derive(Args)]
#[command(next_help_heading = "As in pattern_sim")]
pub struct GpuFlags {
    /// Use CUDA, or else OpenCL, and fail without them
    #[arg(long)]
    gpu: bool,
    /// Use the Nth card, counted from 0, with CUDA or else OpenCL
    #[arg(long, value_name = "N")]
    gpu_dev: Option<usize>,
}

impl GpuFlags {
    pub fn open(&self, common: &Common, warnings: &mut Vec<String>) -> Result<Device> {
        let usual = std::env::var("KALPHA_DEVICE").ok().and_then(|name| name.parse().ok());
        let id = match (common.device_id()?, self.gpu_dev) {
            (id, None) if !self.gpu || ![DeviceId::Auto, DeviceId::Cpu].contains(&id) => id,
            (id, number) if id == DeviceId::Auto || Some(id) == usual => card(number.unwrap_or(0), warnings)?,
            (id, _) => {
                return Err(Failure::usage(format!(
                    "--device {id} and --gpu or --gpu-dev each choose a device. Keep one"
                )));
            }
        };
        common.open(id)
    }
}

fn card(number: usize, warnings: &mut Vec<String>) -> Result<DeviceId> {
    let cards = kalpha::internal::cards()?;
    let card = cards.get(number).ok_or_else(|| {
        let count = cards.len();
        Failure::new(format!("there is no GPU {number}: {count} can be used. `kalpha devices` says why; or leave out --gpu and --gpu-dev"))
    })?;
    if card.properties.kind != DeviceKind::Gpu {
        warnings
            .push(format!("{} ({}) is not a GPU. --device cpu may be faster", card.id, card.properties.name));
    }
    Ok(card.id)
}
