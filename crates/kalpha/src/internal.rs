//! What only the command and the Python package need. Nothing here is stable.

use std::path::PathBuf;

pub use kalpha_io::{
    expand_glob, follow_links, has_ending, is_frame_name, is_glob, read_text, replace_in_path, split_name,
    start_threads, write_data_exchange,
};

pub use crate::checks::{Change, Policy};
pub use crate::device::{all_devices, cards};
pub use crate::recon::{
    Prepared, Previewer, RawFrames, Sweep, Trial, find_center_ahead, missing_shards, parameters,
};
pub use crate::scan::{Found, FrameSet, Survey};
pub use crate::sections::{BinnedCopy, Image, PlaneRequest};
pub use crate::units::degrees;
pub use crate::volume_file::VolumeFile;

/// Python's `sys.path`, where a wheel may have brought NVRTC.
pub fn look_for_nvrtc_in(folders: Vec<PathBuf>) {
    kalpha_gpu::Nvrtc::look_in(folders);
}
