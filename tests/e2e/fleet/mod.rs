//! One graph for the fleet: requisites between hosts, rollouts and the mine.

mod graph;
mod mine;
mod requisites;
mod rollouts;
mod sharing;
