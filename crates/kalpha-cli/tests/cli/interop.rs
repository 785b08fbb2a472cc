//! Runs the scripts in `python`, in which h5py, NumPy and tifffile write our inputs and check our outputs.

use crate::support::*;

/// The name and the text of each file that the scripts import or read.
const SUPPORTING_FILES: &[(&str, &str)] = &[
    ("common.py", include_str!("python/common.py")),
    ("detectors.py", include_str!("python/detectors.py")),
    ("scanner_files.py", include_str!("python/scanner_files.py")),
    ("viewer_client.py", include_str!("python/viewer_client.py")),
    ("one-liners.md", include_str!("../../../../docs/one-liners.md")),
    ("check_survey.py", include_str!("../../../../bench/check_survey.py")),
    ("helical_balls.py", include_str!("../../../../bench/helical_balls.py")),
    ("moving_foam.py", include_str!("../../../../bench/moving_foam.py")),
    ("ring_harm.py", include_str!("../../../../bench/ring_harm.py")),
    ("ring_peers.py", include_str!("../../../../bench/ring_peers.py")),
    ("simulated_scans.py", include_str!("../../../../bench/simulated_scans.py")),
];

fn run_script(script: &str, device: &str) {
    run_with("fabio, h5py, hdf5plugin, numpy, nxtomo, tifffile", script, device);
}

fn run_with(libraries: &str, script: &str, device: &str) {
    let place = Place::new();
    // Finding a library takes far less time than importing it.
    let find = format!(
        "import importlib.util; assert all(map(importlib.util.find_spec, '{libraries}'.split(', ')))"
    );
    let imports = place.command("python3").args(["-c", &find]).output();
    if !imports.is_ok_and(|output| output.status.success()) {
        return skipped(format!("python3 lacks one of {libraries}"));
    }
    std::fs::write(place.path("script.py"), script).unwrap();
    SUPPORTING_FILES.iter().for_each(|(name, text)| std::fs::write(place.path(name), text).unwrap());
    let ended = Ended::of(place.command("python3").args(["script.py", PROGRAM]).env("KALPHA_DEVICE", device));
    assert_eq!(ended.status, Some(0), "on {device}: {}", ended.stderr);
}

/// A script that runs only some of its tests, by the `names` of their classes or methods.
fn only(script: &str, names: &[&str]) -> String {
    script.replace("unittest.main()", &format!("unittest.main(defaultTest={names:?})"))
}

#[test]
fn scans_and_volumes_agree_with_other_libraries() {
    run_script(include_str!("python/scans.py"), "cpu");
}

#[test]
fn array_files_agree_with_other_libraries() {
    run_script(include_str!("python/arrays.py"), "cpu");
}

#[test]
fn mrc_files_agree_with_mrcfile() {
    run_with("fabio, h5py, mrcfile, numpy, nxtomo, tifffile", include_str!("python/mrc.py"), "cpu");
}

#[test]
fn known_shifts_are_undone_on_every_device() {
    let script = include_str!("python/shifts.py");
    run_script(script, "cpu");
    let of_kernels = [
        "Shifts.test_shifted_views_give_the_volume_of_still_ones_and_its_centre",
        "Shifts.test_the_least_budget_and_shards_change_nothing",
        "Shifts.test_a_mask_clears_the_same_voxels_of_every_direct_method",
    ];
    devices()[1..].iter().for_each(|device| run_script(&only(script, &of_kernels), device));
}

const ALIGNMENT: &str = include_str!("python/alignment.py");

