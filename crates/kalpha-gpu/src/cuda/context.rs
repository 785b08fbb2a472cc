//! Calling the CUDA driver, in a card's context.

use std::ffi::CStr;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUresult};

use super::cards::Card;
use crate::driver::Handle;
use crate::{Error, Result};

/// Calls the driver, and turns its status into an error that names the call.
macro_rules! cuda {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: the driver is loaded, handles are valid by the contract of `Driver`, and results go to locals.
        let status = unsafe { cudarc::driver::sys::$function($($argument),*) };
        $crate::cuda::context::check(stringify!($function), status)
    }};
}
pub(super) use cuda;

pub(super) fn check(operation: &'static str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    // The driver is asked, since it may be newer than the list of statuses that we were built with.
    let mut name = std::ptr::null();
    // SAFETY: on success the driver points `name` at a static string.
    let status = unsafe {
        match sys::cuGetErrorName(status, &mut name) {
            CUresult::CUDA_SUCCESS => CStr::from_ptr(name).to_string_lossy().into_owned(),
            _ => format!("CUDA status {}", status as u32),
        }
    };
    Err(Error::Driver { operation: operation.trim_end_matches("_v2"), status })
}

/// A card's primary context, which is the one that other libraries in the process use too.
pub(super) struct Context {
    card: Card,
    handle: Handle,
}

/// While this lives, a context is current on this thread. The one before it comes back afterwards.
pub(super) struct Current(());

impl Context {
    pub fn retain(card: Card) -> Result<Self> {
        let mut context = null_mut();
        cuda!(cuDevicePrimaryCtxRetain(&mut context, card.0))?;
        Ok(Self { card, handle: Handle::of(context) })
    }

    pub fn enter(&self) -> Result<Current> {
        cuda!(cuCtxPushCurrent_v2(self.handle.pointer())).map(Current)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = cuda!(cuDevicePrimaryCtxRelease_v2(self.card.0));
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = null_mut();
        let _ = cuda!(cuCtxPopCurrent_v2(&mut popped));
    }
}
