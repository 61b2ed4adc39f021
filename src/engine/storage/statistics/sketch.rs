//! Counts distinct values in 64 KiB: HyperLogLog, read as in Ertl's "New cardinality estimation
//! algorithms for HyperLogLog sketches".
//!
//! The `cardinality-estimator` crate keeps a running sum in `f32`, which drifts on large tables.

/// 2^16 registers give a standard error of 0.4%.
const INDEX_BITS: u32 = 16;

/// By the first bits of a hash, the longest run of zeros that has followed them, plus one.
pub(super) struct Sketch(Vec<u8>);

impl Sketch {
    pub fn new() -> Self {
        Self(vec![0; 1 << INDEX_BITS])
    }

    pub fn insert(&mut self, hash: u64) {
        let register = &mut self.0[(hash >> (64 - INDEX_BITS)) as usize];
        *register = (*register).max((hash << INDEX_BITS).leading_zeros() as u8 + 1);
    }

    pub fn estimate(&self) -> f64 {
        let registers = self.0.len() as f64;
        let ranks = self.0.iter().filter(|rank| **rank > 0);
        let sum: f64 = ranks.clone().map(|rank| 0.5f64.powi((*rank).into())).sum();
        // This series stands in for the empty registers, so small counts need no other formula.
        let empty = 1.0 - ranks.count() as f64 / registers;
        let squares = std::iter::successors(Some(empty * empty), |power| Some(power * power));
        let terms = squares.zip(0..32).map(|(power, k)| power * 2f64.powi(k));
        let sum = sum + registers * (empty + terms.sum::<f64>());
        (registers * registers / (2.0 * std::f64::consts::LN_2) / sum).round()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_huge_counts_are_within_the_error() {
        let random = &mut fastrand::Rng::with_seed(1);
        let is_near = |sketch: &Sketch, count: f64| (sketch.estimate() / count - 1.0).abs() < 0.012;
        for count in [5_000, 200_000] {
            let mut sketch = Sketch::new();
            (0..count).for_each(|_| sketch.insert(random.u64(..)));
            assert!(is_near(&sketch, count.into()), "{} for {count}", sketch.estimate());
        }
        // Only the least hash of a register counts, and that of so many values is exponential.
        for count in [1e9, 1e12] {
            let mut sketch = Sketch::new();
            for register in 0..1 << INDEX_BITS {
                let least = -(1.0 - random.f64()).ln() / count * 2f64.powi(64);
                sketch.insert(register << (64 - INDEX_BITS) | least as u64);
            }
            assert!(is_near(&sketch, count), "{} for {count}", sketch.estimate());
        }
    }
}
