//! Rice coding of the gaps between set bits: the high part of each in unary, the low part as it is.

/// The low bits that suit `count` set bits among `bits`.
pub(super) fn low_bits(bits: u64, count: u64) -> u8 {
    // The best divisor is about ln 2 times the mean gap.
    (bits / count.max(1) * 15 / 16).max(1).ilog2() as u8
}

pub(super) fn encode(words: &[u64], low_bits: u8) -> Vec<u8> {
    let (mut coded, mut length, mut next) = (Vec::<u64>::new(), 0u64, 0);
    for (start, mut word) in (0..).step_by(64).zip(words.iter().copied()) {
        while word != 0 {
            let gap = start + u64::from(word.trailing_zeros()) - next;
            (next, word) = (next + gap + 1, word & (word - 1));
            length += gap >> low_bits;
            let code = u128::from((gap & mask(low_bits)) << 1 | 1) << (length % 64);
            let at = (length / 64) as usize;
            coded.resize(at + 2, 0);
            coded[at] |= code as u64;
            coded[at + 1] |= (code >> 64) as u64;
            length += u64::from(low_bits) + 1;
        }
    }
    coded.iter().take(length.div_ceil(64) as usize).flat_map(|word| word.to_le_bytes()).collect()
}

/// Calls `visit` with the position of each of `count` bits. `None` if there are fewer.
#[inline]
pub(super) fn decode(
    coded: &[u8],
    low_bits: u8,
    count: u32,
    mut visit: impl FnMut(u64),
) -> Option<()> {
    let words = coded.as_chunks().0;
    let word = |at: u64| words.get(at as usize).map(|bytes| u128::from(u64::from_le_bytes(*bytes)));
    let window = |bit: u64| {
        Some(((word(bit / 64)? | word(bit / 64 + 1).unwrap_or(0) << 64) >> (bit % 64)) as u64)
    };
    let (mut read, mut next) = (0, 0);
    for _ in 0..count {
        let start = read;
        while window(read)? == 0 {
            read += 64;
        }
        read += u64::from(window(read)?.trailing_zeros());
        next += (read - start) << low_bits | window(read)? >> 1 & mask(low_bits);
        visit(next);
        (read, next) = (read + 1 + u64::from(low_bits), next + 1);
    }
    Some(())
}

fn mask(bits: u8) -> u64 {
    (1 << bits) - 1
}
