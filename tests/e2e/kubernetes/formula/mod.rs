//! The formula `kubernetes`, with real kubelets, containerd and pods on lab hosts.

mod day_two;
mod first_day;
mod incidents;
mod pillar;
pub(super) mod site;
