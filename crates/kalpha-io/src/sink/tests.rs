use std::fs;

use super::destination::{Format, format_of};
use super::*;

const NAMES: [&str; 5] = ["out.zarr", "out", "out.npy", "out.H5", "out.tif"];

fn start(path: &Path, replace: bool, first_index: usize) -> Result<Sink> {
    let contents = Contents {
        shape: vec![2, 3, 4],
        dtype: Dtype::F32,
        first_index,
        provenance: "{}".into(),
        volume: None,
    };
    Destination::new(path, replace, &[])?.create(contents)
}

fn append_slice(sink: &mut Sink, value: f32) {
    sink.append(bytemuck::cast_slice(&[value; 12])).unwrap();
}

fn write_whole(path: &Path, replace: bool, first_index: usize) -> Result<()> {
    let mut sink = start(path, replace, first_index)?;
    append_slice(&mut sink, 1.0);
    append_slice(&mut sink, 2.0);
    sink.finish()
}

fn files_in(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => files.extend(files_in(&path)),
            false => {
                files.push((path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(&path).unwrap()))
            }
        }
    }
    files.sort();
    files
}

#[test]
fn nothing_looks_finished_until_it_is_and_an_abandoned_output_vanishes() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let mut sink = start(&folder.path().join(name), false, 0).unwrap();
        append_slice(&mut sink, 1.0);
        assert!(files_in(folder.path()).iter().all(|(name, _)| !name.contains('.')));
        assert!(sink.finish().unwrap_err().to_string().contains("lacks 48 bytes"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0, "{name}");
    }
}

#[test]
fn a_finished_output_survives_both_a_refusal_and_a_failed_replacement() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        write_whole(&path, false, 0).unwrap();
        let before = files_in(folder.path());
        assert!(write_whole(&path, false, 0).unwrap_err().to_string().contains("--force"));
        append_slice(&mut start(&path, true, 0).unwrap(), 9.0);
        assert_eq!(files_in(folder.path()), before, "{name}");
    }
}

#[test]
fn replacing_a_folder_removes_all_old_slices_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    write_whole(&path, false, 0).unwrap();
    fs::write(path.join("slice_best.tif"), "the user's own").unwrap();
    fs::create_dir(path.join("UNFINISHED.partial")).unwrap();
    fs::write(path.join("UNFINISHED.partial/lock"), []).unwrap();
    fs::write(path.join("UNFINISHED.partial/1"), [0; 9999]).unwrap();
    write_whole(&path, true, 7).unwrap();
    let names: Vec<_> = files_in(&path).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["slice_00007.tif", "slice_00008.tif", "slice_best.tif"]);
}

#[test]
fn a_second_writer_is_refused_and_does_not_disturb_the_first() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let mut first = start(&path, false, 0).unwrap();
        append_slice(&mut first, 1.0);
        assert!(write_whole(&path, true, 0).unwrap_err().to_string().contains("another process"));
        append_slice(&mut first, 2.0);
        first.finish().unwrap();
    }
}

#[test]
fn an_input_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("scan.h5");
    fs::write(&input, "frames").unwrap();
    let error = Destination::new(&folder.path().join("./scan.h5"), true, &[input]).unwrap_err();
    assert!(error.to_string().contains("is an input"));
}

#[test]
fn the_name_decides_the_format() {
    let format = |name: &str| format_of(Path::new(name)).ok();
    assert_eq!(format("a.b/slices"), Some(Format::TiffFolder));
    assert_eq!(format("run_0.5/"), Some(Format::TiffFolder));
    assert_eq!(format("a.NXS"), Some(Format::Nexus));
    assert_eq!(format("run_0.5"), None);
    assert_eq!(format(""), None);
}

#[cfg(unix)]
#[test]
fn an_output_larger_than_the_disk_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let contents = Contents {
        shape: vec![1 << 20; 3],
        dtype: Dtype::F32,
        first_index: 0,
        provenance: "{}".into(),
        volume: None,
    };
    let refused = Destination::new(&folder.path().join("new/out"), false, &[]).unwrap().create(contents);
    assert!(refused.err().unwrap().to_string().contains("space left"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
