//! The data that YAML, Jinja, pillar, grains and state arguments have in common.

mod map;
mod pool;
mod python;
mod serialize;

use std::hash::{Hash, Hasher};

pub use map::Map;
pub use pool::MapPool;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Wide enough for the unsigned 64-bit numbers that sysctl settings hold.
    Int(i128),
    Float(f64),
    String(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Map),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// Python's notion of truth.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    /// Roughly the bytes that it takes if nothing in it is shared. Counting stops past `enough`.
    #[doc(hidden)]
    pub fn footprint(&self, enough: usize) -> usize {
        self.measure(enough, &|_| true)
    }

    /// As [`Self::footprint`], without the entries of the maps that `counts` rejects.
    #[doc(hidden)]
    pub fn measure(&self, enough: usize, counts: &impl Fn(&Map) -> bool) -> usize {
        /// A map's table and header.
        const MAP_BYTES: usize = 144;
        let add = |bytes: usize, part: &Self| match enough.checked_sub(bytes) {
            Some(left) => Ok(bytes + part.measure(left, counts)),
            None => Err(bytes),
        };
        let own = size_of::<Self>();
        let (Ok(bytes) | Err(bytes)) = match self {
            Self::String(text) => Ok(own + text.len()),
            Self::Bytes(bytes) => Ok(own + bytes.len()),
            Self::List(items) => items.iter().try_fold(own, add),
            Self::Map(map) if counts(map) => {
                map.iter().flat_map(|(key, value)| [key, value]).try_fold(own + MAP_BYTES, add)
            }
            _ => Ok(own),
        };
        bytes
    }

    /// What this is, for a message such as "expected a list, found text".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::String(_) => "text",
            Self::Bytes(_) => "binary data",
            Self::List(_) => "a list",
            Self::Map(_) => "a mapping",
        }
    }
}

// Floats compare by their bits, so that any value can be a key.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

// Text hashes as `str` does, so that a map can be searched without allocating a key.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Float(number) => number.to_bits().hash(state),
            Self::String(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::List(items) => items.hash(state),
            Self::Map(map) => map.len().hash(state),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from! {
    bool => Bool, i32 => Int, i64 => Int, i128 => Int, u16 => Int, u32 => Int, u64 => Int,
    f64 => Float, &str => String, &String => String, String => String, Map => Map,
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(item: Option<T>) -> Self {
        item.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
