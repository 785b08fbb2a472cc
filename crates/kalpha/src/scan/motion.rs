//! The positions that a file records for the sample stage.

use kalpha_io::scan::{Notes, Parts, Translation};

use super::{Orient, ScanOptions};

/// A stage that moves by no more pixels than this counts as still.
const STILL_PIXELS: f64 = 0.25;
/// Without a pixel size, a stage that moves by more micrometres than this is warned of.
const NOTICED_MICROMETRES: f64 = 1.0;

/// One axis along which the stage has moved among the views.
#[derive(Clone)]
pub(crate) struct StageAxis {
    /// The path of the dataset that has the positions.
    pub name: String,
    /// The position in each view, in metres. It counts from 0 if the stage passes that, and else from the first view.
    pub positions: Vec<f64>,
    /// The rows and columns by which the image moves for a step of one pixel, if the file follows its standard.
    pub usual_direction: [f64; 2],
}

/// The axes that can be followed. Any other that moves is warned of. `kept` are the views that are used.
pub(super) fn moving_axes(
    parts: &Parts,
    kept: &[usize],
    options: &ScanOptions,
    notes: &mut Notes,
) -> Vec<StageAxis> {
    let pixel_size = parts
        .quantities
        .pixel_size
        .as_ref()
        .map(|size| size.value)
        .or(options.pixel_size.map(|metres| 1e6 * metres));
    let mut axes = Vec::new();
    for Translation { name, positions, micrometres, usual_direction } in &parts.translations {
        let positions: Vec<_> = kept.iter().map(|&view| positions[view]).collect();
        let finite = || positions.iter().copied().filter(|position| position.is_finite());
        let least = finite().fold(f64::MAX, f64::min);
        let most = finite().fold(f64::MIN, f64::max);
        let travel = (most - least).max(0.0);
        let obstacle = match (*micrometres, pixel_size) {
            (None, _) if travel > 0.0 => format!("{} of an unknown unit", travel as f32),
            (Some(unit), None) if unit * travel > NOTICED_MICROMETRES => {
                format!("{:.1} um, and neither the file nor --pixel-size states a pixel size", unit * travel)
            }
            (Some(unit), Some(pixel)) if unit * travel > STILL_PIXELS * pixel => {
                let pixels = unit * travel / pixel;
                if finite().count() == positions.len() {
                    let origin = if (least..=most).contains(&0.0) { 0.0 } else { positions[0] };
                    notes.found.push((
                        "stage",
                        format!("{name} changes by {pixels:.1} pixels, and the views are moved back"),
                    ));
                    axes.push(StageAxis {
                        name: name.clone(),
                        positions: positions
                            .iter()
                            .map(|position| (position - origin) * unit / 1e6)
                            .collect(),
                        usual_direction: options.orient.iter().fold(*usual_direction, oriented),
                    });
                    continue;
                }
                format!("{pixels:.1} pixels, and some views have no position")
            }
            _ => continue,
        };
        notes.warnings.push(format!(
            "by {name}, the sample's translation changes during the scan by {obstacle}. It is not applied, and may blur the slices. Add --shifts auto"
        ));
    }
    axes
}

/// A step of rows and columns, after one change of the frames' orientation.
pub(super) fn oriented([rows, columns]: [f64; 2], change: &Orient) -> [f64; 2] {
    match change {
        Orient::Transpose => [columns, rows],
        Orient::FlipRows => [-rows, columns],
        Orient::FlipColumns => [rows, -columns],
    }
}
