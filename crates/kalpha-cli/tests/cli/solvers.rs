use std::collections::HashSet;

use crate::support::*;

#[test]
fn each_option_changes_the_result() {
    let place = ScanFile::new(2).place();
    place.succeed(&format!("recon scan.h5 --center {CENTER} --rows 0:1 --post 'x > 20' -o voxels.tif"));
    place.succeed("project voxels.tif --angles 0:180 --view-count 100 --sinograms -o shadow.npy");
    place.succeed("calc 'x != 30' shadow.npy -o rays.npy");
    let mut seen = HashSet::new();
    place.fail(
        "recon scan.h5 --center 32 -o out --method sirt --ray-mask rays.npy --start fbp",
        2,
        "Start from zero",
    );
    for flags in [
        "sirt",
        "sart",
        "cgls",
        "mlem",
        "tv",
        "sart --subsets 5",
        "tv --tv-weight 0.5",
        "sart --bounds 0:",
        "sart --bounds :0.01",
        "sart --projector fourier",
        "sart --start fbp",
        "sart --start fbp --filter hann",
        "sart --tolerance 0.2",
        "sart --mask disc",
        "sart --mask voxels.tif",
        "sart --ray-mask rays.npy",
        "sart --pixel-size 1um --voxel-size 1.1um --size 64",
        "sart --beam fan --source-axis 1m --source-detector 2m --pixel-size 1mm",
    ] {
        let (volume, summary) = place.recon(&format!("--iterations 3 --method {flags}"));
        assert!(seen.insert(bytemuck::cast_slice::<_, u32>(&volume).to_vec()), "{flags}");
        assert_eq!(summary["residuals"].as_array().unwrap().len(), summary["iterations"]);
    }
}

#[test]
fn a_solver_that_has_not_done_its_job_says_so() {
    let place = ScanFile::new(1).place();
    for (flags, expected) in [
        ("--bounds 1:2", "do not fit the data"),
        ("--tolerance 1e-4", "above --tolerance"),
        ("--angles 0:100", "80.0 of 180 degrees"),
        ("--size 30 --mask disc", "wider than the slice"),
    ] {
        let warnings =
            place.recon(&format!("--method sart --iterations 3 {flags}")).1["warnings"].to_string();
        assert!(warnings.contains(expected), "{flags}: {warnings}");
    }
    assert_eq!(place.recon("--method sart --iterations 3").1["warnings"].to_string(), "[]");
}

#[test]
fn options_without_a_use_and_missing_ones_are_refused() {
    let place = ScanFile::new(2).place();
    for (flags, expected) in [
        ("--iterations 3", "--iterations does nothing with --method fourier"),
        ("--method fbp --projector direct", "--projector does nothing"),
        ("--method cgls --bounds 0:", "It is for sirt, sart and tv"),
        ("--method sirt --filter hann", "--filter does nothing"),
        ("--method sirt --iterations 0", "must be from 1"),
        ("--method sirt --bounds 1:0", "LOW below HIGH"),
        ("--method sart --subsets 101", "the 100 views"),
        ("--method tv --tv-weight -1", "above 0"),
        ("--method tv --ray-mask disc", "cannot be a disc"),
        ("--beam fan --source-axis 1m", "needs --source-axis, --source-detector and --pixel-size"),
        ("--source-axis 1m", "Add --beam fan"),
        ("--pixel-size 3", "with its unit"),
        ("--beam fan --source-axis 1m --source-detector 2m --pixel-size 1m", "source is inside the volume"),
        (
            "--beam fan --source-axis 1m --source-detector 2m --pixel-size 1mm --method fourier",
            "Use --method fbp",
        ),
        ("--data attenuation --pre v", "this is attenuation"),
        ("--angles 0:3.14 --method sirt", "may be radians"),
    ] {
        place.fail(&format!("recon scan.h5 --center 32 -o out {flags}"), 2, expected);
    }
    place.fail("recon scan.h5 --center 32 -o out --sinograms", 1, "leave out --sinograms");
}

/// The MiB that a refusal asks for.
fn least_memory(place: &Place, flags: &str) -> usize {
    let refusal =
        place.fail(&format!("recon scan.h5 --center {CENTER} -o none {flags} 1B"), 1, "needs at least");
    refusal.split("at least ").nth(1).unwrap().split("MiB").next().unwrap().parse().unwrap()
}

#[test]
fn the_budget_changes_the_slabs_but_not_the_slices_or_residuals() {
    let place = ScanFile::new(23).place();
    for device in devices() {
        for method in ["tv --bounds 0:", "cgls"] {
            let flags =
                format!("--device {device} --iterations 6 --post 'v + frame * 1e-4f' --method {method}");
            let budget = if *device == "cpu" { "--memory" } else { "--device-memory" };
            let least = least_memory(&place, &format!("{flags} {budget}"));
            let (whole, all) = place.recon(&flags);
            let (parts, split) = place.recon(&format!("{flags} {budget} {least}MiB"));
            assert!(split["slab_rows"].as_u64() < all["slab_rows"].as_u64(), "{split}");
            let residuals = [all, split]
                .map(|summary| serde_json::from_value::<Vec<f32>>(summary["residuals"].clone()).unwrap());
            assert!(
                distance(&parts, &whole) < 1e-5 && distance(&residuals[0], &residuals[1]) < 1e-5,
                "{flags}"
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn an_interrupt_ends_a_long_solver_and_leaves_no_output() {
    let place = ScanFile::new(2).place();
    let arguments = "recon scan.h5 --center 32 --method sirt --iterations 1000000 -o out.npy";
    let status = place.interrupt(arguments, "out.npy.partial", "INT");
    assert_eq!((status, place.path("out.npy").exists()), (Some(130), false));
}
