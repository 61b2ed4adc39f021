//! Sets of keys as arrays of bits. A key is an integer, or the hash of other values.
//!
//! A key's bit is its distance from the least key, modulo the size. So a set is exact if its range
//! fits, and near keys stay near.

use datafusion::arrow::buffer::BooleanBuffer;

use super::gaps;
use crate::plan::FilterKind;

/// 128 MiB.
const MOST_BITS: u64 = 1 << 30;
/// The bits of one message, whose gaps take at most 2 MiB.
const BITS_PER_PIECE: u64 = 1 << 24;

#[derive(Debug)]
pub(super) struct KeySet {
    pub least: i64,
    /// Below `least` if there are no keys.
    pub most: i64,
    pub has_null: bool,
    /// A power of two of them.
    words: Vec<u64>,
}

impl KeySet {
    /// The set of these keys, sized for `parts` times as many, since it may be merged with others.
    pub fn of(keys: &[i64], has_null: bool, kind: FilterKind, parts: usize) -> Self {
        let bounds = |(least, most): (i64, i64), key: &i64| (least.min(*key), most.max(*key));
        let bits = room(kind, keys.len() as u64 * parts as u64);
        let mut set = Self::empty(keys.iter().fold((i64::MAX, i64::MIN), bounds), bits, has_null);
        keys.iter().for_each(|key| set.insert(*key));
        set
    }

    /// The set as messages, each of which stands by itself. An empty set has none.
    pub fn pieces(&self) -> Vec<Vec<u8>> {
        let chunks = self.words.chunks((BITS_PER_PIECE / 64) as usize).zip(0..);
        let pieces = chunks.filter_map(|(words, number)| {
            let count: u32 = words.iter().map(|word| word.count_ones()).sum();
            let gap_bits = gaps::low_bits(64 * words.len() as u64, count.into());
            let sizes = [self.bits().ilog2() as u8, number, gap_bits, self.has_null.into()];
            let bounds = [self.least, self.most].map(i64::to_le_bytes);
            (count > 0 || (self.has_null && number == 0)).then(|| {
                let coded = gaps::encode(words, gap_bits);
                [bounds.as_flattened(), &count.to_le_bytes(), &sizes, &coded].concat()
            })
        });
        pieces.collect()
    }

    /// The union of the sets that gave these pieces. `None` if one is cut short.
    pub fn merged<'a>(pieces: impl Iterator<Item = &'a [u8]>, kind: FilterKind) -> Option<Self> {
        let pieces: Vec<Piece> = pieces.map(Piece::read).collect::<Option<_>>()?;
        let (mut least, mut most, mut bits) = (i64::MAX, i64::MIN, 0);
        for piece in &pieces {
            (least, most, bits) =
                (least.min(piece.least), most.max(piece.most), bits.max(piece.bits));
        }
        let room = room(kind, pieces.iter().map(|piece| u64::from(piece.count)).sum());
        let bits = if kind == FilterKind::Bitmap { bits.max(room) } else { bits };
        let mut set = Self::empty((least, most), bits, pieces.iter().any(|piece| piece.has_null));
        for piece in pieces {
            // A bit of a smaller array stands for every key in its range that has that remainder.
            let reach = piece.most.abs_diff(piece.least).min(set.bits().max(piece.bits) - 1);
            gaps::decode(piece.coded, piece.gap_bits, piece.count, |position| {
                let mut offset = piece.start + position;
                while offset <= reach {
                    set.insert(piece.least.wrapping_add(offset as i64));
                    offset += piece.bits;
                }
            })?;
        }
        Some(set)
    }

    pub fn bytes(&self) -> usize {
        8 * self.words.len()
    }

    /// Which keys it may hold.
    pub fn test(&self, keys: &[impl Copy + Into<i64>]) -> BooleanBuffer {
        BooleanBuffer::collect_bool(keys.len(), |row| self.may_hold(keys[row].into()))
    }

    #[inline]
    pub fn may_hold(&self, key: i64) -> bool {
        let (word, bit) = self.place(key);
        (self.least <= key) & (key <= self.most) & (self.words[word] & bit != 0)
    }

    fn empty((least, most): (i64, i64), bits: u64, has_null: bool) -> Self {
        let range = if least <= most { most.abs_diff(least) } else { 0 };
        let words = range.min(bits.clamp(1, MOST_BITS) - 1) as usize / 64 + 1;
        Self { least, most, has_null, words: vec![0; words.next_power_of_two()] }
    }

    fn bits(&self) -> u64 {
        64 * self.words.len() as u64
    }

    #[inline]
    fn insert(&mut self, key: i64) {
        let (word, bit) = self.place(key);
        self.words[word] |= bit;
    }

    #[inline]
    fn place(&self, key: i64) -> (usize, u64) {
        let offset = key.wrapping_sub(self.least) as u64;
        ((offset / 64) as usize & (self.words.len() - 1), 1 << (offset % 64))
    }
}

