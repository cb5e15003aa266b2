use saltmarsh_model::Value;
use saltmarsh_model::arguments::{FromArgument, expected};

/// The name of a user or a group that is to be managed. It cannot break out of its field in the
/// account files, or be taken for a number or an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccountName(pub String);

impl FromArgument for AccountName {
    fn kind() -> String {
        "name".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        let name = String::from_argument(value)?;
        let breaks_out = |c: char| c.is_control() || c.is_whitespace() || ":,/".contains(c);
        let is_number = name.chars().all(|c| c.is_ascii_digit());
        if is_number || name.starts_with(['-', '+', '~']) || name.contains(breaks_out) {
            return Err(expected("the name of a user or a group", value));
        }
        Ok(Self(name))
    }
}
