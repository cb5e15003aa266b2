//! End-to-end tests: the real binary, on scratch folders and lab hosts. One module per topic.

#![cfg(test)]

pub mod support;

mod across_hosts;
mod asking;
mod check;
mod cluster;
mod commands;
mod controls;
mod convergence;
mod cookbook;
mod downloads;
mod examples;
mod execution_functions;
mod extensions;
mod faults;
mod fleet;
mod host_facts;
mod http;
mod inventory;
mod kubernetes;
mod lab;
mod lockout;
mod master_functions;
mod odd_names;
mod orchestrate;
mod orphans;
mod output;
mod partial_runs;
mod persist;
mod plans;
mod python;
mod reference;
mod review;
mod shortages;
mod site;
mod states;
mod transport;
mod tutorial;
mod undo;
mod undo_kinds;
mod unknown_arguments;
