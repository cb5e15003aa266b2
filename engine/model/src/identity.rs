//! The name under which a journal knows a state.
//!
//! It is `module:ID`, or a hash of that if the ID holds a secret. One of several states that
//! `names` made also has a hash of its name at the end.

use crate::Digest;

const HASHED: char = '#';

/// An identity in a form that compares equal whether or not its ID was written as a hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The same for all states of one declaration.
    pub declaration: Digest,
    name: Option<Digest>,
}

impl Identity {
    pub fn write(module: &str, id: &str, is_secret: bool, name: Option<&str>) -> String {
        let plain = format!("{module}:{id}");
        let declaration = if is_secret { format!("{HASHED}{}", Digest::of(plain)) } else { plain };
        match name {
            Some(name) => format!("{declaration}:{}", Digest::of(name)),
            None => declaration,
        }
    }

    pub fn read(text: &str) -> Self {
        let named = text.rsplit_once(':').filter(|(rest, _)| rest.contains([':', HASHED]));
        let named = named.and_then(|(rest, name)| Some((rest, Some(name.parse().ok()?))));
        let (declaration, name) = named.unwrap_or((text, None));
        let hashed = declaration.strip_prefix(HASHED).and_then(|hash| hash.parse().ok());
        Self { declaration: hashed.unwrap_or_else(|| Digest::of(declaration)), name }
    }

    /// The places in `states` of those that must pay a debt of `self`. If its `names` have been
    /// edited so that it is gone, that is all states of its declaration.
    pub fn heirs(self, states: &[Self]) -> Vec<usize> {
        let is_there = states.contains(&self);
        let owes = |state: &Self| {
            state.declaration == self.declaration && (!is_there || state.name == self.name)
        };
        (0..states.len()).filter(|&place| owes(&states[place])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(id: &str, name: Option<&str>) -> Identity {
        let [plain, hashed] = [false, true].map(|hide| Identity::write("cmd", id, hide, name));
        assert!(!hashed.contains(id));
        assert_eq!(Identity::read(&plain), Identity::read(&hashed));
        Identity::read(&plain)
    }

    #[test]
    fn a_debt_follows_edits_to_names() {
        let [one, two, gone] = ["one", "two", "gone"].map(|name| identity("re:start", Some(name)));
        let (single, other) = (identity("re:start", None), identity("other", None));
        assert_eq!(two.heirs(&[other, one, two]), [2]);
        assert_eq!(single.heirs(&[other, one, two]), [1, 2]);
        assert_eq!(gone.heirs(&[other, one, two]), [1, 2]);
        assert_eq!(two.heirs(&[single, other]), [0]);
        assert_eq!(two.heirs(&[other]), [0; 0]);
    }
}
