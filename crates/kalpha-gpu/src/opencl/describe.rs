//! Asking an OpenCL device about itself.

use cl3::device::*;
use cl3::types::{cl_device_id, cl_device_info, cl_platform_id};

use super::platforms::failed;
use crate::properties::{pci_text, uuid_text};
use crate::{DeviceKind, Error, Properties, Result, VectorWidths};

// Queries of extensions and of OpenCL 3.0, which a device without them answers with an error.
const WARP_SIZE_NV: cl_device_info = 0x4003;
const WAVEFRONT_WIDTH_AMD: cl_device_info = 0x4043;
const PREFERRED_WORK_GROUP_SIZE_MULTIPLE: cl_device_info = 0x1067;
const UUID_KHR: cl_device_info = 0x106A;
const PCI_BUS_INFO_KHR: cl_device_info = 0x410F;

#[derive(Clone, Copy)]
struct Asked(cl_device_id);

impl Asked {
    fn bytes(self, what: cl_device_info) -> Result<Vec<u8>> {
        get_device_data(self.0, what).map_err(failed("clGetDeviceInfo"))
    }

    fn text(self, what: cl_device_info) -> Result<String> {
        self.bytes(what).map(|bytes| text_of(&bytes))
    }

    /// An integer of any width.
    fn number(self, what: cl_device_info) -> Result<usize> {
        Ok(self.bytes(what)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn first_three<T: bytemuck::Pod>(self, what: cl_device_info) -> Option<[T; 3]> {
        Some(bytemuck::pod_read_unaligned(self.bytes(what).ok()?.get(..3 * size_of::<T>())?))
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').trim().to_owned()
}

pub(super) fn platform_name(platform: cl_platform_id) -> Option<String> {
    cl3::platform::get_platform_data(platform, cl3::platform::CL_PLATFORM_NAME)
        .ok()
        .map(|bytes| text_of(&bytes))
}

/// Whether the device can round divisions and roots of floats correctly, which it does only if asked.
pub(super) fn can_round_division(device: cl_device_id) -> bool {
    Asked(device)
        .number(CL_DEVICE_SINGLE_FP_CONFIG)
        .is_ok_and(|flags| flags as u64 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0)
}

/// Whether kernels can be built and run on the device.
pub(super) fn check(device: cl_device_id) -> Result<()> {
    let asked = Asked(device);
    let version = asked.text(CL_DEVICE_VERSION)?;
    let problem = if asked.number(CL_DEVICE_AVAILABLE)? == 0 {
        "its driver says that it is not available. Check whether another process holds it"
    } else if asked.number(CL_DEVICE_COMPILER_AVAILABLE)? == 0 {
        "its driver has no compiler. Install the full driver"
    } else if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
        "its driver is older than OpenCL 1.2. Update it"
    } else if asked.number(CL_DEVICE_MAX_WORK_GROUP_SIZE)? < 256
        || asked.number(CL_DEVICE_LOCAL_MEM_SIZE)? < 32 << 10
    {
        "its work-groups have fewer than 256 threads or less than 32 KiB of local memory"
    } else if asked.number(CL_DEVICE_ENDIAN_LITTLE)? == 0 {
        "it is big-endian, unlike the host"
    } else {
        return Ok(());
    };
    Err(Error::Unavailable(problem.into()))
}

pub(super) fn properties(device: cl_device_id) -> Result<Properties> {
    let asked = Asked(device);
    let number = |what| asked.number(what);
    let kind = number(CL_DEVICE_TYPE)? as u64;
    let has_images = number(CL_DEVICE_IMAGE_SUPPORT)? != 0;
    let extensions: Vec<_> =
        asked.text(CL_DEVICE_EXTENSIONS)?.split_whitespace().map(str::to_owned).collect();
    let has = |extension: &str| extensions.iter().any(|name| name == extension);
    let warp_query = match () {
        () if has("cl_nv_device_attribute_query") => WARP_SIZE_NV,
        () if has("cl_amd_device_attribute_query") => WAVEFRONT_WIDTH_AMD,
        () => PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
    };
    let uuid = has("cl_khr_device_uuid").then(|| asked.bytes(UUID_KHR).ok()?.first_chunk().map(uuid_text));
    let pci = has("cl_khr_pci_bus_info").then(|| asked.first_three::<u32>(PCI_BUS_INFO_KHR));
    let image = |what| if has_images { number(what) } else { Ok(0) };
    Ok(Properties {
        name: asked.text(CL_DEVICE_NAME)?,
        vendor: asked.text(CL_DEVICE_VENDOR)?,
        version: asked.text(CL_DEVICE_VERSION)?,
        driver: Some(asked.text(CL_DRIVER_VERSION)?),
        platform: platform_name(std::ptr::with_exposed_provenance_mut(number(CL_DEVICE_PLATFORM)?)),
        kind: match () {
            () if kind & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            () if kind & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            () => DeviceKind::Accelerator,
        },
        address_bits: number(CL_DEVICE_ADDRESS_BITS)? as u32,
        little_endian: number(CL_DEVICE_ENDIAN_LITTLE)? != 0,
        compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS)?,
        warp_width: number(warp_query).ok().filter(|&width| width > 0),
        max_work_group_size: Some(number(CL_DEVICE_MAX_WORK_GROUP_SIZE)?),
        max_work_item_sizes: asked.first_three(CL_DEVICE_MAX_WORK_ITEM_SIZES),
        global_memory: Some(number(CL_DEVICE_GLOBAL_MEM_SIZE)?),
        local_memory: Some(number(CL_DEVICE_LOCAL_MEM_SIZE)?),
        constant_memory: Some(number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?),
        max_allocation: Some(number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?),
        shares_host_memory: number(CL_DEVICE_HOST_UNIFIED_MEMORY).is_ok_and(|yes| yes != 0),
        max_parameter_size: Some(number(CL_DEVICE_MAX_PARAMETER_SIZE)?),
        max_constant_arguments: Some(number(CL_DEVICE_MAX_CONSTANT_ARGS)?),
        max_image_2d: has_images
            .then_some([image(CL_DEVICE_IMAGE2D_MAX_WIDTH)?, image(CL_DEVICE_IMAGE2D_MAX_HEIGHT)?]),
        max_image_3d: has_images.then_some([
            image(CL_DEVICE_IMAGE3D_MAX_WIDTH)?,
            image(CL_DEVICE_IMAGE3D_MAX_HEIGHT)?,
            image(CL_DEVICE_IMAGE3D_MAX_DEPTH)?,
        ]),
        vector_widths: Some(VectorWidths {
            char: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR)?,
            short: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT)?,
            int: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT)?,
            long: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG)?,
            half: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF).unwrap_or(0),
            float: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT)?,
            double: number(CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE)?,
        }),
        double_support: has("cl_khr_fp64"),
        uuid: uuid.flatten(),
        pci_address: pci.flatten().map(|place| pci_text(place.map(|number| number as usize))),
        extensions,
    })
}
