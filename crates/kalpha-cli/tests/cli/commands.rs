use crate::support::*;

#[test]
fn the_demo_draws_the_phantom() {
    let place = Place::new();
    let summary = place.succeed("demo");
    assert!(summary["distance_from_phantom"].as_f64().unwrap() < 0.01);
    assert_eq!(place.names("kalpha-demo"), ["scan.h5", "slices", "slices.png"]);
    let file = std::fs::File::open(place.path("kalpha-demo/slices.png")).unwrap();
    assert_eq!(
        png::Decoder::new(std::io::BufReader::new(file)).read_info().unwrap().info().size(),
        (3 * 384, 384)
    );
    place.fail("demo", 1, "--force");
}

#[test]
fn the_bench_checks_each_workload_and_tidies_up() {
    let place = Place::new();
    let summary = place.succeed("bench command fourier fbp --columns 128 --slices 3 --repeats 2 --scratch .");
    let results = summary["results"].as_array().unwrap();
    assert_eq!(results.len(), 3);
    for result in results {
        assert!(result["error"].as_f64().unwrap() < 0.02);
        assert_eq!(result["all_seconds"].as_array().unwrap().len(), 2);
    }
    assert_eq!(place.names(""), [""; 0]);
    place.fail("bench fft --slices 3", 2, "do not apply");
}
