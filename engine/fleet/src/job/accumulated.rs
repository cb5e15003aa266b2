//! Hands the text of `file.accumulated` states to the later states that manage their files.

use indexmap::{IndexMap, IndexSet};
use saltmarsh_model::{Chunk, Diagnostic, Map, RequisiteKind, Value};

use super::work::Work;

const FUNCTION: &str = "file.accumulated";

/// One host's, so far.
#[derive(Default)]
pub struct Accumulators(Vec<Charge>);

struct Charge {
    /// The state's place among the chunks.
    state: usize,
    filename: String,
    name: String,
    text: Vec<Value>,
}

fn needs(chunk: &Chunk, state: usize) -> bool {
    let is_plain = |kind| matches!(kind, RequisiteKind::Require | RequisiteKind::Watch);
    chunk.requisites.iter().any(|it| it.target == state && is_plain(it.kind))
}

impl Accumulators {
    /// Takes note of a state whose arguments are valid, if it is an accumulator.
    pub fn note(&mut self, state: usize, work: &Work, chunks: &[Chunk]) -> Result<(), Diagnostic> {
        if work.task.function != FUNCTION {
            return Ok(());
        }
        let chunk = &chunks[state];
        let refuse =
            |cause| Diagnostic::error(format!("{FUNCTION}: {cause}")).at(chunk.location.clone());
        if !chunks.iter().any(|other| other.module == "file" && needs(other, state)) {
            let help = "name the state that manages the file in `require_in`";
            return Err(refuse("no file state requires it").help(help));
        }
        let is_conditional = (chunk.requisites.iter().map(|it| it.kind))
            .chain(chunk.remote_requisites.iter().map(|it| it.kind))
            .any(|kind| {
                !kind.keyword().starts_with("require") && !kind.keyword().starts_with("watch")
            });
        if is_conditional || work.task.guards.is_some() || work.has_slots {
            let cause = "its text is gathered before the run, so it takes no condition and no slot";
            return Err(refuse(cause).help("decide in Jinja instead"));
        }
        let field = |name| work.task.arguments.field(name).cloned().unwrap_or_default();
        let text = match field("text") {
            Value::List(items) => items,
            single => vec![single],
        };
        let (filename, name) = (field("filename").to_string(), chunk.name.clone());
        self.0.push(Charge { state, filename, name, text });
        Ok(())
    }

    /// Adds what has been gathered for a state's file to its arguments.
    pub fn feed(&self, chunk: &Chunk, arguments: &mut Map) {
        let charges = || self.0.iter().filter(|it| it.filename == chunk.name);
        if chunk.module != "file" || charges().next().is_none() {
            return;
        }
        let mut gathered: IndexMap<&str, IndexSet<&Value>> = IndexMap::new();
        charges().for_each(|it| gathered.entry(&it.name).or_default().extend(&it.text));
        match chunk.function.as_str() {
            "managed" => {
                let texts = |texts: IndexSet<&Value>| Value::from_iter(texts.into_iter().cloned());
                let all = Map::from_iter(gathered.into_iter().map(|(name, it)| (name, texts(it))));
                match arguments.entry("context".into()).or_default() {
                    Value::Map(context) => context.set("accumulator", all),
                    absent @ Value::Null => *absent = Map::new().with("accumulator", all).into(),
                    _ => {}
                }
            }
            "blockreplace" => {
                // Where a file has several blocks, each takes only its own accumulators.
                let own = || charges().filter(|it| needs(chunk, it.state));
                if own().next().is_some() {
                    gathered.retain(|name, _| own().any(|it| it.name == *name));
                }
                let given = arguments.field("content").filter(|it| !it.is_null());
                let mut content = given.map(Value::to_string).unwrap_or_default();
                for line in gathered.values().flatten() {
                    content += &format!("{}{line}", if content.is_empty() { "" } else { "\n" });
                }
                arguments.set("content", content);
            }
            _ => {}
        }
    }
}
