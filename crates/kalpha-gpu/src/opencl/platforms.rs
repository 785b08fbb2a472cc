//! Finding OpenCL platforms and devices.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use cl3::device::{self, CL_DEVICE_TYPE_ALL};
use cl3::types::{cl_device_id, cl_int, cl_platform_id, cl_uint};

use super::describe;
use crate::driver::Handle;
use crate::{Address, Error, Listed, Result};

/// It comes with NVIDIA's driver, but containers and clusters often lack the file that registers it.
const NVIDIA_DRIVER: &str = if cfg!(windows) { "nvopencl64.dll" } else { "libnvidia-opencl.so.1" };

/// Turns a status into an error that names the call.
pub(super) fn failed(operation: &'static str) -> impl Fn(cl_int) -> Error {
    move |status| Error::Driver {
        operation,
        status: format!("{} ({status})", cl3::error_codes::error_text(status)),
    }
}

fn platforms() -> Result<&'static [Handle]> {
    static FOUND: OnceLock<Vec<Handle>> = OnceLock::new();
    if !cl3::is_opencl_runtime_available() {
        return Err(Error::Unavailable(
            "no OpenCL loader (libOpenCL) is installed. Install it (Debian: ocl-icd-libopencl1) and your \
             GPU's OpenCL driver"
                .into(),
        ));
    }
    let found = FOUND.get_or_init(|| {
        let mut found = cl3::platform::get_platform_ids().unwrap_or_default();
        found.extend(platform_in(NVIDIA_DRIVER).filter(|platform| !found.contains(platform)));
        found.into_iter().map(Handle::of).collect()
    });
    if found.is_empty() {
        return Err(Error::Unavailable(
            "no OpenCL platform is registered in /etc/OpenCL/vendors. Install your GPU's OpenCL driver, or PoCL \
             for the CPU (Debian: pocl-opencl-icd)"
                .into(),
        ));
    }
    Ok(found)
}

/// Asks a driver for its platform as a loader would. Any loader can then call it, since each OpenCL object
/// starts with its driver's table of functions.
fn platform_in(driver: &str) -> Option<cl_platform_id> {
    type Find = unsafe extern "system" fn(*const c_char) -> *mut c_void;
    type List = unsafe extern "system" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    let mut platform = null_mut();
    let mut count = 0;
    // SAFETY: the types are those of the cl_khr_icd extension, and the library is never unloaded.
    let status = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(driver).ok()?));
        let find = library.get::<Find>("clGetExtensionFunctionAddress").ok()?;
        let list =
            std::mem::transmute::<*mut c_void, Option<List>>(find(c"clIcdGetPlatformIDsKHR".as_ptr()))?;
        list(1, &mut platform, &mut count)
    };
    (status == 0 && count > 0).then_some(platform)
}

fn devices(platform: Handle) -> Result<Vec<cl_device_id>> {
    // PoCL crashes when two threads are the first to ask.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    device::get_device_ids(platform.pointer(), CL_DEVICE_TYPE_ALL).map_err(failed("clGetDeviceIDs"))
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

/// Every OpenCL device, and an error for each platform or device that fails, which hides no other.
///
/// If `thorough`, a device that tells its warp width only for a kernel has one compiled.
pub fn list_opencl(thorough: bool) -> Vec<Result<Listed>> {
    let on_platform = |(platform, &id): (usize, &Handle)| {
        let name = describe::platform_name(id.pointer()).unwrap_or_default();
        let broken = |problem: String| {
            Error::Unavailable(format!("platform {platform} ({name}) {problem}. Check its driver"))
        };
        let describe = |(device, id)| {
            let mut properties = describe::properties(id)
                .map_err(|error| broken(format!("cannot describe device {device}: {error}")))?;
            if thorough && properties.warp_width.is_none() {
                properties.warp_width =
                    super::OpenCl::open(platform, device).and_then(|open| open.warp_width()).ok();
            }
            Ok(Listed {
                address: Address::OpenCl { platform, device },
                properties,
                problem: describe::check(id).err(),
            })
        };
        match devices(id) {
            Ok(devices) if devices.is_empty() => vec![Err(broken("has no device".into()))],
            Ok(devices) => devices.into_iter().enumerate().map(describe).collect(),
            Err(error) => vec![Err(broken(format!("cannot list its devices: {error}")))],
        }
    };
    platforms()
        .map_or_else(|error| vec![Err(error)], |all| all.iter().enumerate().flat_map(on_platform).collect())
}
