use std::sync::Arc;

use saltmarsh_model::Location;

/// Beyond this a column helps nobody, and counting it for each state would be quadratic.
const WIDEST_COLUMN: usize = 1000;

/// The decoded text of a file, or of a template that was given inline.
#[derive(Debug)]
pub struct Source {
    /// The name that locations show.
    pub file: Arc<str>,
    /// Its path within the roots; empty for inline text.
    pub path: String,
    pub text: Arc<str>,
    /// The file starts with a UTF-8 byte order mark, which `text` lacks.
    pub has_bom: bool,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(file: Arc<str>, path: String, text: &str) -> Self {
        let breaks = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Self {
            file,
            path,
            text: text.into(),
            has_bom: false,
            line_starts: [0].into_iter().chain(breaks).collect(),
        }
    }

    pub fn inline(name: &str, text: &str) -> Arc<Self> {
        Arc::new(Self::new(name.into(), String::new(), text))
    }

    pub fn whole(&self) -> Location {
        Location::new(self.file.clone(), 0, 0)
    }

    pub fn locate(&self, offset: usize) -> Location {
        // The end of the file belongs to its last line.
        let offset = offset.min(self.text.strip_suffix('\n').unwrap_or(&self.text).len());
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let start = self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(0);
        let before = self.text.get(start..offset).filter(|text| text.len() < WIDEST_COLUMN);
        let column = before.map_or(0, |text| text.chars().count() + 1);
        Location::new(self.file.clone(), line as u32, column as u32)
    }
}
