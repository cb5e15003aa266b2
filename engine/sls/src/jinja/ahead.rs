//! Reads and parses templates before any host can render them.
//!
//! Which files a host gets depends on its grains, so this goes by the names that stand in the text.
//! A wrong guess costs only time that was idle. Nothing is rendered, and faults are left for the
//! render that needs the file.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use super::{Templates, environment};
use crate::files::Source;
use crate::site::Options;

const TEMPLATE_ENDINGS: [&str; 6] = [".sls", ".jinja", ".jinja2", ".j2", ".tmpl", ".yaml"];
/// With these a large tree, of which the hosts get little, does not fill the memory.
const MAX_BYTES: usize = 8 << 20;
const MAX_GUESSES: usize = 4096;

impl Templates {
    /// Starts at the files with these paths, and goes on while `is_wanted`.
    pub fn prepare_ahead(
        self: &Arc<Self>,
        paths: Vec<String>,
        options: &Options,
        is_wanted: &dyn Fn() -> bool,
    ) {
        let mut queue = VecDeque::from_iter(paths.into_iter().map(|path| (path, true)));
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        while let Some((path, is_sls)) = queue.pop_front() {
            if !is_wanted() || bytes > MAX_BYTES || seen.len() > MAX_GUESSES {
                return;
            }
            let source = seen.insert(path.clone()).then(|| self.roots.guess(&path));
            let Some(source) = source.flatten() else { continue };
            bytes += source.text.len();
            if let Ok((name, prepared)) = self.prepare(&source) {
                let site = if is_sls { &options.jinja_sls_env.0 } else { &options.jinja_env.0 };
                let whitespace = prepared.whitespace.over(site);
                let environment = self.environments[whitespace.index()]
                    .get_or_init(|| environment(Arc::downgrade(self), whitespace));
                let _ = environment.get_template(&name);
            }
            let room = MAX_GUESSES.saturating_sub(queue.len());
            queue.extend(mentioned(&source, is_sls).into_iter().take(room));
        }
    }

    /// The two paths that an SLS may have.
    pub fn paths_of_sls(name: &str) -> [String; 2] {
        let stem = name.replace('.', "/");
        [format!("{stem}.sls"), format!("{stem}/init.sls")]
    }
}

/// Each path with whether it is rendered as a part of an SLS.
fn mentioned(source: &Source, is_sls: bool) -> Vec<(String, bool)> {
    let folder = source.path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let is_top = source.path == "top.sls";
    let (mut found, mut is_include) = (Vec::new(), false);
    for line in source.text.lines() {
        let words = line.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
        if line.starts_with(|c: char| c.is_alphanumeric()) {
            is_include = line.starts_with("include:");
        }
        for word in words.filter(|word| word.contains(char::is_alphanumeric)) {
            if TEMPLATE_ENDINGS.iter().any(|ending| word.ends_with(ending)) {
                // `salt://a/b.j2`, `a/map.jinja`, or the same after `tpldir` or `./`.
                let (path, is_sls) =
                    (word.trim_start_matches(['.', '/']), is_sls && !word.starts_with("//"));
                found.push((path.to_owned(), is_sls));
                found.extend(
                    word.starts_with(['.', '/']).then(|| (format!("{folder}/{path}"), is_sls)),
                );
            } else if is_top || is_include && word != "include" {
                let name =
                    if word.starts_with('.') { format!("{folder}{word}") } else { word.into() };
                found.extend(Templates::paths_of_sls(&name).map(|path| (path, true)));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Roots;

    #[test]
    fn follows_the_names_in_the_text_and_passes_over_faults() {
        let files: crate::files::Shipped = &[
            ("top.sls", b"base:\n  '*': [web, broken, missing]"),
            ("broken.sls", b"{% if %}"),
            ("web/init.sls", b"{% from tpldir ~ '/map.jinja' import a %}\ninclude:\n  - .conf"),
            ("web/map.jinja", b"{% set a = 1 %}"),
            ("web/conf.sls", b"x: {file.managed: [source: salt://web/site.j2]}"),
            ("web/site.j2", b"{{ grains.id }}"),
            ("unused.sls", b""),
        ];
        let prepared = |is_wanted: bool| {
            let roots = Roots::new(&[], files).unwrap();
            let templates = Arc::new(Templates::new(roots, Arc::new(crate::decrypt::Keyless)));
            templates.prepare_ahead(vec!["top.sls".into()], &Options::default(), &|| is_wanted);
            let names = files.iter().map(|it| it.0).filter(|it| *it != "broken.sls");
            Vec::from_iter(names.filter(|name| templates.known(name).is_some()))
        };
        let expected = ["top.sls", "web/init.sls", "web/map.jinja", "web/conf.sls", "web/site.j2"];
        assert_eq!(prepared(true), expected);
        assert_eq!(prepared(false), [""; 0]);
    }
}
