//! Spelling the options that the library's messages name as Python's keywords.
//!
//! The library names an option by its flag, as in `--pixel-size` or `--data attenuation`. Its table of options says which
//! flags are switches and which words are values, so that these become `` `pixel_size` `` and `data='attenuation'`.

use kalpha::Finding;
use kalpha::internal::parameters;

/// Switches that are not in the table: those that say how an output is written, and those of diffraction.
const OTHER_SWITCHES: [&str; 3] = ["force", "finish", "from-atoms"];
/// Values of flags that are not in the table: those of the device and of diffraction.
const OTHER_VALUES: [&str; 7] = ["auto", "cpu", "direct", "mosaic", "interpolate", "phased", "fromfile"];
/// The flags of diffraction that keep pattern_sim's names, and their keywords.
const RENAMED: [(&str, &str); 6] = [
    ("pdb", "cell"),
    ("no-noise", "noise=False"),
    ("sample-spectrum", "wavelengths"),
    ("nphotons", "photons"),
    ("sase-spike-width", "spike_width"),
    ("twocol-separation", "colour_separation"),
];

pub fn in_keywords(message: &str) -> String {
    let message = message.replace("`kalpha center --sweep`", "`sweep_center`");
    let mut spelt = String::new();
    let mut rest = &message[..];
    while let Some((before, after)) = rest.split_once("--") {
        spelt += before;
        let key = leading_word(after);
        // Dashes within a name, a path or a quotation are the user's own text.
        let is_quoted = spelt.ends_with(|last: char| last.is_alphanumeric() || "_/.'\"`-".contains(last));
        rest = if is_quoted || key.len() < 2 {
            spelt += "--";
            after
        } else {
            push_keyword(&mut spelt, key, &after[key.len()..])
        };
    }
    spelt + rest
}

pub fn all_in_keywords(messages: &[String]) -> Vec<String> {
    messages.iter().map(|message| in_keywords(message)).collect()
}

pub fn findings_in_keywords(findings: &[Finding]) -> Vec<Finding> {
    let mut findings = findings.to_vec();
    findings.iter_mut().for_each(|finding| finding.message = in_keywords(&finding.message));
    findings
}

/// The lower-case letters and inner hyphens at the start of some text.
fn leading_word(text: &str) -> &str {
    let end = text.find(|letter: char| !letter.is_ascii_lowercase() && letter != '-').unwrap_or(text.len());
    if text.starts_with('-') { "" } else { text[..end].trim_end_matches('-') }
}

/// Adds the keyword for a flag, with its value if that is the next word of `rest`. Gives what is left of `rest`.
fn push_keyword<'a>(spelt: &mut String, key: &str, rest: &'a str) -> &'a str {
    if let Some((call, rest)) = even_angles(rest).filter(|_| key == "angles") {
        *spelt += &call;
        return rest;
    }
    let renamed = RENAMED.iter().find(|&&(flag, _)| flag == key);
    let keyword = renamed.map_or_else(|| key.replace('-', "_"), |&(_, keyword)| keyword.into());
    let syntax = parameters::find(key).map(|parameter| &parameter.syntax);
    let next = rest.strip_prefix(' ').map_or("", leading_word);
    let is_value = match syntax {
        Some(syntax) => syntax.choices.contains(&next) || syntax.words.contains(&next),
        None => OTHER_VALUES.contains(&next),
    };
    if is_value {
        *spelt += &format!("{keyword}='{next}'");
        return &rest[1 + next.len()..];
    }
    let is_switch = syntax.map_or(OTHER_SWITCHES.contains(&key), |syntax| syntax.value_name.is_none());
    *spelt += &if is_switch { format!("{keyword}=True") } else { format!("`{keyword}`") };
    rest
}

/// The keyword for a range such as ` 0:180` or ` 0:180:inclusive` at the start of `text`, and the text after that range.
fn even_angles(text: &str) -> Option<(String, &str)> {
    let text = text.strip_prefix(' ')?;
    let range = text.split([' ', ',']).next()?.trim_end_matches('.');
    let ends = range.strip_suffix(":inclusive").unwrap_or(range);
    let (first, last) = ends.split_once(':')?;
    first.parse::<f64>().and(last.parse::<f64>()).ok()?;
    let endpoint = if ends == range { ", endpoint=False" } else { "" };
    Some((format!("angles=np.radians(np.linspace({first}, {last}, views{endpoint}))"), &text[range.len()..]))
}
