use std::path::Path;

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::{Failure, Map, arguments};

use super::Locale;
use crate::editing::{Document, with_line};
use crate::{Diff, State};

const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
const DEFINITIONS: &str = "/usr/share/i18n/locales";

arguments! {
    /// Generates a locale.
    ///
    /// It needs the package `locales`, or `glibc-locale-source`. Where there is an
    /// /etc/locale.gen, the locale is listed there, so that it outlasts an upgrade.
    ///
    /// ```yaml
    /// de_DE.UTF-8:
    ///   locale.present
    /// ```
    pub struct Present {
        /// The locale.
        name: Locale,
    }
}

/// What `localedef` is given.
pub struct Recipe {
    name: String,
    definition: String,
    charset: String,
}

impl Present {
    fn recipe(&self, host: &Observer<'_>) -> Result<Recipe> {
        let supported = host.read_file(Path::new(SUPPORTED))?.unwrap_or_default();
        let supported = String::from_utf8_lossy(&supported);
        let listed =
            supported.lines().filter_map(Locale::parse).find(|it| self.name.is_named(&it.name));
        let Locale { name, charset } = listed.unwrap_or_else(|| self.name.clone());
        let (base, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (language, own_charset) = base.split_once('.').unwrap_or((base, "UTF-8"));
        let definition = format!("{language}{modifier}");
        if !host.exists(&Path::new(DEFINITIONS).join(&definition))? {
            return Err(Failure::missing(format!("{DEFINITIONS} has no locale {definition}")));
        }
        let charset =
            charset.unwrap_or_else(|| own_charset.to_uppercase().replace("UTF8", "UTF-8"));
        Ok(Recipe { name, definition, charset })
    }
}

impl State for Present {
    const NAME: &'static str = "locale.present";
    type Supplied = ();
    /// Nothing if the host has the locale.
    type Observed = Option<(Recipe, Document)>;

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Self::Observed> {
        if self.name.is_available(host)? {
            return Ok(None);
        }
        Ok(Some((self.recipe(host)?, Document::with_parents("/etc/locale.gen", host)?)))
    }

    fn diff(&self, observed: Self::Observed) -> Result<Diff> {
        let Some((Recipe { name, definition, charset }, list)) = observed else {
            return Ok(Diff::unchanged(format!("{} is available", self.name.name)));
        };
        let generate = Command::new("localedef").args(["-i", &definition, "-f", &charset, &name]);
        let generate = Action::assign(self.name.subject(), true, generate);
        let diff = Diff::change(
            format!("generate {name}"),
            Map::new().with("locale", &name),
            vec![generate],
        );
        if !list.exists() {
            return Ok(diff);
        }
        let entry = format!("{name} {charset}");
        let text = with_line(list.text_or_nothing(), &entry, |line| {
            (line.trim_start_matches('#').trim() == entry).then(|| !line.starts_with('#'))
        });
        Ok(diff.and(list.rewrite(&text)?))
    }
}
