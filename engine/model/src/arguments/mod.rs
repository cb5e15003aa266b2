//! A function's arguments are one typed struct. Validation and documentation both come from it.

mod convert;
mod marks;

use std::cell::RefCell;
use std::fmt;

pub use convert::{FromArgument, expected};
pub use marks::{Inherited, Mark, Marked, Own, RunAs, Secret, ShowChanges, Url};

use crate::{Failure, Map, Value, near_name};

/// Declares a struct of arguments.
///
/// ```text
/// arguments! {
///     /// What the function does. The first paragraph is its summary.
///     pub struct Managed {
///         /// Required, as it has no default.
///         name: PathBuf,
///         /// Optional.
///         source: Option<Vec<String>>,
///         /// With a default, and a second spelling.
///         show_changes | show_diff: bool = true,
///         /// A field that is itself such a struct adds all of its arguments.
///         owner: Ownership,
///     }
/// }
/// ```
///
/// An argument set to null counts as not given. A type such as [`Secret`] gives its argument a
/// [`Mark`], and `struct Name as Inherited` gives one to all that have none.
#[macro_export]
macro_rules! arguments {
    (
        $(#[doc = $doc:literal])*
        $visibility:vis struct $name:ident $(as $mark:ident)? {
            $(
                $(#[doc = $field_doc:literal])*
                $field:ident $(| $alias:ident)* : $type:ty $(= $default:expr)?
            ),* $(,)?
        }
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug)]
        $visibility struct $name {
            $($(#[doc = $field_doc])* pub $field: $type,)*
        }

        impl $crate::arguments::Arguments for $name {
            const DOC: &'static str = concat!($($doc, "\n",)* "");

            fn read(reader: &$crate::arguments::Reader<'_>) -> Option<Self> {
                $(let $field = <$type as $crate::arguments::Field>::take(
                    reader,
                    &[stringify!($field) $(, stringify!($alias))*],
                    || None $(.or(Some($default)))?,
                );)*
                Some(Self { $($field: $field?,)* })
            }

            fn describe(parameters: &mut Vec<$crate::arguments::Parameter>) {
                $(<$type as $crate::arguments::Field>::describe(
                    &[stringify!($field) $(, stringify!($alias))*],
                    concat!($($field_doc, "\n",)* ""),
                    None $(.or(Some($default)))?,
                    parameters,
                );)*
            }

            fn marks(given: &$crate::Map) -> Vec<$crate::arguments::Marked> {
                let common = None $(.or(Some($crate::arguments::Mark::$mark)))?;
                let mut found = Vec::new();
                $(<$type as $crate::arguments::Field>::mark(
                    &[stringify!($field) $(, stringify!($alias))*],
                    common,
                    given,
                    &mut found,
                );)*
                found
            }
        }

        impl $crate::arguments::Field for $name {
            fn mark(
                _: &'static [&'static str],
                _: Option<$crate::arguments::Mark>,
                given: &$crate::Map,
                found: &mut Vec<$crate::arguments::Marked>,
            ) {
                found.extend(<Self as $crate::arguments::Arguments>::marks(given));
            }

            fn take(
                reader: &$crate::arguments::Reader<'_>,
                _: &'static [&'static str],
                _: fn() -> Option<Self>,
            ) -> Option<Self> {
                <Self as $crate::arguments::Arguments>::read(reader)
            }

            fn describe(
                _: &'static [&'static str],
                _: &'static str,
                _: Option<Self>,
                parameters: &mut Vec<$crate::arguments::Parameter>,
            ) {
                <Self as $crate::arguments::Arguments>::describe(parameters);
            }
        }
    };
}

/// Implemented by [`arguments!`].
pub trait Arguments: Sized {
    const DOC: &'static str;

    fn read(reader: &Reader<'_>) -> Option<Self>;

    fn describe(parameters: &mut Vec<Parameter>);

    /// Those of `given` that have a mark, whether or not their values are valid.
    fn marks(_given: &Map) -> Vec<Marked> {
        Vec::new()
    }

    fn parameters() -> Vec<Parameter> {
        let mut parameters = Vec::new();
        Self::describe(&mut parameters);
        parameters
    }

    /// Reads all of `given`. An argument that the struct lacks is an error.
    fn parse(given: &Map) -> Result<Self, Vec<ArgumentError>> {
        let reader = Reader::new(given);
        let parsed = Self::read(&reader);
        reader.refuse_unread();
        reader.finish(parsed)
    }

    /// Reads this struct's arguments out of `given`, and leaves the others there.
    fn extract(given: &mut Map) -> Result<Self, Vec<ArgumentError>> {
        let reader = Reader::new(given);
        let parsed = Self::read(&reader);
        let known = reader.known.take();
        let result = reader.finish(parsed);
        given.retain(|key, _| !key.as_str().is_some_and(|key| known.contains(&key)));
        result
    }
}

/// One argument, for documentation.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: String,
    pub required: bool,
    pub default: Option<String>,
    pub doc: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgumentError {
    pub argument: String,
    /// A whole sentence that names the argument.
    pub message: String,
    /// The function has no such argument.
    pub unknown: bool,
}

impl ArgumentError {
    pub fn new(argument: &str, message: impl Into<String>) -> Self {
        Self { argument: argument.to_owned(), message: message.into(), unknown: false }
    }

