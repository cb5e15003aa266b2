//! Jinja's settings, as a site or a template's `#jinja2: {...}` first line gives them.

use std::ops::Range;

use minijinja::syntax::SyntaxConfig;
use saltmarsh_model::arguments::{ArgumentError, Arguments, FromArgument};
use saltmarsh_model::{Diagnostic, Map, Value, arguments};

use crate::files::Source;
use crate::json;

const HEADER: &str = "#jinja2:";

arguments! {
    /// These hold for imports too.
    pub struct Whitespace {
        trim_blocks: Option<bool>,
        lstrip_blocks: Option<bool>,
        keep_trailing_newline: Option<bool>,
    }
}

arguments! {
    struct Delimiters {
        block_start_string: String = "{%".to_owned(),
        block_end_string: String = "%}".to_owned(),
        variable_start_string: String = "{{".to_owned(),
        variable_end_string: String = "}}".to_owned(),
        comment_start_string: String = "{#".to_owned(),
        comment_end_string: String = "#}".to_owned(),
    }
}

impl Whitespace {
    pub const VARIANTS: usize = 8;
    pub const UNSET: Self =
        Self { trim_blocks: None, lstrip_blocks: None, keep_trailing_newline: None };

    /// What this leaves open is taken from `site`.
    pub fn over(&self, site: &Self) -> Self {
        Self {
            trim_blocks: self.trim_blocks.or(site.trim_blocks),
            lstrip_blocks: self.lstrip_blocks.or(site.lstrip_blocks),
            keep_trailing_newline: self.keep_trailing_newline.or(site.keep_trailing_newline),
        }
    }

    fn flags(&self) -> [bool; 3] {
        [self.trim_blocks, self.lstrip_blocks, self.keep_trailing_newline]
            .map(|it| it == Some(true))
    }

    pub fn index(&self) -> usize {
        self.flags().into_iter().fold(0, |index, flag| 2 * index + usize::from(flag))
    }

    pub fn syntax(&self) -> SyntaxConfig {
        let [trim, lstrip, keep] = self.flags();
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(trim).lstrip_blocks(lstrip).keep_trailing_newline(keep);
        // Only custom delimiters can make this fail.
        syntax.build().unwrap_or_default()
    }
}

/// The settings as one argument, and not as a group of them.
#[derive(Clone, Debug)]
pub struct SiteWhitespace(pub Whitespace);

impl FromArgument for SiteWhitespace {
    fn kind() -> String {
        "mapping".into()
    }

    fn from_argument(value: &Value) -> Result<Self, String> {
        Whitespace::parse(&Map::from_argument(value)?)
            .map(Self)
            .map_err(|it| ArgumentError::join(&it))
    }

    fn when_absent() -> Option<Self> {
        Some(Self(Whitespace::UNSET))
    }
}

pub struct Header {
    pub line: Range<usize>,
    pub whitespace: Whitespace,
    /// If it changes them.
    pub delimiters: Option<SyntaxConfig>,
}

impl Header {
    /// Like Salt, this takes bad JSON for a mere comment.
    pub fn of(source: &Source) -> Result<Option<Self>, Diagnostic> {
        let mut lines = source.text.split_inclusive('\n').peekable();
        let start =
            lines.next_if(|it| it.starts_with("#!") && !it.starts_with("#!/")).map_or(0, str::len);
        let line = lines.next().unwrap_or_default();
        let Some(Ok(Value::Map(given))) = line.strip_prefix(HEADER).map(json::load) else {
            return Ok(None);
        };
        let refuse = |message: String| Diagnostic::error(message).at(source.locate(start));
        let explain = |errors: Vec<ArgumentError>| match errors.iter().find(|it| it.unknown) {
            Some(it) => refuse(format!("the Jinja setting `{}` is not supported", it.argument))
                .note(
                    "the settings are trim_blocks, lstrip_blocks, keep_trailing_newline and the \
                 delimiters, such as variable_start_string",
                ),
            None => refuse(ArgumentError::join(&errors)),
        };
        let mut given =
            Map::from_iter(given.into_iter().map(|it| (it.0.to_string().to_lowercase(), it.1)));
        let whitespace = Whitespace::extract(&mut given).map_err(explain)?;
        let wanted = Delimiters::parse(&given).map_err(explain)?;
        let delimiters = (!given.is_empty()).then(|| {
            SyntaxConfig::builder()
                .block_delimiters(wanted.block_start_string, wanted.block_end_string)
                .variable_delimiters(wanted.variable_start_string, wanted.variable_end_string)
                .comment_delimiters(wanted.comment_start_string, wanted.comment_end_string)
                .keep_trailing_newline(true)
                .build()
                .map_err(|_| refuse("the delimiters must differ, and cannot be empty".into()))
        });
        let line = start..start + line.len();
        Ok(Some(Self { line, whitespace, delimiters: delimiters.transpose()? }))
    }
}
