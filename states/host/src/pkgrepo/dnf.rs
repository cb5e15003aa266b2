//! Repositories for dnf and zypper, whose files have one form.

use std::path::{Path, PathBuf};

use saltmarsh_host_modules::process::Command;
use saltmarsh_host_modules::{Action, Observer, Result};
use saltmarsh_model::arguments::{FromArgument, Secret, Url};
use saltmarsh_model::{Failure, Value, arguments};

use super::{Name, Repository};
use crate::Diff;
use crate::arguments::{Line, joined};
use crate::editing::{Document, appended};
use crate::ini::heading;

const DNF_FOLDER: &str = "/etc/yum.repos.d";
const ZYPPER_FOLDER: &str = "/etc/zypp/repos.d";

macro_rules! setting_type {
    () => { Option<Setting> };
    ($marked:ident) => { $marked<Option<Setting>> };
}

/// Declares the arguments that are written to the repository's section under their own names.
macro_rules! settings {
    ($($name:ident $(: $marked:ident)?)*) => {
        arguments! {
            pub struct Settings {
                /// The repository's name for people. apt has none, and ignores it.
                humanname: Option<Setting>,
                $(
                    /// dnf and zypper: the setting of this name.
                    $name: setting_type!($($marked)?),
                )*
            }
        }

        impl Settings {
            fn given(&self) -> impl Iterator<Item = (&'static str, String)> {
                let all = [("name", self.humanname.as_ref()), $((stringify!($name), self.$name.as_ref())),*];
                all.into_iter().filter_map(|(name, value)| Some((name, value?.0.clone())))
            }
        }
    };
}

settings! {
    baseurl: Url mirrorlist: Url metalink: Url gpgcheck repo_gpgcheck gpgkey: Url autorefresh keeppackages failovermethod
    priority cost metadata_expire module_hotfixes skip_if_unavailable includepkgs excludepkgs
    proxy: Url sslverify sslcacert sslclientcert sslclientkey username password: Secret
}

#[derive(Clone, Debug)]
pub struct Setting(String);

impl FromArgument for Setting {
    fn kind() -> String {
        "text, boolean or list".into()
    }

    fn from_argument(value: &Value) -> std::result::Result<Self, String> {
        match value.as_bool() {
            Some(flag) => Ok(Self(u8::from(flag).to_string())),
            None => Ok(Self(joined(&Vec::<Line>::from_argument(value)?, " "))),
        }
    }
}

/// The file that has the repository, or is to have it.
pub struct Files {
    document: Document,
    /// Each starts with its heading, or is only comments.
    sections: Vec<String>,
    /// The file that the repository is to move out of.
    former: Option<Box<Self>>,
    is_zypper: bool,
}

fn id_of(section: &str) -> Option<&str> {
    heading(section.lines().next()?)
}

