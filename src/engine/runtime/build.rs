//! What a coordinator and its workers must agree on.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, Int32Array, ListArray, StringArray, StructArray};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::Result;
use datafusion::common::hash_utils::create_hashes;
use datafusion::physical_plan::repartition::REPARTITION_RANDOM_STATE;

/// The version, and a sample of the hashes that place rows. Those depend on the processor and on the
/// versions of libraries, and two workers that disagree would split a group without an error.
pub(crate) static BUILD: LazyLock<String> = LazyLock::new(|| {
    let sample = hash_sample().expect("the sample's types can be cast and hashed");
    format!("exchequer {} with hash {sample:016x}", env!("CARGO_PKG_VERSION"))
});

fn hash_sample() -> Result<u64> {
    use DataType::*;
    // A hash function treats short, middling and long strings apart.
    let lengths = [None, Some(0), Some(3), Some(7), Some(12), Some(13), Some(17), Some(300)];
    let numbers: ArrayRef = Arc::new(Int32Array::from(lengths.to_vec()));
    let text = |length| ('a'..='z').cycle().take(length as usize).collect::<String>();
    let texts = lengths.map(|length| length.map(text));
    let texts: ArrayRef = Arc::new(StringArray::from(texts.to_vec()));
    let timestamp = Timestamp(TimeUnit::Microsecond, None);
    let fixed = [Boolean, Int8, Int16, Int32, Int64, UInt32, Float32, Float64, Date32, timestamp];
    let fixed =
        fixed.iter().chain(&[Decimal128(38, 2), Decimal256(76, 2)]).map(|to| cast(&numbers, to));
    let strings = [Utf8, Utf8View, Binary, BinaryView].map(|to| cast(&texts, &to));
    let mut keys = fixed.chain(strings).collect::<Result<Vec<_>, _>>()?;
    let item = Arc::new(Field::new_list_field(Int32, true));
    keys.push(Arc::new(StructArray::from(vec![(item.clone(), numbers.clone())])));
    let singles = OffsetBuffer::from_lengths(lengths.map(|_| 1));
    keys.push(Arc::new(ListArray::try_new(item, singles, numbers, None)?));

    let mut sample = 0u64;
    for keys in keys.chunks(1).chain([&keys[..]]) {
        let mut hashes = lengths.map(|_| 0);
        create_hashes(keys, REPARTITION_RANDOM_STATE.random_state(), &mut hashes)?;
        sample = hashes.iter().fold(sample, |all, hash| all.wrapping_mul(31).wrapping_add(*hash));
    }
    Ok(sample)
}
