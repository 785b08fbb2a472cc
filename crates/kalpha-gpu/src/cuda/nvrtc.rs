//! Finds and drives NVIDIA's run-time compiler.
//!
//! It is bound by hand because it must be opened by its full path, and several may have to be tried.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::{Error, Result};

const PRELUDE: &str = include_str!("prelude.cu");
const OPTIONS: [&CStr; 3] = [c"--std=c++17", c"-w", c"--device-as-default-execution-space"];
const SETTING: &str = "KALPHA_NVRTC";
const FILE: &str = if cfg!(windows) { "nvrtc64_*_0.dll" } else { "libnvrtc.so.[0-9]*" };
const BUILTINS: &str = if cfg!(windows) { "nvrtc-builtins64_*.dll" } else { "libnvrtc-builtins.so.[0-9]*" };
const SYSTEM_NAMES: [&str; 3] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"]
};

type Job = *mut c_void;
type GetSize = unsafe extern "C" fn(Job, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Job, *mut u8) -> c_int;

/// A loaded NVRTC library.
pub struct Nvrtc {
    library: Library,
    _builtins: Option<Library>,
    version: (c_int, c_int),
    architectures: Vec<c_int>,
}

/// Folders of Python packages that no environment variable need lead to.
static PACKAGES: std::sync::OnceLock<Vec<PathBuf>> = std::sync::OnceLock::new();

impl Nvrtc {
    /// Has [`Nvrtc::find`] look among the Python packages in these folders too. Only the first call counts.
    pub fn look_in(folders: Vec<PathBuf>) {
        let _ = PACKAGES.set(folders);
    }

    /// Finds an NVRTC that makes code for `architecture` (90 is compute capability 9.0) which a driver
    /// for CUDA `driver_major` can load.
    pub fn find(driver_major: i32, architecture: i32) -> Result<Self> {
        let setting = env::var_os(SETTING).filter(|value| !value.is_empty()).map(PathBuf::from);
        let candidates: Box<dyn Iterator<Item = PathBuf>> = match &setting {
            Some(path) if path.is_dir() => Box::new(matching(path, FILE).into_iter()),
            Some(path) => Box::new(std::iter::once(path.clone())),
            None => Box::new(usual_places()),
        };
        let mut rejected = String::new();
        for path in candidates {
            let reason = match Self::load(&path) {
                Ok(found) if found.version.0 > driver_major => {
                    format!("is for CUDA {}, but the driver is for CUDA {driver_major}", found.version.0)
                }
                Ok(found) if found.target(architecture).is_none() => {
                    format!("does not support compute capability {}.{}", architecture / 10, architecture % 10)
                }
                Ok(found) => return Ok(found),
                Err(_) if setting.is_none() && !path.is_absolute() => continue,
                Err(error) => format!("cannot be loaded: {error}"),
            };
            rejected += &format!(" {} {reason}.", path.display());
        }
        let wheel = if driver_major >= 13 && architecture >= 75 { "" } else { "-cu12" };
        let place = setting.map_or(String::new(), |path| format!(" at {SETTING}={}", path.display()));
        Err(Error::Unavailable(format!(
            "no usable NVRTC, the CUDA run-time compiler, was found{place}.{rejected} Run \
             `pip install nvidia-cuda-nvrtc{wheel}`, or set {SETTING} to the library or its folder"
        )))
    }

