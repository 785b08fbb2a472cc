//! Files of bare values. Their layout follows their name, as in `scan.raw::width=2048,height=1024,type=uint16`, or is in a
//! `.vgi` file beside them.

use std::path::{Path, PathBuf};

use super::container::Container;
use super::plain::Images;
use super::{Found, settings};
use crate::ini::Ini;
use crate::paths::has_ending;
use crate::{Dtype, InputFile, Result, split_name};

const EXAMPLE: &str = "::width=2048,height=1024,type=uint16";
const KEYS: &str =
    "width, height and type, and may give header, in bytes, and endian, which is little or big";

/// The layout that follows a name, if one does.
pub(crate) fn layout_of(name: &Path) -> Option<&str> {
    split_name(name).1.filter(|text| text.contains('=') && !text.contains('/'))
}

pub(crate) fn with_layout(file: PathBuf, layout: &str) -> PathBuf {
    let mut name = file.into_os_string();
    name.extend(["::", layout].map(std::ffi::OsStr::new));
    name.into()
}

pub(super) fn is_named(path: &Path) -> bool {
    has_ending(path, &["raw", "vol", "vgi"])
}

/// Opens a file by its `layout`. It holds as many frames as its size allows.
pub(super) fn open(input: &InputFile, layout: &str) -> Result<Found> {
    let refusal =
        |problem: String| input.error(format_args!("its layout {problem}. Give {KEYS}, as in {EXAMPLE}"));
    let mut size = [None; 2];
    let mut dtype = None;
    let mut first = 0;
    let mut is_big_endian = false;
    for part in layout.to_lowercase().split(',') {
        let wrong = || refusal(format!("has `{part}`"));
        let (key, value) = part.split_once('=').ok_or_else(wrong)?;
        let number = || value.trim().parse::<u32>().map(u64::from).map_err(|_| wrong());
        match (key.trim(), value.trim()) {
            ("height", _) => size[0] = Some(number()?),
            ("width", _) => size[1] = Some(number()?),
            ("header", _) => first = number()?,
            ("type", name) => dtype = Some(Dtype::real_named(name).ok_or_else(wrong)?),
            ("endian", order @ ("little" | "big")) => is_big_endian = order == "big",
            _ => return Err(wrong()),
        }
    }
    let ([Some(rows @ 1..), Some(columns @ 1..)], Some(dtype)) = (size, dtype) else {
        return Err(refusal("lacks the width, the height or the type".into()));
    };
    let frame_bytes = (rows * columns).saturating_mul(dtype.size() as u64);
    let value_bytes = input.bytes().saturating_sub(first);
    let shape = match value_bytes / frame_bytes {
        frames if frames == 0 || !value_bytes.is_multiple_of(frame_bytes) => {
            return Err(input.error(format_args!(
                "has {} bytes, which is not a header of {first} and whole frames of {frame_bytes}. Check the width, height, type and header",
                input.bytes()
            )));
        }
        1 => vec![rows, columns],
        frames => vec![frames, rows, columns],
    };
    Ok(Images { shape, dtype, first, is_big_endian }.in_container(Container::of(input))?.found(dtype))
}

/// Opens a `.vgi` file, or the file of values that has one beside it.
pub(super) fn open_described(named: &InputFile) -> Result<Found> {
    let is_description = has_ending(named.name(), &["vgi"]);
    let description =
        if is_description { named.name().to_owned() } else { named.name().with_extension("vgi") };
    if !description.is_file() {
        return Err(named.error(format_args!(
            "has no header, and no .vgi file beside it. Add its layout to the name, as in NAME.raw{EXAMPLE}"
        )));
    }
    let ini = Ini::read(&description)?;
    let section = ini.section("file1");
    let word =
        |key: &str| section.text(key)?.ok_or_else(|| section.error(key, "is missing. Restore that line"));
    if ini.section("file2").exists() || !word("FileFormat").unwrap_or("raw").eq_ignore_ascii_case("raw") {
        return Err(ini.file.error("describes other files than one of raw values. Give those themselves"));
    }
    let input = match is_description {
        true => InputFile::new(
            &description.with_file_name(word("Name")?.rsplit(['/', '\\']).next().unwrap_or_default()),
        ),
        false => named.clone(),
    };
    input.open()?;
    let sides: Option<Vec<u64>> =
        word("Size")?.split_whitespace().rev().map(|side| side.parse().ok()).collect();
    let shape = sides
        .filter(|sides| sides.len() == 3)
        .ok_or_else(|| section.error("Size", "must be three counts. Correct it"))?;
    let family = match &word("Datatype")?.to_lowercase()[..] {
        "float" => 'f',
        "unsigned integer" => 'u',
        "signed integer" => 'i',
        _ => '?',
    };
    let dtype = Dtype::of(family, section.count("BitsPerElement")? / 8).ok_or_else(|| {
        section.error(
            "Datatype",
            "and BitsPerElement name no real type that is known. Save the volume as floats",
        )
    })?;
    let first = section.number_or_zero("SkipHeader")? as u64;
    let paged = Images { shape, dtype, first, is_big_endian: false }.in_container(Container::of(&input))?;
    let settings = settings::beside(&input, &paged.shape);
    Ok(Found { linked: vec![ini.file.clone(), input], ..paged.found(dtype).with_settings(settings) })
}
