//! What lines mean and how they are refused, on the interpreter. `kalpha` compares the devices.

use fearless_simd::Level;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::*;

const SHAPE: [usize; 2] = [3, 4];
/// The values of `k` and `n`.
const DEFINES: [f64; 2] = [2.0, 3.0];

fn checked(text: &str) -> Result<Program, String> {
    compile(text, Settings { defines: &["k".into(), "n".into()], ..Settings::default() })
}

/// Every input's pixel is its index plus a half.
fn results(program: &Program) -> Result<[f32; 12], Fault> {
    let image = std::array::from_fn::<_, 12, _>(|index| index as f32 + 0.5);
    let mut out = [0.0; 12];
    let inputs = &[Pixels { scalar: Scalar::Float, bytes: bytemuck::cast_slice(&image) }; MOST_INPUTS];
    Machine::new(program, Level::new(), SHAPE, &DEFINES)
        .run(&Stretch { frame: 7, first: 0, inputs, first_held: 0 }, &mut out)?;
    Ok(out)
}

#[test]
fn what_opencl_refuses_or_leaves_open_has_a_meaning() {
    // At x=2, y=1, where v is 6.5.
    for (text, expected) in [
        ("v * 2", 13.0),
        ("\u{feff}float a = v;\r\n\ta + 1; // last\r\n", 7.5),
        ("in0[1] + in3_px + frame", 15.0),
        ("float v = v * 2, frame = 1, in0 = 2, k = 4; v + frame + in0 + k", 20.0),
        ("max(v, 0) + clamp(v, 0, 1) + max(v, 7.0) + max(x, 1) + sqrt(x * 8) + abs(-v) + 2f", 29.0),
        ("x / 0 + x % 0 + 7 / (int)(x - 2) + 7 % (int)(x - 2)", 0.0),
        (
            "INT_MIN / ((int)x - 3) == INT_MIN && INT_MIN % ((int)x - 3) == 0 && INT_MAX + (int)y == INT_MIN",
            1.0,
        ),
        (
            "(int)(v * NAN) + (uchar)(v * 99) + (uint)-v + ((int)(v * 1e30f) == INT_MAX) + (1 << 31 + x)",
            258.0,
        ),
        ("float a, b[2]; out_px += a + b[1] + 1", 1.0),
        ("switch (x) { case 1: int a = 5; case 2: out_px = a + 1; }", 1.0),
        (
            "size_t i = y * get_global_size(0) + get_global_id(0); out[(int)i] = 3; *(out + px_index) += IMG_VAL(x, y, out)",
            6.0,
        ),
        ("px_index = 0; IMG_VAL(x, y, out) = in_0_px + v", 7.0),
        ("1 / k + x / 4 + y / k + sizeof(v * k) + sizeof(x * k)", 13.0),
        ("in_0[5 / k] + n / 2 + 7 % k + 1 / k + 3 % k / k", 6.0),
        (
            "size_t i; i = y * sizeX + x; for (int x = 0; x < 2; x++) out[i] += x + 1; IMG_VAL(x, y, out) *= 2",
            6.0,
        ),
        (
            "float s = 0; for (global float *p = x < 2 ? in_0 : in_0 + 1; p < in_0 + 3; p++) s += *p + (p - in_0); s",
            7.0,
        ),
        ("normalize((float2)(-v * INFINITY, v)).x", -1.0),
        ("ctz(x * 4) + ctz((uchar)0) + ilogb(v * 0) / INT_MIN + isnan(nan(1u))", 13.0),
        ("int rounds = 0; while (rounds < 100000) rounds++; rounds", 1e5),
    ] {
        assert_eq!(
            results(&checked(text).unwrap_or_else(|error| panic!("{error}"))).unwrap()[6],
            expected,
            "{text}"
        );
    }
}

