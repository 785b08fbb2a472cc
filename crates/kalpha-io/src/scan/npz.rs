//! A scan in a `.npz` file, whose arrays are told apart by their names.

use std::path::Path;

use super::roles::{Role, role};
use super::{Angles, Place, Places, When};
use crate::source::npz;
use crate::{InputFile, Result};

/// The views are the array that is clearly the largest of those without another role.
pub(super) fn places(path: &Path) -> Result<Places> {
    let place_of = |name: &str| {
        let mut whole = path.as_os_str().to_owned();
        whole.push(format!("::{name}"));
        Place::Named(whole.into())
    };
    let members = npz::members(&InputFile::new(path))?;
    let role_of = |name: &str| role(&name.to_lowercase(), "");
    let others: Vec<_> = members.iter().filter(|member| role_of(&member.name).is_none()).collect();
    let views =
        npz::clearly_largest(&others).ok_or_else(|| npz::need_of_choice(&InputFile::new(path), &members))?;
    let mut places = Places::new("NumPy arrays", place_of(&views.name));
    places.angles = Angles::Missing("no array is named angles or theta".into());
    for member in &members {
        let place = place_of(&member.name);
        match role_of(&member.name) {
            Some(Role::Flats { are_later }) => {
                places.flats.push((When::AfterViews(if are_later { usize::MAX } else { 0 }), place))
            }
            Some(Role::Darks) => places.darks = Some(place),
            Some(Role::Angles) => places.angles = Angles::In(place),
            None => {}
        }
    }
    Ok(places)
}
