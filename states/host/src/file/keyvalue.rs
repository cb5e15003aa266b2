use std::path::PathBuf;

use saltmarsh_host_modules::{Observer, Result};
use saltmarsh_model::arguments::ShowChanges;
use saltmarsh_model::{Map, arguments};

use crate::arguments::{Validation, at_most_one, ensure};
use crate::editing::{BackupSuffix, Document, appended};
use crate::{Diff, State};

arguments! {
    /// Sets keys in a file of `key=value` lines.
    ///
    /// ```yaml
    /// /etc/ssh/sshd_config:
    ///   file.keyvalue:
    ///     - key_values: {PermitRootLogin: 'no', MaxAuthTries: 3}
    ///     - separator: ' '
    ///     - uncomment: '# '
    ///     - append_if_not_found: true
    /// ```
    pub struct KeyValue {
        /// The file's absolute path.
        name: PathBuf,
        /// One key.
        key: Option<String>,
        /// Its value.
        value: Option<String>,
        /// Several keys and their values.
        key_values: Map,
        /// What stands between a key and its value.
        separator: String = "=".into(),
        /// Adds missing keys at the end.
        append_if_not_found: bool = false,
        /// Adds missing keys at the start.
        prepend_if_not_found: bool = false,
        /// How many lines with a key are kept; the rest are removed. -1 keeps and sets them all.
        count: i64 = 1,
        /// Characters that are taken off the start of a line with the key, such as `'# '`.
        /// By default white space.
        uncomment: Option<String>,
        /// Keys match in any case.
        key_ignore_case: bool = false,
        /// A value that differs only in case is left as it is.
        value_ignore_case: bool = false,
        /// Removes the lines that do not start with one of the keys.
        prune: bool = false,
        /// Creates the file if it does not exist.
        create_if_missing: bool = false,
        /// A file that does not exist is not a failure.
        ignore_if_missing: bool = false,
        /// If false, the diff is not shown.
        show_changes: ShowChanges = ShowChanges(true),
    }
}

struct Setting {
    key: String,
    value: String,
    /// How many more lines may have it. Below 0, any number.
    room: i64,
    seen: bool,
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn settings(&self) -> Vec<Setting> {
        let listed =
            self.key_values.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        let pairs = self.key.clone().zip(self.value.clone()).into_iter().chain(listed);
        pairs.map(|(key, value)| Setting { key, value, room: self.count, seen: false }).collect()
    }

    /// What becomes of one line.
    fn edit_line(&self, line: &str, settings: &mut [Setting]) -> String {
        let bare = match &self.uncomment {
            Some(signs) => line.trim_start_matches(|c| signs.contains(c)),
            None => line.trim_start(),
        };
        let key_of = |text: &str| folded(text, self.key_ignore_case);
        if self.prune && !settings.iter().any(|it| key_of(bare).starts_with(&key_of(&it.key))) {
            return String::new();
        }
        let Some((key, value)) = bare.split_once(&self.separator) else { return line.into() };
        let Some(setting) = settings.iter_mut().find(|it| key_of(&it.key) == key_of(key)) else {
            return line.into();
        };
        let value_of = |text: &str| folded(text.trim(), self.value_ignore_case);
        let (room, commented) = (setting.room, bare.len() < line.len());
        setting.room -= i64::from(room > 0);
        setting.seen |= !commented;
        match room {
            ..=0 if commented => line.into(),
            0 => String::new(),
            _ if !commented && value_of(value) == value_of(&setting.value) => line.into(),
            _ => format!("{key}{}{}\n", self.separator, setting.value),
        }
    }
}

impl State for KeyValue {
    const NAME: &'static str = "file.keyvalue";
    type Supplied = ();
    type Observed = Document;

    fn validate(&self) -> Validation {
        at_most_one(&[("key", self.key.is_some()), ("key_values", !self.key_values.is_empty())])?;
        ensure(!self.separator.is_empty(), "separator", "`separator` is empty")?;
        ensure(!self.settings().is_empty(), "key", "give `key` and `value`, or `key_values`")
    }

    fn observe(&self, (): &(), host: &Observer<'_>) -> Result<Document> {
        let file = Document::observe(&self.name, &BackupSuffix::NONE, host)?;
        Ok(file.showing_changes(*self.show_changes))
    }

    fn diff(&self, file: Document) -> Result<Diff> {
        let creates = self.create_if_missing && !file.exists();
        if self.ignore_if_missing && !creates && !file.exists() {
            return Ok(file.left_absent());
        }
        let old = if creates { "" } else { file.text()? };
        let mut settings = self.settings();
        let mut new: String =
            old.split_inclusive('\n').map(|line| self.edit_line(line, &mut settings)).collect();
        for Setting { key, value, .. } in
            settings.iter().filter(|it| it.room > 0 || it.room < 0 && !it.seen)
        {
            let line = format!("{key}{}{value}\n", self.separator);
            if self.append_if_not_found || creates {
                new = appended(&new, &line);
            } else if self.prepend_if_not_found {
                new.insert_str(0, &line);
            }
        }
        file.rewrite(&new)
    }
}