#[test]
fn an_error_points_at_its_cause() {
    for (text, marked, expected) in [
        ("out_px = in_0_pix * 2", "in_0_pix", "Did you mean `in_0_px`?"),
        ("v + sqrtf(v)", "sqrtf", "Did you mean `sqrt`?"),
        ("float gain = 2; v * gian", "gian", "Did you mean `gain`?"),
        ("x / width", "width", "Did you mean `sizeX`?"),
        ("v * threshold", "threshold", "--define threshold=VALUE"),
        ("flaot a = v; a", "flaot", "Did you mean `float`?"),
        ("v % 2", "v % 2", "fmod"),
        ("v ^ 2", "v ^ 2", "pow("),
        ("v ** 2", "**", "pow("),
        ("v − 1", "−", "not a minus"),
        ("/* é */ (v + 1", "", "expected `)`, but the line ends"),
        ("in_0 * 2", "in_0", "in_0_px"),
        ("out = v", "out", "out_px"),
        ("in_0[v]", "v", "must be an integer"),
        ("in_64_px", "in_64_px", "64 inputs"),
        ("v = 0; out_px = 1", "v", "read-only"),
        ("out[px_index + 1] = v", "out[px_index + 1]", "only its own"),
        ("IMG_VAL(x, y - 1, out) = v", "IMG_VAL(x, y - 1, out)", "only its own"),
        ("float out_px = 1; v", "out_px", "needs no declaration"),
        ("out_px = out[0]", "out[0]", "read only its own"),
        ("out_px == v", "out_px == v", "never writes"),
        ("float a = v", "f", "never writes"),
        ("", "", "never writes"),
        ("const int a = 1; a++; a", "a", "const"),
        ("int a[2]; a[2]", "2", "from 0 to 1"),
        ("int a[1] = {1, 2}; v", "2", "no room"),
        ("float a[33][32]; v", "a", "1024 numbers"),
        ("float2 p = v; p.z", "p.z", "no .z"),
        ("(float2)(v)", "(float2)(v)", "Take a component"),
        ("pow(v)", "pow(v)", "takes 2 arguments"),
        ("break", "break", "no loop"),
        ("struct a {}", "struct", "cannot use"),
        ("09", "09", "octal"),
    ] {
        let error = checked(text).unwrap_err();
        let [message, line, carets] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
        let under: String = line
            .chars()
            .zip(carets.chars())
            .filter(|(_, caret)| *caret == '^')
            .map(|(letter, _)| letter)
            .collect();
        assert!(message.contains(expected) && under == marked && carets.ends_with('^'), "{error}");
    }
    assert!(
        checked("float a = v;\nout_px = b").unwrap_err().ends_with("\n  2 | out_px = b\n               ^")
    );
}

#[test]
fn a_wrap_is_warned_of_only_where_it_matters() {
    let warnings = |text| checked(text).unwrap().warnings(SHAPE, [0..3, 0..3], &DEFINES);
    for text in [
        "x - 1",
        "v * (x - sizeX / 2)",
        "x - 1 < 0",
        "v > 0 ? 1 : x - 1",
        "size_t a = x; if (v > 1) a--; a",
        "sizeY - 3 + 1 - frame",
        "x > -1",
        "in_0[(x - 1) % sizeX]",
        "in_0[max(x - 1, 0)]",
        "abs(y - x)",
        "uint i = x; sqrt(i - 1)",
        "float s = 0; for (int i = -1; i < 2; i++) s += x + i; s",
        "v > 3 ? 0.f : y - 1",
    ] {
        assert!(matches!(&warnings(text)[..], [only] if only.contains("wraps to")), "{text}");
    }
    for text in [
        "(int)x - 1 + (int)(y - 1)",
        "x - 1.f + (x - k)",
        "sizeX - 1 - x",
        "x > 0 ? (float)(x - 1) : 0",
        "if (x < y) { out_px = 0; return; } out_px = x - y",
        "px_index ? in_0[px_index - 1] : 0",
        "(x + sizeX - 3) % sizeX",
        "(uint)px_index * 2654435761u / (float)UINT_MAX",
    ] {
        assert_eq!(warnings(text), [""; 0], "{text}");
    }
    assert!(
        warnings("v * 1,5")[0].contains("decimal point") && warnings("0 < v < 1")[0].contains("For a range")
    );
    assert!(warnings("if (v < 0) out_px = 0")[0].contains("such pixels are 0"));
}

#[test]
fn a_write_that_turns_out_to_be_elsewhere_fails() {
    for (text, pixel) in
        [("IMG_VAL(y, x, out) = v", 1), ("px_index += x / 3; out_px = v", 3), ("out[px_index & 7] = v", 8)]
    {
        let program = checked(text).unwrap();
        let fault = results(&program).unwrap_err();
        assert!(
            fault.pixel == pixel && program.explain(fault.site, "", |_| "".into()).contains("only its own"),
            "{text}"
        );
    }
}

#[test]
fn the_pixels_own_index_needs_no_check() {
    let program =
        checked("int i = x + sizeX * y; in_0[i] + IMG_VAL(x, y, in_1) + in_2[px_index + 1 - 1]").unwrap();
    assert!(program.sites() == 0 && !program.reads_other_pixels() && !program.needs_double());
    assert!(!checked("v * k + sqrt((float)n)").unwrap().needs_double());
}

