//! Facts about this host, under Salt's names.

use saltmarsh_model::Map;

/// Never fails: a grain that cannot be found out is left out.
pub fn collect() -> Map {
    Map::new().with("kernel", rustix::system::uname().sysname().to_string_lossy().as_ref())
}
