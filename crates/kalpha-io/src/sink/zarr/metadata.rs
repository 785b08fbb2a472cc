//! The JSON that describes an OME-Zarr image and each of its levels.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::{Level, Zarr};
use crate::hdf5::ZARR_BLOSC_LEVEL;
use crate::sink::disk;

const METADATA: &str = "zarr.json";

impl Zarr {
    /// Writes the metadata of each level, and then that of the image.
    pub(super) fn write_metadata(&self) -> io::Result<()> {
        for level in &self.levels {
            write_json(&level.folder, &self.array_metadata(level))?;
        }
        write_json(&self.partial, &self.group_metadata()?)
    }

    /// The values for the axes that the output has, of those for t and for z, y and x. A single image has only y and x.
    fn of_axes<T: Copy>(&self, t: T, [z, y, x]: [T; 3]) -> Vec<T> {
        [t, z, y, x][4 - self.contents.shape.len()..].to_vec()
    }

    fn axis_names(&self) -> Vec<&'static str> {
        self.of_axes("t", ["z", "y", "x"])
    }

    /// The sides of a voxel of the finest level, if they are known.
    fn voxel_micrometres(&self) -> Option<[f64; 3]> {
        self.contents.volume.as_ref()?.micrometres
    }

    fn codecs(&self) -> Vec<Value> {
        let mut codecs = vec![json!({ "name": "bytes", "configuration": { "endian": "little" } })];
        if self.contents.is_compressed() {
            let blosc = json!({
                "cname": "zstd",
                "clevel": ZARR_BLOSC_LEVEL,
                "shuffle": "shuffle",
                "typesize": self.contents.dtype.size(),
                "blocksize": 0,
            });
            codecs.push(json!({ "name": "blosc", "configuration": blosc }));
        }
        codecs
    }

    fn array_metadata(&self, level: &Level) -> Value {
        json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.of_axes(self.contents.shape[0], level.shape),
            "data_type": self.contents.dtype.name(),
            "chunk_grid": { "name": "regular", "configuration": { "chunk_shape": self.of_axes(1, level.chunk()) } },
            "chunk_key_encoding": { "name": "default", "configuration": { "separator": "/" } },
            "fill_value": 0,
            "codecs": self.codecs(),
            "dimension_names": self.axis_names(),
            "attributes": { "kalpha_has_all_chunks": true },
        })
    }

    /// A level's entry in the image's list: its folder, and where its voxels are in space.
    fn dataset_metadata(&self, number: usize) -> Value {
        let sides = self.voxel_micrometres().unwrap_or([1.0; 3]);
        let first_height = self.contents.volume.as_ref().map_or(0.0, |volume| volume.first_height);
        let origin = [first_height, 0.0, 0.0];
        let scale = [0, 1, 2].map(|axis| sides[axis] * self.levels[number].factors[axis] as f64);
        let shift = [0, 1, 2].map(|axis| sides[axis] * origin[axis] + (scale[axis] - sides[axis]) / 2.0);
        json!({
            "path": number.to_string(),
            "coordinateTransformations": [
                { "type": "scale", "scale": self.of_axes(1.0, scale) },
                { "type": "translation", "translation": self.of_axes(0.0, shift) },
            ],
        })
    }

    fn group_metadata(&self) -> io::Result<Value> {
        let axis = |name: &&str| match self.voxel_micrometres() {
            _ if *name == "t" => json!({ "name": name, "type": "time" }),
            Some(_) => json!({ "name": name, "type": "space", "unit": "micrometer" }),
            None => json!({ "name": name, "type": "space" }),
        };
        let datasets: Vec<_> = (0..self.levels.len()).map(|number| self.dataset_metadata(number)).collect();
        let image = json!({
            "name": self.name,
            "axes": Value::from_iter(self.axis_names().iter().map(axis)),
            "datasets": datasets,
            "type": "mean",
        });
        let attributes = json!({
            "ome": { "version": "0.5", "multiscales": [image] },
            "kalpha": serde_json::from_str::<Value>(&self.contents.provenance)?,
        });
        Ok(json!({ "zarr_format": 3, "node_type": "group", "attributes": attributes }))
    }
}

fn write_json(folder: &Path, metadata: &Value) -> io::Result<()> {
    let mut file = File::create(folder.join(METADATA))?;
    file.write_all(format!("{metadata:#}\n").as_bytes())?;
    disk::close(file)
}
