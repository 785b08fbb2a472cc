//! The setup of one block of a helical scan, which has only the *window* of views that see that block.

use std::ops::Range;
use std::sync::Arc;

use super::row_map::signed;
use super::{RowMap, Setup};
use crate::Result;
use crate::ops::cut;
use crate::recon::correct::Context;
use crate::tomo::Helical;

impl Setup {
    /// The helix, if its blocks of slices are each made from a window of the views.
    pub fn windowed_helix(&self) -> Option<&Helical> {
        let map = self.row_map.as_ref().filter(|map| !self.is_iterative() && !map.is_window)?;
        map.helical()
    }

    /// Whether its slices are made from windows of the views, as those of a helix and of a time series are.
    pub fn has_windows(&self) -> bool {
        self.windowed_helix().is_some() || self.series.is_some()
    }

    /// The setup for a `block` of the slices. Any other than a [windowed helix](Self::windowed_helix) keeps all its views.
    pub fn of_window(&self, block: Range<usize>) -> Result<Self> {
        let Some((helical, map)) = self.windowed_helix().zip(self.row_map.as_ref()) else {
            return Ok(self.clone());
        };
        let views = helical.views_for(&block);
        let scan = Arc::new(self.scan.of_window(views.clone()));
        let whole = map.whole.of_views(views);
        let geometry = whole.cropped(&signed(&block), &self.binning.all_rows());
        let Self { axis, binning, values, .. } = *self;
        let context = Context {
            scan: &scan,
            options: &self.options,
            axis,
            binning,
            geometry: &geometry,
            slice_shape: self.slice_shape(),
            values,
        };
        let mut row_map = RowMap::new(whole, &self.options, &self.method);
        row_map.is_window = true;
        Ok(Self {
            corrections: self.corrections.with_axis(&context)?,
            row_map: Some(row_map),
            slices: block,
            scan,
            geometry,
            ..self.clone()
        })
    }

    /// The setup of that block of so many `slices` which has the most views, in a windowed helix. In a time series it is that of the
    /// volume with the most views, unless that is the first.
    pub fn widest_window(&self, slices: usize) -> Option<Self> {
        if let Some(series) = &self.series {
            return self.at_time(Some(series.widest_time()).filter(|&time| time > 0)?).ok();
        }
        let helical = self.windowed_helix()?;
        let blocks = cut(self.slices.clone(), slices);
        self.of_window(blocks.max_by_key(|block| helical.views_for(block).len())?).ok()
    }
}
