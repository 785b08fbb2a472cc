//! Devices, and the guard against using them across a fork.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use kalpha::{DeviceId, DeviceOptions, ErrorKind};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::calls::{Failure, Result, released};
use crate::keywords::Keywords;
use crate::messages::all_in_keywords;

/// The process in which a GPU's driver was started, if one was.
static GPU_PROCESS: AtomicU32 = AtomicU32::new(0);

fn forked(what: &str) -> Failure {
    let remedy = "Use multiprocessing's 'spawn' or 'forkserver', or make it only after the fork";
    Failure::Ours(
        ErrorKind::Device,
        format!("{what} before this process was forked, and cannot be used in it. {remedy}"),
        Vec::new(),
    )
}

fn with_drivers<T>(work: impl FnOnce() -> Result<T>, has_gpu: impl FnOnce(&T) -> bool) -> Result<T> {
    if ![0, std::process::id()].contains(&GPU_PROCESS.load(Ordering::Relaxed)) {
        return Err(forked("the GPU was opened"));
    }
    work()
        .inspect(|found| _ = has_gpu(found).then(|| GPU_PROCESS.store(std::process::id(), Ordering::Relaxed)))
}

/// What a fork must not free, since a GPU's driver would take it from the parent too.
#[derive(Clone)]
pub struct Unforked<T> {
    value: Arc<T>,
    process: u32,
}

impl<T> Unforked<T> {
    fn is_own(&self) -> bool {
        self.process == std::process::id()
    }
}

impl<T> From<T> for Unforked<T> {
    fn from(value: T) -> Self {
        Self { value: Arc::new(value), process: std::process::id() }
    }
}

impl<T> Deref for Unforked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if !self.is_own() {
            std::mem::forget(self.value.clone());
        }
    }
}

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Device {
    inner: Unforked<kalpha::Device>,
}

impl Device {
    pub fn get(&self) -> Result<&kalpha::Device> {
        if self.inner.is_own() { Ok(&self.inner) } else { Err(forked("this device or plan was made")) }
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, name: &str, options: &str) -> Result<Self> {
        let id: DeviceId = name.parse()?;
        let mut given = Keywords::parse(options)?;
        let options =
            given.take("threads")?.into_iter().fold(DeviceOptions::default(), DeviceOptions::threads);
        let options = given.bytes("memory")?.into_iter().fold(options, DeviceOptions::memory);
        let options = given.bytes("device_memory")?.into_iter().fold(options, DeviceOptions::device_memory);
        let open = || Ok(kalpha::Device::open_with(id, &options)?);
        let inner = released(py, || {
            if id == DeviceId::Cpu {
                open()
            } else {
                with_drivers(open, |device| device.id() != DeviceId::Cpu)
            }
        })?;
        Ok(Self { inner: inner.into() })
    }

    /// The device's properties and limits, as JSON.
    fn limits(&self) -> String {
        json!(self.inner.properties()).to_string()
    }

    fn describe(&self) -> (String, String, Vec<String>) {
        (self.inner.id().to_string(), self.inner.name(), all_in_keywords(self.inner.warnings()))
    }
}

#[pyfunction]
pub fn devices(py: Python) -> Result<String> {
    let list = released(py, || with_drivers(|| Ok(kalpha::devices()?), |list| list.devices.len() > 1))?;
    let describe = |device: &kalpha::DeviceInfo| {
        let kalpha::Properties { name, global_memory, kind, .. } = &device.properties;
        json!({
            "id": device.id.to_string(),
            "name": name,
            "is_gpu": *kind == kalpha::DeviceKind::Gpu,
            "memory": global_memory,
            "is_default": device.id == list.default,
            "problem": device.problem,
            "limits": device.properties,
        })
    };
    Ok(list.devices.iter().map(describe).collect::<Value>().to_string())
}

#[pyfunction]
pub fn all_devices(py: Python) -> Result<Vec<String>> {
    let ids = released(py, || {
        with_drivers(|| Ok(kalpha::internal::all_devices()?), |ids| ids != &[DeviceId::Auto])
    })?;
    Ok(ids.iter().map(DeviceId::to_string).collect())
}
