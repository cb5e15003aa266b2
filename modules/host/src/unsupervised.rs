//! Work that has a deadline but belongs to no state.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use saltmarsh_model::{Blob, Failure};

use crate::{Attempt, Result, Supervisor};

struct Nobody;

impl Attempt {
    pub fn unsupervised(timeout: Duration) -> Self {
        Self::new(timeout, Arc::new(Nobody))
    }
}

impl Supervisor for Nobody {
    fn copy_blob(&self, _: Blob, _: &mut dyn Write, _: &Attempt) -> Result<()> {
        Err(Failure::new("there is no controller to copy from"))
    }

    fn show_progress(&self, _: &str) {}
}
