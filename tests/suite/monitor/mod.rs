//! Frames and time through a `Monitor`.

mod embedding;
mod faults;

use std::time::Duration;

use drivernet::model::{Bundle, Role};
use drivernet::{
    Decision, Device, Error, Fault, Frame, Model, Monitor, PixelFormat, Reason, Rig, State, View,
};

use crate::fake::{self, AHEAD, SIZE, TURNED};

fn model() -> Model {
    Model::new(fake::bundle(), &Device::Cpu).unwrap()
}

fn push(monitor: &mut Monitor, view: View, pixels: &[u8], seconds: f64) -> Vec<Decision> {
    monitor
        .push(view, &Frame::new(pixels, PixelFormat::Rgb, SIZE, Duration::from_secs_f64(seconds)).unwrap())
        .unwrap()
}

/// Every decision for a front camera whose frames come at these times, with these pixels.
fn watch(times: impl IntoIterator<Item = f64>, pixels: impl Fn(usize, f64) -> Vec<u8>) -> Vec<Decision> {
    let mut monitor = Monitor::new(model(), Rig::front_only()).unwrap();
    let pushed: Vec<_> = times
        .into_iter()
        .enumerate()
        .flat_map(|(index, time)| push(&mut monitor, View::Front, &pixels(index, time), time))
        .collect();
    [pushed, monitor.finish().unwrap()].concat()
}

fn at_rate(rate: f64, from: f64, to: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |frame| from + f64::from(frame) / rate).take_while(move |&time| time < to)
}

fn assert_every_tick_from(start_ms: u128, decisions: &[Decision]) {
    assert!(
        decisions.iter().zip(0..).all(|(decision, tick)| decision.time.as_millis() == start_ms + 100 * tick)
    );
}

#[test]
fn decisions_follow_the_timestamps_at_any_rate() {
    let slowing = || at_rate(30.0, 0.0, 3.0).chain(at_rate(15.0, 3.0, 6.0));
    let erratic =
        slowing().enumerate().filter(|(index, _)| index % 7 != 3).map(|(index, time)| match index % 20 {
            9 => (time - 0.25).max(0.0),
            _ => time,
        });
    for times in
        [slowing().collect::<Vec<_>>(), erratic.collect(), at_rate(5.0, 0.0, 6.0).chain([5.9]).collect()]
    {
        let decisions =
            watch(times, |index, time| fake::pixels(if time < 3.5 { AHEAD } else { TURNED }, index));
        assert_eq!(decisions.len(), 60);
        assert_every_tick_from(0, &decisions);
        for (ticks, state) in [(0..15, State::Unknown), (15..35, State::Ready), (47..60, State::NotReady)] {
            assert!(
                decisions[ticks.clone()].iter().all(|decision| decision.state == state),
                "{ticks:?}: {decisions:#?}"
            );
        }
    }
}

#[test]
fn any_clock_will_do() {
    let decisions = watch(at_rate(10.0, 1.8e9, 1.8e9 + 1.95), |index, _| fake::pixels(AHEAD, index));
    assert_every_tick_from(1_800_000_000_000, &decisions);
    assert_eq!(decisions[19].state, State::Ready);
}

#[test]
fn cameras_at_slightly_different_rates_are_still_paired_after_twenty_minutes() {
    let mut frames: Vec<_> = [(View::Front, 30.0), (View::Side, 29.83)]
        .into_iter()
        .flat_map(|(view, rate)| at_rate(rate, 0.0, 1202.0).map(move |time| (view, time)))
        .collect();
    frames.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (mut monitor, black) =
        (Monitor::new(model(), Rig::new([View::Front, View::Side])).unwrap(), vec![0; 3 * SIZE.0 * SIZE.1]);
    let lit =
        |time: f64| if time < 1200.0 { black.clone() } else { fake::pixels(AHEAD, (time * 30.0) as usize) };
    let decisions: Vec<_> =
        frames.into_iter().flat_map(|(view, time)| push(&mut monitor, view, &lit(time), time)).collect();
    assert_every_tick_from(0, &decisions);
    for view in [View::Front, View::Side] {
        let first_seen = decisions.iter().position(|decision| decision.observations[view].is_some()).unwrap();
        assert!((12_000..=12_001).contains(&first_seen), "{view}: {first_seen}");
    }
}

