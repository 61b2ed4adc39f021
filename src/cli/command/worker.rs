//! `exchequer worker`.

use crate::Result;
use crate::cli::input::Limits;
use crate::cli::output;
use crate::engine::{self, RunLimits};

const MEMORY_HELP: &str = "The memory that all queries together may use, as in 512MiB or 2GB";

/// Serve as one worker of a cluster
///
/// A worker trusts its network: whoever reaches it can read and write files as its user.
#[derive(clap::Args, Debug)]
#[command(mut_arg("memory_limit", |limit| limit.help(MEMORY_HELP)), after_help = "\
Examples:
  exchequer worker --listen 127.0.0.1:7001
  exchequer worker --listen 7002 --memory-limit 4GiB")]
pub(crate) struct Worker {
    /// HOST:PORT, or only a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: String,
    #[command(flatten)]
    limits: Limits,
}

impl Worker {
    pub fn execute(self) -> Result<()> {
        let limits = RunLimits { memory: self.limits.memory_limit, ..RunLimits::default() };
        // A worker serves on even if nobody reads where.
        let ready = |address| _ = output::print(format_args!("listening on http://{address}"));
        engine::serve(&self.listen, limits, ready)
    }
}
