//! The names that a line does not declare itself.

use std::f64::consts;

use super::images::{Address, Image};
use super::places::Place;
use super::value::Value;
use super::{Checker, library};
use crate::diagnostic::{Diagnostic, Result, Span, nearest, problem};
use crate::program::{Given, Source};
use crate::syntax::{is_reserved, is_word_letter};
use crate::types::Scalar::{self, *};
use crate::{MOST_DEFINES, MOST_INPUTS};

/// As in UFO these are locals, which a line can assign to.
const COORDINATES: [(&str, Given); 5] = [
    ("x", Given::Column),
    ("y", Given::Row),
    ("sizeX", Given::Width),
    ("sizeY", Given::Height),
    ("px_index", Given::Index),
];
const OTHER_NAMES: [&str; 4] = ["v", "frame", "out", "out_px"];

/// Each is a `double`, and with `_F` a `float`.
const MATHEMATICAL: [(&str, f64); 13] = [
    ("M_E", consts::E),
    ("M_LOG2E", consts::LOG2_E),
    ("M_LOG10E", consts::LOG10_E),
    ("M_LN2", consts::LN_2),
    ("M_LN10", consts::LN_10),
    ("M_PI", consts::PI),
    ("M_PI_2", consts::FRAC_PI_2),
    ("M_PI_4", consts::FRAC_PI_4),
    ("M_1_PI", consts::FRAC_1_PI),
    ("M_2_PI", consts::FRAC_2_PI),
    ("M_2_SQRTPI", consts::FRAC_2_SQRT_PI),
    ("M_SQRT2", consts::SQRT_2),
    ("M_SQRT1_2", consts::FRAC_1_SQRT_2),
];

/// What other languages call things.
const FOREIGN: [(&str, &str); 8] = [
    ("width", "sizeX"),
    ("height", "sizeY"),
    ("index", "px_index"),
    ("pi", "M_PI_F"),
    ("inf", "INFINITY"),
    ("ln", "log"),
    ("where", "select"),
    ("clip", "clamp"),
];

fn constants() -> Vec<(String, Scalar, u64)> {
    let mut all = Vec::new();
    let mut add = |name: &str, scalar: Scalar, bits: u64| all.push((name.to_owned(), scalar, bits));
    for (name, value) in MATHEMATICAL {
        add(name, Double, value.to_bits());
        add(&format!("{name}_F"), Float, (value as f32).to_bits().into());
    }
    let floats = [
        ("NAN", f32::NAN),
        ("INFINITY", f32::INFINITY),
        ("HUGE_VALF", f32::INFINITY),
        ("MAXFLOAT", f32::MAX),
    ];
    let limits = [("FLT_MAX", f32::MAX), ("FLT_MIN", f32::MIN_POSITIVE), ("FLT_EPSILON", f32::EPSILON)];
    floats.iter().chain(&limits).for_each(|(name, value)| add(name, Float, value.to_bits().into()));
    let doubles = [
        ("HUGE_VAL", f64::INFINITY),
        ("DBL_MAX", f64::MAX),
        ("DBL_MIN", f64::MIN_POSITIVE),
        ("DBL_EPSILON", f64::EPSILON),
    ];
    doubles.iter().for_each(|(name, value)| add(name, Double, value.to_bits()));
    let stems = ["CHAR", "SCHAR", "UCHAR", "SHRT", "USHRT", "INT", "UINT", "LONG", "ULONG"];
    for (stem, scalar) in stems.into_iter().zip([Char, Char, UChar, Short, UShort, Int, UInt, Long, ULong]) {
        for (end, limit) in ["MIN", "MAX"].into_iter().zip(scalar.limits()).filter(|(_, limit)| *limit != 0) {
            add(&format!("{stem}_{end}"), scalar.promoted(), scalar.encode(limit));
        }
    }
    let properties = [("DIG", 6, 15), ("MANT_DIG", 24, 53), ("MAX_EXP", 128, 1024), ("MIN_EXP", -125, -1021)];
    for (property, of_float, of_double) in
        properties.into_iter().chain([("MAX_10_EXP", 38, 308), ("MIN_10_EXP", -37, -307)])
    {
        add(&format!("FLT_{property}"), Int, Int.encode(of_float));
        add(&format!("DBL_{property}"), Int, Int.encode(of_double));
    }
    let others = [
        ("FLT_RADIX", 2),
        ("CHAR_BIT", 8),
        ("FP_ILOGB0", i32::MIN),
        ("FP_ILOGBNAN", i32::MAX),
        ("true", 1),
        ("false", 0),
    ];
    others.into_iter().for_each(|(name, value)| add(name, Int, Int.encode(value.into())));
    all
}

fn constant(name: &str) -> Option<(Scalar, u64)> {
    static ALL: std::sync::LazyLock<Vec<(String, Scalar, u64)>> = std::sync::LazyLock::new(constants);
    ALL.iter().find(|(known, ..)| known == name).map(|&(_, scalar, bits)| (scalar, bits))
}

/// The number in `in_3`, `in3`, `in_3_px` or `in3_px`, and whether the pixel is meant.
fn input(name: &str) -> Option<(usize, bool)> {
    let stem = name.strip_suffix("_px").unwrap_or(name);
    let digits = stem.strip_prefix("in_").or(stem.strip_prefix("in"))?;
    Some((digits.parse().ok()?, stem != name))
}

