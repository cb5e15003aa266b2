//! Shows a template what a Python function has done to its arguments.

use minijinja::Error;
use saltmarsh_model::Value as Data;

use crate::jinja::value::{self, Dict, List, Value};

/// Changes the mapping or list `given`, in place, into `now`. Returns false for any other value.
pub fn write_back(given: &Value, now: &Data) -> Result<bool, Error> {
    match (Dict::of(given), List::of(given), now) {
        (Some(dict), _, Data::Map(map)) => {
            for key in dict.keys() {
                if !map.contains_key(&value::to_data(&key)?) {
                    dict.remove(&key);
                }
            }
            for (key, item) in map {
                let key = value::from_data(key);
                if !dict.get(&key).map_or(Ok(false), |old| write_back(&old, item))? {
                    dict.insert(key, &value::from_data(item))?;
                }
            }
        }
        (_, Some(list), Data::List(items)) => {
            if value::to_data(given)? != *now {
                list.rearrange(Vec::new());
                items.iter().try_for_each(|item| list.push(&value::from_data(item)))?;
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}
