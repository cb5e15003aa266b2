//! `extend`: one file changes what another declared.

use std::cell::OnceCell;
use std::collections::HashMap;

use saltmarsh_model::{Diagnostic, Value};

use super::Problems;
use super::declaration::{Address, Call, Content, Declaration, High};

/// Finds calls by the text of any argument, which is how Salt looks for a `name` at this stage.
#[derive(Default)]
pub struct ByArgument(OnceCell<HashMap<String, Vec<(Address, bool)>>>);

impl ByArgument {
    /// Those whose `name` is `text` come alone, if there are any. `None` takes any module.
    pub fn find(&self, high: &High, module: Option<&str>, text: &str) -> Vec<Address> {
        let all = self.0.get_or_init(|| index(high)).get(text).into_iter().flatten();
        let fits = |call: &Call| module.is_none_or(|module| call.module == module);
        let all: Vec<_> =
            all.filter(|(address, _)| high.call(*address).is_some_and(fits)).collect();
        let by_name = module.is_none() || all.iter().any(|(_, is_name)| *is_name);
        all.iter().filter(|(_, is_name)| *is_name == by_name).map(|(address, _)| *address).collect()
    }
}

fn index(high: &High) -> HashMap<String, Vec<(Address, bool)>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    for (address, _, call) in high.calls() {
        for argument in &call.arguments {
            if let Content::Plain(Value::String(text)) = &argument.content {
                index.entry(text.clone()).or_default().push((address, argument.key == "name"));
            }
        }
    }
    index
}

pub fn apply(high: &mut High, problems: &mut Problems) {
    let by_argument = ByArgument::default();
    for (id, extension) in std::mem::take(&mut high.extensions) {
        if high.excludes_file(&extension.sls) {
            continue;
        }
        let Some(index) = problems.keep(find(high, &by_argument, &id, &extension)) else {
            continue;
        };
        if let Some((_, declaration)) = high.declarations.get_index_mut(index) {
            extension.calls.into_iter().for_each(|call| merge(declaration, call));
        }
    }
}

fn find(
    high: &High,
    by_argument: &ByArgument,
    id: &str,
    extension: &Declaration,
) -> Result<usize, Diagnostic> {
    if let Some(index) = high.declarations.get_index_of(id) {
        return Ok(index);
    }
    let module = extension.calls.first().map(|call| call.module.as_str());
    let error = match by_argument.find(high, module, id).as_slice() {
        [(index, _)] => return Ok(*index),
        [] => Diagnostic::error(format!("cannot extend `{id}`: no state has that ID"))
            .help("include the SLS that declares it")
            .suggest(id, high.declarations.keys().map(String::as_str)),
        _ => Diagnostic::error(format!("cannot extend `{id}`: several states have that name"))
            .help("use the ID of one"),
    };
    Err(error.at(extension.location.clone()))
}

fn merge(declaration: &mut Declaration, extension: Call) {
    let Some(call) = declaration.calls.iter_mut().find(|it| it.module == extension.module) else {
        return declaration.calls.push(extension);
    };
    call.function = extension.function.or(call.function.take());
    extension.arguments.into_iter().for_each(|argument| call.extend(argument));
}
