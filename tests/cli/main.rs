//! Drives the `exchequer` binary as a user does. It is one crate, so that it links once.

mod adaptive;
mod bench;
#[cfg(target_os = "linux")]
mod cluster;
mod estimates;
mod experiments;
mod explain;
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
mod substrait;
mod usage;
