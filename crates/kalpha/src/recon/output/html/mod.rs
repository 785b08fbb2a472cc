//! The report of a reconstruction, as one page of HTML that holds all it shows, and runs nothing.

mod charts;
mod evidence;
mod page;
mod preview;

use std::sync::Mutex;

use crate::locking::locked;
use kalpha_io::{Draft, PartialFile, Workplace};

use self::preview::Preview;
use super::Quantisation;
use crate::array::zeroed_vec;
use crate::device::Footprint;
use crate::error::{Result, error};
use crate::recon::Report;
use crate::recon::schedule::Plan;
use crate::recon::setup::Setup;

/// The name that the page has in a workplace, until the volume has its own name.
const NAME_IN_WORKPLACE: &str = "report";

/// Its file is opened before the work, so that it does not fail after.
pub(in crate::recon) struct HtmlReport {
    file: PartialFile,
    preview: Mutex<Preview>,
}

impl HtmlReport {
    pub fn footprint(setup: &Setup) -> Footprint {
        Footprint::on_host(&[usize::from(setup.options.report.is_some()), Preview::BYTES])
    }

    /// Refuses a name that the report may not take. A file there `may_be_own` if a run was stopped at its very end.
    pub fn check_name(setup: &Setup, may_be_own: bool) -> Result<()> {
        let Some(output) = &setup.options.report else { return Ok(()) };
        let extension = output.path().extension().unwrap_or_default();
        if !["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            let name = output.path().display();
            return Err(error!(
                Argument,
                "--report {name}: the report is a web page, so its name must end in .html"
            ));
        }
        output.clone().force(may_be_own || output.replaces()).check_file(&setup.inputs())
    }

    /// Opens the report, if the options ask for one.
    pub fn open(setup: &Setup) -> Result<Option<Self>> {
        let Some(output) = &setup.options.report else { return Ok(None) };
        let preview = Mutex::new(Preview::new(setup.volume_shape()));
        Ok(Some(Self { file: PartialFile::create(output.path())?, preview }))
    }

    /// Starts on a volume whose axis, and so whose size, is settled.
    pub fn begin(&mut self, setup: &Setup) {
        self.preview = Mutex::new(Preview::new(setup.volume_shape()));
    }

    /// Takes the values of some slices. `first` counts from the volume's first slice.
    pub fn add(&self, first: usize, values: &[f32]) {
        locked(&self.preview).add(first, values, |value| value);
    }

    /// Takes some slices as they are stored, which is as floats unless there is a `quantisation`.
    pub fn add_stored(&self, first: usize, bytes: &[u8], quantisation: Option<Quantisation>) {
        let Some(quantisation) = quantisation else { return self.add(first, bytemuck::cast_slice(bytes)) };
        let [low, step] = quantisation.levels();
        let value_of = |integer: f64| (low + step * integer) as f32;
        let mut preview = locked(&self.preview);
        match quantisation.bits {
            8 => preview.add(first, bytes, |integer| value_of(integer.into())),
            _ => {
                preview.add(first, bytemuck::cast_slice::<_, u16>(bytes), |integer| value_of(integer.into()))
            }
        }
    }

    /// Reads back the slices that the pictures need and that other runs have made.
    pub fn add_stored_slices(
        &self,
        draft: &Draft,
        quantisation: Option<Quantisation>,
        tell: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let lacking = locked(&self.preview).lacking();
        if lacking.is_empty() {
            return Ok(());
        }
        let dtype = draft.contents.dtype;
        let voxels = draft.contents.image_shape().iter().product();
        let mut aligned = zeroed_vec::<u32>(voxels)?;
        let bytes = &mut bytemuck::cast_slice_mut(&mut aligned)[..voxels * dtype.size()];
        for slice in lacking {
            tell()?;
            draft.read(slice, 0, bytes)?;
            self.add_stored(slice, bytes, quantisation);
        }
        Ok(())
    }

    pub fn publish(self, setup: &Setup, plan: &Plan, report: &Report) -> Result<()> {
        let page = page::render(setup, plan, report, &setup.provenance(None), &locked(&self.preview))?;
        Ok(self.file.publish_with(page.as_bytes())?)
    }

    /// Stores the page in the workplace. It must not appear before its volume, and cannot be made after that has been moved.
    pub fn keep(
        &self,
        place: &Workplace,
        draft: &Draft,
        setup: &Setup,
        plan: &Plan,
        report: &Report,
    ) -> Result<()> {
        // The volume's own settings have the fingerprint by which a later run knows that this page belongs to it.
        let settings = serde_json::from_str(&draft.contents.provenance).unwrap_or_default();
        let page = page::render(setup, plan, report, &settings, &locked(&self.preview))?;
        Ok(PartialFile::create(&place.path().join(NAME_IN_WORKPLACE))?.publish_with(page.as_bytes())?)
    }

    /// Publishes the page that this run, or one that was stopped, has [kept](Self::keep).
    pub fn publish_kept(self, place: &Workplace) -> Result<()> {
        let page = std::fs::read(place.path().join(NAME_IN_WORKPLACE)).map_err(|_| {
            error!(Output, "the run that was stopped as it ended made no report. Leave out --report")
        })?;
        Ok(self.file.publish_with(&page)?)
    }
}
