//! How a crystal lies, and where a series of orientations comes from.

use std::f64::consts::TAU;
use std::fmt;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use glam::{DMat3, DQuat, DVec3};
use kalpha_io::crystfel::{Quaternions, StreamCells};

use super::cell;
use crate::error::{Result, error};
use crate::random::Draws;

/// How a crystal lies in the laboratory.
#[derive(Debug, Clone, Copy)]
pub struct Orientation(Lie);

#[derive(Debug, Clone, Copy)]
enum Lie {
    Turned([f64; 4]),
    /// a, b and c, as columns.
    Cell(DMat3),
}

impl Orientation {
    /// CrystFEL's `[w, x, y, z]`, which turns the cell by the inverse of the usual rotation: (cos θ/2, 0, 0, sin θ/2)
    /// sends x to (cos θ, −sin θ, 0). Its norm must be within 0.001 of 1.
    pub fn from_quaternion(quaternion: [f64; 4]) -> Result<Self> {
        Self::turned(quaternion).map_err(|problem| error!(Argument, "{problem}"))
    }

    /// a*, b* and c* in the laboratory, in m⁻¹. They take the place of the simulator's cell.
    pub fn from_reciprocal(vectors: [[f64; 3]; 3]) -> Result<Self> {
        Self::of_reciprocal(vectors).map_err(|problem| error!(Argument, "{problem}"))
    }

    fn turned(quaternion: [f64; 4]) -> std::result::Result<Self, String> {
        match quaternion.iter().map(|part| part * part).sum::<f64>().sqrt() {
            0.999..=1.001 => Ok(Self(Lie::Turned(quaternion))),
            norm => Err(format!(
                "the quaternion {quaternion:?} has the norm {:?}. Scale it to 1, within 0.001",
                norm as f32
            )),
        }
    }

    fn of_reciprocal(vectors: [[f64; 3]; 3]) -> std::result::Result<Self, String> {
        match cell::check(DMat3::from_cols_array_2d(&vectors).inverse().transpose())? {
            cell if cell.determinant() > 0.0 => Ok(Self(Lie::Cell(cell))),
            _ => Err("this cell is left-handed. Reverse one of its vectors".into()),
        }
    }

    /// Uniform over all rotations, by Shoemake's construction.
    pub(super) fn random(mut draws: Draws) -> Self {
        let share = draws.uniform();
        let [(w, x), (y, z)] = [share, 1.0 - share].map(|share| {
            let (sine, cosine) = (TAU * draws.uniform()).sin_cos();
            (share.sqrt() * cosine, share.sqrt() * sine)
        });
        Self(Lie::Turned([w, x, y, z]))
    }

    pub(super) fn numbers(&self) -> Vec<f64> {
        match self.0 {
            Lie::Turned(quaternion) => quaternion.to_vec(),
            Lie::Cell(cell) => cell.to_cols_array().to_vec(),
        }
    }

    /// The cell in the laboratory, and the quaternion that brings it there.
    pub(super) fn apply(&self, cell: DMat3) -> (DMat3, [f64; 4]) {
        match self.0 {
            Lie::Turned(quaternion @ [w, x, y, z]) => {
                (DMat3::from_quat(DQuat::from_xyzw(-x, -y, -z, w)) * cell, quaternion)
            }
            Lie::Cell(cell) => {
                let (along, up): (DVec3, _) =
                    (cell.x_axis.normalize(), cell.x_axis.cross(cell.y_axis).normalize());
                let turn = DQuat::from_mat3(&DMat3::from_cols(along, up.cross(along), up));
                (cell, [turn.w, -turn.x, -turn.y, -turn.z])
            }
        }
    }
}

/// The orientations of a series of patterns.
pub struct Orientations(Source);

enum Source {
    Random,
    List(std::vec::IntoIter<Orientation>),
    Typed(PathBuf, Receiver<kalpha_io::Result<Orientation>>),
    Stream(PathBuf, StreamCells),
}

impl Orientations {
    /// Uniform, from the seed.
    pub fn random() -> Self {
        Self(Source::Random)
    }

    /// These, in order.
    pub fn list(orientations: Vec<Orientation>) -> Self {
        Self(Source::List(orientations.into_iter()))
    }

