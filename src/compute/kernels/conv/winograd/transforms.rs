//! The method's three transforms, which interpolate at 0, 1, -1, 2, -2 and infinity.

use std::array::from_fn;

use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::Simd;

pub(super) const PATCH: usize = 6;
pub(super) const MAX_OUTPUTS: usize = 4;
pub(super) const POINTS: usize = PATCH * PATCH;

/// The side of the square of outputs that a patch gives.
pub(super) const fn outputs(taps: usize) -> usize {
    PATCH + 1 - taps
}

/// Turns the direct kernel's `(T * H * W * in, out)` into `(36 * T * in, out)`.
pub fn transform_weights(direct: &Panels, sweep: &Sweep) -> Panels {
    if sweep.geometry.kernel[2] == 3 {
        transform_taps::<3>(direct, sweep)
    } else {
        transform_taps::<4>(direct, sweep)
    }
}

fn transform_taps<const TAPS: usize>(direct: &Panels, sweep: &Sweep) -> Panels {
    let spread = |taps: [f32; TAPS]| {
        let (even, far_even) = (taps[0] + taps[2], taps[0] / 24.0 + taps[2] / 6.0);
        let (odd, far_odd) = match taps.get(3) {
            Some(last) => (taps[1] + last, taps[1] / 12.0 + last / 3.0),
            None => (taps[1], taps[1] / 12.0),
        };
        [
            taps[0] / 4.0,
            -(even + odd) / 6.0,
            -(even - odd) / 6.0,
            far_even + far_odd,
            far_even - far_odd,
            taps[TAPS - 1],
        ]
    };
    let time_taps = sweep.geometry.kernel[0];
    Panels::new(
        direct.set,
        direct.depth / (TAPS * TAPS) * POINTS,
        direct.columns,
        |index, _, width, panel| {
            let tap_len = sweep.channels * width;
            for (tap, taps) in direct.panel(index).values.chunks(TAPS * TAPS * tap_len).enumerate() {
                // Four at a time is a size that every panel's width divides by, and that vectorises.
                for at in (0..tap_len).step_by(4) {
                    let mut points = [[0.0; 4]; POINTS];
                    for lane in 0..4 {
                        let rows =
                            from_fn(|y| spread(from_fn(|x| taps[(y * TAPS + x) * tap_len + at + lane])));
                        for x in 0..PATCH {
                            for (y, value) in spread(rows.map(|row| row[x])).into_iter().enumerate() {
                                points[y * PATCH + x][lane] = value;
                            }
                        }
                    }
                    for (point, values) in points.iter().enumerate() {
                        panel[(point * time_taps + tap) * tap_len + at..][..4].copy_from_slice(values);
                    }
                }
            }
        },
    )
}

#[inline(always)]
pub(super) fn to_points<S: Simd>(s: S, d: [S::Vector; PATCH]) -> [S::Vector; PATCH] {
    let (two, four, minus_four, minus_five) = (s.splat(2.0), s.splat(4.0), s.splat(-4.0), s.splat(-5.0));
    let (near_even, near_odd) = (s.mul_add(d[2], minus_four, d[4]), s.mul_add(d[1], minus_four, d[3]));
    let (far_even, far_odd) = (s.sub(d[4], d[2]), s.mul(s.sub(d[3], d[1]), two));
    [
        s.mul_add(d[0], four, s.mul_add(d[2], minus_five, d[4])),
        s.add(near_even, near_odd),
        s.sub(near_even, near_odd),
        s.add(far_even, far_odd),
        s.sub(far_even, far_odd),
        s.mul_add(d[1], four, s.mul_add(d[3], minus_five, d[5])),
    ]
}

/// Only the first [`outputs`] are meant.
#[inline(always)]
pub(super) fn to_outputs<S: Simd, const TAPS: usize>(
    s: S,
    m: [S::Vector; PATCH],
) -> [S::Vector; MAX_OUTPUTS] {
    let (near_even, near_odd) = (s.add(m[1], m[2]), s.sub(m[1], m[2]));
    let (far_even, far_odd) = (s.add(m[3], m[4]), s.sub(m[3], m[4]));
    [
        s.add(s.add(m[0], near_even), far_even),
        s.mul_add(far_odd, s.splat(2.0), near_odd),
        s.mul_add(far_even, s.splat(4.0), if TAPS == 3 { near_even } else { s.add(near_even, m[5]) }),
        s.mul_add(far_odd, s.splat(8.0), s.add(near_odd, m[5])),
    ]
}
