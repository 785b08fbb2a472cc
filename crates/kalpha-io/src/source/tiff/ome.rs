//! What the XML of an OME-TIFF says of the file's pages.

use roxmltree::{Document, Node};

use super::description::image_count;

/// How the pages of an OME-TIFF make up its image.
pub(super) enum Ome {
    /// The file holds one whole image.
    Whole {
        /// The axes before those of a plane, without any of length 1.
        axes: Vec<u64>,
        /// The page of each plane.
        pages: Vec<usize>,
    },
    /// Some of the image is in other files.
    Member,
    /// The file lacks some of this many planes.
    Short(u64),
}

impl Ome {
    /// Reads a page's description. Gives `None` if it is not OME-XML, or if the pages are best read as a plain stack.
    pub fn of(description: &str, page_count: usize) -> Option<Self> {
        let document = Document::parse(Some(description).filter(|text| text.starts_with('<'))?).ok()?;
        let root = Some(document.root_element()).filter(|root| root.has_tag_name("OME"))?;
        let named = |name: &'static str| root.descendants().filter(move |node| node.has_tag_name(name));
        let is_elsewhere =
            |file: Node| root.attribute("UUID").is_some_and(|own| file.text().map(str::trim) != Some(own));
        if named("BinaryOnly").next().is_some() || named("UUID").any(is_elsewhere) {
            return Some(Self::Member);
        }
        let [pixels] = named("Pixels").collect::<Vec<_>>()[..] else { return None };
        // The order names the fastest axis first.
        let letters: Vec<_> = pixels.attribute("DimensionOrder")?.strip_prefix("XY")?.chars().rev().collect();
        let lengths = letters.iter().map(|letter| number(pixels, &format!("Size{letter}")));
        let lengths = lengths.collect::<Option<Vec<_>>>()?;
        let planes = image_count(&lengths);
        if planes > page_count as u64 {
            return Some(Self::Short(planes));
        }
        let mut pages: Vec<_> = (0..page_count).collect();
        for run in named("TiffData") {
            let first_of = |letter: &char| number(run, &format!("First{letter}")).unwrap_or(0);
            let mut indices = letters.iter().map(first_of).zip(&lengths);
            let first_plane = indices
                .try_fold(0, |plane, (index, &length)| (index < length).then(|| plane * length + index))?;
            let first_page = number(run, "IFD");
            let count = number(run, "PlaneCount").unwrap_or(if first_page.is_some() { 1 } else { planes });
            let run_pages = first_page.unwrap_or(0) as usize..page_count;
            let planes_of_run = pages[first_plane as usize..].iter_mut().take(count as usize);
            planes_of_run.zip(run_pages).for_each(|(plane, page)| *plane = page);
        }
        let axes = lengths.into_iter().filter(|&length| length > 1).collect();
        (planes == page_count as u64).then_some(Self::Whole { axes, pages })
    }
}

fn number(node: Node, attribute: &str) -> Option<u64> {
    node.attribute(attribute)?.trim().parse().ok()
}
