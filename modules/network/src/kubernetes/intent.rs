//! What a step would make of an object, for the later steps of a dry run to allow for.

use saltmarsh_model::Digest;

use super::ObjectId;

#[derive(Clone, Debug)]
pub struct Intent {
    pub id: ObjectId,
    /// `None` if it is to go.
    pub(super) goal: Option<Digest>,
    /// The group and the kind that it adds to the cluster.
    pub(super) defines: Option<(String, String)>,
}

impl Intent {
    pub fn deletion(id: ObjectId) -> Self {
        Self { id, goal: None, defines: None }
    }

    pub(super) fn is_deletion(&self) -> bool {
        self.goal.is_none()
    }

    pub fn defines_kind_of(&self, id: &ObjectId) -> bool {
        self.defines.as_ref().is_some_and(|(group, kind)| (group, kind) == (&id.group, &id.kind))
    }

    /// Whether `later` would then find its object other than it is now, and not as it wants it.
    pub fn upsets(&self, later: &Self) -> bool {
        let holds_it = self.id.is_core("Namespace")
            && later.id.namespace.as_ref() == Some(&self.id.name)
            || self.id.is_definition()
                && self.id.name.split_once('.').is_some_and(|it| it.1 == later.id.group);
        self.id == later.id && self.goal != later.goal
            || holds_it && self.is_deletion() && !later.is_deletion()
    }
}
