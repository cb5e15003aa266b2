//! Renders one value with Ansible's settings for Jinja.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Output, State};
use saltmarsh_model::Value as Data;

use super::{Fault, filters, syntax};
use crate::jinja::call::{defined, fail};
use crate::jinja::rewrite::Rewritten;
use crate::jinja::settings::Whitespace;
use crate::jinja::value::{Value, check_size, from_data, to_data, to_text};
use crate::lock;

/// A template's text is also its name, so one that many hosts share is parsed once.
pub struct Engine {
    environment: Environment<'static>,
    /// The names that are ours to load, and not a template's to include.
    known: Arc<Mutex<HashSet<String>>>,
}

/// What the last `{{ }}` gave, and how it was written.
#[derive(Default)]
struct LastPrinted(Option<(Data, String)>);

impl Engine {
    pub fn new() -> Self {
        let mut environment = crate::jinja::environment(Weak::new(), Whitespace::UNSET);
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).build().unwrap_or_default());
        environment.set_formatter(print);
        let known = Arc::<Mutex<HashSet<String>>>::default();
        let templates = Arc::clone(&known);
        environment.set_loader(move |text| {
            if !lock(&templates).contains(text) {
                return Ok(None);
            }
            let rewritten = Rewritten::new(&syntax::adapt(text), None);
            rewritten.map(|it| Some(it.text)).map_err(|(message, _)| fail(message))
        });
        filters::register(&mut environment);
        Self { environment, known }
    }

    pub(super) fn render(&self, text: &str, variables: Value) -> Result<Data, Fault> {
        lock(&self.known).insert(text.to_owned());
        let template = self.environment.get_template(text).map_err(explain)?;
        let rendered = template.render_captured(variables).map_err(explain)?;
        let output = rendered.output();
        check_size(output.len()).map_err(explain)?;
        // A value that is the whole output keeps its type.
        if let Some(LastPrinted(Some((value, printed)))) = rendered.state().get_extension()
            && printed == output
            && value.as_str().is_none()
        {
            return Ok(value.clone());
        }
        // Jinja drops a final line break, and Ansible puts it back.
        let breaks = |text: &str| text.len() - text.trim_end_matches('\n').len();
        Ok((output.to_owned() + &"\n".repeat(breaks(text).saturating_sub(breaks(output)))).into())
    }
}

fn print(out: &mut Output<'_>, state: &mut State<'_, '_>, value: &Value) -> Result<(), Error> {
    let value = to_data(&defined(state, value)?)?;
    let text = if value.is_null() { String::new() } else { to_text(&from_data(&value))? };
    out.write_str(&text)?;
    state.get_or_insert_extension_with(LastPrinted::default).0 = Some((value, text));
    Ok(())
}

fn explain(error: Error) -> Fault {
    let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
    let message = match error.kind() {
        ErrorKind::SyntaxError | ErrorKind::BadEscape => {
            format!("invalid Jinja: {detail}; mark text that is no template with !unsafe")
        }
        _ => detail,
    };
    let is_undefined = error.kind() == ErrorKind::UndefinedError || message.contains("undefined");
    Fault { message, is_undefined, in_template: true }
}
