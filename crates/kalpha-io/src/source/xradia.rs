//! The files of Zeiss's Xradia microscopes: .txrm, .txm and .xrm. Each is a Microsoft compound file, with a stream for each
//! image and for each setting.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cfb::CompoundFile;

use super::Found;
use super::plain::{Paged, Pictures};
use crate::{Dtype, Error, InputFile, Result};

pub(crate) const MAGIC: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const IMAGES_IN_STORAGE: usize = 100;
const MOST_COUNT: u32 = 1 << 20;
/// The number that a file has for each type of pixel.
const TYPES: [(u32, Dtype); 3] = [(3, Dtype::U8), (5, Dtype::U16), (10, Dtype::F32)];

/// An open file. Its clones share it, since opening reads the table of all its sectors.
#[derive(Clone)]
pub(crate) struct Xradia {
    pub input: InputFile,
    compound: Arc<Mutex<CompoundFile<File>>>,
}

/// Some images of one file.
#[derive(Clone)]
pub(crate) struct Stack {
    pub file: Xradia,
    /// The storage that holds them, unless they are the file's main images.
    pub storage: Option<&'static str>,
    streams: Vec<String>,
    /// The stream that has the number of their type.
    type_stream: String,
}

impl Xradia {
    pub fn open(input: &InputFile) -> Result<Self> {
        let compound = CompoundFile::open(input.open()?).map_err(|cause| {
            input.error(format_args!(
                "its table of streams is cut short or damaged ({cause}). Copy the file again"
            ))
        })?;
        Ok(Self { input: input.clone(), compound: Arc::new(Mutex::new(compound)) })
    }

    fn compound(&self) -> MutexGuard<'_, CompoundFile<File>> {
        self.compound.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes of a stream, if the file has it. Names match in any case.
    fn length_of(&self, stream: &str) -> Option<u64> {
        self.compound().entry(stream).ok().filter(|entry| entry.is_stream()).map(|entry| entry.len())
    }

    pub fn has(&self, stream: &str) -> bool {
        self.length_of(stream).is_some_and(|length| length > 0)
    }

    pub fn error(&self, stream: &str, problem: impl std::fmt::Display) -> Error {
        self.input.error(format_args!("its stream {stream} {problem}"))
    }

    fn check_length(&self, stream: &str, needed: u64) -> Result<()> {
        match self.length_of(stream) {
            Some(length) if (needed..=self.input.bytes()).contains(&length) => Ok(()),
            Some(length) => Err(self.error(
                stream,
                format_args!("has {length} bytes, and needs {needed}. The file is damaged: copy it again"),
            )),
            None => {
                Err(self
                    .error(stream, "is missing. The file is incomplete, or is not from an Xradia microscope"))
            }
        }
    }

    fn read(&self, stream: &str, start: u64, out: &mut [u8]) -> Result<()> {
        let mut read = || -> io::Result<()> {
            let mut compound = self.compound();
            let mut stream = compound.open_stream(stream)?;
            stream.seek(SeekFrom::Start(start)).and_then(|_| stream.read_exact(out))
        };
        let outcome = read();
        self.input.check_unchanged()?;
        outcome.map_err(|cause| {
            self.error(stream, format_args!("is cut short or damaged ({cause}). Copy the file again"))
        })
    }

    /// The first `count` values of a stream of floats, which must be finite.
    pub fn floats(&self, stream: &str, count: usize) -> Result<Vec<f64>> {
        self.check_length(stream, 4 * count as u64)?;
        let mut values = vec![[0; 4]; count];
        self.read(stream, 0, values.as_flattened_mut())?;
        let values: Vec<_> = values.into_iter().map(|bytes| f64::from(f32::from_le_bytes(bytes))).collect();
        match values.iter().position(|value| !value.is_finite()) {
            Some(place) => Err(self.error(
                stream,
                format_args!("has no number at place {place}. The file is damaged: copy it again"),
            )),
            None => Ok(values),
        }
    }

    pub fn integer(&self, stream: &str) -> Result<u32> {
        let mut bytes = [0; 4];
        self.check_length(stream, 4)?;
        self.read(stream, 0, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    /// The integer of a stream, or 0 if the file lacks that.
    pub fn integer_or_zero(&self, stream: &str) -> Result<u32> {
        if self.has(stream) { self.integer(stream) } else { Ok(0) }
    }

    fn count(&self, stream: &str) -> Result<usize> {
        match self.integer(stream)? {
            count @ 1..=MOST_COUNT => Ok(count as usize),
            count => Err(self.error(
                stream,
                format_args!("is {count}, but must be from 1 to 2^20. The file is damaged: copy it again"),
            )),
        }
    }

    /// The views of a scan, or the slices of a volume. A scan that was aborted has only those that were taken.
    pub fn images(&self) -> Result<Stack> {
        let planned = self.count("ImageInfo/NoOfImages")?;
        let count = self.count("ImageInfo/ImagesTaken").map_or(planned, |taken| taken.min(planned));
        let stream = |number: usize| format!("ImageData{}/Image{number}", number.div_ceil(IMAGES_IN_STORAGE));
        Ok(Stack {
            file: self.clone(),
            storage: None,
            streams: (1..=count).map(stream).collect(),
            type_stream: "ImageInfo/DataType".into(),
        })
    }

    /// The flats: those that were taken through the scan, or else the only one.
    pub fn references(&self) -> Option<Stack> {
        let numbered = (1..).map(|number| format!("MultiReferenceData/Image{number}"));
        let several: Vec<_> = numbered.take_while(|stream| self.has(stream)).collect();
        let (storage, streams) = match several.is_empty() {
            true => ("ReferenceData", vec!["ReferenceData/Image".to_owned()]),
            false => ("MultiReferenceData", several),
        };
        let type_streams = [storage, &format!("{storage}/ImageInfo"), "ReferenceData"]
            .map(|place| format!("{place}/DataType"));
        let type_stream =
            type_streams.iter().find(|stream| self.has(stream)).unwrap_or(&type_streams[0]).clone();
        self.has(&streams[0]).then(|| Stack {
            file: self.clone(),
            storage: Some(storage),
            streams,
            type_stream,
        })
    }
}

impl Stack {
    pub fn count(&self) -> usize {
        self.streams.len()
    }

    /// The rows and the columns of an image.
    pub fn size(&self) -> Result<[usize; 2]> {
        Ok([self.file.count("ImageInfo/ImageHeight")?, self.file.count("ImageInfo/ImageWidth")?])
    }

    pub(super) fn open(&self) -> Result<Found> {
        let [rows, columns] = self.size()?;
        let number = self.file.integer(&self.type_stream)?;
        let &(_, dtype) = TYPES.iter().find(|(known, _)| *known == number).ok_or_else(|| {
            self.file.error(
                &self.type_stream,
                format_args!(
                    "is {number}, and only the types 3, 5 and 10 are read. Export the images as TIFF"
                ),
            )
        })?;
        let image_bytes = (rows * columns * dtype.size()) as u64;
        self.streams.iter().try_for_each(|stream| self.file.check_length(stream, image_bytes))?;
        let shape = vec![self.count(), rows, columns];
        let found = Paged { pictures: Box::new(self.clone()), shape, is_offset: false }.found(dtype);
        Ok(Found { dataset: self.storage.map(String::from), ..found })
    }
}

impl Pictures for Stack {
    fn read(&self, page: usize, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.file.read(&self.streams[page], (out.len() / rows.len() * rows.start) as u64, out)
    }
}
