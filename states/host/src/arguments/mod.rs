//! Argument types and groups that several functions have in common.

mod account;
mod choice;
mod filter;
mod open;
mod ownership;
mod passed;
mod word;

use saltmarsh_model::arguments::ArgumentError;

pub use account::AccountName;
pub(crate) use choice::choice;
pub use filter::PathPattern;
pub use open::{Customary, Open};
pub use ownership::{Ownership, own_group};
pub use passed::PassedOn;
pub use saltmarsh_host_modules::files::{FileMode, Mode};
pub use saltmarsh_model::pattern::{Flags, Pattern};
pub use word::{FileName, Line, Word, joined};

pub type Validation = Result<(), ArgumentError>;

/// Fails if more than one of these arguments is given.
pub fn at_most_one(arguments: &[(&str, bool)]) -> Validation {
    let mut given = arguments.iter().filter(|(_, given)| *given).map(|(name, _)| name);
    match (given.next(), given.next()) {
        (Some(first), Some(second)) => {
            Err(ArgumentError::new(second, format!("`{first}` and `{second}` exclude each other")))
        }
        _ => Ok(()),
    }
}

/// Fails with `message` unless `holds`.
pub fn ensure(holds: bool, argument: &str, message: &str) -> Validation {
    if holds { Ok(()) } else { Err(ArgumentError::new(argument, message)) }
}
