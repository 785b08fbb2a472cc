//! Starting the CUDA driver, and asking about its cards without opening them.

use std::ffi::CStr;

use cudarc::driver::sys::{self, CUdevice_attribute::*};

use super::Nvrtc;
use super::context::cuda;
use crate::properties::{pci_text, uuid_text};
use crate::{Address, DeviceKind, Error, Listed, Properties, Result};

/// As 1000 times the major version plus 10 times the minor.
pub(super) fn driver_version() -> Result<i32> {
    let mut version = 0;
    cuda!(cuDriverGetVersion(&mut version))?;
    Ok(version)
}

/// Whether NVIDIA's driver is installed, working or not.
pub fn has_nvidia_driver() -> bool {
    // SAFETY: this only tries to load the driver's library.
    unsafe { sys::is_culib_present() }
}

/// Starts the driver, and counts its cards.
pub fn cuda_device_count() -> Result<usize> {
    if !has_nvidia_driver() {
        return Err(Error::Unavailable(
            "NVIDIA's driver (libcuda) is not installed. Install it; no CUDA toolkit is needed".into(),
        ));
    }
    cuda!(cuInit(0)).map_err(|error| {
        Error::Unavailable(format!(
            "NVIDIA's driver found no usable card ({error}). Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ))
    })?;
    if driver_version()? < 11020 {
        return Err(Error::Unavailable("NVIDIA's driver is older than CUDA 11.2. Update it".into()));
    }
    let mut count = 0;
    cuda!(cuDeviceGetCount(&mut count))?;
    Ok(count as usize)
}

/// Every CUDA device, or why there are none.
pub fn list_cuda() -> Vec<Result<Listed>> {
    let describe = |ordinal| {
        let card = Card::get(ordinal)?;
        Ok(Listed {
            address: Address::Cuda(ordinal),
            properties: card.properties()?,
            problem: card.compiler().err(),
        })
    };
    cuda_device_count().map_or_else(|error| vec![Err(error)], |count| (0..count).map(describe).collect())
}

/// A CUDA device that has not been opened.
#[derive(Clone, Copy)]
pub(super) struct Card(pub sys::CUdevice);

impl Card {
    pub fn get(ordinal: usize) -> Result<Self> {
        let count = cuda_device_count()?;
        if ordinal >= count {
            return Err(Error::Unavailable(format!("CUDA has {count} device(s), numbered from 0")));
        }
        let mut device = 0;
        cuda!(cuDeviceGet(&mut device, ordinal as i32))?;
        Ok(Self(device))
    }

    fn number(self, attribute: sys::CUdevice_attribute) -> Result<usize> {
        let mut value = 0;
        cuda!(cuDeviceGetAttribute(&mut value, attribute, self.0))?;
        Ok(value as usize)
    }

    fn numbers<const N: usize>(self, attributes: [sys::CUdevice_attribute; N]) -> Result<[usize; N]> {
        let mut values = [0; N];
        for (value, attribute) in values.iter_mut().zip(attributes) {
            *value = self.number(attribute)?;
        }
        Ok(values)
    }

    /// Ten times the compute capability.
    pub fn architecture(self) -> Result<i32> {
        let [major, minor] = self.numbers([
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        ])?;
        Ok((10 * major + minor) as i32)
    }

    /// What a work-group can have if it asks.
    pub fn most_local_memory(self) -> Result<usize> {
        self.number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
    }

    /// The compiler for this card, if the card may be used at all.
    pub fn compiler(self) -> Result<Nvrtc> {
        if self.number(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?
            == sys::CUcomputemode::CU_COMPUTEMODE_PROHIBITED as usize
        {
            return Err(Error::Unavailable(
                "its compute mode is Prohibited. Ask the machine's administrator".into(),
            ));
        }
        Nvrtc::find(driver_version()? / 1000, self.architecture()?)
    }

    pub fn properties(self) -> Result<Properties> {
        let mut name = [0u8; 256];
        let mut uuid = [0u8; 16];
        let mut memory = 0;
        cuda!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.0))?;
        cuda!(cuDeviceTotalMem_v2(&mut memory, self.0))?;
        let driver = driver_version()?;
        let architecture = self.architecture()?;
        let has_uuid = driver >= 11040 && cuda!(cuDeviceGetUuid_v2(uuid.as_mut_ptr().cast(), self.0)).is_ok();
        Ok(Properties {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
            vendor: "NVIDIA Corporation".into(),
            version: format!("compute capability {}.{}", architecture / 10, architecture % 10),
            driver: Some(format!("CUDA {}.{}", driver / 1000, driver % 1000 / 10)),
            kind: DeviceKind::Gpu,
            address_bits: usize::BITS,
            little_endian: true,
            compute_units: self.number(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            warp_width: Some(self.number(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?),
            max_work_group_size: Some(self.number(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?),
            max_work_item_sizes: Some(self.numbers([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?),
            global_memory: Some(memory),
            local_memory: Some(self.number(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
            constant_memory: Some(self.number(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?),
            max_allocation: Some(memory),
            shares_host_memory: self.number(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            // The driver has no query for this. It is the limit that holds for every card and compiler.
            max_parameter_size: Some(4096),
            max_image_2d: Some(self.numbers([
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT,
            ])?),
            max_image_3d: Some(self.numbers([
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT,
                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH,
            ])?),
            double_support: true,
            uuid: has_uuid.then(|| uuid_text(&uuid)),
            pci_address: Some(pci_text(self.numbers([
                CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
                CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
                CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
            ])?)),
            ..Properties::default()
        })
    }
}
