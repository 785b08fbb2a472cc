//! The keyword arguments of a call. Each is taken once, and one that is left over is an error.

use std::path::PathBuf;
use std::str::FromStr;

use kalpha::Share;
use kalpha::internal::parameters::{
    self, Arguments, Given, Group, parse_energy, path_of_keyword, quantities,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::calls::{Result, wrong};
use crate::messages::in_keywords;

/// `$options = $options.$method(value)`, for each value that is there.
macro_rules! set {
    ($options:ident: $($method:ident = $value:expr),* $(,)?) => { $(
        if let Some(value) = $value {
            $options = $options.$method(value);
        }
    )* };
}
pub(crate) use set;

pub struct Keywords(Map<String, Value>);

impl Keywords {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(|cause| wrong(format!("the keywords cannot be read: {cause}")))
    }

    /// Takes all that are left, which must be of these groups in the library's table of options.
    pub fn into_arguments(mut self, groups: &[Group]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for parameter in parameters::of_groups(groups) {
            let name = parameter.keyword();
            if let Some(value) = self.0.remove(&name).filter(|value| !value.is_null()) {
                let refusal = |remedy: String| wrong(format!("{name}: {}", in_keywords(&remedy)));
                parameter.set(&mut arguments, Given::Keyword(&value)).map_err(refusal)?;
            }
        }
        self.finish().map(|()| arguments)
    }

    /// Takes `shard` or `finish`.
    pub fn share(&mut self) -> Result<Share> {
        Ok(match self.take("shard")? {
            Some((index, count)) => Share::Shard { index, count },
            None if self.flag("finish")? => Share::Finish,
            None => Share::All,
        })
    }

    /// Takes one keyword. Giving `None` for it is the same as leaving it out.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        serde_json::from_value(self.0.remove(name).unwrap_or_default())
            .map_err(|cause| wrong(format!("{name}: {cause}")))
    }

    pub fn path(&mut self, name: &str) -> Result<Option<PathBuf>> {
        let path = self.take::<Value>(name)?.map(|value| path_of_keyword(&value)).transpose();
        path.map_err(|cause| wrong(format!("{name}: {cause}")))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.take(name)?.unwrap_or(false))
    }

    /// Whether it is this word, which is then taken.
    pub fn is(&mut self, name: &str, word: &str) -> bool {
        self.0.get(name).is_some_and(|value| value == word) && self.0.remove(name).is_some()
    }

    pub fn choice<T: FromStr<Err = kalpha::Error>>(&mut self, name: &str) -> Result<Option<T>> {
        Ok(self.take::<String>(name)?.map(|text| text.parse()).transpose()?)
    }

    /// A number as it is, or text by `parse`.
    fn quantity<T: DeserializeOwned>(
        &mut self,
        name: &str,
        parse: fn(&str) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        match self.0.get(name).and_then(Value::as_str).map(parse) {
            Some(parsed) => self
                .take::<String>(name)
                .and_then(|_| parsed.map(Some).map_err(|remedy| wrong(format!("{name}: {remedy}")))),
            None => self.take(name),
        }
    }

    /// A length in metres.
    pub fn length(&mut self, name: &str) -> Result<Option<f64>> {
        self.quantity(name, quantities::length)
    }

    /// A length in metres that may be negative.
    pub fn signed_length(&mut self, name: &str) -> Result<Option<f64>> {
        self.quantity(name, quantities::signed_length)
    }

    /// An energy in keV.
    pub fn energy(&mut self, name: &str) -> Result<Option<f64>> {
        let energy = self.take::<Value>(name)?.map(|value| parse_energy(Given::Keyword(&value))).transpose();
        energy.map_err(|remedy| wrong(format!("{name}: {remedy}")))
    }

    /// An angle in radians.
    pub fn angle(&mut self, name: &str) -> Result<Option<f64>> {
        self.quantity(name, quantities::angle)
    }

    pub fn bytes(&mut self, name: &str) -> Result<Option<u64>> {
        // As in `memory=1e9`.
        if let Some(value) = self.0.get_mut(name).filter(|value| value.is_f64()) {
            *value = (value.as_f64().unwrap_or_default() as u64).into();
        }
        self.quantity(name, quantities::bytes)
    }

    pub fn finish(self) -> Result<()> {
        match self.0.iter().find(|(_, value)| !value.is_null()) {
            Some((name, _)) => Err(wrong(format!(
                "`{name}` is no keyword here, or does not go with the others. See the function's help"
            ))),
            None => Ok(()),
        }
    }
}
