//! The devices of this machine.

use kalpha_gpu::{DeviceKind, Listed, Properties};

use super::{Cpu, DeviceId};
use crate::error::Result;

/// All devices, and why there are not more.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeviceList {
    /// The CPU, then every CUDA device, then every OpenCL device.
    pub devices: Vec<DeviceInfo>,
    /// The one that [`DeviceId::Auto`] tries first.
    pub default: DeviceId,
    /// Each back end or platform that cannot be used, with the reason and how to get it.
    pub problems: Vec<String>,
}

/// One device, as one back end sees it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What opens it.
    pub id: DeviceId,
    /// Its description and limits.
    pub properties: Properties,
    /// Why it cannot be used and what would help, or `None` if it is available.
    pub problem: Option<String>,
    /// The same card through the other API.
    pub same_as: Option<DeviceId>,
}

/// Lists every device, without opening a GPU. A back end or platform that fails hides no other.
pub fn devices() -> Result<DeviceList> {
    let cpu = DeviceInfo {
        id: DeviceId::Cpu,
        properties: Cpu::new(None)?.properties(),
        problem: None,
        same_as: None,
    };
    let mut devices = vec![cpu];
    let mut problems = Vec::new();
    for (backend, list) in [("CUDA", kalpha_gpu::list_cuda()), ("OpenCL", kalpha_gpu::list_opencl(true))] {
        for entry in list {
            match entry {
                Ok(Listed { address, properties, problem }) => {
                    let problem = problem.map(|problem| problem.to_string());
                    devices.push(DeviceInfo {
                        id: DeviceId::at(address),
                        properties,
                        problem,
                        same_as: None,
                    });
                }
                Err(problem) => problems.push(format!("{backend}: {problem}")),
            }
        }
    }
    link_twins(&mut devices);
    let is_usable_gpu =
        |device: &&DeviceInfo| device.properties.kind == DeviceKind::Gpu && device.problem.is_none();
    let default = devices.iter().find(is_usable_gpu).map_or(DeviceId::Cpu, |device| device.id);
    Ok(DeviceList { devices, default, problems })
}

/// Each card counts once, through the first API that can use it. OpenCL's other devices come last.
pub fn cards() -> Result<Vec<DeviceInfo>> {
    let mut cards: Vec<DeviceInfo> = Vec::new();
    for device in devices()?.devices {
        if device.id != DeviceId::Cpu
            && device.problem.is_none()
            && !cards.iter().any(|earlier| Some(earlier.id) == device.same_as)
        {
            cards.push(device);
        }
    }
    cards.sort_by_key(|device| device.properties.kind != DeviceKind::Gpu);
    Ok(cards)
}

/// What `--device all` stands for.
pub fn all_devices() -> Result<Vec<DeviceId>> {
    let gpus = cards()?.into_iter().filter(|card| card.properties.kind == DeviceKind::Gpu);
    let ids: Vec<_> = gpus.map(|card| card.id).collect();
    Ok(if ids.is_empty() { vec![DeviceId::Auto] } else { ids })
}

fn link_twins(devices: &mut [DeviceInfo]) {
    let is_cuda = |device: &DeviceInfo| matches!(device.id, DeviceId::Cuda(_));
    // Partitions of one card share its address, so that counts only where an identity is missing.
    let same_card = |a: &Properties, b: &Properties| match (&a.uuid, &b.uuid) {
        (Some(one), Some(other)) => one == other,
        _ => a.pci_address.is_some() && a.pci_address == b.pci_address,
    };
    for place in 0..devices.len() {
        let own = &devices[place];
        let twin = devices
            .iter()
            .find(|other| is_cuda(other) != is_cuda(own) && same_card(&own.properties, &other.properties));
        devices[place].same_as = twin.map(|twin| twin.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cards_are_matched_by_identity_and_not_by_name_or_order() {
        let mut devices = [
            (DeviceId::Cpu, None, None),
            (DeviceId::Cuda(0), Some("a"), Some("1")),
            (DeviceId::Cuda(1), Some("b"), Some("2")),
            (DeviceId::OpenCl(0, 0), None, None),
            (DeviceId::OpenCl(1, 0), None, Some("2")),
            (DeviceId::OpenCl(1, 1), Some("c"), Some("1")),
            (DeviceId::OpenCl(1, 2), Some("a"), Some("1")),
        ]
        .map(|(id, uuid, pci_address): (_, Option<&str>, Option<&str>)| {
            let mut properties = Properties::default();
            (properties.uuid, properties.pci_address) = (uuid.map(Into::into), pci_address.map(Into::into));
            DeviceInfo { id, properties, problem: None, same_as: None }
        });
        link_twins(&mut devices);
        let twins = devices.map(|device| device.same_as.map_or(String::new(), |id| id.to_string()));
        assert_eq!(twins, ["", "opencl:1.2", "opencl:1.0", "", "cuda:1", "", "cuda:0"]);
    }
}
