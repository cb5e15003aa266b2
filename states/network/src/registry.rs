//! Every state function that runs in the controller.

use crate::Function;

pub static FUNCTIONS: &[Function] = &[];
