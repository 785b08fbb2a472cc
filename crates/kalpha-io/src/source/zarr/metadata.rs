//! What the JSON of a Zarr array says.

use std::path::{Component, Path};

use serde_json::Value;

use super::{Codec, Index, Zarr};
use crate::hdf5::Compression;
use crate::source::{is_possible, json_in};
use crate::unwritten::UnwrittenChunks;
use crate::{Dtype, Error, InputFile, Result, with_dtype};

const LARGEST_CHUNK: usize = 1 << 31;

type Parsed<T> = std::result::Result<T, String>;

/// Reads the metadata of the array in `folder`, or of the finest level of the OME-Zarr image there.
pub(super) fn read(folder: &Path) -> Result<Zarr> {
    let metadata_v3 = json_in(&folder.join("zarr.json"))?;
    let metadata_v2 = json_in(&folder.join(".zarray"))?;
    if metadata_v3["node_type"] == "array" || metadata_v2.is_object() {
        let array = if metadata_v2.is_object() {
            version_2(folder, &metadata_v2)
        } else {
            version_3(folder, &metadata_v3)
        };
        return array.and_then(checked).map_err(|problem| {
            Error::input(folder, format_args!("{problem}. Store it otherwise, as with zarr's defaults"))
        });
    }
    let attributes = if metadata_v3.is_object() {
        metadata_v3["attributes"]["ome"].clone()
    } else {
        json_in(&folder.join(".zattrs"))?
    };
    let is_within = |path: &&str| {
        !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
    };
    match attributes["multiscales"][0]["datasets"][0]["path"].as_str().filter(is_within) {
        Some(finest) => read(&folder.join(finest)),
        None => Err(Error::input(
            folder,
            "is no Zarr array, and no OME-Zarr image. Give the folder of one within it",
        )),
    }
}

fn lengths(list: &Value) -> Parsed<Vec<usize>> {
    serde_json::from_value(list.clone()).map_err(|_| format!("has {list} where a shape should be"))
}

fn unknown(what: &str, name: &Value) -> String {
    format!("has the {what} {name}, which cannot be read")
}

fn version_2(folder: &Path, array: &Value) -> Parsed<Zarr> {
    let kind = array["dtype"].as_str().unwrap_or_default();
    let is_float16 = kind.ends_with("f2");
    let dtype = Dtype::of_numpy_code(kind.trim_start_matches(['<', '>', '|']));
    let dtype = dtype.ok_or_else(|| unknown("type", &array["dtype"]))?;
    let axes = 0..lengths(&array["shape"])?.len();
    let axis_order = match array["order"].as_str() {
        Some("C") => axes.collect(),
        Some("F") => axes.rev().collect(),
        _ => return Err(unknown("order", &array["order"])),
    };
    if array["filters"][0].is_object() {
        return Err(unknown("filter", &array["filters"][0]["id"]));
    }
    let compressor =
        (!array["compressor"].is_null()).then(|| codec(&array["compressor"]["id"])).transpose()?;
    Ok(Zarr {
        folder: InputFile::tree(folder),
        unwritten: UnwrittenChunks::new(&folder.display().to_string()),
        is_float16,
        axis_order,
        shape: lengths(&array["shape"])?,
        dtype,
        chunk: lengths(&array["chunks"])?,
        shard: lengths(&array["chunks"])?,
        codecs: kind.starts_with('>').then_some(Codec::BigEndian).into_iter().chain(compressor).collect(),
        index: None,
        key_prefix: "",
        key_separator: array["dimension_separator"].as_str().unwrap_or(".").into(),
        fill: Some(fill(&array["fill_value"], dtype, is_float16)?),
    })
}

