//! Where slices go: files, memory and the HTML report.

mod files;
mod finished;
mod html;
mod memory;
mod quantisation;
mod range;
mod stored;

pub use self::files::missing_shards;
pub(super) use self::files::to_files;
pub(super) use self::html::HtmlReport;
pub(super) use self::memory::{corrected_views, to_array, to_vec};
pub(super) use self::quantisation::{Clipping, Quantisation};
pub(super) use self::stored::contents;
