//! A batch's outputs, fetched and divided among its samples.

use candle_core::Tensor;

use crate::Result;
use crate::compute::nn::download;

/// One output for one sample.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub values: Vec<f32>,
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl Map {
    /// Fetches a batch's `outputs`, and gives the maps of each of its first so many `samples`.
    pub(crate) fn of_batch(outputs: &[Tensor], samples: usize) -> Result<Vec<Vec<Self>>> {
        Ok(Self::divided(outputs, &mut download(outputs)?.into_iter(), samples))
    }

    pub(super) fn divided(
        outputs: &[Tensor],
        fetched: &mut impl Iterator<Item = Vec<f32>>,
        samples: usize,
    ) -> Vec<Vec<Self>> {
        let mut maps = vec![Vec::new(); samples];
        for (output, mut values) in outputs.iter().zip(fetched) {
            let [rows, columns, channels] = match *output.dims() {
                [_, rows, columns, channels] => [rows, columns, channels],
                _ => [1, 1, output.dims().iter().skip(1).product()],
            };
            let len = rows * columns * channels;
            values.truncate(samples * len);
            for (sample, own) in maps.iter_mut().enumerate().rev() {
                let values =
                    if sample == 0 { std::mem::take(&mut values) } else { values.split_off(sample * len) };
                own.push(Self { values, rows, columns, channels });
            }
        }
        maps
    }
}
