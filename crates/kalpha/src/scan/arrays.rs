//! Scans whose frames are in arrays.

use std::ops::Range;
use std::sync::Arc;

use kalpha_io::InMemory;
use kalpha_io::scan::{Given, Notes};

use super::{Data, Scan, ScanOptions, chosen_views};
use crate::array::Bytes;
use crate::{Array, Device, Layout, Real, Result};

/// Views that a GPU holds already, so that their slabs need not pass through the host.
#[derive(Clone)]
pub(crate) struct Resident {
    array: Arc<dyn Values>,
    /// Where the scan's views are in the array.
    layout: Layout,
}

trait Values: Send + Sync {
    fn parts(&self) -> (&Device, Bytes<'_>, usize);
}

impl<T: Real> Values for Array<T> {
    fn parts(&self) -> (&Device, Bytes<'_>, usize) {
        (self.device(), self.bytes(), size_of::<T>())
    }
}

impl Resident {
    pub fn is_on(&self, device: &Device) -> bool {
        self.array.parts().0.is(device)
    }

    /// Fills the start of `slab` with `rows` of all views.
    pub fn copy(&self, rows: Range<usize>, slab: &mut Array<u8>) -> Result<()> {
        let (_, bytes, size) = self.array.parts();
        let from = self.layout.clone().slice(1, rows)?;
        slab.gather(bytes, size, &from)
    }
}

fn in_memory<T: Real>(name: &'static str, array: Arc<Array<T>>) -> InMemory {
    let shape = array.shape().to_vec();
    let fetch = move |steps: Range<usize>, rows: Option<Range<usize>>, out: &mut [u8]| {
        let part = array
            .layout()
            .slice(0, steps)
            .and_then(|part| rows.into_iter().try_fold(part, |part, rows| part.slice(1, rows)));
        part.and_then(|part| array.read_part(&part, bytemuck::cast_slice_mut(out)))
            .map_err(|error| error.to_string())
    };
    InMemory { name, shape, dtype: T::DTYPE, fetch: Arc::new(fetch) }
}

impl ScanOptions {
    /// Takes the flat fields from an array of one frame or several.
    pub fn flats_array<T: Real>(mut self, flats: Arc<Array<T>>) -> Self {
        self.places.flats = Some(Given::Memory(in_memory("the array of flats", flats)));
        self
    }

    /// Takes the dark fields from an array of one frame or several.
    pub fn darks_array<T: Real>(mut self, darks: Arc<Array<T>>) -> Self {
        self.places.darks = Some(Given::Memory(in_memory("the array of darks", darks)));
        self
    }

    /// Takes the image of the [dead pixels](ScanOptions::dead_pixels) from an array.
    pub fn dead_pixels_array<T: Real>(mut self, map: Arc<Array<T>>) -> Self {
        self.places.dead_pixels = Some(Given::Memory(in_memory("the array of dead pixels", map)));
        self
    }
}

impl Scan {
    /// Takes the views from an array, which is `[view, row, column]` unless the `options` say otherwise. They must give the
    /// angles. Work on such a scan is never resumed, since nothing tells whether the array has changed.
    pub fn of_array<T: Real>(views: Arc<Array<T>>, options: &ScanOptions) -> Result<Self> {
        let name = "the array of views";
        let mut notes = Notes::default();
        let parts =
            kalpha_io::scan::of_memory(in_memory(name, views.clone()), &options.overrides()?, &mut notes)?;
        let mut scan = Self::new(&[name.into()], parts, options, &mut notes)?;
        // The host looks at the values where they must be sorted or converted, and to say which is wild or not finite.
        let is_plain = !options.places.sinograms
            && options.places.keys.is_none()
            && options.orient.is_empty()
            && options.columns.is_none()
            && options.skipped_views.is_empty()
            && T::DTYPE == scan.views.dtype()
            && scan.air.is_empty();
        let limit = f64::from(scan.wild_limit);
        let is_tame =
            || Result::Ok(views.sum()?.is_finite() && views.min()? >= -limit && views.max()? <= limit);
        if views.device().gpu().is_ok() && is_plain && (options.data != Data::Attenuation || is_tame()?) {
            let kept: Vec<_> = chosen_views(options, views.shape()[0])?.collect();
            let step = kept.get(1).map_or(1, |second| second - kept[0]) as isize;
            let layout = views.layout().slice(0, kept[0]..kept[kept.len() - 1] + 1)?.step(0, step)?;
            scan.resident = Some(Resident { array: views, layout });
        }
        scan.has_arrays = true;
        Ok(scan)
    }
}
