use std::ffi::OsStr;

use serde_json::json;

use super::values::GivenAngles;
use super::*;

fn with_word(key: &str, word: &str) -> Result<Arguments, String> {
    let mut arguments = Arguments::default();
    find(key).unwrap().set(&mut arguments, Given::Word(OsStr::new(word))).map(|()| arguments)
}

#[test]
fn sizes_need_their_unit() {
    for (text, bytes) in [("8GiB", 8 << 30), ("1.5 gb", 1_500_000_000), ("64M", 64 << 20), ("12B", 12)] {
        assert_eq!(quantities::bytes(text), Ok(bytes));
    }
    for text in ["8", "", "GiB", "-1GiB", "8ib", "8 bits", "nanGB", "8µB"] {
        assert!(quantities::bytes(text).is_err(), "{text}");
    }
}

#[test]
fn lengths_need_their_unit() {
    for (text, metres) in [("50mm", 0.05), (" 0.5 µm", 5e-7), ("2m", 2.0), ("1e3nm", 1e-6)] {
        assert_eq!(quantities::length(text), Ok(metres));
    }
    for text in ["50", "mm", "-1mm", "0mm", "infm", "0,2mm", "3km"] {
        assert!(quantities::length(text).is_err(), "{text}");
    }
}

#[test]
fn an_empty_name_is_refused_for_every_file() {
    for parameter in all().iter().filter(|parameter| parameter.syntax.takes_files()) {
        assert!(
            with_word(parameter.key, "").is_err_and(|remedy| remedy.contains("empty")),
            "{}",
            parameter.key
        );
    }
}

#[test]
fn rows_are_as_in_python() {
    let of_ten = |text| with_word("rows", text).ok().and_then(|arguments| arguments.rows?.within(10));
    assert_eq!(
        [of_ten("2:5"), of_ten(":"), of_ten("-3:"), of_ten(":-1")],
        [2..5, 0..10, 7..10, 0..9].map(Some)
    );
    assert_eq!([of_ten("5"), of_ten("1:2:3"), of_ten("-11:")], [None, None, None]);
}

#[test]
fn a_range_of_angles_may_include_its_end() {
    let range = |start, stop, inclusive| Some(GivenAngles::Range(AngleRange { start, stop, inclusive }));
    assert_eq!(with_word("angles", "-88.2:91.8:inclusive").unwrap().angles, range(-88.2, 91.8, true));
    assert_eq!(with_word("angles", "180:0").unwrap().angles, range(180.0, 0.0, false));
    let degrees = |text: &str| match with_word("angles", text).unwrap().angles().unwrap() {
        Some(Radians::List(angles)) => angles.into_iter().map(crate::units::degrees).collect::<Vec<_>>(),
        _ => panic!("{text} gives no list"),
    };
    assert_eq!(degrees("90:-90:-45"), [90.0, 45.0, 0.0, -45.0]);
    assert_eq!(degrees("0:100:45"), [0.0, 45.0, 90.0]);
    assert_eq!([degrees("0:180:0.1").len(), degrees("0:180:0.1:inclusive").len()], [1800, 1801]);
    for text in ["180", "0:inf", "0:180:0", "0:180:-1", "0:180:1e-12", "0:180:1:1"] {
        assert!(with_word("angles", text).is_err(), "{text}");
    }
}

#[test]
fn a_flag_and_its_keyword_give_the_same_options() {
    let cases = [
        ("lamino", "90", json!(std::f64::consts::FRAC_PI_2)),
        ("tilt", "2deg", json!("2deg")),
        ("tilt", "auto", json!("auto")),
        ("pixel-size", "0.5mm", json!(0.0005)),
        ("energy", "20000eV", json!(20)),
        ("bounds", "0:", json!([0, null])),
        ("hardening", "1,0.5", json!([1, 0.5])),
        ("views", "1::2", json!([1, null, 2])),
        ("air", ":9", json!([null, 9, null])),
        ("define", "gain=0x10", json!({ "gain": 16 })),
        ("rings", "VO", json!("vo")),
    ];
    let shown = |arguments: &Arguments| format!("{:?} {:?}", arguments.scan, arguments.recon);
    for (key, word, value) in cases {
        let mut by_keyword = Arguments::default();
        find(key).unwrap().set(&mut by_keyword, Given::Keyword(&value)).unwrap();
        assert_eq!(shown(&with_word(key, word).unwrap()), shown(&by_keyword), "{key}");
        assert_ne!(shown(&by_keyword), shown(&Arguments::default()), "{key}");
    }
}

const PYTHON_HEAD: &str = r#""""The keywords of each group of options.

This file is made from the library's table of options. To renew it, run
`KALPHA_WRITE_KEYWORDS=1 cargo test -p kalpha --lib parameters`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._arrays import Array
from ._types import AngleUnit, Path, Quantity
"#;

#[test]
fn pythons_keywords_are_those_of_the_table() {
    let mut text = PYTHON_HEAD.to_owned();
    for &group in Group::ALL {
        text += &format!("\n\nclass {group:?}Group(TypedDict, total=False):\n");
        text.extend(
            of_groups(&[group])
                .map(|parameter| format!("    {}: {}\n", parameter.keyword(), parameter.syntax.python_type)),
        );
    }
    text += "\n\n# The keywords whose value may be a file's name.\nFILE_KEYWORDS = (\n";
    text.extend(
        all()
            .iter()
            .filter(|parameter| parameter.syntax.takes_files())
            .map(|parameter| format!("    {:?},\n", parameter.keyword())),
    );
    text += ")\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/kalpha/_parameters.py");
    if std::env::var_os("KALPHA_WRITE_KEYWORDS").is_some() {
        return std::fs::write(path, &text).unwrap();
    }
    assert!(
        include_str!("../../../../../python/kalpha/_parameters.py") == text,
        "{path} is out of date. Its first lines say how to renew it"
    );
}
