//! Kernels of the user's own.

use std::path::Path;
use std::{fmt, fs};

use crate::error::{Error, Result, error};
use crate::{Array, Device, Element};

/// Kernels that were compiled for one GPU or OpenCL device, from OpenCL C that also runs on CUDA.
///
/// ```no_run
/// use kalpha::{Array, Device, Program};
///
/// # fn main() -> kalpha::Result<()> {
/// let device = Device::auto()?;
/// let source = "__kernel void scale(__global float* values, uint count, float factor) {
///     if (get_global_id(0) < count) values[get_global_id(0)] *= factor;
/// }";
/// let scale = Program::from_source(&device, source)?.kernel("scale")?;
/// let mut values = Array::from_slice(&device, &[3], &[1f32, 2.0, 3.0])?;
/// // SAFETY: the kernel stays within `count` values.
/// unsafe { scale.launch([1], [64], &[(&mut values).into(), 3u32.into(), 10f32.into()]) }?;
/// assert_eq!(values.to_vec()?, [10.0, 20.0, 30.0]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Program {
    inner: kalpha_gpu::Program,
    device: Device,
}

/// One entry point of a [`Program`].
pub struct Kernel {
    inner: kalpha_gpu::Kernel,
    device: Device,
}

/// A value for a kernel's parameter. It is made, with `into`, from a number, from an `&Array` for a `const`
/// pointer, or from an `&mut Array` for any pointer.
pub struct Argument<'a>(Result<kalpha_gpu::Argument<'a>>);

fn in_file(path: &Path) -> impl Fn(Error) -> Error {
    move |cause| Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}

impl Program {
    /// Compiles `source`, or takes it from the kernel cache. An error holds the compiler's log.
    pub fn from_source(device: &Device, source: &str) -> Result<Self> {
        Ok(Self { inner: device.gpu()?.build(source)?, device: device.clone() })
    }

    /// Compiles the source in a file.
    pub fn from_file(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let bytes = fs::read(&path).map_err(|cause| error!(Input, "cannot be read: {cause}"));
        let build = |bytes: Vec<u8>| Self::from_source(device, &kalpha_io::decode_text(&bytes));
        bytes.and_then(build).map_err(in_file(path.as_ref()))
    }

    /// Saves the compiled binary, together with its source.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        fs::write(&path, self.inner.save())
            .map_err(|cause| error!(Output, "cannot be written: {cause}"))
            .map_err(in_file(path.as_ref()))
    }

    /// Loads what [`Program::save`] wrote. On another device, driver or version, its source is compiled again.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let bytes = fs::read(&path).map_err(|cause| error!(Input, "cannot be read: {cause}"));
        let inner =
            bytes.and_then(|bytes| Ok(device.gpu()?.restore(&bytes)?)).map_err(in_file(path.as_ref()))?;
        Ok(Self { inner, device: device.clone() })
    }

    /// Finds a kernel by its name. Its parameters must be written out in the source, not made by a macro.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel { inner: self.inner.kernel(name)?, device: self.device.clone() })
    }
}

impl Kernel {
    /// The kernel's parameters, in order.
    pub fn parameters(&self) -> &[crate::Parameter] {
        self.inner.parameters()
    }

    /// Starts `groups` work-groups of `threads` threads each, along one to three axes, after all earlier work
    /// on the device. The arguments' number, types, mutability and device are checked.
    ///
    /// # Safety
    /// The kernel must stay within its arrays. On some devices they are in this process's own memory.
    #[allow(unsafe_code)]
    pub unsafe fn launch<const AXES: usize>(
        &self,
        groups: [usize; AXES],
        threads: [usize; AXES],
        arguments: &[Argument],
    ) -> Result<()> {
        const { assert!(AXES >= 1 && AXES <= 3, "a launch has one to three axes") };
        let [groups, threads] =
            [groups, threads].map(|counts| std::array::from_fn(|axis| *counts.get(axis).unwrap_or(&1)));
        let arguments = arguments.iter().map(|argument| argument.0.clone()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller vouches for the kernel.
        Ok(unsafe { self.device.gpu()?.stream.launch(&self.inner, groups, threads, &arguments) }?)
    }
}

impl<'a> Argument<'a> {
    fn array<T: Element>(array: &'a Array<T>, writable: bool) -> Self {
        Self(array.buffer().map(|buffer| kalpha_gpu::Argument::Array { buffer, holds: T::PART, writable }))
    }
}

impl<'a, T: Element> From<&'a Array<T>> for Argument<'a> {
    fn from(array: &'a Array<T>) -> Self {
        Self::array(array, false)
    }
}

impl<'a, T: Element> From<&'a mut Array<T>> for Argument<'a> {
    fn from(array: &'a mut Array<T>) -> Self {
        Self::array(array, true)
    }
}

