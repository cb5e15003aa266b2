use std::ops::Range;

/// Changes to a text, which must not overlap. Those at one offset apply in the order given.
pub struct Edits<'a> {
    text: &'a str,
    changes: Vec<(Range<usize>, String)>,
}

/// For each change, the range that it has now and the range that it replaced.
pub struct OffsetMap(Vec<(Range<usize>, Range<usize>)>);

impl OffsetMap {
    /// Inserted text counts as the place where it was inserted.
    pub fn before(&self, offset: usize) -> usize {
        let passed = self.0.partition_point(|(new, _)| new.start <= offset);
        match passed.checked_sub(1).and_then(|last| self.0.get(last)) {
            None => offset,
            Some((new, old)) if offset < new.end => old.start,
            Some((new, old)) => old.end + (offset - new.end),
        }
    }
}

impl<'a> Edits<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, changes: Vec::new() }
    }

    pub fn read(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    pub fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.changes.push((offset..offset, text.into()));
    }

    pub fn wrap(&mut self, range: Range<usize>, before: &str, after: &str) {
        self.insert(range.start, before);
        self.insert(range.end, after);
    }

    /// The line breaks of the replaced text follow the new text.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        let breaks = "\n".repeat(self.read(range.clone()).matches('\n').count());
        self.changes.push((range, format!("{text}{breaks}")));
    }

    /// For text that accounts for the line breaks itself.
    pub fn replace_exactly(&mut self, range: Range<usize>, text: String) {
        self.changes.push((range, text));
    }

    /// Adds to the latest change.
    pub fn append(&mut self, text: &str) {
        if let Some((_, latest)) = self.changes.last_mut() {
            latest.push_str(text);
        }
    }

    /// `None` if nothing changes.
    pub fn finish(mut self) -> Option<(String, OffsetMap)> {
        self.changes.first()?;
        self.changes.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut result, mut map, mut copied) = (String::new(), Vec::new(), 0);
        for (old, text) in self.changes {
            // Only a template that minijinja will reject can lead to an overlap.
            let Some(between) = self.text.get(copied..old.start) else { continue };
            result.push_str(between);
            copied = old.end;
            map.push((result.len()..result.len() + text.len(), old));
            result.push_str(&text);
        }
        Some((result + self.text.get(copied..)?, OffsetMap(map)))
    }
}