impl Files {
    pub fn observe(repository: &Repository, host: &Observer<'_>) -> Result<Self> {
        let id = &repository.name.0;
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)) {
            return Err(Failure::new(format!("`{id}` is not the id of a repository for dnf")));
        }
        let own = repository.file.clone().map(|path| Self::read(path, host)).transpose()?;
        let mut former = None;
        let folder = if host.uses_zypper() { ZYPPER_FOLDER } else { DNF_FOLDER };
        for path in host.glob(Path::new(folder).join("*.repo"))? {
            let file = Self::read(path, host)?;
            if file.sections.iter().any(|section| id_of(section) == Some(id)) {
                match &own {
                    None => return Ok(file),
                    Some(own) if own.document.path() == file.document.path() => {}
                    Some(_) => former = Some(Box::new(file)),
                }
            }
        }
        let own = own.map_or_else(|| Self::read(format!("{folder}/{id}.repo").into(), host), Ok)?;
        Ok(Self { former, ..own })
    }

    fn read(path: PathBuf, host: &Observer<'_>) -> Result<Self> {
        let (document, mut sections) = (Document::with_parents(&path, host)?, Vec::<String>::new());
        for line in document.text_or_nothing().split_inclusive('\n') {
            match sections.last_mut() {
                Some(section) if id_of(line).is_none() => *section += line,
                _ => sections.push(line.into()),
            }
        }
        // Comments after a blank line introduce the next section, and so are a part of their own.
        let count = sections.len();
        let parts = sections.iter().enumerate().flat_map(|(at, section)| {
            let is_comments = |text: &str| text.lines().all(|line| line.starts_with(['#', ';']));
            let start = section.trim_end().rfind("\n\n").map(|gap| gap + 2);
            let start =
                start.filter(|start| at + 1 < count && is_comments(section[*start..].trim_end()));
            <[&str; 2]>::from(section.split_at(start.unwrap_or(section.len())))
        });
        let sections = parts.filter(|part| !part.is_empty()).map(String::from).collect();
        Ok(Self { document, sections, former: None, is_zypper: host.uses_zypper() })
    }

    pub fn add(self, repository: &Repository) -> Result<Diff> {
        let Self { document, mut sections, former, is_zypper } = self;
        let Repository { name: Url(Name(id)), dnf, comments, .. } = repository;
        if repository.clean_file {
            sections.retain(|section| id_of(section) == Some(id));
        }
        if sections.iter().all(|section| id_of(section) != Some(id)) {
            let mut moved = former.iter().flat_map(|file| &file.sections);
            let moved = moved.find(|section| id_of(section) == Some(id)).cloned();
            if moved.is_none()
                && dnf.baseurl.is_none()
                && dnf.mirrorlist.is_none()
                && dnf.metalink.is_none()
            {
                return Err(Failure::missing(
                    "a new repository needs `baseurl`, `mirrorlist` or `metalink`",
                ));
            }
            let gap =
                sections.last().map_or("", |last| if last.ends_with('\n') { "\n" } else { "\n\n" });
            sections.extend([gap.into(), moved.unwrap_or_else(|| format!("[{id}]\nname={id}\n"))]);
        }
        for section in sections.iter_mut().filter(|section| id_of(section) == Some(id)) {
            let enabled = ("enabled", u8::from(repository.is_enabled()).to_string());
            // For zypper, Salt's `refresh` is a setting of the repository.
            let refresh = (is_zypper && repository.refresh && dnf.autorefresh.is_none())
                .then(|| ("autorefresh", "1".into()));
            dnf.given()
                .chain([enabled])
                .chain(refresh)
                .for_each(|(name, value)| set(section, name, &value));
            for comment in
                comments.iter().map(|it| format!("# {}\n", it.trim_start_matches(['#', ' '])))
            {
                if !section.contains(&comment) {
                    *section = appended(section, &comment);
                }
            }
        }
        let shows = dnf.password.is_none();
        let mut diff = document.showing_changes(shows).rewrite(&sections.concat())?;
        if is_zypper && repository.gpgautoimport && repository.is_enabled() && !diff.is_empty() {
            let import = ["--non-interactive", "--gpg-auto-import-keys", "refresh", "--", id];
            diff.actions.push(Action::Run(Command::system("zypper").args(import)));
        }
        let Some(mut former) = former else { return Ok(diff) };
        former.document.show_changes = shows;
        Ok(diff.and(former.remove(repository)?))
    }

    pub fn remove(mut self, repository: &Repository) -> Result<Diff> {
        if let Some(former) = self.former.take() {
            return Ok(former.remove(repository)?.and(self.remove(repository)?));
        }
        let count = self.sections.len();
        self.sections.retain(|section| id_of(section) != Some(&repository.name));
        if self.sections.len() < count && self.sections.iter().all(|it| it.trim().is_empty()) {
            return Ok(self.document.remove());
        }
        self.document.reduce_to(&self.sections.concat())
    }
}

/// A value goes on over the indented lines that follow it.
fn set(section: &mut String, name: &str, value: &str) {
    let mut lines = Vec::from_iter(section.lines().map(String::from));
    let is_it = |line: &String| line.split_once('=').is_some_and(|(key, _)| key.trim_end() == name);
    let end = lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
    let place = lines.iter().position(is_it).map_or(end..end, |start| {
        let more = lines.iter().skip(start + 1).take_while(|it| it.starts_with([' ', '\t']));
        start..start + 1 + more.count()
    });
    let old = Vec::from_iter(lines.splice(place, [format!("{name}={value}")])).join(" ");
    if old
        .split_once('=')
        .is_none_or(|(_, old)| old.split_whitespace().ne(value.split_whitespace()))
    {
        *section = lines.join("\n") + "\n";
    }
}
