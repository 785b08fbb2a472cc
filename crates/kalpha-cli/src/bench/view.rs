//! The viewer, from outside: the time until its first slice has arrived, and until the slice of a new centre has.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};

use kalpha::Simulation;
use serde_json::{Value, json};

use super::{Measurement, Setup, scratch_folder};
use crate::check::{Projections, compare};
use crate::failure::{Failure, Result};

/// A viewer in a process of its own, which ends when this is dropped.
pub(super) struct Viewer {
    process: Child,
    url: String,
    scan: String,
    /// The values of the last picture.
    values: Vec<u8>,
}

fn unanswered(cause: impl std::fmt::Display) -> Failure {
    Failure::new(format!("the timed viewer gave no slice: {cause}"))
}

impl Viewer {
    pub fn start(setup: &Setup, scan: &Path, flags: &[String]) -> Result<Self> {
        let mut command = setup.subcommand("view");
        command.arg(scan).args(flags).args(["--no-open", "--until-input-ends", "--quiet"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(unanswered)?;
        let mut url = String::new();
        process
            .stdout
            .as_mut()
            .map_or(Ok(0), |output| BufReader::new(output).read_line(&mut url))
            .map_err(unanswered)?;
        Ok(Self { process, url, scan: scan.to_string_lossy().into(), values: Vec::new() })
    }

    /// The bytes of one slice's values.
    fn slice(&mut self, row: usize, settings: Value) -> Result<&[u8]> {
        let target = json!({ "kind": "plane", "axis": 0, "place": [row, 0, 0] });
        self.ask(json!({ "request": "look", "target": target }), &settings)?;
        Ok(&self.values)
    }

    /// The JSON of the reply to a `request` about the scan.
    pub fn ask(&mut self, mut request: Value, settings: &Value) -> Result<Value> {
        let (host, token) = self
            .url
            .trim()
            .trim_start_matches("http://")
            .split_once('/')
            .ok_or_else(|| unanswered("it has not started"))?;
        request["subject"] = json!({ "inputs": [self.scan], "is_volume": false, "settings": settings });
        let body = request.to_string();
        let mut exchange = || {
            let mut stream = TcpStream::connect(host)?;
            let length = body.len();
            stream.write_all(
                format!(
                    "POST /{token}api HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n{body}"
                )
                .as_bytes(),
            )?;
            let mut reply = BufReader::new(stream);
            reply.by_ref().lines().map_while(std::io::Result::ok).find(String::is_empty);
            let mut length = [0; 4];
            reply.read_exact(&mut length)?;
            let header: Value =
                serde_json::from_reader(reply.by_ref().take(u32::from_le_bytes(length).into()))?;
            if let Some(error) = header["error"].as_str() {
                return Err(std::io::Error::other(error));
            }
            let [height, width] =
                [0, 1].map(|axis| header["image"]["shape"][axis].as_u64().unwrap_or(0) as usize);
            self.values.resize(4 * height * width, 0);
            reply.read_exact(&mut self.values).map(|()| header)
        };
        exchange().map_err(unanswered)
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The first measurement is from the start of the process, and has the search for the centre. The second is of a new centre.
pub(super) fn run(setup: &Setup, simulation: &Simulation) -> Result<[Measurement; 2]> {
    let [_, rows, columns] = simulation.geometry().projections_shape();
    let folder = scratch_folder(setup.scratch)?;
    let scan = folder.path().join("scan.h5");
    simulation.write(&scan)?;
    let row = rows / 2;
    let mut center = (columns - 1) as f64 / 2.0;

    let mut viewer = Viewer::start(setup, &scan, &[])?;
    let slice = viewer.slice(row, json!({ "center": center.to_string() }))?;
    let error = compare(simulation, row, &bytemuck::pod_collect_to_vec(slice), Projections::Noisy)?;
    let with_new_center = || {
        center += 0.25;
        viewer.slice(row, json!({ "center": center.to_string() })).map(drop)
    };
    let of_new_center = setup.time(|| Ok(()), with_new_center)?;
    drop(viewer);

    // The end of a viewer is not timed.
    let last = std::cell::RefCell::new(None);
    let from_start =
        || last.borrow_mut().insert(Viewer::start(setup, &scan, &[])?).slice(row, json!({})).map(drop);
    let of_first = setup.time(
        || {
            last.take();
            Ok(())
        },
        from_start,
    )?;
    Ok([of_first, of_new_center].map(|seconds| Measurement { seconds, error }))
}