fn version_3(folder: &Path, array: &Value) -> Parsed<Zarr> {
    let is_float16 = array["data_type"] == "float16";
    let dtype = match array["data_type"].as_str() {
        Some("bool") => Some(Dtype::U8),
        Some("float16") => Some(Dtype::U16),
        name => Dtype::ALL.into_iter().find(|dtype| name == Some(&dtype.name())),
    };
    let dtype = dtype.ok_or_else(|| unknown("type", &array["data_type"]))?;
    if array["chunk_grid"]["name"] != "regular" {
        return Err(unknown("grid", &array["chunk_grid"]["name"]));
    } else if array["storage_transformers"][0].is_object() {
        return Err(unknown("transformer", &array["storage_transformers"][0]["name"]));
    }
    let shard = lengths(&array["chunk_grid"]["configuration"]["chunk_shape"])?;
    let keys = &array["chunk_key_encoding"];
    let (key_prefix, default_separator) = match keys["name"].as_str() {
        Some("default") => ("c", "/"),
        Some("v2") => ("", "."),
        _ => return Err(unknown("keys", &keys["name"])),
    };
    let is_sharded = array["codecs"][0]["name"] == "sharding_indexed" && array["codecs"][1].is_null();
    let inner = if is_sharded { &array["codecs"][0]["configuration"] } else { array };
    let axis_order = match &inner["codecs"][0] {
        first if first["name"] == "transpose" => lengths(&first["configuration"]["order"])?,
        _ => (0..shard.len()).collect(),
    };
    let index = || {
        Parsed::Ok(Index {
            codecs: codecs(&inner["index_codecs"])?,
            is_at_start: inner["index_location"] == "start",
        })
    };
    Ok(Zarr {
        folder: InputFile::tree(folder),
        unwritten: UnwrittenChunks::new(&folder.display().to_string()),
        is_float16,
        axis_order,
        shape: lengths(&array["shape"])?,
        dtype,
        chunk: if is_sharded { lengths(&inner["chunk_shape"])? } else { shard.clone() },
        shard,
        codecs: codecs(&inner["codecs"])?,
        index: is_sharded.then(index).transpose()?,
        key_prefix,
        key_separator: keys["configuration"]["separator"].as_str().unwrap_or(default_separator).into(),
        fill: (array["attributes"]["kalpha_has_all_chunks"] != true)
            .then(|| fill(&array["fill_value"], dtype, is_float16))
            .transpose()?,
    })
}

fn checked(array: Zarr) -> Parsed<Zarr> {
    let Zarr { shape, chunk, shard, key_separator, axis_order, .. } = &array;
    if axis_order.len() != shape.len() || !(0..shape.len()).all(|axis| axis_order.contains(&axis)) {
        return Err(unknown("order of axes", &axis_order.clone().into()));
    }
    let are_possible = [shape, chunk, shard]
        .iter()
        .all(|own| own.len() == shape.len() && is_possible(own.iter().map(|&side| side as u64)));
    let divides =
        chunk.iter().zip(shard).all(|(&chunk, &shard)| chunk > 0 && shard > 0 && shard % chunk == 0);
    if shape.is_empty()
        || !are_possible
        || !divides
        || chunk.iter().product::<usize>() * array.dtype.size() > LARGEST_CHUNK
    {
        return Err(format!(
            "has the shape {shape:?} in chunks of {chunk:?}, which is impossible or over 2 GiB a chunk"
        ));
    }
    if key_separator == "/" || key_separator == "." {
        Ok(array)
    } else {
        Err(unknown("separator", &key_separator.as_str().into()))
    }
}

fn codecs(list: &Value) -> Parsed<Vec<Codec>> {
    let of = |(place, entry): (usize, &Value)| match entry["name"].as_str() {
        // The array's `axis_order` stands for this codec.
        Some("transpose") if place == 0 => None,
        Some("bytes") => (entry["configuration"]["endian"] == "big").then_some(Ok(Codec::BigEndian)),
        _ => Some(codec(&entry["name"])),
    };
    list.as_array().ok_or_else(|| unknown("codecs", list))?.iter().enumerate().filter_map(of).collect()
}

fn codec(name: &Value) -> Parsed<Codec> {
    Ok(match name.as_str() {
        Some("gzip") => Codec::Gzip,
        Some("zlib") => Codec::Compressed(Compression::Zlib),
        Some("zstd") => Codec::Compressed(Compression::Zstd),
        Some("blosc") => Codec::Compressed(Compression::Blosc),
        Some("crc32c") => Codec::Checksum,
        _ => return Err(unknown("codec", name)),
    })
}

/// The bytes of one value of a chunk that is not stored.
#[allow(clippy::unnecessary_cast)]
fn fill(value: &Value, dtype: Dtype, is_float16: bool) -> Parsed<Vec<u8>> {
    let part = |part: &Value| {
        let text = match part {
            Value::String(text) => text.clone(),
            Value::Null | Value::Bool(false) => "0".into(),
            Value::Bool(true) => "1".into(),
            number => number.to_string(),
        };
        if is_float16 {
            return Some(half::f16::from_f32(text.parse().ok()?).to_ne_bytes().to_vec());
        }
        with_dtype!(dtype, T => text.parse::<T>().map(|number| number.to_ne_bytes().to_vec()).ok())
    };
    let bytes = match value.as_array() {
        Some(parts) => parts.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| parts.concat()),
        None => part(value).map(|real| [real, vec![0; dtype.size() - dtype.part_size()]].concat()),
    };
    bytes.filter(|bytes| bytes.len() == dtype.size()).ok_or_else(|| unknown("fill value", value))
}
