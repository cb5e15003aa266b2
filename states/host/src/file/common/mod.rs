//! What the file functions are built from.

mod backup;
mod clean;
mod steps;
mod update;

pub use backup::Backup;
pub use clean::{Clean, relative};
pub use steps::Steps;
pub use update::{Update, WholeFile};
