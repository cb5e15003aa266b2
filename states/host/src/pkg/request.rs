//! Which packages a state is about.

use saltmarsh_host_modules::packages::Constraint;
use saltmarsh_model::arguments::{ArgumentError, FromArgument, expected};
use saltmarsh_model::{Value, wildcard};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Latest,
    Meeting(Constraint),
}

impl Default for Version {
    fn default() -> Self {
        Self::Meeting(Constraint::default())
    }
}

impl FromArgument for Version {
    fn kind() -> String {
        "version".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(Self::default()),
            _ if value.as_str() == Some("latest") => Ok(Self::Latest),
            _ => Constraint::parse(&String::from_argument(value)?).map(Self::Meeting),
        }
    }
}

/// `name`, or `{name: version}`.
#[derive(Clone, Debug)]
pub struct Request {
    pub name: String,
    pub version: Version,
}

impl FromArgument for Request {
    fn kind() -> String {
        "name or {name: version}".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        Self::parse(value, package_name)
    }
}

/// A request whose name may have wildcards.
#[derive(Clone, Debug)]
pub struct Pattern(pub Request);

impl FromArgument for Pattern {
    fn kind() -> String {
        Request::kind()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        Request::parse(value, package_pattern).map(Self)
    }
}

impl Request {
    fn parse(value: &Value, check: fn(&Value) -> Result<String, String>) -> Result<Self, String> {
        let (name, version) = match value {
            Value::Map(_) => only_entry(value)?,
            name => (name, &Value::Null),
        };
        Ok(Self { name: check(name)?, version: Version::from_argument(version)? })
    }

    /// `pkgs` if it is given, and otherwise the package `name`.
    pub fn all(
        name: &str,
        version: Option<&Version>,
        pkgs: Option<&Vec<Self>>,
    ) -> Result<Vec<Self>, ArgumentError> {
        if let Some(pkgs) = pkgs {
            return Ok(pkgs.clone());
        }
        let name = package_name(&name.into()).map_err(|cause| ArgumentError::new("name", cause))?;
        Ok(vec![Self { name, version: version.cloned().unwrap_or_default() }])
    }
}

pub fn only_entry(value: &Value) -> Result<(&Value, &Value), String> {
    let entry = value.as_map().filter(|map| map.len() == 1).and_then(|map| map.first());
    entry.ok_or_else(|| expected("a mapping with one package", value))
}

/// A package manager would read anything else as an option, a pattern, a file or an order.
pub fn package_name(value: &Value) -> Result<String, String> {
    let name = String::from_argument(value)?;
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:".contains(c));
    if plain && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.ends_with('-') {
        return Ok(name);
    }
    Err(format!("{value:#} is not a package's name"))
}

/// A pattern is matched by us, and never reaches the package manager.
pub fn package_pattern(value: &Value) -> Result<String, String> {
    let pattern = String::from_argument(value)?;
    if !wildcard::is_pattern(&pattern) {
        return package_name(value);
    }
    if !pattern.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:*?[]!".contains(c)) {
        return Err(format!("{value:#} is not a pattern for the names of packages"));
    }
    if !pattern.contains(|c: char| c.is_ascii_alphanumeric()) {
        return Err(format!("{value:#} must hold a part of the packages' names"));
    }
    Ok(pattern)
}
