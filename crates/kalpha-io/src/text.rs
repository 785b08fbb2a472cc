//! Turning bytes into text.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result, has_ending};

/// Decodes UTF-8, or the encoding that a byte order mark names. Bytes that are not valid become U+FFFD.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Reads a whole text file, which is unpacked if its name ends in `.gz`. One of more than `most_mebibytes` is refused.
pub fn read_text(path: &Path, most_mebibytes: u64) -> Result<String> {
    let most_bytes = most_mebibytes << 20;
    let mut bytes = Vec::new();
    let failed = |cause| Error::reading(path, &cause);
    let file = File::open(path).map_err(failed)?;
    let reader: Box<dyn Read> = if has_ending(path, &["gz"]) {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    reader.take(most_bytes + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > most_bytes {
        let problem = format!("is over the {most_mebibytes} MiB that such a file may have. Check the path");
        return Err(Error::input(path, problem));
    }
    Ok(decode_text(&bytes).into_owned())
}

/// The start of a text, made short and printable for a message.
pub(crate) fn excerpt(text: &str) -> String {
    let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
    text.chars().take(60).map(printable).collect()
}
