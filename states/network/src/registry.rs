//! Every state function that runs in the controller.

use crate::{Function, http, kubernetes};

pub static FUNCTIONS: &[Function] = &[
    Function::of::<http::query::Query>(),
    Function::of::<http::wait_for_successful_query::WaitForSuccessfulQuery>(),
    Function::of::<kubernetes::cordoned::Cordoned>(),
    Function::of::<kubernetes::drained::Drained>(),
    Function::of::<kubernetes::ready::Ready>(),
    Function::of::<kubernetes::uncordoned::Uncordoned>(),
];
