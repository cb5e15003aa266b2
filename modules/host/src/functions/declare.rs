//! Turns one list of functions into two tables: code for the runner, and declarations for the
//! controller. The runner never refers to the second, so it is not linked in.

use saltmarsh_model::arguments::{Arguments, Parameter, Reader};
use saltmarsh_model::{Failure, Map, Value};

use crate::{Observer, Result};

/// The runner's side of a function.
pub struct Function {
    pub name: &'static str,
    /// The parameters that may be given by position. `*name` takes all that remain, as a list.
    pub positions: &'static [&'static str],
    pub body: fn(&Map, &Observer<'_>) -> Result<Value>,
}

/// Defines `FUNCTIONS` and `declarations()`. An entry is its docs, then
/// `"name": body(positions), Kind(stand-in);`. The body takes a struct of arguments, and the
/// stand-in takes the arguments by name.
macro_rules! functions {
    ($(
        $(#[doc = $doc:literal])+
        $name:literal: $body:ident($positions:expr), $kind:ident($stand_in:expr);
    )+) => {
        pub(super) const FUNCTIONS: &[super::declare::Function] = &[$(super::declare::Function {
            name: $name,
            positions: $positions,
            body: |given, host| {
                let arguments = saltmarsh_model::arguments::Arguments::parse(given)?;
                $body(arguments, host).map(saltmarsh_model::Value::from)
            },
        }),+];

        pub(super) fn declarations() -> Vec<saltmarsh_model::execution::Declaration> {
            vec![$(saltmarsh_model::execution::Declaration::new(
                $name,
                super::declare::signature($body, $positions),
                concat!($($doc),+).trim_start(),
                saltmarsh_model::execution::Kind::$kind(|arguments, keywords| {
                    let stand_in: fn(&saltmarsh_model::Map) -> _ = $stand_in;
                    let given = super::declare::bind($positions, arguments, keywords);
                    saltmarsh_model::Value::from(stand_in(&given.unwrap_or_default()))
                }),
            )),+]
        }
    };
}

pub(super) use functions;

/// Lists the arguments of `body`, from their struct.
pub fn signature<A: Arguments, R>(_body: fn(A, &Observer<'_>) -> R, positions: &[&str]) -> String {
    let mut by_name = A::parameters();
    let show = |it: Parameter| format!("{}{}", it.name, if it.required { "" } else { "?" });
    let mut shown = Vec::new();
    for position in positions {
        let Some(at) = by_name.iter().position(|it| it.name == position.trim_start_matches('*'))
        else {
            continue;
        };
        let parameter = by_name.remove(at);
        shown.push(if position.starts_with('*') { (*position).into() } else { show(parameter) });
    }
    if !by_name.is_empty() && !positions.iter().any(|position| position.starts_with('*')) {
        shown.push("*".into());
    }
    shown.extend(by_name.into_iter().map(show));
    shown.join(", ")
}

/// For a stand-in: whether the argument `name` is given and true.
pub fn is_set(given: &Map, name: &str) -> bool {
    given.field(name).is_some_and(Value::is_truthy)
}

/// Gives every argument its name.
pub fn bind(positions: &[&str], arguments: &[Value], keywords: &Map) -> Result<Map> {
    let mut given = keywords.clone();
    let mut arguments = arguments.iter().cloned().peekable();
    for position in positions {
        let (name, value) = match position.strip_prefix('*') {
            Some(name) => (name, arguments.peek().is_some().then(|| arguments.by_ref().collect())),
            None => (*position, arguments.next()),
        };
        if value.is_some_and(|value| given.insert(name.into(), value).is_some()) {
            return Err(Failure::new(format!("argument `{name}` is given twice")));
        }
    }
    if arguments.next().is_some() {
        let most = positions.len();
        return Err(Failure::new(format!("at most {most} arguments can be given by position")));
    }
    Ok(given)
}

saltmarsh_model::arguments! {
    pub struct Named {
        name: String,
    }
}

/// The arguments of a function that takes none.
pub struct Nothing;

impl Arguments for Nothing {
    const DOC: &'static str = "";

    fn read(_: &Reader<'_>) -> Option<Self> {
        Some(Self)
    }

    fn describe(_: &mut Vec<Parameter>) {}
}