pub(super) fn check_defines(names: &[String]) -> std::result::Result<(), String> {
    if names.len() > MOST_DEFINES {
        return Err(format!(
            "there may be {MOST_DEFINES} defines, not {}. Write some into the line",
            names.len()
        ));
    }
    for (number, name) in names.iter().enumerate() {
        let is_taken = is_reserved(name)
            || OTHER_NAMES.contains(&&name[..])
            || COORDINATES.iter().any(|(known, _)| known == name)
            || input(name).is_some()
            || constant(name).is_some();
        let problem = if !name.chars().all(is_word_letter)
            || !name.starts_with(|first: char| !first.is_ascii_digit())
        {
            "is not a name. Use letters, digits and _, and start with a letter"
        } else if is_taken {
            "already has a meaning in a line. Choose another name"
        } else if names[..number].contains(name) {
            "is given twice. Leave one out"
        } else {
            continue;
        };
        return Err(format!("--define: `{name}` {problem}"));
    }
    Ok(())
}

/// `kind` is what was looked for, and `remedy` is for a name that is like no other.
pub(super) fn unknown(
    kind: &str,
    name: &str,
    span: Span,
    candidates: Vec<String>,
    remedy: &str,
) -> Diagnostic {
    let foreign = FOREIGN
        .iter()
        .find(|(foreign, _)| name.eq_ignore_ascii_case(foreign))
        .map(|(_, ours)| ours.to_string());
    match foreign.or_else(|| nearest(name, candidates.into_iter())) {
        Some(meant) => problem!(span, "there is no {kind} `{name}`. Did you mean `{meant}`?"),
        None => problem!(span, "there is no {kind} `{name}`. {remedy}"),
    }
}

impl Checker<'_> {
    pub fn declare_coordinates(&mut self) {
        for (name, given) in COORDINATES {
            let narrow = self.code.given(Int, given);
            let value = Value::new(Span::default(), ULong, vec![self.code.convert(narrow, ULong)]);
            self.bind(name, value, false);
        }
        self.scope.block_start = self.scope.locals.len();
    }

    pub fn look_up(&mut self, name: &str, span: Span) -> Result<Place> {
        if let Some((_, place)) = self.scope.locals.iter().rfind(|(known, _)| known == name) {
            return Ok(place.clone());
        }
        let image = match name {
            "out" | "out_px" => Some((Image::Output, name == "out_px")),
            "v" => Some((Image::Input(0), true)),
            _ => input(name).map(|(number, is_pixel)| (Image::Input(number), is_pixel)),
        };
        if let Some((image, is_pixel)) = image {
            return self.image(image, is_pixel, name, span);
        }
        let (scalar, source, defines) =
            if let Some(number) = self.settings.defines.iter().position(|known| known == name) {
                let bit = 1u128.checked_shl(self.define_uses);
                let bit = bit.ok_or_else(|| {
                    problem!(span, "a line may name defines {} times. Keep this in a local", u128::BITS)
                })?;
                let is_integer = self.integer_uses & bit != 0;
                self.define_uses += 1;
                self.code.program.named_defines |= 1 << number;
                self.code.program.integer_defines |= u32::from(is_integer) << number;
                let source = Source::Given(Given::Define(number));
                if is_integer { (Long, source, 0) } else { (Double, source, bit) }
            } else if let Some((scalar, bits)) = constant(name) {
                (scalar, Source::Constant(bits), 0)
            } else if name == "frame" {
                (Long, Source::Given(Given::Frame), 0)
            } else {
                return Err(self.unknown_name(name, span));
            };
        Ok(Place::Value(Value {
            defines,
            ..Value::new(span, scalar, vec![self.code.define(scalar, source)])
        }))
    }

    fn image(&mut self, image: Image, is_pixel: bool, name: &str, span: Span) -> Result<Place> {
        match image {
            Image::Input(MOST_INPUTS..) => {
                return Err(problem!(
                    span,
                    "there may be {MOST_INPUTS} inputs, in_0 to in_{}",
                    MOST_INPUTS - 1
                ));
            }
            Image::Input(number) => self.code.program.named_inputs |= 1 << number,
            Image::Output => self.names_output = true,
        }
        if !is_pixel {
            return Ok(Place::Value(Value {
                image: Some(image),
                ..Value::new(span, Long, vec![self.code.number(Long, 0)])
            }));
        }
        // UFO's names are macros, which follow a `px_index` that the line has changed.
        let index = match name {
            "v" => Value::new(span, Int, vec![self.code.given(Int, Given::Index)]),
            _ => self.look_up("px_index", span).and_then(|index| self.load(&index, span))?,
        };
        Ok(Place::Pixel(image, Address::flat(self.index(&index)?)))
    }

    fn unknown_name(&self, name: &str, span: Span) -> Diagnostic {
        if library::function_names().iter().any(|known| known == name) && name != "nan" {
            return problem!(
                span,
                "`{name}` is a function. Call it as {name}(...), or give the name a value with --define {name}=VALUE"
            );
        }
        let locals =
            self.scope.locals.iter().rev().map(|(name, _)| name).chain(self.settings.defines).cloned();
        let inputs = (0..MOST_INPUTS).flat_map(|number| [format!("in_{number}_px"), format!("in_{number}")]);
        let fixed =
            OTHER_NAMES.map(String::from).into_iter().chain(constants().into_iter().map(|(name, ..)| name));
        let remedy = format!("Declare it, as `float {name} = ...;`, or add --define {name}=VALUE");
        unknown("name", name, span, locals.chain(inputs).chain(fixed).collect(), &remedy)
    }
}
