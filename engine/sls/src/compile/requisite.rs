//! Reads the lists under `require` and its kin.

use saltmarsh_model::{Diagnostic, Location, Need, Reference, RequisiteKind, Value};

use super::Problems;
use crate::Target;
use crate::render::Document;
use crate::yaml::{Kind, Node};

#[derive(Clone, Copy, PartialEq)]
pub enum Keyword {
    Forward(RequisiteKind),
    /// The `_in` form.
    Inverted(RequisiteKind),
    Use,
    UseIn,
}

impl Keyword {
    pub fn parse(key: &str) -> Option<Self> {
        use RequisiteKind::*;
        let base = key.strip_suffix("_in");
        let kind = match base.unwrap_or(key) {
            "use" => return Some(if base.is_some() { Self::UseIn } else { Self::Use }),
            "require" => Require,
            "watch" => Watch,
            "onchanges" => OnChanges,
            "onfail" => OnFail,
            "prereq" => Prereq,
            "listen" => Listen,
            _ if base.is_some() => return None,
            "require_any" => RequireAny,
            "watch_any" => WatchAny,
            "onchanges_any" => OnChangesAny,
            "onfail_any" => OnFailAny,
            "onfail_all" => OnFailAll,
            _ => return None,
        };
        Some(if base.is_some() { Self::Inverted(kind) } else { Self::Forward(kind) })
    }

    fn crosses_hosts(self) -> bool {
        use RequisiteKind::{OnChanges, OnFail, Require, Watch};
        let (Self::Forward(kind) | Self::Inverted(kind)) = self else { return false };
        matches!(kind, Require | Watch | OnChanges | OnFail)
    }
}

#[derive(Clone)]
pub struct Item {
    pub reference: Reference,
    /// Written as an ID alone.
    pub bare: bool,
    pub remote: Option<Box<Remote>>,
    pub location: Location,
    /// An `_in` item that has been added to its target's own requisites.
    pub turned: bool,
    /// An `_in` item that Salt drops if it matches nothing, as an earlier one has found its ID.
    pub dispensable: bool,
    /// How often Salt's low state lists it.
    pub repeats: usize,
}

#[derive(Clone)]
pub struct Remote {
    pub hosts: String,
    pub need: Option<Need>,
}

impl Item {
    pub fn new(module: String, pattern: String, location: Location) -> Self {
        let reference = Reference { module, pattern };
        let (bare, turned, dispensable) = (false, false, false);
        Self { reference, bare, remote: None, location, turned, dispensable, repeats: 1 }
    }
}

pub fn parse_items(
    key: &str,
    keyword: Keyword,
    list: Node,
    document: &Document,
    problems: &mut Problems,
) -> Result<Vec<Item>, Diagnostic> {
    let forward = matches!(keyword, Keyword::Forward(_));
    let nodes = match list.kind {
        Kind::List(nodes) => nodes,
        Kind::Scalar(Value::Null) if !forward => Vec::new(),
        Kind::Map(entries) if !forward && !has_hosts(&entries) => {
            let alone =
                |entry: (Node, Node)| Node { offset: entry.0.offset, kind: Kind::Map(vec![entry]) };
            entries.into_iter().map(alone).collect()
        }
        _ => document.list(list, &format!("`{key}`"))?,
    };
    let mut items = Vec::with_capacity(nodes.len());
    for node in nodes {
        let item = parse_item(node, document, &mut problems.warnings);
        let Some(item) = problems.keep(item).flatten() else { continue };
        if item.remote.is_some() && !keyword.crosses_hosts() {
            let error = Diagnostic::error(format!("`{key}` cannot name states on other hosts"))
                .note("`hosts` works in require, watch, onchanges, onfail and their _in forms");
            problems.errors.push(error.at(item.location));
        } else {
            items.push(item);
        }
    }
    Ok(items)
}

fn has_hosts(entries: &[(Node, Node)]) -> bool {
    entries.len() > 1 && entries.iter().any(|(key, _)| key.as_str() == Some("hosts"))
}

fn parse_item(
    node: Node,
    document: &Document,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<Item>, Diagnostic> {
    let location = document.locate(&node);
    let Kind::Map(mut entries) = node.kind else {
        let id = document.take_text(node, "a requisite")?;
        return Ok(Some(Item { bare: true, ..Item::new("id".into(), id, location) }));
    };
    let remote = take_remote(&mut entries, document)?;
    let [(module, pattern)] = <[_; 1]>::try_from(entries).map_err(|entries| {
        let error = Diagnostic::error("a requisite names one state, as in `- pkg: nginx`");
        let extra = entries.last().and_then(|(key, _)| key.as_str()).unwrap_or_default();
        let error = error.at(location.clone()).help("start each further requisite with `- `");
        error.suggest(extra, ["hosts", "need"])
    })?;
    let module = document.take_text(module, "a requisite's module")?;
    if let Some((short, _)) = module.split_once('.') {
        let message = format!("a requisite names a module, not the function `{module}`");
        return Err(Diagnostic::error(message).at(location).help(format!("write `{short}:`")));
    }
    if pattern.is_null() {
        let message = format!("the requisite `{module}:` names no state, so it has no effect");
        warnings.push(Diagnostic::warning(message).at(location));
        return Ok(None);
    }
    let pattern = document.take_text(pattern, "the ID or name in a requisite")?;
    Ok(Some(Item { remote, ..Item::new(module, pattern, location) }))
}

fn take_remote(
    entries: &mut Vec<(Node, Node)>,
    document: &Document,
) -> Result<Option<Box<Remote>>, Diagnostic> {
    let mut take = |name: &str| {
        let index = entries.iter().position(|(key, _)| key.as_str() == Some(name))?;
        Some(entries.remove(index).1)
    };
    let (hosts, need) = match (take("hosts"), take("need")) {
        (None, None) => return Ok(None),
        (None, Some(need)) => return Err(document.error("`need` goes with `hosts`", &need)),
        (Some(hosts), need) => (hosts, need),
    };
    let text = document.text(&hosts, "`hosts`")?;
    Target::parse(text).map_err(|message| document.error(message, &hosts))?;
    let need = need.map(|need| parse_need(&need, document)).transpose()?;
    Ok(Some(Box::new(Remote { hosts: text.to_owned(), need })))
}

fn parse_need(node: &Node, document: &Document) -> Result<Need, Diagnostic> {
    let text = node.as_scalar().map(Value::to_string).unwrap_or_default();
    match (text.as_str(), text.parse()) {
        ("all", _) => Ok(Need::All),
        ("any", _) => Ok(Need::Any),
        ("majority", _) => Ok(Need::Majority),
        (_, Ok(count @ 1..)) => Ok(Need::Count(count)),
        _ => Err(document
            .error("`need` must be all, any, majority or a number from 1 up", node)
            .suggest(&text, ["all", "any", "majority"])),
    }
}
