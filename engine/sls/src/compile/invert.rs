//! Requisites that edit declarations: `use` copies arguments, and an `_in` form becomes a plain
//! requisite of the state that it names.
//!
//! An `_in` item that only the expanded states can answer, such as a glob, is left to `link`.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use saltmarsh_model::{Diagnostic, RequisiteKind};

use super::Problems;
use super::bounds::{self, Copied};
use super::declaration::{Address, Argument, Call, Content, High};
use super::extend::ByArgument;
use super::requisite::{Item, Keyword};
use crate::limits;

/// What `use` does not copy.
const NOT_SHARED: [&str; 14] = [
    "name",
    "names",
    "require",
    "require_in",
    "watch",
    "watch_in",
    "prereq",
    "prereq_in",
    "onfail",
    "onfail_in",
    "onchanges",
    "onchanges_in",
    "use",
    "use_in",
];

pub fn apply(high: &mut High, copied: &mut Copied, problems: &mut Problems) {
    let mut plan = Plan {
        high,
        copied,
        by_argument: ByArgument::default(),
        by_file: OnceCell::new(),
        edits: Vec::new(),
        turned: Vec::new(),
        extended: HashSet::new(),
        dispensable: Vec::new(),
    };
    for (address, declaration, call) in high.calls() {
        for (index, argument) in call.arguments.iter().enumerate() {
            if let Content::Requisites(keyword, items) = &argument.content
                && !matches!(
                    keyword,
                    Keyword::Forward(_) | Keyword::Inverted(RequisiteKind::Listen)
                )
                && !high.excludes_file(&declaration.sls)
            {
                let added = plan.add_list((address, index), *keyword, items, problems);
                if problems.keep(added).is_none() {
                    return;
                }
            }
        }
    }
    let Plan { edits, turned, dispensable, .. } = plan;
    let marks = (turned.into_iter().map(|it| (it, true)))
        .chain(dispensable.into_iter().map(|it| (it, false)));
    for (((address, argument), item), is_turned) in marks {
        let argument = high.call_mut(address).and_then(|call| call.arguments.get_mut(argument));
        if let Some(Argument { content: Content::Requisites(_, items), .. }) = argument
            && let Some(item) = items.get_mut(item)
        {
            (item.turned, item.dispensable) = (is_turned, !is_turned);
        }
    }
    for (address, argument) in edits {
        if let Some(call) = high.call_mut(address) {
            call.extend(argument);
        }
    }
}

/// A call, and the index of one of its arguments.
type List = (Address, usize);

/// Edits wait until all are known, so that `use` copies only what was written.
struct Plan<'a> {
    high: &'a High,
    copied: &'a mut Copied,
    by_argument: ByArgument,
    by_file: OnceCell<HashMap<&'a str, Vec<Address>>>,
    edits: Vec<(Address, Argument)>,
    turned: Vec<(List, usize)>,
    /// The declarations that an `_in` item has named so far.
    extended: HashSet<usize>,
    dispensable: Vec<(List, usize)>,
}

impl Plan<'_> {
    fn add_list(
        &mut self,
        list: List,
        keyword: Keyword,
        items: &[Item],
        problems: &mut Problems,
    ) -> Result<(), Diagnostic> {
        let own = list.0;
        if let Keyword::Inverted(_) = keyword {
            self.note_dispensable(list, items);
        }
        // Salt adds an item again for each later one in its list, up to the next `sls:`.
        let mut repeats = 0;
        for (index, item) in items.iter().enumerate().rev().filter(|(_, it)| it.remote.is_none()) {
            let targets = self.find(item);
            if self.edits.len() + targets.len() > limits::REQUISITES {
                return Err(super::link::too_many_requisites(&item.location));
            }
            repeats += usize::from(!targets.is_empty());
            match keyword {
                Keyword::Inverted(kind) if !targets.is_empty() => {
                    let id = self.high.declarations.get_index(own.0).map_or(0, |it| it.0.len());
                    // Each becomes an argument with one item.
                    let each = 2 * bounds::ENTRY_BYTES + id;
                    self.copied.charge(each.saturating_mul(targets.len()), &item.location)?;
                    self.turned.push((list, index));
                    targets.into_iter().for_each(|it| self.turn(own, it, kind, item, repeats));
                }
                Keyword::Use | Keyword::UseIn if targets.is_empty() => {
                    let message = format!("`{}` matches no state to share with", item.reference);
                    problems.warnings.push(Diagnostic::warning(message).at(item.location.clone()));
                }
                _ => {}
            }
            if item.reference.module == "sls" {
                repeats = 0;
            }
        }
        if let Keyword::Use | Keyword::UseIn = keyword {
            for other in items.iter().flat_map(|item| self.find(item)).collect::<Vec<_>>() {
                let (from, to) = if keyword == Keyword::Use { (other, own) } else { (own, other) };
                self.share(from, to)?;
            }
        }
        Ok(())
    }

    fn note_dispensable(&mut self, list: List, items: &[Item]) {
        for (index, item) in items.iter().enumerate().filter(|(_, it)| it.remote.is_none()) {
            let Some(named) = self.high.declarations.get_index_of(&item.reference.pattern) else {
                continue;
            };
            match self.find(item).as_slice() {
                [] if self.extended.contains(&named) => self.dispensable.push((list, index)),
                found => self.extended.extend(found.iter().map(|address| address.0)),
            }
        }
    }

    fn find(&self, item: &Item) -> Vec<Address> {
        let (module, name) = (item.reference.module.as_str(), item.reference.pattern.as_str());
        match module {
            "sls" => self.files().get(name).cloned().unwrap_or_default(),
            "id" => match self.high.declarations.get_index_of(name) {
                Some(index) => vec![(index, 0)],
                None => self.by_argument.find(self.high, None, name),
            },
            _ => match self.high.address(name, module) {
                Some(address) => vec![address],
                None => self.by_argument.find(self.high, Some(module), name),
            },
        }
    }

    fn files(&self) -> &HashMap<&str, Vec<Address>> {
        self.by_file.get_or_init(|| {
            let mut files = HashMap::<_, Vec<_>>::new();
            for (address, declaration, _) in self.high.calls() {
                files.entry(&*declaration.sls).or_default().push(address);
            }
            files
        })
    }

    fn turn(
        &mut self,
        own: Address,
        to: Address,
        kind: RequisiteKind,
        item: &Item,
        repeats: usize,
    ) {
        let id = self.high.declarations.get_index(own.0).map(|(id, _)| id.clone());
        let Some((id, call)) = id.zip(self.high.call(own)) else { return };
        let location = item.location.clone();
        let turned = Item { repeats, ..Item::new(call.module.clone(), id, location.clone()) };
        let content = Content::Requisites(Keyword::Forward(kind), vec![turned]);
        self.edits.push((to, Argument { key: kind.keyword().to_owned(), location, content }));
    }

    fn share(&mut self, from: Address, to: Address) -> Result<(), Diagnostic> {
        let Some((giver, taker)) = self.high.call(from).zip(self.high.call(to)) else {
            return Ok(());
        };
        let shared = giver.arguments.iter().filter(|argument| is_wanted(&argument.key, taker));
        for argument in shared {
            let bytes = bounds::ENTRY_BYTES + bounds::bytes_of(argument);
            self.copied.charge(bytes, &taker.location)?;
            self.edits.push((to, argument.clone()));
        }
        Ok(())
    }
}

fn is_wanted(key: &str, taker: &Call) -> bool {
    !NOT_SHARED.contains(&key) && !taker.has(key) && (key != "order" || taker.position.is_none())
}