    pub fn join(errors: &[Self]) -> String {
        errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for ArgumentError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<ArgumentError> for Failure {
    fn from(error: ArgumentError) -> Self {
        Self::new(error.message)
    }
}

impl From<Vec<ArgumentError>> for Failure {
    fn from(errors: Vec<ArgumentError>) -> Self {
        Self::new(ArgumentError::join(&errors))
    }
}

/// Hands out the given arguments, and gathers every problem rather than stopping at the first.
pub struct Reader<'a> {
    given: &'a Map,
    known: RefCell<Vec<&'static str>>,
    errors: RefCell<Vec<ArgumentError>>,
}

impl<'a> Reader<'a> {
    fn new(given: &'a Map) -> Self {
        Self { given, known: RefCell::default(), errors: RefCell::default() }
    }

    fn find(&self, spellings: &[&'static str]) -> Option<(&'static str, &'a Value)> {
        let names = spellings.iter().copied().map(plain_name);
        self.known.borrow_mut().extend(names.clone());
        names
            .filter_map(|name| Some((name, self.given.field(name)?)))
            .find(|(_, value)| !value.is_null())
    }

    fn refuse(&self, argument: &str, message: String) {
        self.errors.borrow_mut().push(ArgumentError::new(argument, message));
    }

    fn refuse_unread(&self) {
        let known = self.known.borrow();
        let is_unknown = |key: &&Value| !key.as_str().is_some_and(|key| known.contains(&key));
        for argument in self.given.keys().filter(is_unknown).map(Value::to_string) {
            let mut message = format!("argument `{argument}` is not supported");
            if let Some(near) = near_name(&argument, known.iter().copied()) {
                message += &format!("; did you mean `{near}`?");
            }
            self.errors.borrow_mut().push(ArgumentError { argument, message, unknown: true });
        }
    }

    fn finish<T>(self, parsed: Option<T>) -> Result<T, Vec<ArgumentError>> {
        let errors = self.errors.into_inner();
        parsed.filter(|_| errors.is_empty()).ok_or(errors)
    }
}

/// `r#match` is written `match` in SLS.
fn plain_name(identifier: &'static str) -> &'static str {
    identifier.strip_prefix("r#").unwrap_or(identifier)
}

/// A field of an [`arguments!`] struct: one argument, or a group of them.
pub trait Field: Sized {
    fn take(
        reader: &Reader<'_>,
        spellings: &'static [&'static str],
        default: fn() -> Option<Self>,
    ) -> Option<Self>;

    fn describe(
        spellings: &'static [&'static str],
        doc: &'static str,
        default: Option<Self>,
        parameters: &mut Vec<Parameter>,
    );

    /// `common` is the mark of the struct that the field is in.
    fn mark(
        _spellings: &'static [&'static str],
        _common: Option<Mark>,
        _given: &Map,
        _found: &mut Vec<Marked>,
    ) {
    }
}

impl<T: FromArgument> Field for T {
    fn mark(
        spellings: &'static [&'static str],
        common: Option<Mark>,
        given: &Map,
        found: &mut Vec<Marked>,
    ) {
        let Some(mark) = T::MARK.or(common) else { return };
        let entry = |spelling| Some((spelling, given.field(spelling)?));
        let entries = spellings.iter().copied().map(plain_name).filter_map(entry);
        // As when it is read, the first spelling that is not null counts.
        if let Some((spelling, _)) = entries.min_by_key(|(_, value)| value.is_null()) {
            found.push(Marked { name: plain_name(spellings[0]), spelling, mark });
        }
    }

    fn take(
        reader: &Reader<'_>,
        spellings: &'static [&'static str],
        default: fn() -> Option<Self>,
    ) -> Option<Self> {
        if let Some((name, value)) = reader.find(spellings) {
            let refuse = |cause| reader.refuse(name, format!("argument `{name}`: {cause}"));
            return T::from_argument(value).map_err(refuse).ok();
        }
        let fallback = default().or_else(T::when_absent);
        if fallback.is_none() {
            let name = plain_name(spellings[0]);
            reader.refuse(name, format!("argument `{name}` is required"));
        }
        fallback
    }

    fn describe(
        spellings: &'static [&'static str],
        doc: &'static str,
        default: Option<Self>,
        parameters: &mut Vec<Parameter>,
    ) {
        parameters.push(Parameter {
            name: plain_name(spellings[0]),
            aliases: &spellings[1..],
            kind: T::kind(),
            required: default.is_none() && T::when_absent().is_none(),
            default: default.as_ref().and_then(T::show),
            doc,
        });
    }
}

#[cfg(test)]
mod tests;
