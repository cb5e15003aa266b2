/// Declares an argument that is one of a few words.
macro_rules! choice {
    ($(#[doc = $doc:literal])* $name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl saltmarsh_model::arguments::FromArgument for $name {
            fn kind() -> String {
                [$($word),*].join(" or ")
            }

            fn from_argument(value: &saltmarsh_model::Value) -> std::result::Result<Self, String> {
                match value.to_string().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(saltmarsh_model::arguments::expected(&Self::kind(), value)),
                }
            }

            fn show(&self) -> Option<String> {
                Some(match self { $(Self::$variant => $word,)* }.into())
            }
        }
    };
}

pub(crate) use choice;
