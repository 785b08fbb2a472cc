//! What only the command and the Python package need. Nothing here is stable.

use std::path::PathBuf;

pub use kalpha_io::scan::{entries_of, is_named_as_part, parts_of_stack, stamp_of};
pub use kalpha_io::{
    Destination, Stamp, TIME, expand_glob, follow_links, has_ending, is_frame_name, is_glob, read_text,
    replace_in_path, split_name, start_threads, write_data_exchange,
};

pub use crate::device::{all_devices, cards};
pub use crate::finding::{Change, Policy};
pub use crate::locking::locked;
pub use crate::recon::{
    EarlyChecks, Prepared, Previewer, RawFrames, Sweep, Trial, find_center_ahead, missing_shards, parameters,
};
pub use crate::scan::{Found, FrameSet, GivenAxis, Survey, is_being_written, needs_given_angles};
pub use crate::sections::{BinnedCopy, Image, PlaneRequest};
pub use crate::units::degrees;
pub use crate::volume_file::VolumeFile;

/// Python's `sys.path`, where a wheel may have brought NVRTC.
pub fn look_for_nvrtc_in(folders: Vec<PathBuf>) {
    kalpha_gpu::Nvrtc::look_in(folders);
}
