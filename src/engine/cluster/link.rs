//! A worker's link to the others, held to a bandwidth in each direction.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::engine::runtime::lock;

/// How far a transfer may be ahead of its link. Timers are too coarse to pace a fast link batch by
/// batch.
const BURST: Duration = Duration::from_millis(2);
/// A longer time could overflow the clock, and nobody waits for it.
const LONGEST_SECONDS: f64 = 86_400.0;

pub(super) struct Link {
    pub sending: Lane,
    pub receiving: Lane,
}

/// One direction of a link. All streams queue for it.
pub(super) struct Lane {
    seconds_per_byte: f64,
    busy_until: Mutex<Instant>,
}

impl Link {
    pub fn new(gbit_per_second: f64) -> Self {
        let seconds_per_byte = 8e-9 / gbit_per_second;
        let lane = || Lane { seconds_per_byte, busy_until: Mutex::new(Instant::now()) };
        Self { sending: lane(), receiving: lane() }
    }
}

impl Lane {
    /// Gives the time when bytes that come `now` have passed.
    fn book(&self, bytes: usize, now: Instant) -> Instant {
        let seconds = (bytes as f64 * self.seconds_per_byte).min(LONGEST_SECONDS);
        let mut busy_until = lock(&self.busy_until);
        *busy_until = now.max(*busy_until) + Duration::from_secs_f64(seconds);
        *busy_until
    }
}

/// Waits until the bytes have passed all these lanes.
pub(super) async fn carry(lanes: &[&Lane], bytes: usize) {
    let now = Instant::now();
    let passed = lanes.iter().map(|lane| lane.book(bytes, now)).fold(now, Instant::max);
    if passed > now + BURST {
        sleep_until(passed - BURST).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_queue_in_each_direction_and_idle_time_is_not_saved_up() {
        let (link, start) = (Link::new(0.008), Instant::now());
        let book = |lane: &Lane, bytes, second| {
            (lane.book(bytes, start + Duration::from_secs(second)) - start).as_secs_f64().round()
        };
        assert_eq!(book(&link.sending, 2_000_000, 1), 3.0);
        assert_eq!(book(&link.sending, 1_000_000, 2), 4.0);
        assert_eq!(book(&link.receiving, 1_000_000, 2), 3.0);
        assert_eq!(book(&link.sending, 1_000_000, 60), 61.0);
        assert_eq!(book(&Link::new(1e-300).sending, 1, 1), 1.0 + LONGEST_SECONDS);
    }
}
