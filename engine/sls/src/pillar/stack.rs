//! The external pillar `stack`: a template lists YAML files, and each sees those before it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use saltmarsh_model::{Diagnostic, Map, Value, wildcard};

use super::origins::{self, Layer};
use crate::files::path;
use crate::jinja::Variables;
use crate::render::Session;
use crate::site::{BASE, Environments, Layout, Site};
use crate::{Decrypter, Outline, functions, yaml};

/// The key, or in a list the key of the first item, that says how to merge.
const STRATEGY: &str = "__";
const THIS_ENVIRONMENT: &str = "__env__";

pub struct Stack {
    /// Each a configuration file, and the function, key and answer that it depends on.
    configurations: Vec<(PathBuf, Option<Condition>)>,
    folders: HashMap<PathBuf, Arc<Environments>>,
}

struct Condition {
    function: &'static str,
    key: String,
    answer: Value,
}

impl Stack {
    pub fn open(
        settings: &Value,
        site: &Arc<Site>,
        decrypter: &Arc<dyn Decrypter>,
    ) -> Result<Self, Diagnostic> {
        let environment = site.chosen_pillarenv().or(site.saltenv.as_deref()).unwrap_or(BASE);
        let files = |given: &Value| {
            let given = given.as_list().unwrap_or(std::slice::from_ref(given)).iter();
            Vec::from_iter(given.map(|it| it.to_string().replace(THIS_ENVIRONMENT, environment)))
        };
        let mut configurations = Vec::<(PathBuf, _)>::new();
        if settings.as_map().is_none() {
            configurations.extend(files(settings).into_iter().map(|file| (file.into(), None)));
        }
        for (selector, choices) in settings.as_map().into_iter().flatten() {
            let selector = selector.to_string();
            let (function, key, choices) = match (selector.split_once(':'), choices.as_map()) {
                (Some(("pillar", key)), Some(choices)) => ("pillar.get", key, choices),
                (Some(("grains", key)), Some(choices)) => ("grains.get", key, choices),
                (Some(("opts", key)), Some(choices)) => ("config.get", key, choices),
                _ => {
                    let form = "`pillar:KEY`, `grains:KEY` or `opts:KEY`, with files by value";
                    return Err(Diagnostic::error(format!("stack: `{selector}` is not {form}")));
                }
            };
            for (answer, chosen) in choices {
                let is_own = answer.as_str() == Some(THIS_ENVIRONMENT);
                let answer = if is_own { environment.into() } else { answer.clone() };
                let condition = || Condition { function, key: key.into(), answer: answer.clone() };
                configurations
                    .extend(files(chosen).into_iter().map(|it| (it.into(), Some(condition()))));
            }
        }
        let mut folders = HashMap::new();
        for folder in configurations.iter().filter_map(|(file, _)| file.parent()) {
            let name = site.chosen_pillarenv().unwrap_or(BASE).to_owned();
            let layout =
                Layout::from([(name, Vec::from_iter(folder.exists().then(|| folder.into())))]);
            folders.insert(folder.to_owned(), Environments::of_pillar(site, &layout, decrypter)?);
        }
        Ok(Self { configurations, folders })
    }

    pub fn read(&self, outer: &Arc<Session>) -> Result<Map, Diagnostic> {
        let mut stack = Map::new();
        for (file, condition) in &self.configurations {
            if let Some(Condition { function, key, answer }) = condition {
                let found =
                    functions::call_with_data(outer, function, vec![key.into()], Map::new());
                if found.map_err(Diagnostic::error)? != *answer {
                    continue;
                }
            }
            let missing = || Diagnostic::error(format!("stack: there is no {}", file.display()));
            let folder = file.parent().and_then(|it| self.folders.get(it)).ok_or_else(missing)?;
            let session = Session::new(folder, outer.scope.clone());
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let source = session.roots().source(&name)?.ok_or_else(missing)?;
            let listing = session.render_text(&source, variables(&session, file, &name, &stack))?;
            let patterns = match yaml::load(&listing, &source.file) {
                Ok(Value::List(items)) => items.iter().map(Value::to_string).collect(),
                _ => Vec::from_iter(listing.lines().map(|line| line.trim().to_owned())),
            };
            for pattern in patterns.iter().filter(|it| !it.is_empty() && !it.starts_with('#')) {
                for path in matching(&path::normalize(pattern)?, &session) {
                    let Some(source) = session.roots().source(&path)? else { continue };
                    let variables = variables(&session, file, &path, &stack);
                    let (root, document) = session.load(&source, "jinja|yaml", &variables)?;
                    let trace = session.scope.environment.pillar_trace();
                    let outline = trace.map(|_| Outline::of_root(&root, &document));
                    if let Value::Map(data) = root.into_value() {
                        origins::note(&session.scope, || {
                            outline.map(|it| Layer::outlined(&data, it))
                        });
                        merge_mappings(&mut stack, data).map_err(|it| it.at(source.whole()))?;
                    }
                }
            }
        }
        Ok(stack)
    }
}

