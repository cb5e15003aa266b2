//! The other hosts that a state names.

use saltmarsh_model::Failure;
use saltmarsh_network_modules::{RemoteObserver, Result};

/// Fails if one of them is not in the inventory.
pub fn in_inventory_order(host: &dyn RemoteObserver, named: &[String]) -> Result<Vec<String>> {
    let mut ids = host.inventory();
    if let Some(stranger) = named.iter().find(|id| !ids.contains(id)) {
        return Err(Failure::new(format!("the host `{stranger}` is not in the inventory")));
    }
    ids.retain(|id| named.contains(id));
    Ok(ids)
}
