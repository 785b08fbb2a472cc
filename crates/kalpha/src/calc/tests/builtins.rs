//! Every built-in function, against OpenCL's own.

use super::agreement::check;

const INTEGERS: [&str; 8] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"];
/// Shows all 64 bits of an integer in a float.
const DIGEST: &str = "% 1000003";

/// Each name with each list of arguments.
fn calls(groups: &[(&str, &str)]) -> Vec<String> {
    groups
        .iter()
        .flat_map(|(names, arguments)| names.split(' ').map(move |name| format!("{name}({arguments})")))
        .collect()
}

fn on_reals(calls: &[String], real: &str) -> Vec<String> {
    let locals = format!("{real} p = a, q = b, r = c, w = 0; int n = x % 7 - 3, k = 0");
    calls.iter().map(|call| format!("{locals}; out_px = {call}")).collect()
}

#[test]
fn functions_that_round_once_give_the_same_bits() {
    let mut all = calls(&[
        ("ceil floor rint round trunc fabs sqrt logb sign isfinite isinf isnan isnormal", "p"),
        (
            "fmin fmax fmod remainder fdim maxmag minmag step isequal isnotequal isgreater isgreaterequal",
            "p, q",
        ),
        ("isless islessequal islessgreater isordered isunordered nextafter", "p, q"),
        ("fma", "p, q, r"),
        ("ldexp", "p, n"),
        ("fract modf", "p, &w"),
        ("frexp", "p, &k"),
    ]);
    let others = [
        "(fract(p, &w), w)",
        "(modf(p, &w), w)",
        "(frexp(p, &k), isfinite(p) ? k : 0)",
        "isnan(p) ? 0 : signbit(p) + copysign(q, p)",
        "isfinite(p) && p != 0 ? ilogb(p) : 0",
        "isnan(p + q + r) ? 0 : bitselect(p, q, r) + clamp(p, min(q, r), max(q, r))",
        "fabs(p) < 300 && fabs(q) > 0.1f && isfinite(q) ? remquo(p, q, &k) + k % 8 : 0",
    ];
    all.extend(others.map(String::from));
    check(&[on_reals(&all, "float"), on_reals(&all, "double")].concat(), true, 0.0);
}

#[test]
fn other_functions_agree_to_a_few_bits() {
    let mut all = calls(&[
        (
            "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi erf erfc exp exp2 exp10 expm1",
            "p",
        ),
        ("log log2 log10 log1p rsqrt sin sinh sinpi tan tanh tanpi tgamma degrees radians", "p"),
        ("atan2 atan2pi hypot pow powr", "p, q"),
        ("pown rootn", "p, n"),
        ("sincos", "p, &w"),
    ]);
    let others =
        ["(sincos(p, &w), w)", "fabs(p) < 200 && p != floor(p) ? lgamma_r(p, &k) * k + lgamma(p) / 4 : 0"];
    let tame = [
        "mix(p, q, r / 400)",
        "mad(p, q, r)",
        "smoothstep(q - 1, q + 5, p)",
        "half_exp(b / 99) / 500 + native_recip(400 + a)",
    ];
    all.extend(others.map(String::from));
    all.extend(tame.map(|call| format!("fabs(p) + fabs(q) + fabs(r) < 300 ? {call} : 0")));
    check(&on_reals(&all, "float"), true, 1e-5);
    check(&on_reals(&all, "double"), true, 1e-5);
}

#[test]
fn integer_functions_agree_in_every_type() {
    let all = calls(&[
        ("abs clz popcount", "p"),
        ("abs_diff add_sat sub_sat hadd rhadd min max mul_hi rotate", "p, q"),
        ("mad_hi mad_sat bitselect select", "p, q, r"),
        ("clamp", "p, min(q, r), max(q, r)"),
    ]);
    for types in INTEGERS.chunks(4) {
        let snippets = types.iter().flat_map(|integer| {
            // The first rows have the extremes, and the rest are scrambled.
            let scramble = "(y < 19 ? 1 : px_index * 0x9E3779B97F4A7C15)";
            let locals = ["a", "b", "c"]
                .map(|real| format!("convert_{integer}_sat(isnan({real}) ? 7 : {real}) * {scramble}"));
            let locals = format!("{integer} p = {}, q = {}, r = {}", locals[0], locals[1], locals[2]);
            let cases: String = all.iter().map(|call| format!("h = h * 31 + (ulong){call}; ")).collect();
            let widened = (!integer.ends_with("long")).then(|| {
                format!(
                    "{locals}; out_px = (ulong)upsample(p, (u{})q) {DIGEST}",
                    integer.trim_start_matches('u')
                )
            });
            [format!("{locals}; ulong h = 0; {cases} out_px = h {DIGEST}")].into_iter().chain(widened)
        });
        check(&snippets.collect::<Vec<_>>(), true, 0.0);
    }
    check(&["int p = x * 99 - 500, q = y * 77; out_px = mul24(p, q) + mad24(p, -q, 3)".into()], true, 0.0);
}