    /// A line of `w x y z` for each. `name` is for errors. A thread reads them, so that a wait can be interrupted.
    pub fn quaternions(name: impl AsRef<Path>, reader: impl BufRead + Send + 'static) -> Self {
        let mut lines = Quaternions::new(name.as_ref(), reader);
        let (sender, receiver) = sync_channel(0);
        let pass_on = move || {
            std::iter::from_fn(|| lines.read(Orientation::turned).transpose())
                .try_for_each(|line| sender.send(line).ok())
        };
        // Without a thread there are none, which is reported.
        let _ = std::thread::Builder::new().spawn(pass_on);
        Self(Source::Typed(name.as_ref().to_owned(), receiver))
    }

    /// The first crystal of each chunk of a CrystFEL stream, with its own cell.
    pub fn stream(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Source::Stream(path.as_ref().to_owned(), StreamCells::open(path.as_ref())?)))
    }

    /// As it is stored with the patterns.
    pub(super) fn origin(&self) -> String {
        match &self.0 {
            Source::Random => "random orientations".into(),
            Source::List(rest) => format!("{} orientations", rest.len()),
            Source::Typed(name, _) | Source::Stream(name, _) => {
                format!("orientations from {}", name.display())
            }
        }
    }

    pub(super) fn is_random(&self) -> bool {
        matches!(self.0, Source::Random)
    }

    pub(super) fn is_typed(&self) -> bool {
        matches!(self.0, Source::Typed(..))
    }

    /// Those that have been read ahead.
    pub(super) fn into_list(self) -> Vec<Orientation> {
        if let Source::List(all) = self.0 { all.collect() } else { Vec::new() }
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        if let Source::Stream(path, _) = &self.0 { Some(path.clone()) } else { None }
    }

    /// Nothing at their end. A random one is left to the shot.
    pub(super) fn next(
        &mut self,
        is_stopped: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Option<Orientation>>> {
        Ok(match &mut self.0 {
            Source::Random => Some(None),
            Source::List(rest) => rest.next().map(Some),
            Source::Typed(_, lines) => loop {
                match lines.recv_timeout(Duration::from_millis(5)) {
                    Ok(line) => break Some(Some(line?)),
                    Err(RecvTimeoutError::Disconnected) => break None,
                    Err(_) if is_stopped() => {
                        return Err(error!(Interrupted, "interrupted while waiting for an orientation"));
                    }
                    // The writer may need this thread.
                    Err(_) => _ = rayon::yield_now(),
                }
            },
            Source::Stream(_, chunks) => chunks.read(Orientation::of_reciprocal)?.map(Some),
        })
    }

    /// Reads and checks as many as can be known before the work, and gives their number. Typed ones without a `count`
    /// may never end, so they are read as they are needed.
    pub(super) fn read_ahead(
        &mut self,
        count: Option<usize>,
        warnings: &mut Vec<String>,
        is_stopped: &mut dyn FnMut() -> bool,
    ) -> Result<Option<usize>> {
        if matches!((&self.0, count), (Source::Random, _) | (Source::Typed(..), None)) {
            return Ok(count);
        }
        let all = std::iter::from_fn(|| self.next(is_stopped).map(Option::flatten).transpose());
        let all = all.take(count.unwrap_or(usize::MAX)).collect::<Result<Vec<_>>>()?;
        let found = all.len();
        let asked = count.unwrap_or(1);
        match &self.0 {
            _ if found >= asked => {}
            Source::Stream(path, _) if found > 0 => warnings
                .push(format!("{} has only {found} of the {asked} crystals asked for", path.display())),
            _ => return Err(self.too_few(found, asked)),
        }
        *self = Self::list(all);
        Ok(Some(found))
    }

    pub(super) fn too_few(&self, found: usize, asked: usize) -> crate::Error {
        match &self.0 {
            Source::Stream(path, _) => {
                error!(Input, "{}: has no indexed crystal. Give another stream, or use -r", path.display())
            }
            Source::Typed(name, _) => error!(
                Input,
                "{}: has {found} quaternion(s) for {asked} pattern(s). Give a line of `w x y z` for each, or use -r for random ones",
                name.display()
            ),
            _ => error!(Argument, "there are {found} orientation(s) for {asked} pattern(s)"),
        }
    }
}

impl fmt::Debug for Orientations {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.origin())
    }
}