#[test]
fn a_camera_that_goes_black_or_freezes_ends_ready_within_half_a_second() {
    for (fault, faulty) in
        [(Fault::Dark, vec![3; 3 * SIZE.0 * SIZE.1]), (Fault::Frozen, fake::pixels(AHEAD, 19))]
    {
        let decisions = watch(at_rate(10.0, 0.0, 4.0), |index, _| {
            if index < 20 { fake::pixels(AHEAD, index) } else { faulty.clone() }
        });
        assert_eq!(decisions[19].state, State::Ready);
        assert!(decisions[24..].iter().all(|decision| decision.state == State::Unknown
            && decision.reasons == [Reason::Camera(View::Front, fault)]));
    }
}

#[test]
fn decisions_keep_coming_when_frames_stop() {
    let mut monitor = Monitor::new(model(), Rig::front_only()).unwrap();
    let before: Vec<_> = (0..20)
        .flat_map(|tick| push(&mut monitor, View::Front, &fake::pixels(AHEAD, tick), tick as f64 / 10.0))
        .collect();
    assert_eq!((before[19].state, before[19].valid_until), (State::Ready, Duration::from_millis(2200)));
    let after = monitor.advance(Duration::from_secs(3)).unwrap();
    assert_every_tick_from(2000, &after);
    assert!(
        after.len() > 4
            && after[4..]
                .iter()
                .all(|decision| decision.reasons == [Reason::Camera(View::Front, Fault::Stalled)])
    );
    assert!(matches!(monitor.advance(Duration::MAX), Err(Error::TimeJump { .. })));
}

#[test]
fn monitors_on_many_threads_share_one_model() {
    let model = model();
    let threads = [AHEAD, TURNED].map(|red| {
        let mut monitor = Monitor::new(model.clone(), Rig::front_only()).unwrap();
        std::thread::spawn(move || {
            (0..20)
                .flat_map(|tick| {
                    push(&mut monitor, View::Front, &fake::pixels(red, tick), tick as f64 / 10.0)
                })
                .last()
                .unwrap()
                .state
        })
    });
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [State::Ready, State::NotReady]);
}

#[test]
fn a_monitors_own_threads_change_no_decision() {
    let decide = |threads| {
        let mut monitor =
            Monitor::new(model(), Rig::new([View::Front, View::Side])).unwrap().with_threads(threads)?;
        let frames = (0..18).flat_map(|tick| [View::Front, View::Side].map(|view| (view, tick)));
        let decisions = frames.flat_map(|(view, tick)| {
            push(&mut monitor, view, &fake::pixels(AHEAD, tick), tick as f64 / 10.0)
        });
        Ok(decisions.collect::<Vec<_>>())
    };
    let alone = decide(1).unwrap();
    assert!(alone[17].readiness.is_some() && alone == decide(3).unwrap());
    assert!(matches!(decide(usize::MAX), Err(Error::TooLarge { .. })));
}

#[test]
fn what_a_monitor_cannot_do_is_refused_at_the_start() {
    let refusal = |bundle: Bundle, rig| {
        Monitor::new(Model::new(bundle, &Device::Cpu).unwrap(), rig).unwrap_err().to_string()
    };
    assert!(refusal(fake::feature_block(), Rig::front_only()).contains("no detectors"));
    assert!(refusal(fake::bundle(), Rig::default()).contains("at least one camera"));
    let mut with_encoder = fake::bundle();
    with_encoder.set(Role::Encoder, fake::encoder(0)).unwrap();
    assert!(refusal(with_encoder, Rig::front_only()).contains("trained on its encoder"));

    let pixels = fake::pixels(AHEAD, 0);
    let frame = Frame::new(&pixels, PixelFormat::Rgb, SIZE, Duration::ZERO).unwrap();
    assert!(matches!(
        Monitor::new(model(), Rig::front_only()).unwrap().push(View::Side, &frame),
        Err(Error::NoSuchCamera(View::Side))
    ));
}
