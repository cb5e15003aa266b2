//! Every state function that runs in the controller.

use crate::{Function, http};

pub static FUNCTIONS: &[Function] = &[
    Function::of::<http::query::Query>(),
    Function::of::<http::wait_for_successful_query::WaitForSuccessfulQuery>(),
];
