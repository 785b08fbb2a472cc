//! Finding OpenCL platforms and devices.

use cl3::device::{self, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use cl3::types::{cl_device_id, cl_device_info, cl_int, cl_platform_id};

use crate::{Address, Error, Result};

/// Turns a status into an error that names the call.
pub(super) fn failed(operation: &'static str) -> impl Fn(cl_int) -> Error {
    move |status| Error::Driver {
        operation,
        status: format!("{} ({status})", cl3::error_codes::error_text(status)),
    }
}

fn platforms() -> Result<Vec<cl_platform_id>> {
    if !cl3::is_opencl_runtime_available() {
        return Err(Error::Unavailable(
            "no OpenCL loader (libOpenCL) is installed. Install it (Debian: ocl-icd-libopencl1) and your \
             GPU's OpenCL driver"
                .into(),
        ));
    }
    cl3::platform::get_platform_ids().ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        Error::Unavailable(
            "no OpenCL platform is registered in /etc/OpenCL/vendors. Install your GPU's OpenCL driver"
                .into(),
        )
    })
}

fn devices(platform: cl_platform_id) -> Result<Vec<cl_device_id>> {
    // PoCL crashes when two threads are the first to ask.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).map_err(failed("clGetDeviceIDs"))
}

pub(super) fn device_at(platform: usize, device: usize) -> Result<cl_device_id> {
    let platforms = platforms()?;
    let devices = devices(*platforms.get(platform).ok_or_else(|| {
        Error::Unavailable(format!("OpenCL has {} platform(s), numbered from 0", platforms.len()))
    })?)?;
    devices.get(device).copied().ok_or_else(|| {
        Error::Unavailable(format!(
            "OpenCL platform {platform} has {} device(s), numbered from 0",
            devices.len()
        ))
    })
}

pub(super) fn query<T: From<cl3::info_type::InfoType>>(
    device: cl_device_id,
    what: cl_device_info,
) -> Result<T> {
    device::get_device_info(device, what).map(T::from).map_err(failed("clGetDeviceInfo"))
}

/// Every OpenCL device, and whether it is a GPU. A platform that fails is passed over.
pub fn opencl_devices() -> Result<Vec<(Address, bool)>> {
    let mut found = Vec::new();
    for (platform, id) in platforms()?.into_iter().enumerate() {
        for (device, id) in devices(id).unwrap_or_default().into_iter().enumerate() {
            let is_gpu =
                query::<u64>(id, device::CL_DEVICE_TYPE).is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0);
            found.push((Address::OpenCl { platform, device }, is_gpu));
        }
    }
    Ok(found)
}
