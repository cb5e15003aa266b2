//! The `kubernetes` states, against a real API server and real controllers.

mod causes;
mod cluster;
mod drains;
mod formula;
mod kubeadm;
mod manifests;
mod nodes;
mod secrets;
mod taints;
