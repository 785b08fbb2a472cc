//! What the page asks for, and the form of the replies. `page/api.js` is the other side.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kalpha::internal::{Image, parameters};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::settings::Settings;

/// What is looked at.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Subject {
    pub inputs: Vec<PathBuf>,
    pub is_volume: bool,
    /// The word of each option that is given. That of a switch is empty, and those of a repeated option are parted by spaces.
    pub settings: BTreeMap<String, String>,
    /// The number of the volume, in a time series.
    #[serde(default)]
    pub time: usize,
}

impl Subject {
    pub fn new(inputs: &[PathBuf], is_volume: bool, settings: &Settings) -> Result<Self> {
        let not_unicode = |name: &std::ffi::OsStr| {
            Failure::at(name.as_ref())("is not Unicode, so a page cannot hold it. Rename it")
        };
        let mut words = BTreeMap::<String, Vec<&str>>::new();
        for (parameter, word) in settings.words() {
            words
                .entry(parameter.key.into())
                .or_default()
                .push(word.to_str().ok_or_else(|| not_unicode(word))?);
        }
        if let Some(input) = inputs.iter().find(|input| input.to_str().is_none()) {
            return Err(not_unicode(input.as_os_str()));
        }
        let settings = words.into_iter().map(|(key, words)| (key, words.join(" "))).collect();
        Ok(Self { inputs: inputs.to_vec(), is_volume, settings, time: 0 })
    }

    /// The settings in the order of the table of options.
    pub fn parsed_settings(&self) -> Result<Settings> {
        if let Some(key) = self.settings.keys().find(|key| parameters::find(key).is_none()) {
            return Err(Failure::usage(format!("--{key} is no option of kalpha recon")));
        }
        let mut settings = Settings::default();
        for parameter in parameters::all() {
            let Some(text) = self.settings.get(parameter.key) else { continue };
            let words = if parameter.syntax.repeats {
                text.split_whitespace().collect()
            } else {
                vec![text.as_str()]
            };
            words.into_iter().for_each(|word| settings.add(parameter, word.as_ref()));
        }
        Ok(settings)
    }

    /// The inputs, and every file or folder that a setting names.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let settings = self.parsed_settings()?;
        let named = settings.words().filter(|(parameter, word)| {
            // A number is a file's name where such a file exists.
            let is_numbered_file = parameter.syntax.takes_files() && std::path::Path::new(word).exists();
            is_numbered_file || parameter.syntax.names_file(&word.to_string_lossy())
        });
        Ok(self.inputs.iter().cloned().chain(named.map(|(_, word)| word.into())).collect())
    }
}

#[derive(Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// The controls, and what the command line has given.
    Start,
    List {
        folder: PathBuf,
    },
    /// Simulates a scan, and gives its name.
    Demo,
    /// The command line that makes the whole volume.
    Command {
        subject: Subject,
        output: PathBuf,
    },
    SaveSettings {
        subject: Subject,
        output: PathBuf,
        path: PathBuf,
        force: bool,
    },
    StartJob {
        subject: Subject,
        output: PathBuf,
        force: bool,
    },
    CancelJob,
    /// The progress of the work in hand, and the state of the job.
    Status,
    /// How far a scan has come that is still being written. Later pictures show it as far as that.
    Arrival {
        subject: Subject,
    },
    /// Work on the data. It cancels any older work.
    Look {
        subject: Subject,
        target: Target,
    },
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    /// Whether the input is a volume, and the numbers of its frames if it is not.
    Contents,
    /// The plane through a `place`, or else through the middle. With `most_side`, a binned plane will do.
    Plane {
        axis: usize,
        place: Option<[usize; 3]>,
        most_side: Option<usize>,
    },
    BinnedVolume {
        place: [usize; 2],
    },
    Frame {
        set: String,
        number: usize,
        is_corrected: bool,
    },
    Sinogram {
        row: usize,
        is_corrected: bool,
    },
    Findings,
}

/// Some JSON, and the values of an array that it describes.
pub struct Reply {
    pub header: Value,
    pub values: Values,
}

pub enum Values {
    None,
    Floats(Vec<f32>),
    Bytes(Vec<u8>),
}

impl AsRef<[u8]> for Values {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::None => &[],
            Self::Floats(values) => bytemuck::cast_slice(values),
            Self::Bytes(values) => values,
        }
    }
}

impl From<Value> for Reply {
    fn from(header: Value) -> Self {
        Self { header, values: Values::None }
    }
}

impl Reply {
    pub fn of_image(Image { shape, bin, values }: Image, mut header: Value) -> Self {
        header["image"] = json!({ "shape": shape, "bin": bin });
        Self { header, values: Values::Floats(values) }
    }

    /// The bytes that come before the values: the length of the JSON in four bytes, and the JSON padded to a multiple of four.
    pub fn lead(&self) -> Vec<u8> {
        let mut text = self.header.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        [&(text.len() as u32).to_le_bytes()[..], &text].concat()
    }
}
