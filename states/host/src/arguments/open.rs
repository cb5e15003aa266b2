//! Arguments whose names are not known in advance.

use saltmarsh_model::arguments::{
    ArgumentError, Arguments, Marked, Parameter, Reader, Secret, ShowChanges, Url,
};
use saltmarsh_model::{Map, Value, arguments};

arguments! {
    /// Arguments that we pass on have no type of ours, so these have their customary meanings.
    pub struct Customary {
        name: Option<Url<Value>>,
        source: Option<Url<Value>>,
        sources: Option<Url<Value>>,
        source_hash: Option<Url<Value>>,
        password: Option<Secret<Value>>,
        show_changes | show_diff: Option<ShowChanges<Value>>,
    }
}

/// The arguments of `T`, and all that were given besides. The function must check those itself.
#[derive(Clone, Debug)]
pub struct Open<T> {
    pub known: T,
    pub others: Map,
}

impl<T: Arguments> Arguments for Open<T> {
    const DOC: &'static str = T::DOC;

    fn read(reader: &Reader<'_>) -> Option<Self> {
        Some(Self { known: T::read(reader)?, others: Map::new() })
    }

    fn describe(parameters: &mut Vec<Parameter>) {
        T::describe(parameters);
    }

    fn marks(given: &Map) -> Vec<Marked> {
        [T::marks(given), Customary::marks(given)].concat()
    }

    fn parse(given: &Map) -> Result<Self, Vec<ArgumentError>> {
        let mut others = given.clone();
        Ok(Self { known: T::extract(&mut others)?, others })
    }
}
