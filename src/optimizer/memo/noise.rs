//! Seeded changes to costs, under which plans win that would otherwise lose.

use crate::optimizer::physical::Candidate;
use crate::optimizer::settings::Noise;

impl Noise {
    /// What the top operator of `placed` costs in place of `cost`.
    pub fn apply(self, cost: f64, placed: &Candidate) -> f64 {
        let rule = placed.origin.rule.bytes().map(u64::from);
        let node = [placed.group.0, placed.op.kind as u32].into_iter().chain(placed.op.arguments);
        let rewrite = placed.origin.rewrite.map_or(0.0, |rule| self.draw([0, u64::from(rule.0)]));
        let noise = self.draw(rule.clone()) + self.draw(rule.chain(node.map(u64::from))) + rewrite;
        match self.spread {
            Some(spread) => (cost + 1.0) * (noise * spread).exp(),
            // Some costs are negative, or the plan with the fewest operators would always win.
            None => noise + 0.4 + 0.4 * self.draw([]),
        }
    }

    /// A number from -1 to 1, by SplitMix64's mixer.
    pub fn draw(self, words: impl IntoIterator<Item = u64>) -> f64 {
        let mix = |state: u64, word: u64| {
            let bits = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
            let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ bits >> 31
        };
        let bits = words.into_iter().fold(mix(self.seed, 0), mix);
        (bits >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    }
}
