use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use kalpha::{Device, DeviceId, Simulation};
use rust_hdf5::{H5File, VarLenUnicode};
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_kalpha");

/// Says that a test lacks something, past the capture of its output. In CI that is a failure.
pub fn skipped(reason: impl std::fmt::Display) {
    assert!(std::env::var_os("CI").is_none(), "CI must not skip a test: {reason}");
    let _ = writeln!(std::io::stderr(), "SKIPPED: {reason}");
}

/// The CPU, then CUDA and OpenCL as far as this machine has them.
pub fn devices() -> &'static [&'static str] {
    static FOUND: OnceLock<Vec<&str>> = OnceLock::new();
    FOUND.get_or_init(|| {
        let cuda = Device::open(DeviceId::Cuda(0))
            .inspect_err(|error| _ = writeln!(std::io::stderr(), "SKIPPED: {error}"));
        let opencl = Device::open(DeviceId::AnyOpenCl).inspect_err(|error| skipped(error));
        [Some("cpu"), cuda.ok().map(|_| "cuda"), opencl.ok().map(|_| "opencl")]
            .into_iter()
            .flatten()
            .collect()
    })
}

pub fn test_data(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("KALPHA_TEST_DATA").map(|folder| Path::new(&folder).join(name));
    if path.is_none() {
        skipped(format_args!("KALPHA_TEST_DATA is not set, so there is no {name}"));
    }
    path.map(|path| std::path::absolute(path).unwrap())
}

/// A temporary folder in which commands run.
pub struct Place(tempfile::TempDir);

pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Place {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The device is the CPU unless the arguments say otherwise.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("KALPHA_DEVICE", "cpu");
        command
    }

    /// Single quotes keep words together.
    pub fn run<'a>(&self, arguments: &'a str) -> Ended {
        let words = |(number, part): (usize, &'a str)| {
            if number % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
        };
        Ended::of(self.command(PROGRAM).args(arguments.split('\'').enumerate().flat_map(words)))
    }

    pub fn succeed(&self, arguments: &str) -> Value {
        let ended = self.run(&format!("{arguments} --json"));
        assert_eq!(ended.status, Some(0), "{arguments}: {}", ended.stderr);
        serde_json::from_str(&ended.stdout).unwrap()
    }

    /// The command must fail with `status`, say `expected`, and leave no new file.
    pub fn fail(&self, arguments: &str, status: i32, expected: &str) -> String {
        let before = self.names("");
        let ended = self.run(arguments);
        assert!(ended.stderr.contains(expected), "{arguments}: expected `{expected}` in: {}", ended.stderr);
        assert_eq!(ended.status, Some(status), "{arguments}: {}", ended.stderr);
        assert_eq!(self.names(""), before, "{arguments}");
        ended.stderr
    }

    /// Sends a signal to a command once the file `started` exists, and gives its exit status.
    #[cfg(unix)]
    pub fn interrupt(&self, arguments: &str, started: &str, signal: &str) -> Option<i32> {
        let mut running = self
            .command(PROGRAM)
            .args(arguments.split(' '))
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        while !self.path(started).exists() {
            assert!(running.try_wait().unwrap().is_none());
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        let kill = format!("kill -{signal} {}", running.id());
        assert!(self.command("sh").args(["-c", &kill]).status().unwrap().success());
        running.wait().unwrap().code()
    }

    /// Reconstructs `scan.h5`, which is a [`ScanFile`].
    pub fn recon(&self, flags: &str) -> (Vec<f32>, Value) {
        let summary = self.succeed(&format!("recon scan.h5 --center {CENTER} -o volume.npy --force {flags}"));
        (read_npy(&self.path("volume.npy")), summary)
    }
}

pub fn read_npy(path: &Path) -> Vec<f32> {
    let bytes = std::fs::read(path).unwrap();
    let header = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    assert!(String::from_utf8_lossy(&bytes[..header]).contains("'descr': '<f4', 'fortran_order': False"));
    bytemuck::pod_collect_to_vec(&bytes[header..])
}

/// The L2 distance, relative to `expected`.
pub fn distance(values: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(values.len(), expected.len());
    let errors = values.iter().zip(expected).map(|(value, expected)| f64::from(value - expected).powi(2));
    (errors.sum::<f64>() / expected.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>()).sqrt()
}

pub const VIEWS: usize = 100;
pub const COLUMNS: usize = 64;
pub const CENTER: f64 = 32.25;
pub const DARK: f32 = 100.0;

pub struct Stack {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// A Data Exchange file without noise, which a test can spoil before it is written.
pub struct ScanFile {
    pub data: Stack,
    pub flats: Option<Stack>,
    pub darks: Option<Stack>,
    pub angles: Option<Vec<f32>>,
    pub unit: Option<&'static str>,
    pub axes: &'static str,
}

impl ScanFile {
    pub fn new(rows: usize) -> Self {
        let integrals =
            Simulation::new([VIEWS, rows, COLUMNS]).unwrap().center(CENTER).line_integrals().unwrap();
        let counts = integrals.iter().map(|integral| DARK + 5000.0 * (-integral).exp()).collect();
        let even =
            |value| Some(Stack { shape: vec![2, rows, COLUMNS], values: vec![value; 2 * rows * COLUMNS] });
        Self {
            data: Stack { shape: vec![VIEWS, rows, COLUMNS], values: counts },
            flats: even(DARK + 5000.0),
            darks: even(DARK),
            angles: Some((0..VIEWS).map(|view| view as f32 * 180.0 / VIEWS as f32).collect()),
            unit: Some("degrees"),
            axes: "theta:y:x",
        }
    }

    pub fn changed(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Writes it as `scan.h5` in a new place.
    pub fn place(&self) -> Place {
        let place = Place::new();
        let file = H5File::options().no_locking().create(place.path("scan.h5")).unwrap();
        let exchange = file.create_group("exchange").unwrap();
        let write = |name: &str, shape: &[usize], values: &[f32], attribute: Option<(&str, &str)>| {
            let shape: Vec<_> = shape.iter().map(|&length| length as u64).collect();
            let dataset = exchange.new_dataset::<f32>().shape(shape).create(name).unwrap();
            dataset.write_raw(values).unwrap();
            if let Some((name, text)) = attribute {
                dataset
                    .new_attr::<VarLenUnicode>()
                    .shape(())
                    .create(name)
                    .unwrap()
                    .write_string(text)
                    .unwrap();
            }
        };
        write("data", &self.data.shape, &self.data.values, Some(("axes", self.axes)));
        for (name, stack) in [("data_white", &self.flats), ("data_dark", &self.darks)] {
            stack.iter().for_each(|stack| write(name, &stack.shape, &stack.values, None));
        }
        if let Some(angles) = &self.angles {
            write("theta", &[angles.len()], angles, self.unit.map(|unit| ("units", unit)));
        }
        file.close_no_sync().unwrap();
        place
    }
}
