//! Drives the `exchequer` binary as a user does. It is one crate, so that it links once.

mod bench;
mod experiments;
mod explain;
mod run;
mod sandbox;
mod usage;
