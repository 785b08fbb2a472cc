//! The flags that name the detector and the crystal, and the reading of their files.

use std::path::{Path, PathBuf};

use clap::Args;
use kalpha::Device;
use kalpha::diffraction::{Cell, Detector, DetectorOptions, Model, Reflections, Simulator, SimulatorOptions};
use kalpha::internal::parameters::quantities::{ANGSTROMS, ELECTRON_VOLTS, METRES, quantity};

use crate::failure::{Failure, Result};

/// The file of the cell that pattern_sim reads unasked.
const USUAL_CELL: &str = "molecule.pdb";

#[derive(Args)]
pub struct InputFlags {
    /// A CrystFEL geometry file
    #[arg(long, short, value_name = "FILE")]
    geometry: PathBuf,
    /// The camera length, where the geometry leaves it to the images; its coffset is added. A bare number is in m
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true, value_parser = quantity(METRES))]
    clen: Option<f64>,
    /// The photon energy, where the geometry leaves it to the images, such as 9keV. A bare number is in eV
    #[arg(long, value_name = "ENERGY", value_parser = quantity(ELECTRON_VOLTS))]
    photon_energy: Option<f64>,
    /// The unit cell: a PDB, mmCIF or CrystFEL unit cell file [default: the MTZ file's cell, or molecule.pdb]
    #[arg(long, short, value_name = "FILE")]
    pdb: Option<PathBuf>,
    /// Compute the intensities from the atoms of the PDB or mmCIF file in --pdb
    #[arg(long, conflicts_with_all = ["intensities", "symmetry"])]
    from_atoms: bool,
    /// The finest reflections that --from-atoms computes. A bare number is in Å [default: those at the detector's corners]
    #[arg(long, value_name = "LENGTH", value_parser = quantity(ANGSTROMS))]
    resolution: Option<f64>,
    /// A CrystFEL reflection list, or an MTZ file, whose column FILE::LABEL chooses [default: 100 for each reflection]
    #[arg(long, short, value_name = "FILE")]
    pub intensities: Option<PathBuf>,
    /// The point group of the reflection list, such as 4/mmm [default: the list's own, else 1]
    #[arg(long, short = 'y', value_name = "GROUP", allow_hyphen_values = true)]
    pub symmetry: Option<String>,
}

/// What the files say.
pub struct Inputs {
    pub detector: Detector,
    crystal: Crystal,
}

enum Crystal {
    Listed(Cell, Option<Box<Reflections>>),
    OfAtoms(Model),
}

impl InputFlags {
    /// Refuses the flags that are wrong whatever the files hold.
    pub fn check(&self) -> Result<()> {
        if self.resolution.is_some() && !self.from_atoms {
            return Err(Failure::usage(
                "--resolution limits the reflections of --from-atoms. Give both, or neither",
            ));
        }
        Ok(self.symmetry.iter().try_for_each(|name| Reflections::check_symmetry(name))?)
    }

    pub fn read(&self) -> Result<Inputs> {
        let options = self.clen.into_iter().fold(DetectorOptions::default(), DetectorOptions::clen);
        let kilo_electron_volts = self.photon_energy.map(|energy| energy / 1e3);
        let options = kilo_electron_volts.into_iter().fold(options, DetectorOptions::photon_energy);
        Ok(Inputs { detector: Detector::open(&self.geometry, &options)?, crystal: self.read_crystal()? })
    }

    fn read_crystal(&self) -> Result<Crystal> {
        if self.from_atoms {
            let metres = self.resolution.map(|angstroms| angstroms * 1e-10);
            return Ok(Crystal::OfAtoms(
                metres.into_iter().fold(Model::open(self.cell_file()?)?, Model::resolution),
            ));
        }
        let list = self
            .intensities
            .as_ref()
            .map(|path| Reflections::open(path, self.symmetry.as_deref()))
            .transpose()?;
        let cell = match list.as_ref().and_then(Reflections::cell) {
            Some(own) if self.pdb.is_none() => own.clone(),
            _ => Cell::open(self.cell_file()?)?,
        };
        Ok(Crystal::Listed(cell, list.map(Box::new)))
    }

    fn cell_file(&self) -> Result<&Path> {
        let usual = Path::new(USUAL_CELL);
        match &self.pdb {
            Some(path) => Ok(path),
            None if usual.exists() => Ok(usual),
            None => Err(Failure::at(usual)("no such file. Give the unit cell with -p")),
        }
    }
}

impl Inputs {
    pub fn cell(&self) -> &Cell {
        match &self.crystal {
            Crystal::Listed(cell, _) => cell,
            Crystal::OfAtoms(model) => model.cell(),
        }
    }

    pub fn simulator(&self, device: &Device, options: &SimulatorOptions) -> kalpha::Result<Simulator> {
        match &self.crystal {
            Crystal::Listed(cell, list) => {
                Simulator::new(device, &self.detector, cell, list.as_deref(), options)
            }
            Crystal::OfAtoms(model) => Simulator::from_atoms(device, &self.detector, model, options),
        }
    }
}
