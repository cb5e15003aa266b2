//! Inventory, fleet graph, scheduling and SSH for saltmarsh.

pub mod inventory;
