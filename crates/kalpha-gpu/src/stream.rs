//! Ordered work on a device.

use crate::driver::{Owned, PerArgument};
use crate::{Argument, Buffer, Error, Kernel, Result};

/// A queue whose work runs in order, and beside that of other streams.
pub struct Stream(pub(crate) Owned);

impl Stream {
    /// The driver's own name for it.
    pub fn handle(&self) -> usize {
        self.0.handle.0
    }

    /// Queues the zeroing of a buffer.
    pub fn zero(&self, buffer: &Buffer) -> Result<()> {
        self.check_buffer(buffer, 0)?;
        if buffer.bytes == 0 {
            return Ok(());
        }
        // SAFETY: the handles are alive and of this driver, and the size is the buffer's.
        unsafe { self.0.driver.zero(self.0.handle, buffer.memory.handle, buffer.bytes) }
    }

    /// Copies `from` to the start of `to` after all earlier work, and waits for that.
    pub fn upload(&self, from: &[u8], to: &Buffer) -> Result<()> {
        self.check_buffer(to, from.len())?;
        if from.is_empty() {
            return Ok(());
        }
        // SAFETY: the handles are alive and of this driver, and the range was checked.
        unsafe { self.0.driver.upload(self.0.handle, from, to.memory.handle) }
    }

    /// Fills `to` from the start of `from` after all earlier work, and waits for that.
    pub fn download(&self, from: &Buffer, to: &mut [u8]) -> Result<()> {
        self.check_buffer(from, to.len())?;
        if to.is_empty() {
            return Ok(());
        }
        // SAFETY: the handles are alive and of this driver, and the range was checked.
        unsafe { self.0.driver.download(self.0.handle, from.memory.handle, to) }
    }

    /// Queues a kernel on `groups` work-groups of `threads` threads each.
    ///
    /// The number and types of the arguments are checked.
    ///
    /// # Safety
    /// The kernel must stay within its buffers, which may be in this process's memory.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        groups: [usize; 3],
        threads: [usize; 3],
        arguments: &[Argument],
    ) -> Result<()> {
        kernel.signature.check(arguments)?;
        self.check_device(&kernel.function)?;
        let mut values = PerArgument::new();
        for argument in arguments {
            values.push(match argument {
                Argument::Buffer(buffer) | Argument::Array { buffer, .. } => {
                    self.check_buffer(buffer, 0)?;
                    bytemuck::bytes_of(&buffer.memory.handle.0)
                }
                Argument::Number { bytes, size, .. } => &bytes[..*size],
            });
        }
        if groups.iter().chain(&threads).any(|&count| i32::try_from(count).is_err()) {
            return Err(Error::Misuse(format!("{groups:?} groups of {threads:?} threads are too many")));
        }
        let properties = self.0.driver.properties();
        let most = properties.max_work_group_size.unwrap_or(0);
        let along = properties.max_work_item_sizes.unwrap_or_default();
        if (0..3).any(|axis| !(1..=along[axis]).contains(&threads[axis]))
            || threads.iter().product::<usize>() > most
        {
            return Err(Error::Misuse(format!(
                "a work-group of {threads:?} threads does not fit this device, which allows 1 to {most} in all and \
                 {along:?} along the axes"
            )));
        }
        if groups.contains(&0) {
            return Ok(());
        }
        let function = (kernel.function.handle, kernel.local_bytes);
        // SAFETY: the handles are alive and of this driver, and the arguments match the parameters.
        unsafe { self.0.driver.launch(self.0.handle, function, groups, threads, &values) }
    }

    /// Waits for all queued work, and reports its failure.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.0.driver.synchronize(self.0.handle) }
    }

    fn check_buffer(&self, buffer: &Buffer, bytes: usize) -> Result<()> {
        if bytes > buffer.bytes {
            return Err(Error::Misuse(format!(
                "a copy of {bytes} bytes exceeds a buffer of {}",
                buffer.bytes
            )));
        }
        self.check_device(&buffer.memory)
    }

    fn check_device(&self, object: &Owned) -> Result<()> {
        if self.0.same_device(object) {
            return Ok(());
        }
        Err(Error::Misuse("a buffer or kernel belongs to another device than the stream".into()))
    }
}
