//! The settings that kalpha has stored with an output of its own.

use serde_json::Value;

use super::{Source, first_bytes, json_in, npy, starts_as_tiff, tiff, zarr};
use crate::hdf5::Reader;

impl Source {
    /// How this array was made, if kalpha made it.
    pub fn settings(&self) -> Option<Value> {
        let settings = if zarr::is_store(&self.path) {
            json_in(&self.path.join("zarr.json")).ok()?.pointer("/attributes/kalpha")?.clone()
        } else {
            let file = self.files().into_iter().find(|file| file.is_file())?;
            match first_bytes(&file).ok()? {
                start if start.starts_with(npy::MAGIC) => json_in(&file.with_added_extension("json")).ok()?,
                start if starts_as_tiff(&start) => serde_json::from_str(&tiff::description(&file)?).ok()?,
                _ => serde_json::from_str(&Reader::open(&file).ok()?.text("/entry/process/settings/data")?)
                    .ok()?,
            }
        };
        settings.get("kalpha_format").is_some().then_some(settings)
    }
}