/// The bits that so many keys may take.
fn room(kind: FilterKind, keys: u64) -> u64 {
    keys.saturating_mul(kind.bits_per_key()).max(kind.spare_bits())
}

/// Some bits of one worker's set.
struct Piece<'a> {
    least: i64,
    most: i64,
    has_null: bool,
    /// The size of the whole set, and where this piece starts in it.
    bits: u64,
    start: u64,
    count: u32,
    gap_bits: u8,
    coded: &'a [u8],
}

impl<'a> Piece<'a> {
    fn read(message: &'a [u8]) -> Option<Self> {
        let (least, rest) = message.split_first_chunk()?;
        let (most, rest) = rest.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        let (&[log_bits, number, gap_bits, has_null], coded) = rest.split_first_chunk()?;
        Some(Self {
            least: i64::from_le_bytes(*least),
            most: i64::from_le_bytes(*most),
            has_null: has_null != 0,
            bits: 1u64.checked_shl(log_bits.into())?,
            start: u64::from(number) * BITS_PER_PIECE,
            count: u32::from_le_bytes(*count),
            gap_bits,
            coded,
        })
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::{FilterKind, KeySet};

    fn sent(parts: &[Vec<i64>], kind: FilterKind) -> (KeySet, usize) {
        let pieces = parts.iter().flat_map(|it| KeySet::of(it, false, kind, parts.len()).pieces());
        let pieces = Vec::from_iter(pieces);
        (KeySet::merged(pieces.iter().map(Vec::as_slice), kind).unwrap(), pieces.concat().len())
    }

    #[test]
    fn it_holds_every_key_whatever_the_ranges_and_sizes_of_its_parts() {
        let mut random = Rng::with_seed(0);
        for shift in 0..64 {
            let mut part = |size| {
                let (start, shift) = (random.i64(..) >> shift, random.u32(shift..64));
                Vec::from_iter((0..size).map(|_| start.wrapping_add(random.i64(..) >> shift)))
            };
            let ends = if shift % 8 == 0 { vec![i64::MIN, i64::MAX] } else { vec![] };
            let parts = [part(1), part(40), part(3000), ends];
            let (set, _) = sent(&parts, FilterKind::NAMES[usize::from(shift % 4 > 0)].0);
            assert!(parts.concat().iter().all(|key| set.may_hold(*key)), "{shift}");
        }
    }

    #[test]
    fn a_bitmap_is_exact_and_may_take_several_pieces() {
        let wide = Vec::from_iter((0..100_000).map(|key| 201 * key));
        let parts = [wide, vec![-70, 3, 90], vec![]];
        assert_eq!(KeySet::of(&parts[0], false, FilterKind::Bitmap, 3).pieces().len(), 2);
        let (set, _) = sent(&parts, FilterKind::Bitmap);
        assert_eq!(set.words.iter().map(|word| word.count_ones()).sum::<u32>(), 100_003);
        assert!(parts.concat().iter().all(|key| set.may_hold(*key)));
        assert!(
            ![0, i64::MIN, i64::MAX].iter().any(|it| sent(&[], FilterKind::Bitmap).0.may_hold(*it))
        );
    }

    #[test]
    fn a_bloom_filter_takes_ten_bits_a_key_and_errs_once_in_sixty() {
        let mut random = Rng::with_seed(1);
        let mut hashes = |count| Vec::from_iter((0..count).map(|_| random.i64(..)));
        let (set, bytes) = sent(&[(); 4].map(|()| hashes(4000)), FilterKind::Bloom);
        assert!(8 * bytes < 10 * 16_000, "{bytes}");
        assert!(set.test(&hashes(60_000)).count_set_bits() < 1000);
    }
}
