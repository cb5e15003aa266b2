//! A data file that was written for Ansible.

use saltmarsh_model::Diagnostic;

use super::{DataFile, Document, Source, yaml};

impl DataFile {
    /// Plain YAML, in which `!unsafe` and `!vault` values are marked as in Ansible's JSON.
    pub fn load_ansible(text: &str, file: &str) -> Result<Self, Diagnostic> {
        let document = Document::plain(Source::inline(file, text));
        let root = yaml::parse_ansible(text).map_err(|fault| document.fault(fault))?;
        Ok(Self::new(root, &document))
    }
}
