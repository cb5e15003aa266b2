//! Released names, kept so that programs written against them still build.

use std::time::SystemTime;

use crate::Observer;

impl Observer<'_> {
    #[deprecated(note = "use `service_log_since`")]
    pub fn service_log(&self, name: &str) -> Option<String> {
        self.service_log_since(name, SystemTime::UNIX_EPOCH)
    }
}
