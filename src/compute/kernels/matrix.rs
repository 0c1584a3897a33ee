//! Small matrix products on one thread, for kernels that thread over samples.

use super::buffer::{LINE, Scratch};
use super::matmul::{Runs, TILE_ROWS, Tile};
use super::simd::Simd;

/// Rows of weights multiplied at a time, so that they stay in the cache.
const BLOCK_DEPTH: usize = 256;

/// A view of values as a matrix.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// Rows that start `row_stride` values apart.
    #[inline(always)]
    pub(super) fn new(values: &'a [f32], rows: usize, columns: usize, row_stride: usize) -> Self {
        assert!(rows > 0 && columns > 0 && (rows - 1) * row_stride + columns <= values.len());
        Self { values, rows, columns, row_stride, column_stride: 1 }
    }

    /// Rows that follow each other and fill `values`.
    #[inline(always)]
    pub(super) fn dense(values: &'a [f32], columns: usize) -> Self {
        Self::new(values, values.len() / columns, columns, columns)
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// The rows from `first` on, at most `count` of them.
    #[inline(always)]
    pub(super) fn rows_from(self, first: usize, count: usize) -> Self {
        assert!(first < self.rows && count > 0);
        Self { values: &self.values[first * self.row_stride..], rows: count.min(self.rows - first), ..self }
    }

    /// A row, if its values lie together.
    #[inline(always)]
    pub(super) fn row(self, index: usize) -> Option<&'a [f32]> {
        (self.column_stride == 1).then(|| &self.values[index * self.row_stride..][..self.columns])
    }

    /// Lays the matrix out to be the right side of products.
    #[inline(always)]
    pub(super) fn pack<S: Simd>(self, _: S) -> Packed {
        let mut values = Scratch::new(self.rows * self.columns.next_multiple_of(S::LANES));
        let tile_width = S::TILE_VECTORS * S::LANES;
        for (index, panel) in values.chunks_mut(self.rows * tile_width).enumerate() {
            let (first, width) = (index * tile_width, panel.len() / self.rows);
            let used = width.min(self.columns - first);
            if used < width {
                panel.fill(0.0);
            }
            if self.column_stride == 1 {
                for (row, packed) in panel.chunks_exact_mut(width).enumerate() {
                    packed[..used].copy_from_slice(&self.values[row * self.row_stride + first..][..used]);
                }
                continue;
            }
            // One cache line of each column at a time.
            for (block, packed) in panel.chunks_mut(LINE * width).enumerate() {
                for column in 0..used {
                    let source = &self.values[(first + column) * self.column_stride + block * LINE..];
                    for (packed, value) in packed.chunks_exact_mut(width).zip(source) {
                        packed[column] = *value;
                    }
                }
            }
        }
        Packed { values, rows: self.rows, columns: self.columns, tile_width }
    }

    /// Writes this matrix times `right` to the rows of `out`, which start `out_stride` apart.
    ///
    /// # Safety
    /// `out` must be writable for `right`'s columns in each of this matrix's rows.
    #[inline(always)]
    pub(super) unsafe fn multiply_into<S: Simd>(
        self,
        simd: S,
        right: &Packed,
        out: *mut f32,
        out_stride: usize,
    ) {
        assert!(self.columns == right.rows && right.tile_width == S::TILE_VECTORS * S::LANES);
        let mut scratch = Scratch::new(self.rows.next_multiple_of(TILE_ROWS) * right.tile_width);
        let sums = scratch.as_mut_ptr();
        for (index, panel) in right.values.chunks(right.rows * right.tile_width).enumerate() {
            let (first_column, width) = (index * right.tile_width, panel.len() / right.rows);
            for (block, weights) in panel.chunks(BLOCK_DEPTH * width).enumerate() {
                let left = self.values[block * BLOCK_DEPTH * self.column_stride..].as_ptr();
                for first in (0..self.rows).step_by(TILE_ROWS) {
                    let tile = Tile {
                        rows: std::array::from_fn(|row| {
                            left.wrapping_add((first + row).min(self.rows - 1) * self.row_stride)
                        }),
                        rows_used: self.rows - first,
                        runs: Runs {
                            count: 1,
                            len: weights.len() / width,
                            stride: 0,
                            step: self.column_stride,
                        },
                        weights: weights.as_ptr(),
                        width,
                        sums: sums.wrapping_add(first * width),
                        accumulate: block > 0,
                        upcoming: weights.as_ptr(),
                    };
                    // SAFETY: `new` checked this matrix's extent, and the scratch holds whole tiles.
                    unsafe { tile.multiply(simd) };
                }
            }
            for row in 0..self.rows {
                for column in (0..width).step_by(S::LANES) {
                    let lanes = S::LANES.min(right.columns - first_column - column);
                    // SAFETY: the sums were written above, and the caller vouches for `out`.
                    unsafe {
                        simd.store_first(
                            out.add(row * out_stride + first_column + column),
                            simd.load(sums.add(row * width + column)),
                            lanes,
                        )
                    };
                }
            }
        }
    }

    /// This matrix times `right`, with its rows following each other.
    #[inline(always)]
    pub(super) fn multiply<S: Simd>(self, simd: S, right: &Packed) -> Scratch {
        let mut product = Scratch::new(self.rows * right.columns);
        // SAFETY: the product has just that size.
        unsafe { self.multiply_into(simd, right, product.as_mut_ptr(), right.columns) };
        product
    }
}

