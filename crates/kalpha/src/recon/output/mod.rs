//! Where slices go: files, memory and the HTML report.

mod files;
mod finished;
mod html;
mod memory;
mod range;
mod stored;
mod views;

pub use self::files::missing_shards;
pub(super) use self::files::to_files;
pub(super) use self::html::HtmlReport;
pub(super) use self::memory::{corrected_views, to_array, to_vec};
pub(super) use self::range::make_and_drop;
pub(super) use self::stored::contents;
pub(super) use self::views::views_to_files;
pub(super) use crate::quantisation::{Clipping, Quantisation};
