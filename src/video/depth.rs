//! Samples of more than 8 bits, as bytes.

/// Two little-endian bytes at a time.
pub(super) fn samples(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))
}

/// Samples of 8 to 16 bits, rounded to 8.
pub(super) fn to_8_bits(samples: impl Iterator<Item = u16>, bits: u32) -> impl Iterator<Item = u8> {
    let shift = bits - 8;
    samples.map(move |sample| ((u32::from(sample) + (1 << shift >> 1)) >> shift).min(255) as u8)
}

/// Infrared cameras store 10 or 12 bits as 16 and do not say so. This follows how many a recording
/// has used so far, so that a dark frame stays darker than the others.
#[derive(Default)]
pub(super) struct UsedBits(u32);

impl UsedBits {
    pub(super) fn narrow(&mut self, samples: impl Iterator<Item = u16> + Clone) -> Vec<u8> {
        let used = u16::BITS - samples.clone().fold(0, |all, sample| all | sample).leading_zeros();
        self.0 = self.0.max(used.next_multiple_of(2)).max(8);
        to_8_bits(samples, self.0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_depth_is_the_most_that_was_ever_used() {
        let mut bits = UsedBits::default();
        assert_eq!(bits.narrow([0, 400, 1023].into_iter()), [0, 100, 255]);
        assert_eq!(bits.narrow([40].into_iter()), [10]);
        assert_eq!(bits.narrow([2048, 160].into_iter()), [128, 10]);
        assert_eq!(bits.narrow([65535, 256].into_iter()), [255, 1]);
    }
}
