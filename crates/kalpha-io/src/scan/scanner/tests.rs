//! Seeded fuzzing of the scanners' files, and of the formats that laboratories use. Nothing may panic or hang.

use std::io::{Cursor, Write};
use std::path::Path;

use crate::scan::{Notes, Overrides, open};
use crate::{Contents, Destination, Dtype, Source};

const ROWS: usize = 3;
const COLUMNS: usize = 4;
/// What is put in place of a number in a text.
const ODD_WORDS: [&str; 12] =
    ["", "0", "-1", "1e308", "1e-308", "nan", "1,000", "99999999999", "x", "0.5", "=", "["];

/// A xorshift generator.
struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 % count as u64) as usize
    }

    /// The bytes after one to three changes.
    fn changed(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        let is_digit = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
        for _ in 0..=self.below(3) {
            let at = self.below(bytes.len());
            match self.below(8) {
                0 => bytes.truncate(at + 1),
                1..=4 => bytes[at] = [0, 1, 0x7f, 0xff, self.below(256) as u8][self.below(5)],
                _ => {
                    let start = bytes[at..].iter().position(is_digit).map_or(at, |further| at + further);
                    let end = start + bytes[start..].iter().take_while(|byte| is_digit(byte)).count();
                    bytes.splice(start..end, ODD_WORDS[self.below(ODD_WORDS.len())].bytes().chain([b' ']));
                }
            }
        }
        bytes
    }
}

fn write_frames(path: &Path, count: usize) {
    let shape = if count == 1 { vec![ROWS, COLUMNS] } else { vec![count, ROWS, COLUMNS] };
    let contents =
        Contents { shape, dtype: Dtype::U16, first_index: 0, provenance: "{}".into(), volume: None };
    let mut sink = Destination::new(path, false, &[]).unwrap().create(contents).unwrap();
    sink.append(&vec![7; 2 * count * ROWS * COLUMNS]).unwrap();
    sink.finish().unwrap();
}

fn txrm() -> Vec<u8> {
    let mut file = cfb::CompoundFile::create_with_version(cfb::Version::V3, Cursor::new(Vec::new())).unwrap();
    let integer = |number: usize| (number as u32).to_le_bytes().to_vec();
    let floats = |first: f32| [first, first].map(f32::to_le_bytes).concat();
    let image = vec![7; 2 * ROWS * COLUMNS];
    for (name, bytes) in [
        ("ImageInfo/NoOfImages", integer(2)),
        ("ImageInfo/ImageHeight", integer(ROWS)),
        ("ImageInfo/ImageWidth", integer(COLUMNS)),
        ("ImageInfo/DataType", integer(5)),
        ("ImageInfo/XrayGeometry", integer(1)),
        ("ImageInfo/PixelSize", floats(2.0)),
        ("ImageInfo/Angles", floats(0.0)),
        ("ImageInfo/StoRADistance", floats(-20.0)),
        ("ImageInfo/DtoRADistance", floats(30.0)),
        ("Alignment/X-Shifts", floats(0.5)),
        ("Alignment/Y-Shifts", floats(0.5)),
        ("ReferenceData/DataType", integer(5)),
        ("ReferenceData/Image", image.clone()),
        ("ImageData1/Image1", image.clone()),
        ("ImageData1/Image2", image),
    ] {
        file.create_storage_all(Path::new(name).parent().unwrap()).unwrap();
        file.create_stream(name).unwrap().write_all(&bytes).unwrap();
    }
    file.into_inner().into_inner()
}

fn fits() -> Vec<u8> {
    let cards =
        ["SIMPLE  = T", "BITPIX  = 16", "NAXIS   = 2", "NAXIS1  = 4", "NAXIS2  = 3", "BZERO   = 10.5", "END"];
    let header: String = cards.iter().map(|card| format!("{card:80}")).collect();
    format!("{header:5760}").into_bytes()
}

