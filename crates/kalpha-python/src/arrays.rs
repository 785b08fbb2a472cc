//! Arrays of other libraries, as ours.
//!
//! The Python half has made each contiguous, aligned and native, and keeps it alive and unchanged while it is in use.
#![allow(unsafe_code)]

use std::ffi::c_void;

use kalpha::{Array, Device, DeviceId, Element};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::calls::{Result, wrong};

/// The start of DLPack's `DLManagedTensor`.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    axes: i32,
    dtype: u32,
    shape: *const i64,
    strides: *const i64,
    offset: u64,
}

pub struct Foreign {
    address: usize,
    pub shape: Vec<usize>,
    pub dtype: String,
    /// The CUDA device that holds it, unless the host does.
    pub card: Option<usize>,
    _owner: Py<PyAny>,
}

/// Evaluates `$body` with `$T` as the real type that NumPy calls `$name`.
macro_rules! with_real {
    ($name:expr, $T:ident => $body:expr) => {
        with_real!($name, $T => $body; "uint8" u8, "int8" i8, "uint16" u16, "int16" i16, "uint32" u32, "int32" i32, "uint64" u64, "int64" i64, "float32" f32, "float64" f64)
    };
    ($name:expr, $T:ident => $body:expr; $($text:literal $type:ty),*) => {
        match &$name[..] {
            $($text => { type $T = $type; $body })*
            other => return Err($crate::calls::wrong(format!("the values must be real numbers, and not {other}"))),
        }
    };
}
pub(crate) use with_real;

impl Foreign {
    /// From `(array, shape, dtype, card)`. What its library has queued on a GPU comes before all later work of `device`.
    pub fn new(described: &Bound<PyAny>, device: &Device) -> Result<Self> {
        let (array, shape, dtype, card): (Bound<PyAny>, _, _, Option<usize>) = described.extract()?;
        let Some(ordinal) = card else {
            let (address, _): (usize, bool) =
                array.getattr("__array_interface__")?.get_item("data")?.extract()?;
            return Ok(Self { address, shape, dtype, card, _owner: array.unbind() });
        };
        if device.id() != DeviceId::Cuda(ordinal) {
            return Err(wrong(format!(
                "an array is on cuda:{ordinal}, but the work is on {}. Move the one or the other",
                device.id()
            )));
        }
        let keywords = PyDict::new(array.py());
        keywords.set_item("stream", device.cuda_stream())?;
        let capsule = array.call_method("__dlpack__", (), Some(&keywords))?;
        let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(c"dltensor"))?;
        // SAFETY: a capsule of that name holds such a tensor. It is not consumed, so it frees that itself.
        let tensor = unsafe { pointer.cast::<Tensor>().as_ref() };
        Ok(Self {
            address: tensor.data.expose_provenance() + tensor.offset as usize,
            shape,
            dtype,
            card,
            _owner: capsule.unbind(),
        })
    }

    pub fn is_at(&self, device: &Device) -> bool {
        self.card.is_some() || device.id() == DeviceId::Cpu
    }

    /// The very memory. `device` must be where that is.
    pub fn borrowed<T: Element>(&self, device: &Device) -> Result<Array<T>> {
        let bits: usize = self.dtype.trim_start_matches(char::is_alphabetic).parse().unwrap_or(0);
        if bits != 8 * size_of::<T>() || !self.is_at(device) {
            return Err(wrong(format!("an array of {} cannot be used here", self.dtype)));
        }
        // SAFETY: see the top of this file.
        Ok(unsafe { Array::from_address(device, self.address, &self.shape) }?)
    }

    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The same, or else a copy on `device`.
    pub fn on<T: Element>(&self, device: &Device) -> Result<Array<T>> {
        if self.is_at(device) {
            return self.borrowed(device);
        }
        // SAFETY: likewise, and it is on the host.
        let values = unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.count())
        };
        Ok(Array::from_slice(device, &self.shape, values)?)
    }

    /// Takes the values of an `array` that stood for it on a device, unless that array is its very memory.
    pub fn take_values_of<T: Element>(&self, array: &Array<T>) -> Result<()> {
        if self.is_at(array.device()) {
            return Ok(());
        }
        // SAFETY: see the top of this file. It is on the host, and was made to be written.
        let values = unsafe {
            std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(self.address), self.count())
        };
        Ok(array.download(values)?)
    }

    /// Has `work` fill it, and waits for that. It starts with its own values if it `is_read`.
    pub fn fill<T: Element, R>(
        &self,
        device: &Device,
        is_read: bool,
        work: impl FnOnce(&mut Array<T>) -> Result<R>,
    ) -> Result<R> {
        let mut array =
            if is_read || self.is_at(device) { self.on(device)? } else { Array::zeros(device, &self.shape)? };
        let result = work(&mut array);
        let waited = device.synchronize();
        if result.is_ok() {
            self.take_values_of(&array)?;
        }
        result.and_then(|result| Ok(waited.map(|()| result)?))
    }
}
