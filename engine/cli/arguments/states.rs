//! Which states a command is about.

use clap::{Arg, Args};
use saltmarsh_sls::Selection;

#[derive(Args)]
pub struct States {
    /// `highstate`, or the SLS to use
    #[arg(value_name = "highstate|SLS", required = true, value_delimiter = ',')]
    pub names: Vec<String>,
}

impl States {
    pub fn named(names: Vec<String>) -> Self {
        Self { names }
    }

    pub fn selection(&self) -> Selection {
        match self.names.as_slice() {
            [only] if only == "highstate" => Selection::Highstate,
            names => Selection::Sls(names.to_vec()),
        }
    }
}

/// `apply --plan` takes its states from the plan.
pub fn for_apply(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "names" => argument.required(false).required_unless_present("plan"),
        _ => argument,
    }
}
