use saltmarsh_host_modules::process::Setting;
use saltmarsh_model::arguments::{Arguments, Field, Mark, Marked, Parameter, Reader};
use saltmarsh_model::{Map, Value};

/// The arguments that module.run passes on to the function in `name`. It reads none of them, but
/// declares that a command's user and folder are for the command as well as for the guards.
#[derive(Clone, Debug)]
pub struct PassedOn;

impl Field for PassedOn {
    fn take(_: &Reader<'_>, _: &'static [&'static str], _: fn() -> Option<Self>) -> Option<Self> {
        Some(Self)
    }

    fn describe(_: &'static [&'static str], _: &str, _: Option<Self>, _: &mut Vec<Parameter>) {}

    fn mark(_: &'static [&'static str], _: Option<Mark>, given: &Map, found: &mut Vec<Marked>) {
        if given.field("name").and_then(Value::as_str).is_some_and(|it| it.starts_with("cmd.")) {
            found.extend(Setting::marks(given));
        }
    }
}
