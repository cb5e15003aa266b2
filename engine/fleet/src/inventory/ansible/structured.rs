//! Ansible's YAML format, and the JSON that its inventory programs print.
//!
//! They differ in that YAML nests hosts and children as mappings, where JSON lists their names.

use saltmarsh_model::arguments::expected;
use saltmarsh_model::{Diagnostic, Value};

use super::catalogue::Catalogue;
use super::{Variables, located};
use crate::inventory::document::{Document, name_from};

const META: &str = "_meta";

struct Parser<'a> {
    document: &'a Document,
    catalogue: Catalogue,
    problems: Vec<Diagnostic>,
}

pub(super) fn parse(document: &Document) -> Result<Catalogue, Vec<Diagnostic>> {
    if let Some(Value::String(plugin)) = document.entries.field("plugin") {
        let problem =
            Diagnostic::error(format!("Ansible's inventory plugin `{plugin}` cannot run here"))
                .at(document.locate(&[&"plugin".into()]))
                .help("give -i a script that runs `ansible-inventory -i THIS-FILE --list`");
        return Err(vec![problem]);
    }
    let mut parser = Parser { document, catalogue: Catalogue::default(), problems: Vec::new() };
    for (name, body) in document.entries.iter().filter(|(name, _)| name.as_str() != Some(META)) {
        parser.group(&[name], name, body, None);
    }
    for (host, variables) in host_variables(document).and_then(Value::as_map).into_iter().flatten()
    {
        let variables = parser.variables(&[&META.into(), &"hostvars".into(), host], variables);
        if let Some(host) = parser.catalogue.hosts.get_mut(&host.to_string()) {
            host.variables.extend(variables);
        }
    }
    if parser.problems.is_empty() { Ok(parser.catalogue) } else { Err(parser.problems) }
}

/// A program that lists hosts without their variables is asked about each.
pub(super) fn wants_host_calls(document: &Document) -> bool {
    let lists_hosts = |group: &Value| {
        group.as_map().and_then(|it| it.field("hosts")).unwrap_or(group).as_list().is_some()
    };
    host_variables(document).is_none() && document.entries.values().any(lists_hosts)
}

fn host_variables(document: &Document) -> Option<&Value> {
    document.entries.field(META)?.as_map()?.field("hostvars")
}

impl Parser<'_> {
    fn group(&mut self, path: &[&Value], name: &Value, body: &Value, parent: Option<&str>) {
        let Some(name) = self.accept(path, name_from(name, "group name")) else { return };
        let parent = parent.map(|parent| (parent.to_owned(), self.document.locate(path)));
        self.catalogue.group(&name).parents.extend(parent);
        match body {
            Value::Null => {}
            Value::List(_) => self.hosts(path, &name, body),
            Value::Map(sections) => {
                for (key, section) in sections {
                    self.section(&[path, &[key]].concat(), &name, key, section);
                }
            }
            other => self.refuse(path, expected("`hosts`, `children` or `vars`", other)),
        }
    }

    fn section(&mut self, path: &[&Value], group: &str, key: &Value, body: &Value) {
        match key.as_str() {
            Some("hosts") => self.hosts(path, group, body),
            Some("children") => self.children(path, group, body),
            Some("vars") => {
                let variables = self.variables(path, body);
                self.catalogue.group(group).variables.extend(variables);
            }
            _ => self.problems.push(
                Diagnostic::error(format!("group `{group}` has `{key}`"))
                    .at(self.document.locate(path))
                    .note("a group holds only `hosts`, `children` and `vars`")
                    .suggest(&key.to_string(), ["hosts", "children", "vars"]),
            ),
        }
    }

    fn children(&mut self, path: &[&Value], group: &str, body: &Value) {
        match body {
            Value::Null => {}
            Value::Map(children) => {
                for (name, body) in children {
                    self.group(&[path, &[name]].concat(), name, body, Some(group));
                }
            }
            Value::List(names) => {
                names.iter().for_each(|name| self.group(path, name, &Value::Null, Some(group)));
            }
            name => self.group(path, name, &Value::Null, Some(group)),
        }
    }

    fn hosts(&mut self, path: &[&Value], group: &str, body: &Value) {
        match body {
            Value::Null => {}
            Value::Map(hosts) => {
                for (pattern, variables) in hosts {
                    self.pattern(&[path, &[pattern]].concat(), group, pattern, variables);
                }
            }
            Value::List(names) => {
                let at = self.document.locate(path);
                for name in names {
                    if let Some(name) = self.accept(path, name_from(name, "host name")) {
                        self.catalogue.add_host(group, &name, &at);
                    }
                }
            }
            pattern => self.pattern(path, group, pattern, &Value::Null),
        }
    }

    fn pattern(&mut self, path: &[&Value], group: &str, pattern: &Value, variables: &Value) {
        let (variables, at) = (self.variables(path, variables), self.document.locate(path));
        let added = name_from(pattern, "host name")
            .and_then(|pattern| self.catalogue.add_pattern(group, &pattern, &variables, &at));
        self.accept(path, added);
    }

    fn variables(&mut self, path: &[&Value], body: &Value) -> Variables {
        match body {
            Value::Map(mapping) => return located(self.document, path, mapping),
            Value::Null => {}
            other => self.refuse(path, expected("a mapping of variables", other)),
        }
        Variables::new()
    }

    fn accept<T>(&mut self, path: &[&Value], result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.refuse(path, cause)).ok()
    }

    fn refuse(&mut self, path: &[&Value], cause: String) {
        self.problems.push(Diagnostic::error(cause).at(self.document.locate(path)));
    }
}