/// The right side of products, in panels as [`super::matmul::Panels`] has them.
pub(super) struct Packed {
    values: Scratch,
    rows: usize,
    columns: usize,
    tile_width: usize,
}

/// Whole vectors of a slice, the last padded with zeros.
pub(super) trait Lanes {
    fn lanes_at<S: Simd>(&self, simd: S, index: usize) -> S::Vector;
    fn set_lanes_at<S: Simd>(&mut self, simd: S, index: usize, value: S::Vector);
}

impl Lanes for [f32] {
    #[inline(always)]
    fn lanes_at<S: Simd>(&self, simd: S, index: usize) -> S::Vector {
        let rest = &self[index..];
        // SAFETY: no more lanes are read than the slice has left.
        unsafe { simd.load_first(rest.as_ptr(), rest.len().min(S::LANES)) }
    }

    #[inline(always)]
    fn set_lanes_at<S: Simd>(&mut self, simd: S, index: usize, value: S::Vector) {
        let rest = &mut self[index..];
        // SAFETY: no more lanes are written than the slice has left.
        unsafe { simd.store_first(rest.as_mut_ptr(), value, rest.len().min(S::LANES)) }
    }
}

/// Folds a slice in [`LINE`] independent strands, which lets the compiler vectorise it.
#[inline(always)]
fn fold_pairs(
    a: &[f32],
    b: &[f32],
    start: f32,
    term: impl Fn(f32, f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let ((a_lines, a_rest), (b_lines, b_rest)) = (a.as_chunks::<LINE>(), b.as_chunks::<LINE>());
    let rest = a_rest.iter().zip(b_rest).fold(start, |total, (&a, &b)| join(total, term(a, b)));
    if a_lines.is_empty() {
        return rest;
    }
    let mut strands = [start; LINE];
    for (a, b) in a_lines.iter().zip(b_lines) {
        for lane in 0..LINE {
            strands[lane] = join(strands[lane], term(a[lane], b[lane]));
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            strands[lane] = join(strands[lane], strands[lane + half]);
        }
    }
    join(rest, strands[0])
}

#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    fold_pairs(a, b, 0.0, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub(super) fn sum(values: &[f32]) -> f32 {
    fold_pairs(values, values, 0.0, |a, _| a, |a, b| a + b)
}

#[inline(always)]
pub(super) fn largest(values: &[f32]) -> f32 {
    fold_pairs(values, values, f32::NEG_INFINITY, |a, _| a, |a, b| if a > b { a } else { b })
}

/// The sum of each column of a matrix with `columns` of them.
pub(super) fn column_sums(values: &[f32], columns: usize) -> Vec<f32> {
    let mut sums = vec![0.0; columns];
    for row in values.chunks_exact(columns) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    sums
}