#[test]
fn the_shifts_of_a_foam_are_found_on_every_device() {
    run_script(&only(ALIGNMENT, &["Simulated"]), "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(ALIGNMENT, &["EveryDevice"]), device));
}

#[test]
fn the_axis_and_the_stage_are_calibrated_by_the_views() {
    run_script(&only(ALIGNMENT, &["Axis", "Stage"]), "cpu");
}

#[test]
fn the_needle_is_aligned_and_the_walnuts_tilt_is_found() {
    if test_data("tomography").is_some() {
        run_with("h5py, scipy, tifffile", &only(ALIGNMENT, &["Real"]), "cpu");
    }
}

#[test]
fn boxes_columns_and_lengths_give_the_right_part_of_the_volume() {
    let script = include_str!("python/parts.py");
    run_script(&only(script, &["Parts", "Lengths"]), "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(script, &["Boxes"]), device));
}

#[test]
fn the_walnut_comes_from_each_scanners_files() {
    if test_data("scanners").is_some() {
        run_script(include_str!("python/scanners.py"), "cpu");
    }
}

#[test]
fn plain_frames_and_volumes_agree_with_other_libraries() {
    run_with("PIL, astropy, h5py, nrrd, tifffile", include_str!("python/plain_data.py"), "cpu");
}

#[test]
fn beam_hardening_is_found_from_the_cupping_of_one_material() {
    run_script(include_str!("python/hardening.py"), "cpu");
}

#[test]
fn helical_scans_give_their_balls_on_every_device() {
    let script = include_str!("python/helix.py");
    run_script(&only(script, &["Simulated"]), "cpu");
    devices().iter().for_each(|device| run_script(&only(script, &["EveryDevice"]), device));
}

#[test]
fn the_viewer_shows_what_recon_writes_on_every_device() {
    let script = include_str!("python/viewer.py");
    run_script(script, "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(script, &["EveryDevice"]), device));
}

#[test]
fn the_viewers_page_works_in_chromium() {
    let is_installed = |name: &str| std::process::Command::new(name).arg("--version").output().is_ok();
    if !["chromium-headless-shell", "chromium"].into_iter().any(is_installed) {
        return skipped("there is no Chromium");
    }
    run_with("PIL, h5py, playwright, tifffile", include_str!("python/viewer_page.py"), "cpu");
}

#[test]
fn each_trial_of_a_sweep_is_what_recon_gives() {
    run_script(include_str!("python/sweeps.py"), "cpu");
}

#[test]
fn transforms_of_files_agree_with_numpy_on_every_device() {
    devices().iter().for_each(|device| run_script(include_str!("python/transforms.py"), device));
}

#[test]
fn each_recipe_of_the_manual_agrees_with_numpy_on_every_device() {
    devices().iter().for_each(|device| run_script(include_str!("python/recipes.py"), device));
}

#[test]
fn lines_stream_files_of_every_kind_on_every_device() {
    devices().iter().for_each(|device| run_script(include_str!("python/streams.py"), device));
}

#[test]
fn projections_come_back_as_their_volume_however_they_are_stored() {
    devices().iter().for_each(|device| run_script(include_str!("python/projections.py"), device));
}

#[test]
fn patterns_of_models_agree_with_gemmi_and_training_sets_with_their_truth() {
    if test_data("diffraction").is_some() {
        run_with("gemmi, h5py, numpy, tifffile", include_str!("python/models.py"), "cpu");
    }
}

#[test]
fn patterns_are_laid_out_as_their_geometry_says_and_agree_with_their_truth() {
    devices().iter().for_each(|device| run_script(include_str!("python/patterns.py"), device));
}

#[test]
fn a_scan_gives_one_volume_however_a_facility_writes_it() {
    run_script(include_str!("python/facilities.py"), "cpu");
}

#[test]
fn flats_darks_and_air_are_applied_alike_on_every_device() {
    let references = only(include_str!("python/facilities.py"), &["References"]);
    devices()[1..].iter().for_each(|device| run_script(&references, device));
}

#[test]
fn corrections_undo_simulated_physics_and_compare_with_algotom() {
    run_with("algotom, h5py, scipy", include_str!("python/corrections.py"), "cpu");
}

/// Runs one class of the tests in `rings.py`.
fn run_ring_tests(class: &str) {
    let script = only(include_str!("python/rings.py"), &[class]);
    run_with("h5py, scipy, tifffile", &script, "cpu");
}

#[test]
fn ring_filters_spare_simulated_samples() {
    run_ring_tests("Simulated");
}

#[test]
fn ring_filters_spare_the_walnut_and_clean_neutron_scans() {
    if test_data("tomography").is_some() {
        run_ring_tests("Real");
    }
}

#[test]
fn volumes_settings_and_reports_open_in_other_libraries() {
    run_with("h5py, ome_zarr_models, tifffile, zarr", include_str!("python/outputs.py"), "cpu");
}

#[test]
fn what_a_file_states_is_used() {
    run_script(include_str!("python/statements.py"), "cpu");
}

#[test]
fn ordinary_variants_of_each_format_read_as_their_own_libraries_read_them() {
    run_with("fabio, h5py, imagecodecs, nxtomo, tifffile, zarr", include_str!("python/variants.py"), "cpu");
}

#[test]
fn incomplete_input_is_called_so_and_no_other_file_stands_in() {
    run_with("fabio, h5py, nxtomo, tifffile, zarr", include_str!("python/incomplete.py"), "cpu");
}

#[test]
fn nothing_is_lost_and_running_again_is_safe() {
    run_script(include_str!("python/safety.py"), "cpu");
}

#[test]
fn every_option_that_changes_the_volume_changes_the_identity_of_the_work() {
    run_script(include_str!("python/identity.py"), "cpu");
}

#[test]
fn a_scan_is_checked_against_itself_and_mended_where_its_file_allows() {
    run_with("fabio, h5py, nxtomo, scipy, tifffile", include_str!("python/checks.py"), "cpu");
}

#[test]
fn a_scan_is_followed_while_another_process_writes_it() {
    run_script(include_str!("python/live.py"), "cpu");
}

#[test]
fn each_volume_of_a_time_series_is_that_of_its_views_on_every_device() {
    let script = include_str!("python/series.py");
    run_with("h5py, ome_zarr_models, tifffile, zarr", script, "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(script, &["EveryDevice"]), device));
}

#[test]
fn stitched_volumes_are_the_whole_that_they_were_cut_from() {
    run_with("h5py, scipy, tifffile", include_str!("python/stitching.py"), "cpu");
}

#[test]
fn batches_and_the_watch_list_every_scan() {
    run_script(include_str!("python/batches.py"), "cpu");
}

#[test]
fn the_layouts_of_bliss_tomcat_and_fxi_are_read() {
    run_with("h5py, nxtomomill, tifffile", include_str!("python/layouts.py"), "cpu");
}

#[test]
fn corrected_views_are_saved_on_every_device() {
    let script = include_str!("python/corrected_views.py");
    run_script(script, "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(script, &["Saved"]), device));
}

#[test]
fn the_results_of_a_line_are_chosen_reduced_and_stored_as_in_numpy_on_every_device() {
    let script = include_str!("python/results.py");
    run_with("h5py, tifffile, zarr", script, "cpu");
    devices()[1..].iter().for_each(|device| run_script(&only(script, &["EveryDevice"]), device));
}
