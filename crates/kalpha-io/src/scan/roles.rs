//! What the name of a file or folder says that it holds.

const FLAT: &str =
    "flat flats flatfield flatfields white whites bak bg ff ob io ref refs refhst openbeam open";
const DARK: &str = "dark darks darkfield darkfields darkend drk df dc di";
const ANGLES: &str = "angle angles theta thetas";
const LATER: &str = "after post end";
const NEUTRAL: &str =
    "field fields beam before pre start image images img im data rotation deg degrees rad list";

#[derive(Debug, PartialEq, Clone, Copy)]
pub(super) enum Role {
    Flats { are_later: bool },
    Darks,
    Angles,
}

/// The role that a `name` states. The name is in lower case, has no ending, and may start with the name of the
/// `sample`. Any other word may belong to another scan or sample, as in `flatworm`, so a name with such a word has no
/// role.
pub(super) fn role(name: &str, sample: &str) -> Option<Role> {
    let is_own = |rest: &&str| {
        !rest.starts_with(char::is_alphanumeric) || rest.starts_with("bak") || rest.starts_with("drk")
    };
    // The ALS leaves the sample's number out.
    let unnumbered_sample =
        sample.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('_').unwrap_or(sample);
    let rests = [
        name.strip_prefix(sample).filter(is_own),
        name.strip_prefix(unnumbered_sample)
            .filter(|rest| rest.starts_with(char::is_alphabetic))
            .filter(is_own),
    ];
    [Some(name)].into_iter().chain(rests).flatten().find_map(|rest| {
        let words = rest.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
        let is_in = |word: &str, list: &str| list.split(' ').any(|known| known == word);
        let has = |list| words.clone().any(|word| is_in(word, list));
        let role = match (has(FLAT), has(DARK), has(ANGLES)) {
            (true, false, false) => Role::Flats { are_later: has(LATER) || rest == "flats2" },
            (false, true, false) => Role::Darks,
            (false, false, true) => Role::Angles,
            _ => return None,
        };
        words
            .clone()
            .all(|word| [FLAT, DARK, ANGLES, LATER, NEUTRAL].iter().any(|list| is_in(word, list)))
            .then_some(role)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_names_and_the_samples_own_have_roles() {
        let flats = Some(Role::Flats { are_later: false });
        for (name, sample, expected) in [
            ("flat_001", "f", flats),
            ("rock1_flat_0", "rock1", flats),
            ("rockbak_0000", "rock_0000", flats),
            ("bg__after_00", "sample_t", Some(Role::Flats { are_later: true })),
            ("flatworm_dark_2", "flatworm", Some(Role::Darks)),
            ("rock2_flat_0", "rock1", None),
            ("rock2_flat_0", "rock", None),
            ("rock_2_flat_0", "rock_1", None),
            ("rock_wet_angles", "rock", None),
            ("flat_corrected", "tomo", None),
            ("dc_motor_4", "", None),
        ] {
            assert_eq!(role(name, sample), expected, "{name}");
        }
    }
}
