use std::collections::{BTreeSet, HashMap};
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
    /// A line keeps its indent and the white space around its separator. An indented line, as in
    /// a `Match` block, is set only if the key has no other line, and is never removed.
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
    /// A line that is neither indented nor commented out has it.
    is_outermost: bool,
}

/// A line that has one of the keys.
struct Assignment<'a> {
    /// Which of the settings.
    index: usize,
    indent: &'a str,
    is_commented: bool,
    /// The key and the separator, as they are spaced.
    head: &'a str,
    value: &'a str,
}

/// Finds the keys that a line may start with, without trying each.
struct Keys {
    /// The places of the settings, by their folded keys.
    places: HashMap<String, Vec<usize>>,
    /// Of the keys as written and as folded.
    lengths: BTreeSet<usize>,
}

impl Keys {
    fn new(settings: &[Setting], ignore_case: bool) -> Self {
        let (mut places, mut lengths) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for (place, setting) in settings.iter().enumerate() {
            let key = folded(setting.key.trim(), ignore_case);
            lengths.extend([setting.key.trim().len(), key.len()]);
            places.entry(key).or_default().push(place);
        }
        Self { places, lengths }
    }

    fn starts_of<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        self.lengths.range(..=line.len()).filter_map(|&length| line.get(..length))
    }
}

fn folded(text: &str, ignore_case: bool) -> String {
    if ignore_case { text.to_lowercase() } else { text.to_owned() }
}

impl KeyValue {
    fn settings(&self) -> Vec<Setting> {
        let listed =
            self.key_values.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        let pairs = self.key.clone().zip(self.value.clone()).into_iter().chain(listed);
        let setting = |(key, value): (String, String)| {
            let value = value.trim_end_matches(['\r', '\n']).to_owned();
            Setting { key, value, room: self.count, seen: false, is_outermost: false }
        };
        pairs.map(setting).collect()
    }

    /// `line` without its indent or its comment signs, and whether it had such signs.
    fn bare<'a>(&self, line: &'a str) -> (&'a str, bool) {
        let signs = self.uncomment.as_deref().unwrap_or_default();
        let uncommented = line.trim_start_matches(|c| signs.contains(c));
        match line.trim_start() {
            bare if bare.len() > uncommented.len() => (uncommented, true),
            bare => (bare, false),
        }
    }

    /// What follows `key` and the separator, however that is spaced.
    fn value_in<'a>(&self, bare: &'a str, key: &str) -> Option<&'a str> {
        let (own, rest) = bare.split_at_checked(key.len())?;
        if folded(own, self.key_ignore_case) != folded(key, self.key_ignore_case) {
            return None;
        }
        let value = rest.trim_start().strip_prefix(self.separator.trim())?.trim_start();
        let gap = &rest[..rest.len() - value.len()];
        // With the separator `: `, the line `a:b: c` has the key `a:b`.
        let is_longer_key = self.separator != " "
            && !gap.contains(&self.separator)
            && value.split(" #").next().is_some_and(|value| value.contains(&self.separator));
        (!gap.is_empty() && !is_longer_key).then_some(value)
    }

    fn assignment<'a>(
        &self,
        line: &'a str,
        settings: &[Setting],
        keys: &Keys,
    ) -> Option<Assignment<'a>> {
        let line = line.trim_end_matches('\n');
        let (bare, is_commented) = self.bare(line);
        let starts = keys.starts_of(bare).map(|start| folded(start, self.key_ignore_case));
        let found = (starts.filter_map(|start| keys.places.get(&start)).flatten())
            .filter_map(|&index| Some((index, self.value_in(bare, settings[index].key.trim())?)));
        let (index, value) = found.min_by_key(|(index, value)| (value.len(), *index))?;
        let indent = if is_commented { "" } else { &line[..line.len() - bare.len()] };
        let head = &bare[..bare.len() - value.len()];
        Some(Assignment { index, indent, is_commented, head, value })
    }

    /// What becomes of one line.
    fn edit_line(&self, line: &str, settings: &mut [Setting], keys: &Keys) -> String {
        let bare = folded(self.bare(line).0.trim_start(), self.key_ignore_case);
        if self.prune && !keys.starts_of(&bare).any(|start| keys.places.contains_key(start)) {
            return String::new();
        }
        let Some(found) = self.assignment(line, settings, keys) else { return line.into() };
        let Assignment { index, indent, is_commented, head, value } = found;
        let setting = &mut settings[index];
        let (room, is_indented) = (setting.room, !indent.is_empty());
        let is_nested = is_indented && (room == 0 || room > 0 && setting.is_outermost);
        if is_nested || is_commented && room <= 0 {
            return line.into();
        }
        setting.room -= i64::from(room > 0);
        setting.seen = true;
        let value_of = |text: &str| folded(text.trim(), self.value_ignore_case);
        match room {
            0 => String::new(),
            _ if !is_commented && value_of(value) == value_of(&setting.value) => line.into(),
            _ => {
                // `key:` had no value, and so lacks the space that the separator ends with.
                let is_short = value.is_empty() && head.trim_end() == head;
                let gap =
                    if is_short { &self.separator[self.separator.trim_end().len()..] } else { "" };
                let value = if head.trim_end() == head {
                    &setting.value
                } else {
                    setting.value.trim_start()
                };
                format!("{indent}{head}{gap}{value}\n")
            }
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
        let is_line = |it: &Setting| !it.key.contains('\n') && !it.value.contains('\n');
        let argument = if self.key.is_some() { "value" } else { "key_values" };
        ensure(
            self.settings().iter().all(is_line),
            argument,
            "a key and its value must be one line",
        )?;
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
        let keys = Keys::new(&settings, self.key_ignore_case);
        for line in old.lines() {
            if let Some(Assignment { index, indent: "", is_commented: false, .. }) =
                self.assignment(line, &settings, &keys)
            {
                settings[index].is_outermost = true;
            }
        }
        let mut new: String = old
            .split_inclusive('\n')
            .map(|line| self.edit_line(line, &mut settings, &keys))
            .collect();
        let missing = (settings.iter().filter(|it| it.room != 0 && !it.seen))
            .map(|Setting { key, value, .. }| format!("{key}{}{value}\n", self.separator));
        if self.append_if_not_found || creates {
            new = appended(&new, &missing.collect::<String>());
        } else if self.prepend_if_not_found {
            // Each goes before the one before it.
            new.insert_str(0, &missing.rev().collect::<String>());
        }
        file.rewrite(&new)
    }
}
