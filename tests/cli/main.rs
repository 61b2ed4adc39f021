//! Drives the `exchequer` binary as a user does. It is one crate, so that it links once.

mod adaptive;
mod advise;
mod answers;
mod bench;
#[cfg(target_os = "linux")]
mod cluster;
mod estimates;
mod experiments;
mod explain;
mod figures;
mod files;
#[cfg(unix)]
mod manual;
mod pictures;
mod run;
mod samples;
mod sandbox;
#[cfg(target_os = "linux")]
mod specification;
mod stored;
mod subplans;
mod substrait;
mod suites;
mod usage;
