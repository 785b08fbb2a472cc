use std::fs;

use super::destination::{Format, format_of};
use super::*;

const NAMES: [&str; 5] = ["out.zarr", "out", "out.npy", "out.H5", "out.tif"];

fn start(path: &Path, replace: bool, first_index: usize) -> Result<Sink> {
    let contents = Contents {
        shape: vec![2, 3, 4],
        dtype: Dtype::F32,
        first_index,
        provenance: r#"{"kalpha_format": 1}"#.into(),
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
    fs::write(path.join("slice_20240101.tif"), "the user's own").unwrap();
    fs::create_dir(path.join("UNFINISHED.partial")).unwrap();
    fs::write(path.join("UNFINISHED.partial/lock"), []).unwrap();
    fs::write(path.join("UNFINISHED.partial/1"), [0; 9999]).unwrap();
    write_whole(&path, true, 7).unwrap();
    let names: Vec<_> = files_in(&path).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["slice_00007.tif", "slice_00008.tif", "slice_20240101.tif", "slice_best.tif"]);
    assert!(write_whole(&path, true, 20240100).unwrap_err().to_string().contains("did not write"));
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
fn no_file_of_the_users_is_removed_even_with_force() {
    for (output, mine) in [
        ("out.h5", "out.h5.partial"),
        ("out.h5", "out.h5.parts"),
        ("out.h5", "out.h5.parts/slices_of_mine.h5"),
        ("out.npy", "out.npy.partial/1"),
        ("out.npy", ".out.npy.partial.old/notes.txt"),
        ("out.npy", "out.npy.json"),
        ("out.zarr", "out.zarr/0/notes.txt"),
        ("out.zarr", "out.zarr/0/c/0/0/notes.txt"),
        ("out.zarr", "out.zarr/7"),
        ("out", "out/slice_00001.tif"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let [output, mine] = [output, mine].map(|name| folder.path().join(name));
        write_whole(&output, false, 0).unwrap();
        fs::create_dir_all(mine.parent().unwrap()).unwrap();
        fs::write(&mine, "mine").unwrap();
        let _ = write_whole(&output, true, 0);
        assert_eq!(fs::read(&mine).unwrap(), b"mine", "{mine:?}");
    }
}

#[test]
fn an_output_gets_no_name_if_its_parts_are_lost_or_another_file_has_taken_the_name() {
    let remove_all_but_locks = |place: &Path| {
        let stored = disk::names_in(place).into_iter().filter(|name| name != "lock");
        stored.for_each(|name| disk::remove(&place.join(name)).unwrap());
    };
    let remove_folder = |place: &Path| fs::remove_dir_all(place).unwrap();
    for name in NAMES {
        for meddle in [remove_all_but_locks, remove_folder] as [fn(&Path); 2] {
            let folder = tempfile::tempdir().unwrap();
            let mut sink = start(&folder.path().join(name), false, 0).unwrap();
            append_slice(&mut sink, 1.0);
            meddle(&sink.draft.destination.workplace());
            let outcome = sink.append(bytemuck::cast_slice(&[2f32; 12])).and_then(|()| sink.finish());
            assert!(outcome.is_err(), "{name}");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let mut sink = start(&path, false, 0).unwrap();
    fs::write(&path, "mine").unwrap();
    sink.append(bytemuck::cast_slice(&[2f32; 24])).unwrap();
    assert!(sink.finish().is_err());
    assert_eq!(fs::read(&path).unwrap(), b"mine");
}

#[cfg(unix)]
#[test]
fn an_output_that_is_a_link_is_made_where_that_leads() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join(name);
        std::os::unix::fs::symlink(Path::new("big").join(name), &link).unwrap();
        write_whole(&link, false, 0).unwrap();
        write_whole(&link, true, 0).unwrap();
        assert!(link.is_symlink());
        assert_eq!(crate::Source::open(&folder.path().join("big").join(name)).unwrap().shape(), [2, 3, 4]);
    }
}

#[test]
fn only_empty_files_are_locked_and_an_unreadable_journal_is_not_an_empty_one() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out.npy");
    let path = Workplace::beside(&output);
    let shard = Workplace::claim(&path, &output, Some(0)).unwrap();
    shard.note(&Entry { steps: 0..1, checks: Vec::new(), notes: ().into(), is_synced: false }).unwrap();
    assert!(Workplace::claim(&path, &output, Some(0)).is_err());
    for name in disk::names_in(&path) {
        let file = fs::File::open(path.join(&name)).unwrap();
        assert!(file.try_lock().is_ok() || file.metadata().unwrap().len() == 0, "{name}");
    }
    drop(shard);
    // No user, however privileged, can read a folder as a file.
    fs::remove_file(path.join("journal-0")).and_then(|()| fs::create_dir(path.join("journal-0"))).unwrap();
    fs::write(path.join("whole"), "slices").unwrap();
    assert!(write_whole(&output, false, 0).unwrap_err().to_string().contains("cannot be read"));
    assert!(path.join("whole").exists());
}

#[test]
fn an_input_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("scan.h5");
    fs::write(&input, "frames").unwrap();
    let error = Destination::new(&folder.path().join("./scan.h5"), true, &[crate::InputFile::new(&input)])
        .unwrap_err();
    assert!(error.to_string().contains("is an input"));
}

#[test]
fn the_name_decides_the_format() {
    let format = |name: &str| format_of(Path::new(name)).ok();
    assert_eq!(format("a.b/slices"), Some(Format::TiffFolder));
    assert_eq!(format("run_0.5/"), Some(Format::TiffFolder));
    assert_eq!(format("a.NXS"), Some(Format::Nexus));
    assert_eq!(format("run_0.5"), None);
    assert!(Destination::is_folder(Path::new("")).is_err());
    assert!(Destination::is_folder(Path::new("out.h5::/volume")).is_err());
}

#[cfg(unix)]
#[test]
fn an_output_larger_than_the_disk_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let contents = Contents {
        shape: vec![1 << 20; 3],
        dtype: Dtype::F32,
        first_index: 0,
        provenance: r#"{"kalpha_format": 1}"#.into(),
        volume: None,
    };
    let refused = Destination::new(&folder.path().join("new/out"), false, &[]).unwrap().create(contents);
    assert!(refused.err().unwrap().to_string().contains("space left"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_zarr_output_is_finished_only_with_all_its_chunks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.zarr");
    let contents = Contents {
        shape: vec![2, 3, 200],
        dtype: Dtype::F32,
        first_index: 0,
        provenance: "{}".into(),
        volume: None,
    };
    let mut sink = Destination::new(&path, false, &[]).unwrap().create(contents).unwrap();
    sink.append(bytemuck::cast_slice(&[0f32; 1200])).unwrap();
    sink.finish().unwrap();
    assert!(Destination::finished(&path).is_some());
    let last_chunk = path.join("0/c/0/0/1");
    fs::write(&last_chunk, "short").unwrap();
    assert!(Destination::finished(&path).is_none());
    fs::remove_file(&last_chunk).unwrap();
    assert!(Destination::finished(&path).is_none());
}