#[test]
fn conversions_agree_in_every_rounding() {
    let mut snippets = Vec::new();
    for rounding in ["", "_rte", "_rtz", "_rtp", "_rtn"] {
        let digest = |source: &str| {
            INTEGERS.map(|to| format!("h = h * 31 + convert_{to}_sat{rounding}({source}); ")).concat()
        };
        for source in ["isnan(a) ? 0 : a", "isnan(a * b) ? 0 : a * (double)b"] {
            snippets.push(format!("ulong h = 0; {} out_px = h {DIGEST}", digest(source)));
        }
        let bits = "ulong n = y == 0 ? ULONG_MAX >> x : px_index * 0x9E3779B97F4A7C15 >> y";
        let from = |source| {
            format!(
                "h = h * 31 + as_uint(convert_float{rounding}({source})) + as_ulong(convert_double{rounding}({source})); "
            )
        };
        let sources = ["n", "(long)n", "(int)n", "(uint)n", "(long)n / 7.0"].map(from).concat();
        snippets.push(format!("{bits}, h = 0; {sources} out_px = h {DIGEST}"));
    }
    for from in INTEGERS {
        let each =
            INTEGERS.map(|to| format!("h = h * 31 + convert_{to}_sat(n) + convert_{to}(n); ")).concat();
        snippets.push(format!("{from} n = (long)(px_index * 0x9E3779B97F4A7C15) >> x * 3; ulong h = 0; {each} out_px = h {DIGEST}"));
    }
    check(&snippets, true, 0.0);
}

#[test]
fn vectors_arrays_and_pointers_agree() {
    let locals = "float4 p = (float4)(x, (float2)(y, 1.5f), -3) - 7, q = p.wzyx * p.s1 / 8 + (float4)(2); int4 m = p < q";
    let snippets = [
        "out_px = dot(p, q) + length(p.xyz) + distance(p.lo, q.hi) + fast_length(q.odd) / 500",
        "out_px = dot(cross(p, q), (float4)(1, 2, 3, 4)) + normalize(q.xyz).y + cross(p.xyz, q.zxy).x",
        "p.xz = q.even; p.w += 2; p.lo.y *= 3; out_px = p.x + 10 * p.y + 100 * p.z + p.S3",
        "out_px = m.x + 2 * m.w + 4 * any(m) + 8 * all(m) + 16 * (!m).y + 32 * (m && m.yzwx).z + 64 * (m || 0).x",
        "out_px = select(p, q, m).x + (m ? p : q).y + select(p, q, (int4)(1)).z + isless(p, q).w + signbit(p).x",
        "out_px = mix(p, q, 0.25f).y + clamp(p, 0.f, 2.f).x + max(p, 1.f).y + step(1.f, p).x + fabs(-p).w + sin(p).y",
        "float4 whole; out_px = fract(q, &whole).y + whole.x + pown(p, (int4)(2)).x + ldexp(p, 2).y",
        "float8 e = (float8)(p, q); float16 s = (float16)(e, e.s76543210); out_px = s.sA + s.hi.odd.z + sizeof(s) + sizeof(float3)",
        "uchar4 n = as_uchar4(q.x); n = n * n + (uchar)200 >> (uchar4)(1, 9, 3, 0); out_px = as_uint(n) % 9973 + as_short2(~n).y",
        "out_px = as_ulong(p.xy) % 9973 + as_int2((double)q.x).y % 97 + convert_float4(convert_int4_rtn(q) % 3).y + as_char8(q.xy).s7",
        "int2 n = convert_int2(p.xy); n++; n = -n * 3 / 2 ^ 5; out_px = abs(n).x + min(n, 4).y + (n >= 0).x",
        "int k[2][3] = {{1, 2}, {x, y, 7}}, flat[][2] = {1, 2, 3}; k[x % 2][y % 3] += 5; out_px = k[0][x % 3] + 9 * k[1][y % 3] + flat[1][x & 1] + sizeof flat",
        "float2 k[] = {p.xy, (float2)(3), {4, 5}}; k[x % 3].y = 9; out_px = k[y % 3].y + k[2].x",
        "global const float *row = in_2 + y * sizeX, *end = &row[2]; row++; out_px = isnan(*row) + isinf(end[x / 2]) + (vload4(1, row - 1).z > 0)",
        "x = sizeX - 1 - x; y /= 2; out_px = IMG_VAL(x, y, in_0) > 1 ? get_global_id(0) : get_global_size(1) + x",
        "bool on = p.x, off = 0; on += 2; unsigned char n = 'a' * 3; long int l = 0x1.8p3f + 010; out_px = on + off + n + l + sizeof(1u + 1l)",
    ];
    check(&snippets.map(|code| format!("{locals}; {code}")), true, 1e-5);
}

#[test]
fn nan_stays_nan_where_its_sign_is_known() {
    let snippets = [
        "(double)(fabs(a) > -1.f) * b",
        "(double)(copysign(a, -1.f) < 1.f) * b",
        "(ushort)(fabs(a) + 1e19f)",
    ];
    check(&snippets.map(|code| format!("out_px = {code}")), false, 0.0);
}
