use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::kernels::testing::{flat, noise, on_gpu};
use crate::kernels::{add, profile};

fn doubling<'a>(network: &'a u8, seeds: std::ops::Range<u64>, seen: impl Fn(usize) + Sync + 'a) -> Pass<'a> {
    let forward = move |_: &u8, x: &[Tensor]| {
        seen(x[0].dim(0)?);
        Ok(vec![add(&x[0], &x[0])?])
    };
    Pass::new(
        network,
        forward,
        seeds.map(|seed| Box::new(move || Ok(vec![noise((1, 5), seed)])) as Sample).collect(),
    )
}

fn assert_doubled(maps: Vec<Vec<Map>>, seeds: std::ops::Range<u64>) {
    let expected = seeds.map(|seed| flat(&(noise((1, 5), seed) * 2.0).unwrap()));
    assert_eq!(Vec::from_iter(maps.into_iter().flatten().map(|map| map.values)), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs a GPU or a C++ compiler"]
fn more_samples_than_a_batch_holds_are_replayed_in_order_and_allocate_only_once() {
    on_gpu(|device| {
        let (batcher, network) = (Batcher::lasting(device), 0);
        let run = || assert_doubled(batcher.run(&[doubling(&network, 0..35, drop)]).unwrap(), 0..35);
        run();
        let costs = profile(run).1.costs;
        assert_eq!(
            [Cost::Allocations, Cost::Replays, Cost::EagerPasses].map(|cost| costs[cost as usize]),
            [0, 2, 0]
        );
    });
}

#[test]
#[ignore = "needs a GPU or a C++ compiler"]
fn streams_that_ask_while_the_device_is_busy_share_the_next_batch() {
    let (batcher, network, sizes) = (&on_gpu(Batcher::for_one_call), &0, &Mutex::new(Vec::new()));
    let launched = &AtomicUsize::new(0);
    // A batch lasts until every other stream has asked.
    let seen = |size| {
        let so_far = launched.fetch_add(size, Ordering::SeqCst) + size;
        while so_far + lock(&batcher.queue).waiting.values().flatten().count() < 16 {
            std::thread::yield_now();
        }
        lock(sizes).push(size);
    };
    std::thread::scope(|scope| {
        for seeds in (0..8).map(|stream| 2 * stream..2 * stream + 2) {
            scope.spawn(move || {
                on_gpu(|_| {
                    assert_doubled(batcher.run(&[doubling(network, seeds.clone(), seen)]).unwrap(), seeds)
                })
            });
        }
    });
    assert!(lock(sizes).len() <= 2, "{sizes:?}");
}