    fn load(path: &Path) -> Result<Self> {
        // NVRTC opens its built-ins by bare name, which fails outside the library path unless they are loaded.
        let beside = path.parent().filter(|_| path.is_absolute()).map(|folder| matching(folder, BUILTINS));
        // SAFETY: NVIDIA's libraries have no initialisers with preconditions.
        let open = |path: &Path| unsafe { Library::new(path) };
        let builtins = beside.and_then(|paths| open(paths.first()?).ok());
        let library = open(path).map_err(|error| {
            Error::Unavailable(
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string),
            )
        })?;
        let mut this = Self { library, _builtins: builtins, version: (0, 0), architectures: Vec::new() };
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let mut major = 0;
        let mut minor = 0;
        let mut count = 0;
        // SAFETY: the types are those of nvrtc.h, and the list has the length that the library gave.
        let architectures = unsafe {
            this.call("nvrtcVersion", |f: Version| f(&mut major, &mut minor))?;
            this.call("nvrtcGetNumSupportedArchs", |f: Query| f(&mut count))?;
            let mut list = vec![0; count.max(0) as usize];
            this.call("nvrtcGetSupportedArchs", |f: Query| f(list.as_mut_ptr()))?;
            list
        };
        (this.version, this.architectures) = ((major, minor), architectures);
        Ok(this)
    }

    /// Machine code where this compiler has any that the card runs, and else PTX for the driver to finish.
    fn target(&self, architecture: i32) -> Option<String> {
        target_among(&self.architectures, architecture)
    }

    pub(crate) fn identity(&self) -> String {
        format!("NVRTC {:?} {OPTIONS:?} {PRELUDE}", self.version)
    }

    /// Compiles a kernel's source, without prelude, for `architecture`. This needs no GPU.
    pub fn compile(&self, source: &str, architecture: i32) -> Result<Vec<u8>> {
        type Create = unsafe extern "C" fn(
            *mut Job,
            *const c_char,
            *const c_char,
            c_int,
            *const c_void,
            *const c_void,
        ) -> c_int;
        type Compile = unsafe extern "C" fn(Job, c_int, *const *const c_char) -> c_int;
        type Destroy = unsafe extern "C" fn(*mut Job) -> c_int;

        let target = self.target(architecture).ok_or_else(|| {
            Error::Unavailable(format!(
                "NVRTC {:?} does not support architecture {architecture}",
                self.version
            ))
        })?;
        let text =
            |text: String| CString::new(text).map_err(|_| Error::Misuse("a kernel holds a NUL byte".into()));
        let unfused = source.contains(crate::EXACT_ARITHMETIC).then_some(c"--fmad=false");
        let source = text(format!("{PRELUDE}{}", with_long_qualifiers(source)))?;
        let target_option = text(format!("-arch={target}"))?;
        let options: Vec<_> = OPTIONS
            .iter()
            .chain(&unfused)
            .map(|option| option.as_ptr())
            .chain([target_option.as_ptr()])
            .collect();
        let mut job = null_mut();
        // SAFETY: the types are those of nvrtc.h, the strings outlive the calls, and the job is destroyed last.
        unsafe {
            self.call("nvrtcCreateProgram", |f: Create| {
                f(&mut job, source.as_ptr(), c"kernel".as_ptr(), 0, null(), null())
            })?;
            let compiled = self
                .call("nvrtcCompileProgram", |f: Compile| f(job, options.len() as c_int, options.as_ptr()));
            let binary = match compiled {
                Ok(()) if target.starts_with("sm") => self.fetch(job, "nvrtcGetCUBINSize", "nvrtcGetCUBIN"),
                Ok(()) => self.fetch(job, "nvrtcGetPTXSize", "nvrtcGetPTX"),
                Err(error) => {
                    self.fetch(job, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog").and_then(|log| {
                        let log = String::from_utf8_lossy(&log);
                        Err(Error::Build { log: format!("{}{error}", log.trim_end_matches('\0')) })
                    })
                }
            };
            self.call("nvrtcDestroyProgram", |f: Destroy| f(&mut job))?;
            binary
        }
    }

    unsafe fn fetch(&self, job: Job, get_size: &'static str, get_bytes: &'static str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller gives a live job and a matching pair of functions.
        unsafe {
            self.call(get_size, |f: GetSize| f(job, &mut size))?;
            let mut bytes = vec![0; size];
            self.call(get_bytes, |f: GetBytes| f(job, bytes.as_mut_ptr()))?;
            Ok(bytes)
        }
    }

    /// # Safety
    /// `F` must be the type of the function `operation`.
    unsafe fn call<F: Copy>(&self, operation: &'static str, call: impl FnOnce(F) -> c_int) -> Result<()> {
        type Describe = unsafe extern "C" fn(c_int) -> *const c_char;
        let absent =
            |_| Error::Unavailable(format!("it lacks {operation}, and so is not NVRTC 11.2 or later"));
        // SAFETY: the caller vouches for `F`; the description is a static string for every status.
        unsafe {
            let status = call(*self.library.get::<F>(operation).map_err(absent)?);
            if status == 0 {
                return Ok(());
            }
            let describe = self.library.get::<Describe>("nvrtcGetErrorString").map_err(absent)?;
            Err(Error::Driver {
                operation,
                status: CStr::from_ptr(describe(status)).to_string_lossy().into(),
            })
        }
    }
}

