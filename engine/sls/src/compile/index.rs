//! Finds the states that a requisite names.

use std::collections::HashMap;
use std::sync::OnceLock;

use saltmarsh_model::{Chunk, Reference, near_name, wildcard};

pub struct Index<'a> {
    chunks: &'a [Chunk],
    /// By ID and by name.
    names: Table<'a>,
    /// By the SLS that declares a state, and by each that included that one.
    files: OnceLock<Table<'a>>,
}

#[derive(Default)]
struct Table<'a> {
    chunks: HashMap<&'a str, Vec<usize>>,
    /// So that a glob need only try the keys that start as it does.
    sorted_keys: OnceLock<Vec<&'a str>>,
}

impl<'a> Table<'a> {
    fn new<K>(chunks: &'a [Chunk], keys: impl Fn(&'a Chunk) -> K) -> Self
    where
        K: Iterator<Item = &'a str>,
    {
        let mut table = Self::default();
        table.chunks.reserve(chunks.len());
        for (index, chunk) in chunks.iter().enumerate().filter(|(_, chunk)| !chunk.listener) {
            keys(chunk).for_each(|key| table.chunks.entry(key).or_default().push(index));
        }
        table
    }

    fn find(&self, pattern: &str) -> Vec<usize> {
        let mut found = self.chunks.get(pattern).cloned().unwrap_or_default();
        if wildcard::is_pattern(pattern) {
            let keys = self.sorted_keys.get_or_init(|| {
                let mut keys: Vec<_> = self.chunks.keys().copied().collect();
                keys.sort_unstable();
                keys
            });
            let prefix = wildcard::literal_prefix(pattern);
            let rest = keys.iter().skip(keys.partition_point(|key| *key < prefix));
            let candidates = rest.take_while(|key| key.starts_with(prefix));
            let matching = candidates.filter(|key| wildcard::matches(pattern, key));
            found.extend(matching.filter_map(|key| self.chunks.get(key)).flatten());
            found.sort_unstable();
            found.dedup();
        }
        found
    }
}

fn names_of(chunk: &Chunk) -> impl Iterator<Item = &str> {
    [chunk.id.as_str()].into_iter().chain((chunk.name != chunk.id).then_some(chunk.name.as_str()))
}

fn files_of(chunk: &Chunk) -> impl Iterator<Item = &str> {
    [&chunk.sls].into_iter().chain(&*chunk.included_from).map(|name| &**name)
}

impl<'a> Index<'a> {
    /// Listeners are never found.
    pub fn new(chunks: &'a [Chunk]) -> Self {
        Self { chunks, names: Table::new(chunks, names_of), files: OnceLock::new() }
    }

    /// Indexes into the chunks, in ascending order.
    pub fn find(&self, reference: &Reference) -> Vec<usize> {
        let Reference { module, pattern } = reference;
        if module == "sls" {
            return self.files.get_or_init(|| Table::new(self.chunks, files_of)).find(pattern);
        }
        let mut found = self.names.find(pattern);
        if module != "id" {
            found.retain(|index| self.chunks.get(*index).is_some_and(|it| it.module == *module));
        }
        found
    }

    /// What a reference that finds nothing may have meant, written as a requisite.
    pub fn near(&self, reference: &Reference) -> Option<String> {
        let Reference { module, pattern } = reference;
        let states = self.chunks.iter().filter(|chunk| !chunk.listener);
        if module == "sls" {
            return near_name(pattern, states.flat_map(files_of))
                .map(|near| format!("sls: {near}"));
        }
        if let Some(other) = self.names.find(pattern).first().and_then(|it| self.chunks.get(*it)) {
            return Some(format!("{}: {pattern}", other.module));
        }
        let candidates = states.filter(|chunk| module == "id" || chunk.module == *module);
        let near = near_name(pattern, candidates.flat_map(names_of))?;
        Some(if module == "id" { near.to_owned() } else { format!("{module}: {near}") })
    }
}
