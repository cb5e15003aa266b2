//! Every state function that runs on a host.

use crate::Function;

pub static FUNCTIONS: &[Function] = &[];

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.name == name)
}
