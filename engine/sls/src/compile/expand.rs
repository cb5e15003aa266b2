//! Makes one state of each call, or of each of its `names`, leaving out what is excluded.

use std::collections::HashSet;

use indexmap::IndexMap;
use saltmarsh_model::{Chunk, Diagnostic, Value};

use super::Problems;
use super::bounds::{self, Copied};
use super::declaration::{Argument, Call, Content, Declaration, High, Name};
use super::gather::too_many_states;
use super::order::Priority;
use super::requisite::{Item, Keyword};
use crate::limits;

/// A host's states in the order of declaration. The two lists run side by side.
#[derive(Default)]
pub struct States {
    pub chunks: Vec<Chunk>,
    pub details: Vec<Details>,
}

/// What the compiler needs to know of a state besides its chunk.
#[derive(Default)]
pub struct Details {
    pub lists: Vec<(Keyword, Vec<Item>)>,
    pub priority: Priority,
    /// Its place in `names`, from 1.
    pub name_order: u32,
}

pub fn expand(mut high: High, copied: &mut Copied, problems: &mut Problems) -> States {
    if copied.is_spent() {
        return States::default();
    }
    let declarations = std::mem::take(&mut high.declarations);
    let excluded_ids: HashSet<_> = high.excluded_ids.iter().collect();
    let mut states = States::default();
    states.chunks.reserve(declarations.len());
    states.details.reserve(declarations.len());
    for (id, mut declaration) in declarations {
        if excluded_ids.contains(&id) || high.excludes_file(&declaration.sls) {
            continue;
        }
        for mut call in std::mem::take(&mut declaration.calls) {
            let names = take_names(&mut call);
            if states.chunks.len() + names.len().max(1) > limits::STATES {
                problems.errors.push(too_many_states(call.location));
                return States::default();
            }
            if names.is_empty() {
                states.add(&id, &declaration, call, None, problems);
                continue;
            }
            let words =
                id.len() + call.module.len() + call.function.as_ref().map_or(0, String::len);
            let each = words + call.arguments.iter().map(bounds::bytes_of).sum::<usize>();
            let charged = copied.charge(each.saturating_mul(names.len() - 1), &call.location);
            if problems.keep(charged).is_none() {
                return States::default();
            }
            for (order, name) in (1..).zip(names.into_values()) {
                states.add(&id, &declaration, call.clone(), Some((order, name)), problems);
            }
        }
    }
    states
}

fn take_names(call: &mut Call) -> IndexMap<String, Name> {
    let lists = call.arguments.extract_if(.., |it| matches!(it.content, Content::Names(_)));
    let names = lists.flat_map(|argument| match argument.content {
        Content::Names(names) => names,
        _ => Vec::new(),
    });
    names.map(|entry| (entry.name.to_string(), entry)).collect()
}

impl States {
    fn add(
        &mut self,
        id: &str,
        declaration: &Declaration,
        call: Call,
        name: Option<(u32, Name)>,
        problems: &mut Problems,
    ) {
        if call.function.is_none() {
            let message = format!("`{id}` names the module `{}` but no function", call.module);
            let error = Diagnostic::error(message).at(call.location.clone());
            problems.errors.push(error.help(format!("write `{}.FUNCTION:`", call.module)));
        }
        let mut chunk = Chunk {
            id: id.to_owned(),
            sls: declaration.sls.clone(),
            included_from: declaration.included_from.clone(),
            module: call.module,
            function: call.function.unwrap_or_default(),
            location: call.location,
            argument_locations: Vec::with_capacity(call.arguments.len()),
            ..Chunk::default()
        };
        chunk.arguments.reserve_exact(call.arguments.len() + 1);
        chunk.arguments.set("name", id);
        let priority = call.position.map_or(Priority::Unset, |it| Priority::Whole(it.into()));
        let mut details = Details { priority, ..Details::default() };
        for argument in call.arguments {
            if is_usable(&argument, &details, &mut problems.warnings) {
                set(&mut chunk, &mut details, argument, problems);
            }
        }
        if let Some((order, Name { name, location, overrides })) = name {
            details.name_order = order;
            let name = Argument { key: "name".into(), location, content: Content::Plain(name) };
            for argument in [name].into_iter().chain(overrides) {
                set(&mut chunk, &mut details, argument, problems);
            }
        }
        chunk.name = chunk.arguments.field("name").map(Value::to_string).unwrap_or_default();
        // The last to set an argument wins, and `location_of` takes the first that it finds.
        chunk.argument_locations.reverse();
        self.chunks.push(chunk);
        self.details.push(details);
    }
}

/// Warns of what Salt silently drops.
fn is_usable(argument: &Argument, details: &Details, warnings: &mut Vec<Diagnostic>) -> bool {
    let mut warn = |message: String, help: &str| {
        warnings.push(Diagnostic::warning(message).at(argument.location.clone()).help(help));
    };
    match &argument.content {
        Content::Plain(name) if argument.key == "name" && name.as_str().is_none() => {
            let message = format!("`name` is {}, so the ID is used instead", name.kind());
            warn(message, "put the name in quotes");
            return false;
        }
        Content::Requisites(keyword @ Keyword::Forward(_), _)
            if details.lists.iter().any(|(earlier, _)| earlier == keyword) =>
        {
            let message = format!("this `{}` replaces the state's earlier one", argument.key);
            warn(message, "join the two lists");
        }
        _ => {}
    }
    true
}

fn set(chunk: &mut Chunk, details: &mut Details, argument: Argument, problems: &mut Problems) {
    let Argument { key, location, content } = argument;
    match content {
        Content::Requisites(keyword, items) => {
            if let Keyword::Forward(_) = keyword {
                details.lists.retain(|(earlier, _)| *earlier != keyword);
            }
            details.lists.push((keyword, items));
        }
        Content::Plain(value) if key == "order" => {
            details.priority = Priority::parse(&value).unwrap_or_else(|| {
                let message = format!("`order` is a number, `first` or `last`, not {value:#}");
                problems.warnings.push(Diagnostic::warning(message).at(location));
                Priority::Unset
            });
        }
        Content::Plain(value) => {
            chunk.arguments.set(&key, value);
            chunk.argument_locations.push((key, location));
        }
        Content::Names(_) => {
            problems.errors.push(Diagnostic::error("`names` cannot be nested").at(location));
        }
    }
}
