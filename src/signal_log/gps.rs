//! Speeds from a GPS receiver's fixes, as GPX or NMEA.

use jiff::civil::{Date, DateTime};
use nmea0183::{ParseResult, Parser};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{MAX_SPEED_KMH, Origin, SignalLog, parse_date_time};
use crate::{Error, Result, Signals};

const EARTH_RADIUS_M: f64 = 6_371_000.0;
const KMH_PER_MS: f64 = 3.6;

/// When it was taken, in UTC, and the speed from then on in km/h.
type Fix = (DateTime, f64);

#[derive(Clone, Copy, Default)]
struct Point {
    time: Option<DateTime>,
    /// Latitude and longitude, in radians.
    place: Option<[f64; 2]>,
    speed_kmh: Option<f64>,
}

impl Point {
    fn at(tag: &BytesStart) -> Self {
        let angle = |name: &str| {
            let attribute = tag.try_get_attribute(name).ok()??;
            Some(str::from_utf8(&attribute.value).ok()?.trim().parse::<f64>().ok()?.to_radians())
        };
        Self { place: angle("lat").zip(angle("lon")).map(Into::into), ..Self::default() }
    }

    /// With its own speed, or else the mean speed to the next point.
    fn fix(self, next: Self) -> Option<Fix> {
        let between = || {
            let ([north, east], [next_north, next_east]) = (self.place?, next.place?);
            let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
            let chord =
                haversine(next_north - north) + north.cos() * next_north.cos() * haversine(next_east - east);
            let seconds = next.time?.duration_since(self.time?).as_secs_f64();
            let is_joined = seconds > 0.0 && seconds <= super::FIX_STANDS_S;
            is_joined.then(|| KMH_PER_MS * 2.0 * EARTH_RADIUS_M * chord.sqrt().asin() / seconds)
        };
        Some((self.time?, self.speed_kmh.or_else(between)?))
    }
}

pub(super) fn read_gpx(text: &str) -> Result<SignalLog> {
    let (mut reader, mut fixes) = (Reader::from_str(text), Vec::new());
    let (mut point, mut before) = (None::<Point>, Point::default());
    let fault = |reader: &Reader<&[u8]>, cause: String| {
        let read = text.bytes().take(reader.buffer_position() as usize);
        Error::Invalid(format!("line {}: {cause}", 1 + read.filter(|&byte| byte == b'\n').count()))
    };
    loop {
        match reader.read_event().map_err(|error| fault(&reader, error.to_string()))? {
            Event::Start(tag) => match (tag.local_name().as_ref(), &mut point) {
                (b"trkpt", _) => point = Some(Point::at(&tag)),
                (name @ (b"time" | b"speed"), Some(point)) => {
                    let value =
                        reader.read_text(tag.name()).map_err(|error| fault(&reader, error.to_string()))?;
                    let value = value.trim();
                    let refuse = |what: &str| fault(&reader, format!("{value:?} is not {what}"));
                    match name {
                        _ if value.is_empty() => {}
                        b"time" => {
                            point.time = Some(parse_date_time(value).ok_or_else(|| refuse("a time"))?.time)
                        }
                        _ => {
                            point.speed_kmh =
                                Some(KMH_PER_MS * value.parse::<f64>().map_err(|_| refuse("a speed"))?)
                        }
                    }
                }
                _ => {}
            },
            Event::End(tag) if matches!(tag.local_name().as_ref(), b"trkpt" | b"trkseg") => {
                let next = point.take().unwrap_or_default();
                fixes.extend(std::mem::replace(&mut before, next).fix(next));
            }
            Event::Eof => break,
            _ => {}
        }
    }
    fixes.extend(before.fix(Point::default()));
    log_of(fixes, "it is GPX, but has no track whose points have times")
}

/// Lines that are cut short or garbled are usual in such a log, and fail their checksums.
pub(super) fn read_nmea(text: &str) -> Result<SignalLog> {
    let fix = |line: &str| {
        // Some dashcams put a time of their own before each sentence.
        let sentence = format!("{}\r\n", line[line.find('$')?..].trim_end());
        let Ok(ParseResult::RMC(Some(fix))) = Parser::new().parse_from_bytes(sentence.as_bytes()).next()?
        else {
            return None;
        };
        fix.mode.is_valid().then_some(())?;
        let (date, time) = (fix.datetime.date, fix.datetime.time);
        let seconds =
            3600.0 * f64::from(time.hours) + 60.0 * f64::from(time.minutes) + f64::from(time.seconds);
        let midnight = DateTime::from(Date::new(date.year as i16, date.month as i8, date.day as i8).ok()?);
        let since = jiff::SignedDuration::from_millis((1000.0 * seconds).round() as i64);
        Some((midnight.checked_add(since).ok()?, f64::from(fix.speed.as_kph())))
    };
    let fixes = text.split(['\n', '\r']).filter_map(fix).collect();
    log_of(fixes, "it is NMEA, but has no RMC sentence with a fix and a right checksum")
}

