//! Compiled code, and the form in which it is saved.
//!
//! A saved program is `HEADER`, a checksum, the lengths of the compiler's identity and of the source, those
//! two, and the binary. With the source in it, it loads on any device and driver.

use std::sync::Arc;

use twox_hash::XxHash3_128;

use crate::driver::{Object, Owned};
use crate::signature::Signature;
use crate::{Error, Result};

const HEADER: &[u8] = b"kalpha program 1\n";

/// The kernels of one source text, loaded on a device.
#[derive(Clone)]
pub struct Program(Arc<Loaded>);

struct Loaded {
    module: Owned,
    source: String,
    binary: Vec<u8>,
}

/// One entry point of a [`Program`].
pub struct Kernel {
    pub(crate) function: Owned,
    pub(crate) signature: Signature,
    pub(crate) local_bytes: usize,
    _program: Program,
}

impl Kernel {
    /// The kernel's parameters, in order.
    pub fn parameters(&self) -> &[crate::Parameter] {
        &self.signature.parameters
    }

    /// Gives a CUDA kernel its `extern` local array, which may be larger than a declared one.
    pub fn with_local_memory(self, bytes: usize) -> Result<Self> {
        // SAFETY: the function is alive and belongs to this driver.
        unsafe { self.function.driver.allow_local_memory(self.function.handle, bytes) }?;
        Ok(Self { local_bytes: bytes, ..self })
    }
}

/// The parts of a saved program.
pub(crate) struct Saved<'a> {
    pub compiler: &'a str,
    pub source: &'a str,
    pub binary: &'a [u8],
}

impl Program {
    pub(crate) fn new(module: Owned, source: &str, binary: Vec<u8>) -> Self {
        Self(Arc::new(Loaded { module, source: source.to_owned(), binary }))
    }

    /// Finds a kernel by its name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let signature = Signature::find(&self.0.source, name)?;
        let Owned { driver, handle, .. } = &self.0.module;
        // SAFETY: the module is alive and belongs to this driver.
        let function = unsafe { driver.function(*handle, name) }?;
        Ok(Kernel {
            function: Owned::new(driver, Object::Function, function),
            signature,
            local_bytes: 0,
            _program: self.clone(),
        })
    }

    /// The bytes that [`Gpu::restore`](crate::Gpu::restore) takes.
    pub fn save(&self) -> Vec<u8> {
        let Loaded { module, source, binary } = &*self.0;
        let compiler = module.driver.compiler_identity();
        let lengths = [compiler.len(), source.len()].map(|length| (length as u64).to_le_bytes());
        let body = [lengths.as_flattened(), compiler.as_bytes(), source.as_bytes(), binary].concat();
        [HEADER, &XxHash3_128::oneshot(&body).to_le_bytes(), &body].concat()
    }
}

impl<'a> Saved<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let refuse = |problem: &str| Error::Misuse(format!("{problem}. Build it from its source again"));
        let rest = bytes
            .strip_prefix(HEADER)
            .ok_or_else(|| refuse("not a program that this version of kalpha saved"))?;
        let parts = || {
            let (_, body) = rest
                .split_first_chunk()
                .filter(|(sum, body)| **sum == XxHash3_128::oneshot(body).to_le_bytes())?;
            let (lengths, body) = body.split_at_checked(16)?;
            let length = |which: usize| u64::from_le_bytes(lengths.as_chunks().0[which]) as usize;
            let (compiler, body) = body.split_at_checked(length(0))?;
            let (source, binary) = body.split_at_checked(length(1))?;
            Some(Self {
                compiler: str::from_utf8(compiler).ok()?,
                source: str::from_utf8(source).ok()?,
                binary,
            })
        };
        parts().ok_or_else(|| refuse("the saved program is damaged"))
    }
}
