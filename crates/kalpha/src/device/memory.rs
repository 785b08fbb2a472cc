//! How much memory work needs, and how much the host has.

use std::fs;
use std::iter::Sum;
use std::ops::Add;
use std::path::Path;

/// The memory that some buffers take. Sizes are floats so that absurd ones are refused, and do not overflow.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Footprint {
    /// Bytes on the device, which may be the CPU.
    pub device: f64,
    /// Bytes on the host besides.
    pub host: f64,
    /// Bytes in the largest buffer on the device.
    pub largest: f64,
}

impl Footprint {
    /// One buffer whose size in bytes is the product of `factors`.
    pub fn on_device(factors: &[usize]) -> Self {
        let bytes = Self::on_host(factors).host;
        Self { device: bytes, host: 0.0, largest: bytes }
    }

    pub fn on_host(factors: &[usize]) -> Self {
        Self { host: factors.iter().map(|&factor| factor as f64).product(), ..Self::default() }
    }

    /// Of two that are not needed at once.
    pub fn max(self, other: Self) -> Self {
        Self {
            device: self.device.max(other.device),
            host: self.host.max(other.host),
            largest: self.largest.max(other.largest),
        }
    }

    /// The same with all of it on the host.
    pub fn parked(self) -> Self {
        Self { host: self.host + self.device, ..Self::default() }
    }

    pub fn times(self, count: usize) -> Self {
        Self { device: self.device * count as f64, host: self.host * count as f64, ..self }
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            device: self.device + other.device,
            host: self.host + other.host,
            largest: self.largest.max(other.largest),
        }
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Bytes that this process can take without swapping or passing a cgroup's limit. Known only on Linux.
pub(crate) fn available_host_memory() -> Option<u64> {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<u64> {
    let free = field(&root.join("proc/meminfo"), "MemAvailable:")? * 1024;
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let rooms = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        // Files on a RAM disk count as `shmem`, and cannot be dropped as other cached files can. Beyond `memory.high`, a
        // process is slowed to a crawl.
        let (mount, limits, uses): (_, &[&str], _) = match controllers {
            "" => ("sys/fs/cgroup", &["memory.max", "memory.high"], ["anon", "shmem"]),
            "memory" => ("sys/fs/cgroup/memory", &["memory.limit_in_bytes"], ["total_rss", "total_shmem"]),
            _ => return None,
        };
        // A batch system sets its limit on a group above the process's own.
        let rooms = Path::new(group).ancestors().filter_map(|group| {
            let folder = root.join(mount).join(group);
            let limit_in =
                |name: &&str| fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
            let used: u64 = uses.iter().filter_map(|name| field(&folder.join("memory.stat"), name)).sum();
            Some(limits.iter().filter_map(limit_in).min()?.saturating_sub(used))
        });
        rooms.min()
    });
    Some(rooms.fold(free, u64::min))
}

/// The number after `name` in a file of such pairs.
fn field(path: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    text.split_whitespace().skip_while(|&word| word != name).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   50 kB\n")].iter().chain(files)
        {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available_under(root.path())
    }

    #[test]
    fn the_tightest_limit_above_the_process_holds() {
        assert_eq!(available_with(&[]), Some(50 * 1024));
        let version_2 = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "9000\n"),
            ("sys/fs/cgroup/job/memory.stat", "file 5000\nanon 1000\n"),
        ];
        assert_eq!(available_with(&version_2), Some(8000));
        let with_ram_disk = [
            ("proc/self/cgroup", "0::/job\n"),
            ("sys/fs/cgroup/job/memory.max", "9000\n"),
            ("sys/fs/cgroup/job/memory.high", "7000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 5000\nshmem 2000\nshmem_thp 1\n"),
        ];
        assert_eq!(available_with(&with_ram_disk), Some(4000));
        let version_1 = [
            ("proc/self/cgroup", "3:cpu:/x\n2:memory:/gone\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000"),
        ];
        assert_eq!(available_with(&version_1), Some(7000));
    }
}
