//! The host's threads and vector instructions.

use fearless_simd::Level;
use kalpha_gpu::{Properties, VectorWidths};
use rayon::{ThreadPool, ThreadPoolBuilder};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::error::{Result, error};

const SETTING: &str = "KALPHA_SIMD";
const MOST_THREADS: usize = 4096;

pub(crate) struct Cpu {
    pub pool: ThreadPool,
    pub level: Level,
    pub level_name: &'static str,
}

pub(crate) fn thread_pool(threads: usize) -> Result<ThreadPool> {
    let built = ThreadPoolBuilder::new().num_threads(threads).build();
    built.map_err(|cause| error!(Device, "cannot start {threads} threads: {cause}. Set a lower --threads"))
}

impl Cpu {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let levels = Self::levels();
        let level = match std::env::var(SETTING).ok().filter(|name| !name.is_empty()) {
            None => levels[0],
            Some(name) => {
                *levels.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).ok_or_else(|| {
                    let names: Vec<_> = levels.iter().map(|(name, _)| *name).collect();
                    error!(
                        Device,
                        "{SETTING}={name} is not one of this processor's paths: {}",
                        names.join(", ")
                    )
                })?
            }
        };
        Self::with_level(threads, level)
    }

    pub fn with_level(threads: Option<usize>, (level_name, level): (&'static str, Level)) -> Result<Self> {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        if !(1..=MOST_THREADS).contains(&threads) {
            return Err(error!(Argument, "--threads must be from 1 to {MOST_THREADS}, not {threads}"));
        }
        Ok(Self { pool: thread_pool(threads)?, level, level_name })
    }

    /// The instruction sets that this processor has, the fastest first.
    pub fn levels() -> Vec<(&'static str, Level)> {
        let mut levels = Vec::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        {
            levels.extend(Level::new().as_avx512().map(|token| ("avx512", Level::Avx512(token))));
            levels.extend(Level::new().as_avx2().map(|token| ("avx2", Level::Avx2(token))));
        }
        levels.push(("portable", Level::baseline()));
        levels
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn properties(&self) -> Properties {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted);
        let bytes = match self.level_name {
            "avx512" => 64,
            "avx2" => 32,
            _ => 16,
        };
        let [char, short, int, long] = [bytes, bytes / 2, bytes / 4, bytes / 8];
        let mut properties = Properties::default();
        properties.name = system.cpus().first().map_or("CPU", |core| core.brand().trim()).to_owned();
        properties.vendor = system.cpus().first().map_or("", |core| core.vendor_id()).to_owned();
        properties.version = format!("{}, {}", std::env::consts::ARCH, self.level_name);
        (properties.address_bits, properties.little_endian) = (usize::BITS, cfg!(target_endian = "little"));
        (properties.compute_units, properties.warp_width) = (self.threads(), Some(int));
        properties.global_memory = Some(system.total_memory() as usize);
        properties.max_allocation = properties.global_memory;
        (properties.shares_host_memory, properties.double_support) = (true, true);
        properties.vector_widths =
            Some(VectorWidths { char, short, int, long, half: 0, float: int, double: long });
        properties.extensions = Self::levels().into_iter().map(|(name, _)| name.to_owned()).collect();
        properties
    }

    pub fn name(&self) -> String {
        format!(
            "{} thread{}, {}",
            self.threads(),
            if self.threads() == 1 { "" } else { "s" },
            self.level_name
        )
    }
}

/// Calls `function::<S, V>(simd, arguments...)` with the best instructions, where `V` is a vector that holds
/// one value of each slice of a batch of 4, 8 or 16. The function must be `#[inline(always)]`.
macro_rules! with_lanes {
    ($level:expr, $batch:expr, $function:ident($($argument:expr),*)) => {{
        use fearless_simd::{dispatch, f32x4, f32x8, f32x16};
        match $batch {
            4 => dispatch!($level, simd => $function::<_, f32x4<_>>(simd, $($argument),*)),
            8 => dispatch!($level, simd => $function::<_, f32x8<_>>(simd, $($argument),*)),
            _ => dispatch!($level, simd => $function::<_, f32x16<_>>(simd, $($argument),*)),
        }
    }};
}
pub(crate) use with_lanes;