fn log_of(mut fixes: Vec<Fix>, if_empty: &str) -> Result<SignalLog> {
    // A position that jumps gives a speed that no car has.
    fixes.retain(|(_, speed_kmh)| (0.0..=MAX_SPEED_KMH).contains(speed_kmh));
    fixes.sort_by_key(|&(time, _)| time);
    let &(first, _) = fixes.first().ok_or_else(|| Error::Invalid(if_empty.into()))?;
    let row = |&(time, speed_kmh): &Fix| {
        (
            time.duration_since(first).as_secs_f64(),
            Signals { speed_kmh: Some(speed_kmh as f32), ..Signals::default() },
        )
    };
    let origin = Some(Origin { time: first, is_utc: true });
    Ok(SignalLog { rows: fixes.iter().map(row).collect(), origin, lapses: true })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const GPX: &str = r#"<?xml version="1.0"?>
<gpx version="1.1"><metadata><time>2020-01-01T00:00:00Z</time></metadata><trk><trkseg>
<trkpt lat="60.0000" lon="10.0000"><time>2026-03-01T09:15:00+01:00</time></trkpt>
<trkpt lat="60.0000" lon="10.0018"><time>2026-03-01T08:15:05Z</time>
  <extensions><g:TrackPointExtension><g:speed> 10 </g:speed></g:TrackPointExtension></extensions></trkpt>
</trkseg></trk></gpx>"#;
    const NMEA: &str = "$GPRMC,235958.00,V,,,,,,,280226,,,N*7F\r\n\
        [1772323199000]$GPRMC,235959.00,A,4807.038,N,01131.000,E,10.0,84.4,280226,,,A*58\n\
        $GPRMC,000000.00,A,4807.038,N,01131.000,E,99.0,84.4,010326,,,A*00\n\
        $GNRMC,000001.00,A,4807.038,N,01131.000,E,20.0,84.4,010326,,,A*4F\n$GPRMC,0000";

    fn speeds<const N: usize>(text: &str, seconds: [u64; N]) -> (String, [Option<f32>; N]) {
        let log = SignalLog::from_text(text).unwrap();
        let speed = |seconds| log.at(Duration::from_secs(seconds)).speed_kmh.map(f32::round);
        (log.origin.unwrap().time.to_string(), seconds.map(speed))
    }

    #[test]
    fn a_track_gives_its_own_speeds_or_those_between_its_points_and_none_long_after_its_end() {
        let expected = [Some(72.0), Some(72.0), Some(36.0), None];
        assert_eq!(speeds(GPX, [0, 4, 5, 60]), ("2026-03-01T08:15:00".into(), expected));
    }

    #[test]
    fn sentences_with_no_fix_or_a_wrong_checksum_are_passed_over() {
        let expected = [Some(19.0), Some(19.0), Some(37.0)];
        assert_eq!(speeds(NMEA, [0, 1, 2]), ("2026-02-28T23:59:59".into(), expected));
    }

    #[test]
    fn a_log_with_no_speeds_says_why() {
        for (text, cause) in [
            (GPX.replace("time>", "name>"), "no track whose points have times"),
            (GPX.replace("08:15:05Z", "noon"), "line 4: \"2026-03-01Tnoon\" is not a time"),
            (NMEA.replace(",A,", ",V,"), "no RMC sentence with a fix"),
        ] {
            let message = SignalLog::from_text(&text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_garbled_log_is_refused_or_gives_speeds_that_a_car_could_have(
            text in prop::sample::select(&[GPX, NMEA][..]),
            place: prop::sample::Index,
            garbage in "[-0-9.,<>/*$eé]{0,6}",
        ) {
            let (before, after) = text.split_at(place.index(text.len()));
            let rows = SignalLog::from_text(&[before, &garbage, &after[1..]].concat()).unwrap_or_default().rows;
            prop_assert!(rows.is_sorted_by(|a, b| a.0 <= b.0));
            prop_assert!(rows.iter().all(|(_, row)| row.speed_kmh.is_some_and(|kmh| (0.0..=1000.0).contains(&kmh))));
        }
    }
}
