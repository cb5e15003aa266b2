//! Ansible's INI format.

use std::collections::HashSet;

use saltmarsh_model::{Diagnostic, Location, Value};

use super::catalogue::{ALL, Catalogue, UNGROUPED};
use super::{Variables, literal};
use crate::inventory::document::Source;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Variables,
    Children,
    /// Its heading was refused, so its lines mean nothing.
    Unknown,
}

struct Parser<'a> {
    catalogue: Catalogue,
    group: &'a str,
    section: Section,
    declared: HashSet<&'a str>,
    /// Groups that were given variables or a parent, and so must be declared somewhere.
    mentioned: Vec<(&'a str, Location)>,
}

pub(super) fn parse(source: &Source) -> Result<Catalogue, Vec<Diagnostic>> {
    let mut parser = Parser {
        catalogue: Catalogue::default(),
        group: UNGROUPED,
        section: Section::Hosts,
        declared: HashSet::from([ALL, UNGROUPED]),
        mentioned: Vec::new(),
    };
    let mut problems = Vec::new();
    for (number, line) in (1..).zip(source.text.lines()) {
        let at = Location::new(source.name.clone(), number, 0);
        if let Err(cause) = parser.line(line.trim(), &at) {
            problems.push(Diagnostic::error(cause).at(at));
        }
    }
    let mut declared = Vec::from_iter(parser.declared.iter().copied());
    declared.sort_unstable();
    for (group, at) in parser.mentioned.into_iter().filter(|it| !parser.declared.contains(it.0)) {
        let problem =
            Diagnostic::error(format!("there is no section [{group}] or [{group}:children]"));
        problems.push(problem.at(at).suggest(group, declared.iter().copied()));
    }
    if problems.is_empty() { Ok(parser.catalogue) } else { Err(problems) }
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str, at: &Location) -> Result<(), String> {
        if line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }
        let bare = line.split('#').next().unwrap_or_default().trim_end();
        let heading = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Some(heading) = heading.filter(|inner| !inner.contains(']')) {
            return self.heading(heading, at);
        }
        match self.section {
            Section::Hosts => self.host(line, at),
            Section::Variables => {
                let (name, value) = assignment(line, at)?;
                self.catalogue.group(self.group).variables.insert(name, value);
                Ok(())
            }
            Section::Children => {
                check_group_name(bare)?;
                self.catalogue.group(bare).parents.insert(self.group.to_owned(), at.clone());
                self.mentioned.push((bare, at.clone()));
                Ok(())
            }
            Section::Unknown => Ok(()),
        }
    }

    fn heading(&mut self, heading: &'a str, at: &Location) -> Result<(), String> {
        let (group, kind) = heading.split_once(':').unwrap_or((heading, "hosts"));
        self.section = Section::Unknown;
        check_group_name(group)?;
        self.section = match kind {
            "hosts" => Section::Hosts,
            "vars" => Section::Variables,
            "children" => Section::Children,
            _ => return Err(format!("`:{kind}` is no kind of section; write :vars or :children")),
        };
        if self.section == Section::Variables {
            self.mentioned.push((group, at.clone()));
        } else {
            self.declared.insert(group);
        }
        self.group = group;
        self.catalogue.group(group);
        Ok(())
    }

    fn host(&mut self, line: &str, at: &Location) -> Result<(), String> {
        let words = shlex::split(line).ok_or("a quote is not closed")?;
        let (pattern, assignments) = words.split_first().ok_or("expected a host")?;
        if pattern.is_empty() || pattern.contains('=') {
            return Err(format!("expected a host; variables go under [{}:vars]", self.group));
        }
        let variables: Result<Variables, _> =
            assignments.iter().map(|word| assignment(word, at)).collect();
        self.catalogue.add_pattern(self.group, pattern, &variables?, at)
    }
}

fn assignment(text: &str, at: &Location) -> Result<(Value, (Value, Location)), String> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| format!("expected name=value, found `{text}`"))?;
    Ok((name.trim().into(), (literal::parse(value.trim()), at.clone())))
}

fn check_group_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(|it: char| it.is_whitespace() || ":[]".contains(it)) {
        return Err(format!("`{name}` is not a group's name, which is one word"));
    }
    Ok(())
}
