//! The flags that say how long to wait for the writer of a scan.

use std::time::Duration;

use clap::Args;
use kalpha::FollowOptions;
use kalpha::internal::parameters::quantities;

#[derive(Args, Clone, Copy)]
pub struct Patience {
    /// Take a scan as whole only when its files have not changed for this many seconds [default: 0 where its number of views is known, and else 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = HEADING)]
    pub settle: Option<Duration>,
    /// Take a scan that is not whole as stalled when its files have not changed for this many seconds [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = HEADING)]
    pub timeout: Option<Duration>,
}

pub const HEADING: &str = "Scans that are still being written";

impl Patience {
    pub fn options(self) -> FollowOptions {
        let options = self.settle.into_iter().fold(FollowOptions::default(), FollowOptions::settle);
        self.timeout.into_iter().fold(options, FollowOptions::timeout)
    }
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = quantities::quantity(&[("s", 1.0), ("min", 60.0), ("h", 3600.0)])(text)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| "give a time of 0 or more, such as 30 or 5min".into())
}
