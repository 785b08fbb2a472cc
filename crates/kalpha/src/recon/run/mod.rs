//! Doing the work: one device's loop over slabs, and the sharing of tasks among devices.
//!
//! ```text
//! Workers > for each device, a DeviceRun:
//!     SlabSource (reads) > RowCorrector > SliceMaker (the method, and the steps on slices) > a SliceSink
//! ```

mod accumulator;
mod cutting;
mod device_run;
mod encoding;
mod job;
mod rows;
mod slices;
mod source;
mod times;
mod window;
mod workers;

pub(super) use self::accumulator::Accumulator;
pub(super) use self::cutting::Cutter;
pub(super) use self::device_run::DeviceRun;
pub(super) use self::encoding::Encoding;
pub(super) use self::job::{Job, JobHints};
pub(super) use self::rows::RowCorrector;
pub(super) use self::slices::SliceMaker;
pub(super) use self::source::SlabSource;
pub(super) use self::times::StageTimes;
pub(super) use self::workers::{SliceSink, TaskGroup, Workers};