/// OpenCL's `global` and its like cannot be macros, since CUDA's own qualifiers expand to those words.
fn with_long_qualifiers(source: &str) -> String {
    let is_boundary = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let is_short = |word: &str| {
        ["kernel", "global", "local", "constant", "private"].contains(&word.trim_end_matches(is_boundary))
    };
    // After a dot, such a word belongs to inline assembly.
    let words = || source.split_inclusive(is_boundary);
    let prefix = |word, before: &str| if is_short(word) && !before.ends_with('.') { "__" } else { "" };
    words()
        .zip([""].into_iter().chain(words()))
        .flat_map(|(word, before)| [prefix(word, before), word])
        .collect()
}

/// The library path, then toolkits, then the wheels of every Python in reach. Searched only as far as needed.
fn usual_places() -> impl Iterator<Item = PathBuf> {
    let variables = |names: &'static [&str]| names.iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = variables(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
        .flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)))
        .flat_map(|folder| matching(&folder, FILE));
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let pythons = variables(&["VIRTUAL_ENV", "CONDA_PREFIX"])
        .chain(env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.to_owned())))
        .chain(on_path.into_iter().filter_map(|folder| Some(folder.parent()?.to_owned())))
        .chain(dirs::home_dir().map(|home| home.join(".local")));
    let wheels = pythons.flat_map(|prefix| {
        let packages = if cfg!(windows) { "Lib/site-packages" } else { "lib/python3*/*-packages" };
        matching(&prefix, &format!("{packages}/nvidia/cu*/*/{FILE}"))
    });
    let installed = PACKAGES
        .get()
        .into_iter()
        .flatten()
        .flat_map(|folder| matching(folder, &format!("nvidia/cu*/*/{FILE}")));
    SYSTEM_NAMES.map(PathBuf::from).into_iter().chain(installed).chain(toolkits).chain(wheels)
}

/// The files under `folder` that match `pattern`, the highest version first.
fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut paths: Vec<_> = glob::glob(&pattern).into_iter().flatten().flatten().collect();
    paths.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
    paths.into_iter().filter_map(|path| std::path::absolute(path).ok()).collect()
}

/// Machine code for these architectures, which are those of Tegra chips, runs on no other.
const TEGRA: [i32; 6] = [53, 62, 72, 87, 101, 110];

/// The target for a card of `architecture`, among those that a compiler has `known`.
fn target_among(known: &[i32], architecture: i32) -> Option<String> {
    let suits = |&own: &i32| own == architecture || own < architecture && !TEGRA.contains(&own);
    let nearest = known.iter().copied().filter(suits).max()?;
    // Nor does the machine code of a desktop card run on a Tegra.
    let runs = nearest == architecture || nearest / 10 == architecture / 10 && !TEGRA.contains(&architecture);
    Some(format!("{}_{nearest}", if runs { "sm" } else { "compute" }))
}

#[cfg(test)]
mod tests {
    use super::target_among;

    #[test]
    fn tegras_machine_code_is_for_tegras_alone() {
        for (known, card, expected) in [
            (&[75, 80, 86, 87][..], 89, "sm_86"),
            (&[90, 100, 101, 120], 103, "sm_100"),
            (&[75, 80, 86, 87], 87, "sm_87"),
            (&[75, 80, 86], 87, "compute_86"),
            (&[75, 80, 86, 87], 90, "compute_86"),
        ] {
            assert_eq!(target_among(known, card).as_deref(), Some(expected));
        }
        assert_eq!(target_among(&[75], 70), None);
    }
}
