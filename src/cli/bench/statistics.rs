//! Summaries of measurements. Each is `None` where there is too little to summarise.

/// The value below which this share of the values lies, interpolated between neighbours.
pub(crate) fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let position = sorted.len().checked_sub(1)? as f64 * share;
    let (low, high) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    Some(low + (high - low) * position.fract())
}

pub(crate) fn median(values: &[f64]) -> Option<f64> {
    quantile(values, 0.5)
}

pub(crate) fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    let count = logarithms.len() as f64;
    (count > 0.0).then(|| (logarithms.iter().sum::<f64>() / count).exp())
}

/// The factor by which an estimate is off, either way. Less than a row counts as one.
pub(crate) fn q_error(estimated: f64, actual: f64) -> f64 {
    let ratio = estimated.max(1.0) / actual.max(1.0);
    ratio.max(ratio.recip())
}

/// Spearman's coefficient: 1 if both lists put their items in one order, -1 if in opposite ones.
pub(crate) fn rank_correlation(left: &[f64], right: &[f64]) -> Option<f64> {
    let (left, right) = (centred_ranks(left), centred_ranks(right));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let spread = (dot(&left, &left) * dot(&right, &right)).sqrt();
    // Two points always lie on a line.
    (left.len() > 2 && spread > 0.0).then(|| dot(&left, &right) / spread)
}

/// Ranks less their mean, and doubled. Equal values share a rank.
fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let count = |wanted: &dyn Fn(f64) -> bool| values.iter().filter(|v| wanted(**v)).count() as f64;
    values.iter().map(|&own| count(&|other| other < own) - count(&|other| other > own)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_match_values_worked_out_by_formula() {
        assert_eq!(median(&[9.0, 1.0, 4.0]), Some(4.0));
        assert_eq!(median(&[9.0, 1.0, 4.0, 2.0]), Some(3.0));
        assert_eq!(median(&[]), None);
        assert!((geometric_mean([2.0, 8.0]).unwrap() - 4.0).abs() < 1e-12);
        assert_eq!(geometric_mean([]), None);
        assert_eq!([q_error(10.0, 40.0), q_error(40.0, 10.0), q_error(0.2, 0.0)], [4.0, 4.0, 1.0]);
    }

    #[test]
    fn rank_correlation_sees_only_order() {
        let rising = [1.0, 2.0, 3.0, 4.0];
        assert_eq!(rank_correlation(&rising, &[1.0, 10.0, 100.0, 1e9]), Some(1.0));
        assert_eq!(rank_correlation(&rising, &[4.0, 3.0, 2.0, 1.0]), Some(-1.0));
        // One swap of neighbours: 1 - 6 * 2 / (4 * 15).
        assert_eq!(rank_correlation(&rising, &[1.0, 3.0, 2.0, 4.0]), Some(0.8));
        let tied = rank_correlation(&rising, &[1.0, 2.0, 2.0, 4.0]).unwrap();
        assert!((tied - 0.9_f64.sqrt()).abs() < 1e-12);
        assert_eq!(rank_correlation(&rising, &[5.0; 4]), None);
        assert_eq!(rank_correlation(&[1.0, 2.0], &[1.0, 2.0]), None);
    }
}
