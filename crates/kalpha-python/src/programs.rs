//! Kernels of the user's own.
#![allow(unsafe_code)]

use std::path::PathBuf;

use kalpha::{Argument, Array, Element, Parameter};
use pyo3::prelude::*;

use crate::arrays::{Foreign, with_real};
use crate::calls::{Result, released, wrong};
use crate::devices::{Device, Unforked};

#[pyclass(frozen)]
pub struct Program {
    inner: Unforked<kalpha::Program>,
    device: Device,
}

impl Program {
    fn make(
        py: Python,
        device: Device,
        make: impl FnOnce(&kalpha::Device) -> kalpha::Result<kalpha::Program> + Send,
    ) -> Result<Self> {
        Ok(Self { inner: released(py, || Ok(make(device.get()?)?))?.into(), device })
    }
}

#[pymethods]
impl Program {
    #[new]
    fn new(py: Python, device: Device, source: &str) -> Result<Self> {
        Self::make(py, device, |device| kalpha::Program::from_source(device, source))
    }

    #[staticmethod]
    fn from_file(py: Python, device: Device, path: PathBuf) -> Result<Self> {
        Self::make(py, device, |device| kalpha::Program::from_file(device, path))
    }

    #[staticmethod]
    fn load(py: Python, device: Device, path: PathBuf) -> Result<Self> {
        Self::make(py, device, |device| kalpha::Program::load(device, path))
    }

    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.inner.save(path)?)
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        self.device.get()?;
        Ok(Kernel { inner: self.inner.kernel(name)?.into(), device: self.device.clone() })
    }
}

/// An argument as Python has given it.
enum Given {
    Number(Box<dyn Value>),
    Array { array: Foreign, is_written: bool },
}

/// An argument that is ready for a launch.
trait Value: Send + Sync {
    fn argument(&mut self) -> Argument<'_>;

    /// Brings what the kernel has written back to the user's `array`.
    fn copy_back(&self, _array: &Foreign) -> Result<()> {
        Ok(())
    }
}

struct Number<T>(T);

impl<T: Copy + Send + Sync + Into<Argument<'static>>> Value for Number<T> {
    fn argument(&mut self) -> Argument<'_> {
        self.0.into()
    }
}

impl<T: Element> Value for Array<T> {
    fn argument(&mut self) -> Argument<'_> {
        self.into()
    }

    fn copy_back(&self, array: &Foreign) -> Result<()> {
        array.take_values_of(self)
    }
}

#[pyclass(frozen)]
pub struct Kernel {
    inner: Unforked<kalpha::Kernel>,
    device: Device,
}

#[pymethods]
impl Kernel {
    /// The name and the type of each parameter, whether it is a pointer, and whether it is `const`.
    fn parameters(&self) -> Vec<(String, String, bool, bool)> {
        let describe = |parameter: &Parameter| {
            (parameter.name.clone(), parameter.kind.clone(), parameter.is_pointer, parameter.is_const)
        };
        self.inner.parameters().iter().map(describe).collect()
    }

    /// An argument for a pointer is a described array. Any other is a number, and the name of its type in NumPy.
    fn launch(
        &self,
        py: Python,
        groups: [usize; 3],
        threads: [usize; 3],
        arguments: Vec<Bound<PyAny>>,
    ) -> Result<()> {
        let device = self.device.get()?;
        let take = |(argument, parameter): (&Bound<PyAny>, &Parameter)| {
            if parameter.is_pointer {
                return Ok(Given::Array {
                    array: Foreign::new(argument, device)?,
                    is_written: !parameter.is_const,
                });
            }
            let (number, dtype): (Bound<PyAny>, String) = argument.extract()?;
            let unfit = |_| {
                wrong(format!(
                    "parameter `{}` is a {}, which cannot hold {number}",
                    parameter.name, parameter.kind
                ))
            };
            Ok(Given::Number(with_real!(dtype, T => Box::new(Number(number.extract::<T>().map_err(unfit)?)))))
        };
        let given = arguments.iter().zip(self.inner.parameters()).map(take).collect::<Result<Vec<_>>>()?;
        released(py, || {
            let mut values = Vec::new();
            let mut arrays = Vec::new();
            for given in given {
                match given {
                    Given::Number(number) => values.push(number),
                    Given::Array { array, is_written } => {
                        values.push(with_real!(array.dtype, T => Box::new(array.on::<T>(device)?)));
                        arrays.push((values.len() - 1, array, is_written));
                    }
                }
            }
            let arguments: Vec<_> = values.iter_mut().map(|value| value.argument()).collect();
            // SAFETY: the user vouches for the kernel, as its documentation says.
            unsafe { self.inner.launch(groups, threads, &arguments) }?;
            device.synchronize()?;
            let mut written = arrays.iter().filter(|(_, _, is_written)| *is_written);
            written.try_for_each(|(place, array, _)| values[*place].copy_back(array))
        })
    }
}
