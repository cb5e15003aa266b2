use std::fmt;
use std::sync::{Arc, Mutex};

use minijinja::Error;
use minijinja::value::{Enumerator, Object, ObjectRepr};

use super::nesting::Level;
use super::{Value, check_count, own, print};
use crate::lock;

/// Python's `list`.
#[derive(Debug)]
pub struct List {
    items: Mutex<Vec<Value>>,
    pub(super) level: Level,
}

impl List {
    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    pub fn build(items: impl IntoIterator<Item = impl Into<Value>>) -> Result<Value, Error> {
        let items: Vec<_> =
            items.into_iter().map(|it| own(&it.into())).collect::<Result<_, _>>()?;
        let level = Level::default();
        level.admit_all(items.iter())?;
        Ok(Value::from_object(Self { items: Mutex::new(items), level }))
    }

    /// For items that are already ours and within the limits.
    pub(super) fn trusted(items: Vec<Value>) -> Value {
        Value::from_object(Self { items: Mutex::new(items), level: Level::default() })
    }

    pub fn items(&self) -> Vec<Value> {
        lock(&self.items).clone()
    }

    pub fn count(&self) -> usize {
        lock(&self.items).len()
    }

    /// An index past the end appends.
    pub fn insert(&self, index: usize, item: &Value) -> Result<(), Error> {
        let item = own(item)?;
        self.level.admit(&item)?;
        let mut items = lock(&self.items);
        let length = items.len();
        check_count(length + 1).map(|()| items.insert(index.min(length), item))
    }

    pub fn push(&self, item: &Value) -> Result<(), Error> {
        self.insert(usize::MAX, item)
    }

    pub fn remove(&self, index: usize) -> Option<Value> {
        let mut items = lock(&self.items);
        (index < items.len()).then(|| items.remove(index))
    }

    /// `items` must be some of those that the list has.
    pub fn rearrange(&self, items: Vec<Value>) {
        *lock(&self.items) = items;
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        lock(&self.items).get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Live { list: self.clone(), next: 0 }))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.count())
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        print::display(&Value::from_dyn_object(self.clone()), out)
    }
}

/// As in Python, a loop also meets the items that its body appends.
struct Live {
    list: Arc<List>,
    next: usize,
}

impl Iterator for Live {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.next += 1;
        lock(&self.list.items).get(self.next - 1).cloned()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.count().saturating_sub(self.next);
        (left, Some(left))
    }
}
