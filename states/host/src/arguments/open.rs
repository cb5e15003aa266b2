//! Arguments whose names are not known in advance.

use saltmarsh_model::Map;
use saltmarsh_model::arguments::{ArgumentError, Arguments, Parameter, Reader};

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

    fn parse(given: &Map) -> Result<Self, Vec<ArgumentError>> {
        let mut others = given.clone();
        Ok(Self { known: T::extract(&mut others)?, others })
    }
}
