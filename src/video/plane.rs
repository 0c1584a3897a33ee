//! One plane of a picture where it lies, and copying it out at any size.

#[derive(Clone, Copy)]
pub(super) struct Plane<'a> {
    pub bytes: &'a [u8],
    pub size: (usize, usize),
    /// The bytes of a pixel.
    pub channels: usize,
    /// The bytes from one pixel to the next.
    pub step: usize,
    /// The bytes from one row to the next.
    pub stride: usize,
}

impl<'a> Plane<'a> {
    /// With no padding.
    pub(super) fn new(bytes: &'a [u8], size: (usize, usize), channels: usize) -> Self {
        Self { bytes, size, channels, step: channels, stride: size.0 * channels }
    }

    /// Y, U and V one after another, where this many pixels across and down share a U and a V.
    pub(super) fn yuv(bytes: &'a [u8], size: (usize, usize), (across, down): (usize, usize)) -> [Self; 3] {
        let (luma, small) = (size.0 * size.1, (size.0.div_ceil(across), size.1.div_ceil(down)));
        [(0, size), (luma, small), (luma + small.0 * small.1, small)]
            .map(|(start, size)| Self::new(&bytes[start..], size, 1))
    }

    /// The first of every so many pixels across and down.
    pub(super) fn thinned(self, across: usize, down: usize) -> Self {
        let size = (self.size.0.div_ceil(across), self.size.1.div_ceil(down));
        Self { size, step: self.step * across, stride: self.stride * down, ..self }
    }

    /// Whether its bytes reach to its last pixel.
    pub(super) fn is_whole(&self) -> bool {
        self.row_len() <= self.stride && (self.size.1 - 1) * self.stride + self.row_len() <= self.bytes.len()
    }

    fn row_len(&self) -> usize {
        (self.size.0 - 1) * self.step + self.channels
    }

    fn row(&self, y: usize) -> &'a [u8] {
        &self.bytes[y * self.stride..][..self.row_len()]
    }

    /// Appends the plane at a size, with no padding, interpolating between neighbours.
    pub(super) fn append_at(&self, (width, height): (usize, usize), out: &mut Vec<u8>) {
        let keeps_rows = width == self.size.0 && self.step == self.channels;
        if keeps_rows && height == self.size.1 {
            return (0..height).for_each(|y| out.extend_from_slice(self.row(y)));
        }
        let columns: Vec<_> = neighbours(self.size.0, width)
            .flat_map(|(left, right, weight)| {
                (0..self.channels).map(move |at| (left * self.step + at, right * self.step + at, weight))
            })
            .collect();
        let mix = |first: u8, second: u8, weight: u16| {
            ((u16::from(first) * (256 - weight) + u16::from(second) * weight + 128) >> 8) as u8
        };
        let mut row = Vec::new();
        for (above, below, weight) in neighbours(self.size.1, height) {
            row.clear();
            row.extend(self.row(above).iter().zip(self.row(below)).map(|(&a, &b)| mix(a, b, weight)));
            if keeps_rows {
                out.extend_from_slice(&row);
            } else {
                out.extend(columns.iter().map(|&(left, right, weight)| mix(row[left], row[right], weight)));
            }
        }
    }
}

/// For each of `to` pixels, the two of `from` that it lies between, and the second's weight in 256.
fn neighbours(from: usize, to: usize) -> impl Iterator<Item = (usize, usize, u16)> {
    (0..to as u64).map(move |index| {
        let place = ((2 * index + 1) * from as u64 * 128 / to as u64).saturating_sub(128) as usize;
        (place >> 8, ((place >> 8) + 1).min(from - 1), (place & 255) as u16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(plane: Plane, size: (usize, usize)) -> Vec<u8> {
        let mut out = Vec::new();
        plane.append_at(size, &mut out);
        out
    }

    #[test]
    fn halving_averages_doubling_interpolates_and_padding_is_left_out() {
        assert_eq!(at(Plane::new(&[0, 20, 40, 60], (2, 2), 1), (1, 1)), [30]);
        assert_eq!(at(Plane::new(&[0, 100], (2, 1), 1), (4, 1)), [0, 25, 75, 100]);
        assert_eq!(at(Plane::new(&[0, 8, 16, 100, 8, 0], (1, 2), 3), (1, 1)), [50, 8, 8]);
        let spread = Plane { step: 2, stride: 5, ..Plane::new(&[1, 9, 2, 9, 9, 3, 9, 4], (2, 2), 1) };
        assert_eq!(at(spread, (2, 2)), [1, 2, 3, 4]);
    }
}