#[test]
fn limits_are_errors_and_all_within_them_runs() {
    let nested = |open: &str, close: &str, depth| {
        format!("out_px = 1; {}v{}", open.repeat(depth), close.repeat(depth))
    };
    let kinds = [
        ("(", ")"),
        ("!", ""),
        ("{", "}"),
        ("if (v) ", ""),
        ("v ? v : ", ""),
        ("sinpi(", ")"),
        ("v || x && y + 1 * (", ")"),
        ("out_px = ", ""),
    ];
    for (open, close) in kinds {
        let deepest = (1..).find(|&depth| checked(&nested(open, close, depth + 1)).is_err()).unwrap();
        assert!(deepest >= 12 && results(&checked(&nested(open, close, deepest)).unwrap()).is_ok(), "{open}");
        assert!(checked(&nested(open, close, 1500)).unwrap_err().contains("128 levels"), "{open}");
    }
    assert_eq!(results(&checked(&format!("{}0", "v+".repeat(16_000))).unwrap()).unwrap()[0], 8000.0);
    assert!(checked(&"v+".repeat(20_000)).unwrap_err().contains("32768 bytes"));
    assert!(
        checked(&format!("float16 a = v; {} v", "a = tanpi(a);".repeat(2000)))
            .unwrap_err()
            .contains("20000 operations")
    );
}

/// Edits valid lines at random. Whatever comes of it, nothing may panic.
fn fuzz(rounds: usize) {
    let seeds = [
        "const float w [ 3 ] = { 1 , 2 } ; float s = 0 ; for ( int i = - 1 ; i <= 1 ; ++ i ) s += w [ i + 1 ] * IMG_VAL ( x , y , in_0 ) ; s / k",
        "float4 p = ( float4 ) ( v , x , 1 , 2 ) ; p . xy = select ( p . zw , p . lo , p . hi > 1 ) ; dot ( p , fract ( p , & p ) )",
        "switch ( x % n ) { case 0 : uchar2 u = as_uchar2 ( ( short ) y ) ; out_px = u . x ; break ; default : return ; }",
        "global float * r = in_1 + 1 ; do r ++ ; while ( * r < 3 ) ; out_px = v > 0 && x ? mad_sat ( x , y , 3 ) << 2 : convert_int_sat_rtp ( r [ 0 ] )",
    ];
    let extra = "é \n ' \" /* */ // # \\ 0x 1e 0x1p-99999 18446744073709551615 1e999 . .s .sF bool double16 long3 sizeof if else continue out \
        in_99999999999999999999 vload3 upsample cross normalize frexp any as_float3 convert_float4_rtz get_global_id bitselect length ~ ! |= >>= frame";
    let words: Vec<_> = seeds.iter().chain([&extra]).flat_map(|text| text.split(' ')).collect();
    let mut random = SmallRng::seed_from_u64(7);
    let mut accepted = 0;
    for _ in 0..rounds {
        let mut tokens: Vec<_> = seeds.choose(&mut random).unwrap().split(' ').collect();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..tokens.len());
            let word = *words.choose(&mut random).unwrap();
            match random.random_range(0..8) {
                0 => _ = tokens.remove(at),
                1 => tokens.insert(at, word),
                2 if at > 3 => tokens.truncate(at),
                _ => tokens[at] = word,
            }
        }
        let text = tokens.join(if random.random_ratio(1, 10) { "" } else { " " });
        let border = *[Border::Flat, Border::Wrap, Border::Zero].choose(&mut random).unwrap();
        match std::panic::catch_unwind(|| {
            let program = compile(
                &text,
                Settings {
                    defines: &["k".into(), "n".into()],
                    border,
                    reach: Some(1),
                    ..Settings::default()
                },
            )?;
            Ok::<_, String>((
                results(&program),
                program.statements(),
                program.warnings(SHAPE, [0..3, 0..3], &DEFINES),
            ))
        }) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(error)) => assert!(error.ends_with('^'), "{error}"),
            Err(_) => panic!("{text}"),
        }
    }
    assert!(accepted > rounds / 100);
}

#[test]
fn no_text_causes_a_panic() {
    fuzz(4_000);
}

#[test]
#[ignore = "takes minutes"]
fn no_text_of_many_more_causes_a_panic() {
    fuzz(500_000);
}