fn variables(session: &Session, configuration: &Path, path: &str, stack: &Map) -> Variables {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Variables::for_stack(
        Map::new()
            .with("stack", stack.clone())
            .with("minion_id", &session.scope.facts.id)
            .with("pillarenv", session.environments.chosen())
            .with("ymlpath", text(&configuration.with_file_name(path))),
        &text(configuration),
    )
}

/// As in a shell, a wildcard matches neither a slash nor a leading dot.
fn matching(pattern: &str, session: &Session) -> Vec<String> {
    if !wildcard::is_pattern(pattern) {
        return vec![pattern.to_owned()];
    }
    let fits = |path: &&String| {
        let part_fits = |(pattern, part): (&str, &str)| {
            wildcard::matches(pattern, part) && (pattern.starts_with('.') || !part.starts_with('.'))
        };
        path.split('/').count() == pattern.split('/').count()
            && pattern.split('/').zip(path.split('/')).all(part_fits)
    };
    session.roots().everything().iter().map(|entry| &entry.path).filter(fits).cloned().collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

fn strategy(named: Option<Value>) -> Result<Strategy, Diagnostic> {
    Ok(match named.map(|it| it.to_string()).as_deref() {
        None | Some("merge-last") => Strategy::MergeLast,
        Some("merge-first") => Strategy::MergeFirst,
        Some("remove") => Strategy::Remove,
        Some("overwrite") => Strategy::Overwrite,
        Some(other) => {
            return Err(Diagnostic::error(format!("`{other}` is not a way to merge"))
                .note("there are merge-last, merge-first, remove and overwrite"));
        }
    })
}

fn take_list_strategy(items: &mut Vec<Value>) -> Option<Value> {
    let named = items.first()?.as_map()?.field(STRATEGY)?.clone();
    items.remove(0);
    Some(named)
}

fn without_strategies(mut value: Value) -> Value {
    match &mut value {
        Value::List(items) => drop(take_list_strategy(items)),
        Value::Map(map) => {
            map.take(STRATEGY);
            map.values_mut().for_each(|it| *it = without_strategies(std::mem::take(it)));
        }
        _ => {}
    }
    value
}

fn merge_mappings(stack: &mut Map, mut data: Map) -> Result<(), Diagnostic> {
    let strategy = strategy(data.take(STRATEGY))?;
    if strategy == Strategy::Overwrite {
        stack.clear();
    }
    for (key, value) in data {
        match (strategy, stack.get_mut(&key)) {
            (Strategy::Remove, _) => drop(stack.shift_remove(&key)),
            (_, None) => stack.set(key, without_strategies(value)),
            (Strategy::MergeFirst, Some(known)) => {
                let winner = std::mem::replace(known, without_strategies(value));
                merge_values(known, winner)?;
            }
            (_, Some(known)) => merge_values(known, value)?,
        }
    }
    Ok(())
}

fn merge_values(known: &mut Value, new: Value) -> Result<(), Diagnostic> {
    match (known, new) {
        (Value::Map(known), Value::Map(new)) => merge_mappings(known, new)?,
        (Value::List(known), Value::List(mut new)) => match strategy(take_list_strategy(&mut new))?
        {
            Strategy::MergeLast => known.extend(new),
            Strategy::MergeFirst => drop(known.splice(..0, new)),
            Strategy::Remove => known.retain(|item| !new.contains(item)),
            Strategy::Overwrite => *known = new,
        },
        (known, new) => *known = without_strategies(new),
    }
    Ok(())
}
