//! What Substrait calls our functions.

use crate::plan::Comparison;

/// Declares the functions and types that have no standard form. They are named as in DataFusion.
pub(super) const OWN_URN: &str = "extension:rs.exchequer:engine";

/// The type for the years that nanoseconds do not reach.
pub(super) const FAR_TIMESTAMP: &str = "Timestamp(µs)";

pub(super) const PRODUCER: &str = "exchequer";

/// The parts of a date or time, with the words that `extract` takes for each.
pub(super) const PARTS: [(&str, &str); 9] = [
    ("year", "YEAR"),
    ("quarter", "QUARTER ONE"),
    ("month", "MONTH ONE"),
    ("day", "DAY ONE"),
    ("doy", "DAY_OF_YEAR ONE"),
    ("week", "ISO_WEEK ONE"),
    ("hour", "HOUR"),
    ("minute", "MINUTE"),
    ("second", "SECOND"),
];

pub(super) const COMPARISONS: [(Comparison, &str); 7] = [
    (Comparison::Equal, "equal"),
    (Comparison::NotEqual, "not_equal"),
    (Comparison::Less, "lt"),
    (Comparison::LessOrEqual, "lte"),
    (Comparison::Greater, "gt"),
    (Comparison::GreaterOrEqual, "gte"),
    (Comparison::NotDistinct, "is_not_distinct_from"),
];

/// Our name for each operator, and that of the standard or else of DataFusion's producer.
const OPERATORS: [(&str, &str); 21] = [
    ("+", "add"),
    ("-", "subtract"),
    ("*", "multiply"),
    ("/", "divide"),
    ("%", "modulus"),
    ("is true", "is_true"),
    ("is false", "is_false"),
    ("||", "str_concat"),
    ("&", "bitwise_and"),
    ("|", "bitwise_or"),
    ("#", "bitwise_xor"),
    ("<<", "bitwise_shift_left"),
    (">>", "bitwise_shift_right"),
    ("~", "regex_match"),
    ("~*", "regex_imatch"),
    ("!~", "regex_not_match"),
    ("!~*", "regex_not_imatch"),
    ("~~", "like_match"),
    ("~~*", "like_imatch"),
    ("!~~", "like_not_match"),
    ("!~~*", "like_not_imatch"),
];

pub(super) fn ours(theirs: &str) -> &str {
    OPERATORS.iter().find(|(_, name)| *name == theirs).map_or(theirs, |(ours, _)| ours)
}

pub(super) fn theirs(ours: &str) -> &str {
    OPERATORS.iter().find(|(name, _)| *name == ours).map_or(ours, |(_, theirs)| theirs)
}
