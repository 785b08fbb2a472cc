use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

fn listed(place: &Place) -> Vec<Value> {
    place.succeed("devices")["devices"].as_array().unwrap().clone()
}

#[test]
fn the_list_marks_a_default_that_auto_then_takes() {
    let place = ScanFile::new(1).place();
    let list = place.succeed("devices --device auto");
    assert_eq!(list["devices"][0]["id"], "cpu");
    assert_eq!(list["default"], place.recon("--device auto").1["device"]);
    let table = place.run("devices --device auto").stdout;
    assert!(table.contains(&format!("* {}", list["default"].as_str().unwrap())), "{table}");
    assert!(
        place.succeed("devices --device cuda:99")["problems"].to_string().contains("cuda:99 cannot be used")
    );
    assert!(place.run("devices --verbose").stdout.contains("address bits"));
    assert!(devices().contains(&"cuda") || list["problems"][0].as_str().unwrap().starts_with("CUDA: "));
}

#[test]
fn opencl_devices_are_described_as_clinfo_describes_them() {
    let place = Place::new();
    let Ok(output) = place.command("clinfo").arg("--raw").output() else {
        return skipped("clinfo is not installed");
    };
    // Its lines are `[PLATFORM/DEVICE] KEY VALUE`, with a star for a platform's own.
    let text = String::from_utf8_lossy(&output.stdout);
    let lines: Vec<_> = text.lines().filter_map(|line| line.strip_prefix('[')?.split_once(']')).collect();
    let opencl: Vec<_> = listed(&place).into_iter().filter(|device| device["platform"].is_string()).collect();
    assert!(!opencl.is_empty() || !devices().contains(&"opencl"));
    for device in opencl {
        let name = device["name"].as_str().unwrap();
        let named = lines.iter().find(|(_, rest)| rest.contains("CL_DEVICE_NAME") && rest.contains(name));
        let Some((label, _)) = named else {
            // kalpha finds NVIDIA's driver even where no file registers it.
            assert!(name.starts_with("NVIDIA"), "clinfo does not list {name}");
            skipped(format!("clinfo does not list {name}"));
            continue;
        };
        let theirs = |key: &str| {
            let own = lines
                .iter()
                .filter(|(other, _)| other == label)
                .map(|(_, rest)| rest.split_whitespace().collect::<Vec<_>>());
            own.into_iter().find(|words| words.first() == Some(&key)).unwrap_or_else(|| panic!("{key}"))[1..]
                .join(" ")
        };
        let types = ["char", "short", "int", "long", "half", "float", "double"];
        let widths = types.map(|kind| {
            format!("vector_widths/{kind} DEVICE_PREFERRED_VECTOR_WIDTH_{}", kind.to_uppercase())
        });
        let pairs = "vendor DEVICE_VENDOR, version DEVICE_VERSION, driver DRIVER_VERSION, available DEVICE_AVAILABLE,
            address_bits DEVICE_ADDRESS_BITS, little_endian DEVICE_ENDIAN_LITTLE, compute_units DEVICE_MAX_COMPUTE_UNITS,
            warp_width KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, max_work_group_size DEVICE_MAX_WORK_GROUP_SIZE,
            max_work_item_sizes DEVICE_MAX_WORK_ITEM_SIZES, global_memory DEVICE_GLOBAL_MEM_SIZE,
            local_memory DEVICE_LOCAL_MEM_SIZE, constant_memory DEVICE_MAX_CONSTANT_BUFFER_SIZE,
            max_allocation DEVICE_MAX_MEM_ALLOC_SIZE, max_parameter_size DEVICE_MAX_PARAMETER_SIZE,
            max_constant_arguments DEVICE_MAX_CONSTANT_ARGS, max_image_2d/0 DEVICE_IMAGE2D_MAX_WIDTH,
            max_image_2d/1 DEVICE_IMAGE2D_MAX_HEIGHT, max_image_3d/0 DEVICE_IMAGE3D_MAX_WIDTH,
            max_image_3d/1 DEVICE_IMAGE3D_MAX_HEIGHT, max_image_3d/2 DEVICE_IMAGE3D_MAX_DEPTH, extensions DEVICE_EXTENSIONS";
        for pair in pairs.split(',').chain(widths.iter().map(String::as_str)) {
            let (ours, key) = pair.trim().split_once(' ').unwrap();
            let ours = device.pointer(&format!("/{ours}")).unwrap().to_string().replace("true", "CL_TRUE");
            assert_eq!(
                ours.replace(['"', '[', ']'], "").replace(',', " "),
                theirs(&format!("CL_{key}")),
                "{key} of {name}"
            );
        }
        assert!(theirs("CL_DEVICE_TYPE").to_lowercase().contains(device["type"].as_str().unwrap()));
        assert_eq!(device["double_support"], theirs("CL_DEVICE_DOUBLE_FP_CONFIG").contains("FMA"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_broken_driver_hides_no_other_and_none_at_all_is_explained() {
    let place = Place::new();
    let list = || {
        let mut command = place.command(PROGRAM);
        command
            .args(["devices", "--json"])
            .env("OCL_ICD_VENDORS", place.path(""))
            .env_remove("OCL_ICD_FILENAMES");
        serde_json::from_str::<Value>(&Ended::of(&mut command).stdout).unwrap()
    };
    let has_pocl = |list: &Value| list["devices"].to_string().contains("Portable Computing Language");
    std::fs::write(place.path("a.icd"), "libabsent.so\n").unwrap();
    std::fs::write(place.path("b.icd"), "libm.so.6\n").unwrap();
    assert!(!has_pocl(&list()));
    assert!(devices().contains(&"cuda") || list()["problems"].to_string().contains("OpenCL: no OpenCL"));
    if std::fs::copy("/etc/OpenCL/vendors/pocl.icd", place.path("c.icd")).is_err() {
        return skipped("PoCL is not installed");
    }
    assert!(has_pocl(&list()));
}

#[test]
fn without_nvrtc_auto_takes_the_card_through_opencl_and_says_so() {
    if !devices().contains(&"cuda") {
        return;
    }
    let place = ScanFile::new(1).place();
    let cuda = listed(&place).remove(1);
    let mut command = place.command(PROGRAM);
    command
        .args("recon scan.h5 --center 32 -o out --device auto --json".split(' '))
        .env("KALPHA_NVRTC", place.path(""));
    let ended = Ended::of(command.env("OCL_ICD_VENDORS", place.path("")).env_remove("OCL_ICD_FILENAMES"));
    let summary: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!((&summary["device"], &summary["device_name"]), (&json!("opencl:0.0"), &cuda["name"]));
    assert!(
        ended.stderr.contains("pip install nvidia-cuda-nvrtc") && ended.stderr.contains("Using opencl:0.0")
    );
    assert!(cuda["same_as"].as_str().unwrap().starts_with("opencl:"));
}

#[test]
fn the_kernel_cache_survives_a_crowd_damage_and_a_folder_that_cannot_be_written() {
    for device in &devices()[1..] {
        let place = ScanFile::new(1).place();
        let run_together = |count: usize, cache: &str| {
            let start = |number| {
                let line = format!("fft scan.h5 --axes 2 --device {device} -o {number}.npy --force");
                place
                    .command(PROGRAM)
                    .args(line.split(' '))
                    .env("KALPHA_CACHE_DIR", cache)
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap()
            };
            (0..count)
                .map(start)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|mut running| assert!(running.wait().unwrap().success()));
            (0..count)
                .map(|number| std::fs::read(place.path(&format!("{number}.npy"))).unwrap())
                .collect::<Vec<_>>()
        };
        let first = run_together(4, "cache");
        assert!(first.iter().all(|output| *output == first[0]));
        let [entry] = &place.names("cache")[..] else { panic!("{:?}", place.names("cache")) };
        let entry = place.path("cache").join(entry);
        let whole = std::fs::read(&entry).unwrap();
        std::fs::write(&entry, &whole[..whole.len() / 2]).unwrap();
        assert!(run_together(1, "cache")[0] == first[0]);
        assert!(std::fs::read(&entry).unwrap().len() > whole.len() / 2, "the entry was not mended");
        assert!(run_together(1, "scan.h5/cache")[0] == first[0]);
    }
}
