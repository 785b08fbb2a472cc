//! Bare values, with a `.vgi` file beside them that describes them to VGStudio and to other viewers.

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::flat::Flat;
use super::{Contents, Store, check_file, disk};
use crate::dtype::with_aligned;
use crate::{Dtype, Error, InputFile, Result, read_text, with_dtype};

/// The line that shows a description to be kalpha's.
const MARK: &str = "text = Written by kalpha";

pub(super) struct Described {
    values: Flat,
    /// Where the description is until it is published.
    description: PathBuf,
    /// The name that the file of values will have.
    name: String,
    contents: Contents,
}

pub(super) fn beside(values: &Path) -> PathBuf {
    values.with_extension("vgi")
}

pub(super) fn is_own(description: &Path) -> bool {
    read_text(description, 1).is_ok_and(|text| text.contains(MARK))
}

/// Checks that the description of the file `values` can be written. One that another program wrote is never replaced.
pub(super) fn check(values: &Path, replace: bool, inputs: &[InputFile]) -> Result<()> {
    let description = beside(values);
    if description.symlink_metadata().is_ok() && !is_own(&description) {
        return Err(Error::output(
            &description,
            "is where the volume's description would go, but kalpha did not write it. Move it, or choose another name",
        ));
    }
    check_file(&description, replace, inputs)
}

impl Described {
    /// The output `path`, which is made in the folder `work`.
    pub fn new(work: &Path, path: &Path, contents: &Contents) -> Result<Self> {
        let refusal = |problem: &str| Error::Name(format!("{}: a .vgi file {problem}", path.display()));
        if ![Dtype::U8, Dtype::U16, Dtype::U32, Dtype::I8, Dtype::I16, Dtype::I32, Dtype::F32]
            .contains(&contents.dtype)
        {
            return Err(refusal(&format!("cannot describe {}. Write .npy or .h5", contents.dtype.name())));
        }
        let name =
            path.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains(char::is_control));
        Ok(Self {
            values: Flat { path: work.join("whole"), header: Vec::new() },
            description: work.join("description"),
            name: name
                .ok_or_else(|| refusal("needs a name that is one line of UTF-8. Choose another name"))?
                .to_owned(),
            contents: contents.clone(),
        })
    }

    /// The numbers of columns, rows and slices.
    fn sides(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.contents.shape.iter().rev().nth(axis).copied().unwrap_or(1))
    }

    /// The least and the greatest finite value, which a viewer maps to its grey levels.
    #[allow(clippy::unnecessary_cast)]
    fn range(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<[f64; 2]> {
        let dtype = self.contents.dtype;
        if dtype.family() == 'u' {
            return Ok([0.0, 256f64.powi(dtype.size() as i32) - 1.0]);
        }
        let image_bytes = self.contents.image_bytes();
        let joined = |one: [f64; 2], other: [f64; 2]| [one[0].min(other[0]), one[1].max(other[1])];
        let mut range = [f64::INFINITY, f64::NEG_INFINITY];
        for slice in 0..self.sides()[2] {
            if !goes_on() {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let of_slice = with_aligned(image_bytes, |bytes| {
                Ok(self.read(slice as u64 * image_bytes as u64, bytes).map(|()| {
                    with_dtype!(dtype, T => {
                        let values = bytemuck::cast_slice::<u8, T>(bytes).par_iter().map(|&value| value as f64);
                        values.filter(|value| value.is_finite()).map(|value| [value; 2]).reduce(|| range, joined)
                    })
                }))
            });
            range = of_slice.map_err(io::Error::other)??;
        }
        Ok(if range[0] < range[1] { range } else { [0.0, 1.0] })
    }

    fn text(&self, [least, most]: [f64; 2]) -> String {
        let [columns, rows, slices] = self.sides();
        let size = format!("{columns} {rows} {slices}");
        let bits = 8 * self.contents.dtype.size();
        let family = match self.contents.dtype.family() {
            'u' => "unsigned integer",
            'i' => "signed integer",
            _ => "float",
        };
        let range = format!("datarange = {} {}", least as f32, most as f32);
        let voxel = match self.contents.millimetres() {
            Some([z, y, x]) => format!("resolution = {x} {y} {z}\nunit = mm"),
            None => "resolution = 1 1 1".into(),
        };
        let last = self.sides().map(|side| (side - 1).to_string()).join(" ");
        let middle = self.sides().map(|side| (side as f64 / 2.0).to_string()).join(" ");
        let name = &self.name;
        let text = format!(
            "{{volume1}}\n\
             [representation]\nsize = {size}\ndatatype = {family}\n{range}\nbitsperelement = {bits}\n\
             [file1]\nRegionOfInterestStart = 0 0 0\nRegionOfInterestEnd = {last}\nSkipHeader = 0\nFileFormat = raw\n\
             Size = {size}\nName = {name}\nDatatype = {family}\n{range}\nBitsPerElement = {bits}\n\
             {{volumeprimitive1}}\n\
             [geometry]\nstatus = visible\nposition = 0 0 0\n{voxel}\nscale = 1 1 1\ncenter = {middle}\n\
             [volume]\nvolume = volume1\n\
             [description]\n{MARK}\n"
        );
        text.replace('\n', "\r\n")
    }
}

impl Store for Described {
    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.values.write(at, bytes)
    }

    fn read(&self, at: u64, out: &mut [u8]) -> io::Result<()> {
        self.values.read(at, out)
    }

    fn complete(&self, goes_on: &mut dyn FnMut() -> bool) -> io::Result<()> {
        disk::replace(&self.description, &[self.text(self.range(goes_on)?).as_bytes()])
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        self.values.publish(target)?;
        disk::give_name(&self.description, &beside(target))
    }
}
