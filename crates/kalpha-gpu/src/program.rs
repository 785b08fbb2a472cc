//! Compiled code.

use std::sync::Arc;

use crate::Result;
use crate::driver::{Object, Owned};
use crate::signature::Signature;

/// The kernels of one source text, loaded on a device.
#[derive(Clone)]
pub struct Program {
    module: Arc<Owned>,
    source: Arc<str>,
}

/// One entry point of a [`Program`].
pub struct Kernel {
    pub(crate) function: Owned,
    pub(crate) signature: Signature,
    _module: Arc<Owned>,
}

impl Program {
    pub(crate) fn new(module: Owned, source: &str) -> Self {
        Self { module: Arc::new(module), source: source.into() }
    }

    /// Finds a kernel by its name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let signature = Signature::find(&self.source, name)?;
        let driver = &self.module.driver;
        // SAFETY: the module is alive and belongs to this driver.
        let function = unsafe { driver.function(self.module.handle, name) }?;
        Ok(Kernel {
            function: Owned::new(driver, Object::Function, function),
            signature,
            _module: self.module.clone(),
        })
    }
}
