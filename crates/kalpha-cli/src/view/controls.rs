//! The page's controls, which are made from the table of options.

use kalpha::internal::parameters::{self, Parameter};
use serde_json::{Value, json};

use crate::flags::heading;

/// The options that are tuned most often. They come first, in this order.
const COMMON: [&str; 10] =
    ["center", "tilt", "rings", "zingers", "delta-beta", "hardening", "shifts", "method", "filter", "bin"];

pub fn all() -> Value {
    let control = |parameter: &Parameter, section: &str| {
        json!({
            "key": parameter.key,
            "section": section,
            "help": parameter.help,
            "value_name": parameter.syntax.value_name,
            "choices": parameter.syntax.choices,
            "words": parameter.syntax.words,
        })
    };
    let common =
        COMMON.into_iter().filter_map(parameters::find).map(|parameter| control(parameter, "Common"));
    let others = parameters::all().iter().filter(|parameter| !COMMON.contains(&parameter.key));
    common.chain(others.map(|parameter| control(parameter, heading(parameter.group)))).collect()
}