fn png() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, COLUMNS as u32, ROWS as u32);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.write_header().unwrap().write_image_data(&[7; 2 * ROWS * COLUMNS]).unwrap();
    bytes
}

fn npz(array: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("views.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(array).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Opens a file as a scan, or else as an array, and reads its first frame. Says whether that went well.
fn is_read(path: &Path, is_scan: bool) -> bool {
    if is_scan {
        let parts = open(&[path.to_owned()], &Overrides::default(), &mut Notes::default());
        return parts.is_ok_and(|parts| parts.views.floats(0, 0..1).is_ok() && parts.angles.is_ok());
    }
    Source::open(path).is_ok_and(|source| {
        let mut values = vec![0f64; source.shape().iter().skip(1).product()];
        source.shape().first() > Some(&0)
            && source.read(0..1, Dtype::F64, bytemuck::cast_slice_mut(&mut values)).is_ok()
    })
}

fn fuzz(rounds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in
        ["n_0001", "n_0002", "b0000", "b0001", "w00001", "w00002", "scan_000000", "scan_000001", "io000000"]
    {
        write_frames(&path(&format!("{name}.tif")), 1);
    }
    let own = |name: &str| {
        write_frames(&path(name), 2);
        std::fs::read(path(name)).unwrap()
    };
    let text = |lines: &str| lines.replace('|', "\n").into_bytes();
    let scans = [
        (
            "n.xtekct",
            text(
                "[XTekCT]|Name=n|InputDigits=4|Projections=2|AngularStep=90|WhiteLevel=9|SrcToObject=2|SrcToDetector=5|DetectorPixelSizeX=0.2|DetectorPixelsX=4|DetectorOffsetY=0.1|ObjectOffsetX=0.1|VoxelsX=2|VoxelsY=2|VoxelsZ=2|VoxelSizeX=0.1|VoxelSizeY=0.1|VoxelSizeZ=0.1|CoefX1=1|CoefX2=0.2",
            ),
        ),
        (
            "b.log",
            text(
                "[Acquisition]|Filename Prefix=b|Filename Index Length=4|Number of Files=2|Rotation Step (deg)=90|Reference Intensity=9|Object to Source (mm)=2|Camera to Source (mm)=5|Image Pixel Size (um)=3|Optical Axis (line)=1",
            ),
        ),
        (
            "w.pca",
            text(
                "[CT]|NumberImages=2|RotationSector=360|[Image]|FreeRay=9|DimX=4|[Geometry]|FOD=2|FDD=5|VoxelSizeX=0.1|cx=1.5|cy=1|CalibValue=0.3",
            ),
        ),
        (
            "Acquisition settings XRE.txt",
            text(
                "[CT-parameters IN]|SOD=\"2\"|SDD=\"5\"|Voxel size=\"0.1\"|HC=1|VC=1|COR=2|[Acquisition settings]|total projections=2|CT start angle=0|CT stop angle=90",
            ),
        ),
        ("z.txrm", txrm()),
    ];
    own("v.raw");
    let arrays = [
        ("a.fits", fits()),
        ("a.png", png()),
        ("a.npz", npz(&own("a.npy"))),
        ("a.nrrd", own("a.nrrd")),
        ("v.vgi", std::fs::read(path("v.vgi")).unwrap()),
    ];
    let mut random = Random(0x9e37_79b9_7f4a_7c15);
    for (files, is_scan) in [(scans, true), (arrays, false)] {
        for (name, whole) in files {
            let reads =
                |bytes: &[u8]| std::fs::write(path(name), bytes).is_ok() && is_read(&path(name), is_scan);
            assert!(reads(&whole), "{name}");
            let refused = (0..rounds).filter(|_| !reads(&random.changed(&whole))).count();
            assert!(refused > rounds / 20, "{name}: only {refused} of the changed files were refused");
        }
    }
}

#[test]
fn changed_files_are_read_or_refused() {
    fuzz(400);
}

#[test]
#[ignore = "takes minutes"]
fn many_changed_files_are_read_or_refused() {
    fuzz(30_000);
}
