//! Finds the prices under which amounts best predict measured times.
//!
//! This is Poisson regression with an identity link, solved by multiplicative updates. Prices stay
//! positive, the predicted total equals the measured one, and an error counts by the square root of
//! its time, so that neither the longest nor the shortest samples decide alone.

/// How many nanoseconds of evidence a price's starting value counts for. It settles the prices that
/// the samples hardly use or tell apart.
const PRIOR_NANOS: f64 = 2e6;
const ROUNDS: usize = 1_000;

pub(super) struct Sample {
    /// Each with the position of its price.
    pub amounts: Vec<(usize, f64)>,
    pub nanos: f64,
}

impl Sample {
    pub fn predicted(&self, prices: &[f64]) -> f64 {
        self.amounts.iter().map(|(at, amount)| amount * prices[*at]).sum()
    }
}

/// `start` has no zero.
pub(super) fn solve(samples: &[Sample], start: &[f64]) -> Vec<f64> {
    let mut prices = start.to_vec();
    let mut amounts = Vec::from_iter(start.iter().map(|price| PRIOR_NANOS / price));
    samples.iter().flat_map(|it| &it.amounts).for_each(|(at, amount)| amounts[*at] += amount);
    for _ in 0..ROUNDS {
        // Each sample's time is shared out among its prices as its prediction is.
        let mut nanos = vec![PRIOR_NANOS; prices.len()];
        for sample in samples {
            let ratio = sample.nanos / sample.predicted(&prices);
            for &(at, amount) in &sample.amounts {
                nanos[at] += amount * prices[at] * ratio;
            }
        }
        prices = nanos.iter().zip(&amounts).map(|(nanos, amount)| nanos / amount).collect();
    }
    prices
}

/// What the fit makes least.
pub(super) fn loss(samples: &[Sample], prices: &[f64]) -> f64 {
    let predicted = samples.iter().map(|it| (it.predicted(prices), it.nanos));
    predicted.filter(|it| it.0 > 0.0).map(|(own, measured)| own - measured * own.ln()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_are_found_through_noise_and_an_unused_one_stays() {
        let (truth, mut random) = ([0.5, 8.0, 40.0], fastrand::Rng::with_seed(1));
        let samples = Vec::from_iter((0..100).map(|_| {
            let amounts = (0..3).map(|at| (at, random.f64().powi(4) * 1e8 / truth[at])).collect();
            let exact = Sample { amounts, nanos: 0.0 };
            Sample { nanos: exact.predicted(&truth) * (0.9 + 0.2 * random.f64()), ..exact }
        }));
        let start = [3.0; 4];
        let found = solve(&samples, &start);
        for (found, truth) in found.iter().zip([0.5, 8.0, 40.0, 3.0]) {
            assert!((found / truth - 1.0).abs() < 0.05, "{found} for {truth}");
        }
        assert!(loss(&samples, &found) < loss(&samples, &start));
    }
}