macro_rules! numbers {
    ($($T:ty),*) => { $(
        impl From<$T> for Argument<'_> {
            fn from(value: $T) -> Self {
                Self(Ok(kalpha_gpu::Argument::number(value)))
            }
        }
    )* };
}
numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Program on {}", self.device.id())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Kernel on {}", self.device.id())
    }
}

#[cfg(test)]
#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
mod tests {
    use num_complex::Complex32;

    use super::*;
    use crate::testing::{devices, gpus};

    const SOURCE: &str = "// Swaps the axes, through local memory.
        kernel void turn(global const float2* from, __global float *to, const unsigned int width, float factor) {
            local float tile[4][4];
            size_t x = get_global_id(0), y = get_global_id(1);
            tile[get_local_id(0)][get_local_id(1)] = clamp(from[y * width + x].y * factor, 0.0f, 100.0f);
            barrier(CLK_LOCAL_MEM_FENCE);
            to[x * get_global_size(1) + y] = tile[get_local_id(0)][get_local_id(1)];
        }";

    fn check(device: &Device, program: &Program) {
        let values: Vec<_> = (0..32u8).map(|at| Complex32::new(0.0, at.into())).collect();
        let from = Array::from_slice(device, &[4, 8], &values).unwrap();
        let mut to = Array::<f32>::zeros(device, &[8, 4]).unwrap();
        let arguments = [(&from).into(), (&mut to).into(), 8u32.into(), 4f32.into()];
        unsafe { program.kernel("turn").unwrap().launch([2, 1], [4, 4], &arguments) }.unwrap();
        let expected: Vec<_> = (0..32u8).map(|at| f32::from(4 * (at % 4 * 8 + at / 4)).min(100.0)).collect();
        assert_eq!(to.to_vec().unwrap(), expected);
    }

    #[test]
    fn a_kernel_runs_from_a_string_a_file_and_a_binary_saved_on_any_device() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("turn.cl");
        let saved = folder.path().join("turn.bin");
        fs::write(&source, format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"))).unwrap();
        for device in gpus() {
            check(&device, &Program::from_file(&device, &source).unwrap());
            Program::from_source(&device, SOURCE).unwrap().save(&saved).unwrap();
            for other in gpus() {
                check(&other, &Program::load(&other, &saved).unwrap());
            }
            let whole = fs::read(&saved).unwrap();
            fs::write(&saved, &whole[..whole.len() - 1]).unwrap();
            assert!(
                Program::load(&device, &saved)
                    .unwrap_err()
                    .to_string()
                    .contains("turn.bin: the saved program is damaged")
            );
            assert!(Program::load(&device, &source).unwrap_err().to_string().contains("not a program"));
        }
    }

    #[test]
    fn wrong_arguments_and_sizes_are_refused() {
        for device in gpus() {
            let turn = Program::from_source(&device, SOURCE).unwrap().kernel("turn").unwrap();
            let refusal = |threads, from: Argument, to: Argument, width: Argument| {
                unsafe { turn.launch([1], [threads], &[from, to, width, 1f32.into()]) }
                    .unwrap_err()
                    .to_string()
            };
            let zeros = |device| Array::<f32>::zeros(device, &[8]).unwrap();
            let other_device = Device::open(device.id()).unwrap();
            let cpu = devices().remove(0);
            let from = zeros(&device);
            let mut to = zeros(&device);
            let integers = Array::<i32>::zeros(&device, &[8]).unwrap();
            assert!(refusal(1, (&from).into(), (&mut to).into(), 8i32.into()).contains("`width`"));
            assert!(
                refusal(1, (&from).into(), (&to).into(), 8u32.into())
                    .contains("`to` of kernel `turn` may be written")
            );
            assert!(refusal(1, (&integers).into(), (&mut to).into(), 8u32.into()).contains("holds int"));
            assert!(
                refusal(1, (&zeros(&cpu)).into(), (&mut to).into(), 8u32.into()).contains("another device")
            );
            assert!(
                refusal(1, (&zeros(&other_device)).into(), (&mut to).into(), 8u32.into())
                    .contains("another device")
            );
            assert!(refusal(1 << 20, (&from).into(), (&mut to).into(), 8u32.into()).contains("does not fit"));
        }
    }

    #[test]
    fn a_failed_build_shows_the_log_with_the_users_line() {
        for device in gpus() {
            let error =
                Program::from_source(&device, "__kernel void f(__global int* a) {\n\n*a = misspelt; }")
                    .unwrap_err();
            let log = error.to_string();
            assert!(log.contains("misspelt") && (log.contains(":3:") || log.contains("(3)")), "{log}");
        }
        assert!(Program::from_source(&devices()[0], SOURCE).unwrap_err().to_string().contains("opencl"));
    }
}
