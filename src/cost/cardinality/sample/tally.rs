//! What a weighted sample says about a share, and how far it is believed.

/// A difference counts once its square is this many times the variance of the sample.
const SIGNIFICANCE: f64 = 2.0;

/// Sums over sampled rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub all: f64,
    pub passing: f64,
    /// The variance of `all`, as Horvitz and Thompson estimate it.
    variance: f64,
}

impl Tally {
    /// Adds a row that stands for `weight` rows, each of which counts `times`.
    #[inline]
    pub fn add(&mut self, weight: f64, times: f64, passes: bool) {
        self.all += weight * times;
        self.passing += if passes { weight * times } else { 0.0 };
        self.variance += weight * (weight - 1.0).max(0.0) * times * times;
    }

    /// One over the size of an even sample that would be as precise. 0 if no row is missing.
    pub fn noise(&self) -> f64 {
        if self.all > 0.0 { self.variance / self.all / self.all } else { 1.0 }
    }

    /// The share that passes, if `expected` is what is known without the sample.
    pub fn share(&self, expected: f64) -> f64 {
        let seen = self.passing / self.all;
        let middle = seen.midpoint(expected);
        believed(seen, expected, middle * (1.0 - middle) * self.noise())
    }
}

/// Moves from `expected` towards `seen`, as far as chance does not explain the difference. This is
/// James and Stein's shrinkage. Independent data so keeps its exact estimates.
pub(super) fn believed(seen: f64, expected: f64, variance: f64) -> f64 {
    let difference = seen - expected;
    let trust = 1.0 - SIGNIFICANCE * variance / (difference * difference);
    // A later estimate divides by it.
    if trust > 0.0 { (expected + trust * difference).max(expected * 1e-4) } else { expected }
}
