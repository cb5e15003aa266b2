//! What an argument's type tells the engine about it, so that the engine need know no names.

use std::fmt;
use std::ops::Deref;

use super::FromArgument;
use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {
    /// It is never shown, and a plan's hashes must not allow guesses at it.
    Secret,
    /// If it is false, the contents that the state writes are secret.
    ShowChanges,
    /// It may hold URLs with credentials.
    Url,
    /// The state's guards run with it too.
    Inherited,
    /// The user who runs the state's commands, and so its guards.
    RunAs,
    /// It has the name of an option that every state takes, but the function acts on it itself.
    Own,
}

/// A given argument whose type has a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Marked {
    pub name: &'static str,
    /// The name or the alias under which it was given.
    pub spelling: &'static str,
    pub mark: Mark,
}

macro_rules! marking_types {
    ($($(#[doc = $doc:literal])* $(#[derive($derive:ident)])? $name:ident($inner:ty);)*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, PartialEq, Eq $(, $derive)?)]
        pub struct $name<T = $inner>(pub T);

        impl<T: FromArgument> FromArgument for $name<T> {
            const MARK: Option<Mark> = Some(Mark::$name);

            fn kind() -> String {
                T::kind()
            }

            fn from_argument(value: &Value) -> Result<Self, String> {
                T::from_argument(value).map(Self)
            }

            fn when_absent() -> Option<Self> {
                T::when_absent().map(Self)
            }

            fn show(&self) -> Option<String> {
                self.0.show()
            }
        }

        impl<T> Deref for $name<T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.0
            }
        }
    )*};
}

marking_types! {
    /// See [`Mark::Secret`].
    Secret(String);
    /// See [`Mark::ShowChanges`].
    #[derive(Debug)]
    ShowChanges(bool);
    /// See [`Mark::Url`].
    #[derive(Debug)]
    Url(String);
    /// See [`Mark::Inherited`].
    #[derive(Debug)]
    Inherited(String);
    /// See [`Mark::RunAs`].
    #[derive(Debug)]
    RunAs(String);
    /// See [`Mark::Own`].
    #[derive(Debug)]
    Own(String);
}

impl<T: fmt::Display> fmt::Display for Url<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret(..)")
    }
}
