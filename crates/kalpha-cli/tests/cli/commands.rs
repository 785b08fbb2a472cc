use crate::support::*;

#[test]
fn the_demo_finds_the_phantom_and_reports_on_it() {
    let place = Place::new();
    let summary = place.succeed("demo");
    assert!(summary["distance_from_phantom"].as_f64().unwrap() < 0.01);
    assert_eq!(place.names("kalpha-demo"), ["report.html", "scan.h5", "slices"]);
    assert!(
        std::fs::read_to_string(place.path("kalpha-demo/report.html"))
            .unwrap()
            .contains("Found at column 197.")
    );
    place.fail("demo", 1, "--force");
}

#[test]
fn the_bench_checks_each_workload_and_tidies_up() {
    let place = Place::new();
    let summary =
        place.succeed("bench command fourier fbp --detector-columns 128 --slices 3 --repeats 2 --scratch .");
    let results = summary["results"].as_array().unwrap();
    assert_eq!(results.len(), 3);
    for result in results {
        assert!(result["error"].as_f64().unwrap() < 0.02);
        assert_eq!(result["all_seconds"].as_array().unwrap().len(), 2);
    }
    let summary = place.succeed("bench cone --detector-columns 128 --view-count 64 --slices 24 --repeats 1");
    let results = summary["results"].as_array().unwrap();
    assert_eq!(results.len(), 3);
    assert!(results[2]["error"].as_f64().unwrap() < 1e-5, "the adjoint is exact");
    let others = "command-zarr-16 command-report command-tv low-dose align helix view lamino command-cone";
    let summary = place.succeed(&format!(
        "bench {others} --detector-columns 128 --view-count 64 --slices 24 --repeats 1 --scratch ."
    ));
    assert_eq!(summary["results"].as_array().unwrap().len(), 13);
    let summary = place.succeed(
        "bench follow series --detector-columns 128 --view-count 64 --slices 2 --repeats 1 --scratch .",
    );
    assert_eq!(summary["results"].as_array().unwrap().len(), 4);
    assert_eq!(place.names(""), [""; 0]);
    place.fail("bench fft --slices 3", 2, "do not apply");
}

#[test]
fn bash_completes_commands_flags_and_choices() {
    let place = Place::new();
    let script = place.succeed("completions bash")["script"].as_str().unwrap().to_owned();
    std::fs::write(place.path("script"), script).unwrap();
    let ask = r#"source ./script; COMP_WORDS=(kalpha "$@"); COMP_CWORD=$#
        _kalpha kalpha "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, expected) in
        [("rec", "recon"), ("recon --delta", "--delta-beta"), ("recon --rings w", "wavelet")]
    {
        let Ok(ended) = place.command("bash").args(["-c", ask, "bash"]).args(typed.split(' ')).output()
        else {
            return skipped("bash is not installed");
        };
        assert_eq!(String::from_utf8_lossy(&ended.stdout).trim(), expected);
    }
}
