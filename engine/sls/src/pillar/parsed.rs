//! Parses a pillar file once for all the hosts that render it to the same text.
//!
//! Each host still runs the file's template, as that may ask the host or change `pillar`.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use saltmarsh_model::{Diagnostic, Map, MapPool, Value};

use crate::render::{Document, Draft};
use crate::yaml::Node;
use crate::{Cipher, Decrypter, Outline, decrypt, lock};

/// Texts kept for each file. One that differs for every host must not pile up.
const VARIANTS: usize = 16;

/// One file's data, with its secrets in the clear.
#[derive(Clone)]
pub struct Parsed {
    pub own: Map,
    /// Its places are offsets in the text, which each host's document turns into lines.
    pub include: Option<Node>,
    pub bytes: usize,
}

/// For one set of roots.
#[derive(Default)]
pub struct ParsedFiles {
    /// By path, with the latest used first.
    variants: Mutex<HashMap<String, VecDeque<Arc<Variant>>>>,
    pool: MapPool,
}

struct Variant {
    text: Box<str>,
    /// It is locked while one host parses, so that the others wait instead of doing the same.
    parsed: Mutex<Option<Parsed>>,
}

impl ParsedFiles {
    /// A fault is never kept: each host finds it for itself, at its own lines.
    pub fn get(
        &self,
        path: &str,
        draft: Draft<'_>,
        decrypter: &dyn Decrypter,
    ) -> Result<(Parsed, Document), Diagnostic> {
        let variant = draft.text().map(|text| self.variant(path, text));
        let mut known = variant.as_ref().map(|variant| lock(&variant.parsed));
        if let Some(Some(parsed)) = known.as_deref() {
            return Ok((parsed.clone(), draft.into_document()));
        }
        let (root, document) = draft.finish()?;
        let mut parsed = Parsed::new(root, &document, decrypter)?;
        self.pool.share(&mut parsed.own);
        known.iter_mut().for_each(|known| **known = Some(parsed.clone()));
        Ok((parsed, document))
    }

    fn variant(&self, path: &str, text: &str) -> Arc<Variant> {
        let mut files = lock(&self.variants);
        let variants = files.entry(path.to_owned()).or_default();
        let place = variants.iter().position(|variant| *variant.text == *text);
        let new = || Arc::new(Variant { text: text.into(), parsed: Mutex::default() });
        let variant = place.and_then(|place| variants.remove(place)).unwrap_or_else(new);
        variants.push_front(variant.clone());
        variants.truncate(VARIANTS);
        variant
    }
}

impl Parsed {
    /// With the place of each key, which is one host's own.
    pub fn outlined(
        draft: Draft<'_>,
        decrypter: &dyn Decrypter,
    ) -> Result<(Self, Document, Outline), Diagnostic> {
        let (root, document) = draft.finish()?;
        let outline = Outline::of_root(&root, &document);
        Ok((Self::new(root, &document, decrypter)?, document, outline))
    }

    fn new(
        mut root: Node,
        document: &Document,
        decrypter: &dyn Decrypter,
    ) -> Result<Self, Diagnostic> {
        decrypt::node(&mut root, Cipher::Age, decrypter, document)?;
        let (mut own, mut include) = (Map::new(), None);
        for (key, value) in document.top_level(root, "pillar keys")? {
            match key.as_str() {
                Some("include") => include = Some(value),
                _ => own.set(key.into_value(), value.into_value()),
            }
        }
        let bytes = Value::from(own.clone()).footprint(usize::MAX);
        Ok(Self { own, include, bytes })
    }
}
