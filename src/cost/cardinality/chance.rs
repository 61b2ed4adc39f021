//! Counts and chances under random choice.

/// The chance that at least one of `tries` succeeds, if each does with `chance`.
pub(super) fn at_least_once(chance: f64, tries: f64) -> f64 {
    if chance >= 1.0 || chance * tries > 12.0 {
        1.0
    } else if tries <= 1.001 {
        chance
    } else if chance * tries < 0.002 {
        chance * tries
    } else {
        1.0 - (1.0 - chance).powf(tries)
    }
}

/// How many of `values` are seen in `kept` rows, taken from `rows` that hold each equally often.
pub(super) fn survivors(values: f64, rows: f64, kept: f64) -> f64 {
    (values * at_least_once(kept / rows, rows / values)).min(kept).max(1.0)
}

/// How many of `values` are seen in `draws` independent draws.
pub(super) fn seen(values: f64, draws: f64) -> f64 {
    (values * at_least_once(1.0 / values, draws)).min(draws).max(1.0)
}

/// The chance that a value drawn evenly from `left` is below one drawn evenly from `right`.
pub(super) fn is_below(left: (f64, f64), right: (f64, f64)) -> f64 {
    const SAMPLES: u8 = 8;
    // Sampling the narrower range keeps the error small beside the result.
    if left.1 - left.0 < right.1 - right.0 {
        return 1.0 - is_below(right, left);
    }
    let span = (left.1 - left.0).max(f64::MIN_POSITIVE);
    let below = (0..SAMPLES).map(|sample| {
        let point = right.0 + (right.1 - right.0) * (f64::from(sample) + 0.5) / f64::from(SAMPLES);
        share((point - left.0) / span)
    });
    below.sum::<f64>() / f64::from(SAMPLES)
}

/// A number between 0 and 1. NaN becomes 0.
pub(super) fn share(number: f64) -> f64 {
    if number > 0.0 { number.min(1.0) } else { 0.0 }
}
