//! A log of what the car knew, as CSV.

use super::{MAX_SPEED_KMH, Origin, SignalLog, parse_date_time};
use crate::table::{Row, Table};
use crate::takeover::read_rows;
use crate::text::plain;
use crate::{Error, Result, Signals};

const TIME: [&str; 6] = ["time_s", "time", "time_sec", "time_seconds", "timestamp", "date_time"];
const SWITCHES: [&str; 4] = ["hands_on", "indicator", "reverse", "belt"];
/// Each unit as a header spells it, without its punctuation, and its size in km/h.
const UNITS: [(&[&str], f64); 3] =
    [(&["", "kmh", "kph", "kmph", "kmhr"], 1.0), (&["mph", "mih"], 1.609_344), (&["ms", "mps", "msec"], 3.6)];
/// A log that starts later than any recording ends is on another clock.
const LATEST_START_S: f64 = 48.0 * 3600.0;

pub(super) fn read(text: &str) -> Result<SignalLog> {
    let table = &Table::from_text(text, &[&TIME])?;
    let (time, speed) = (table.first_column(&TIME), speed_column(table)?);
    let [hands_on, indicator, reverse, belt] = SWITCHES.map(|name| table.column(name));
    let switches = [hands_on?, indicator?, reverse?, belt?];
    if speed.is_none() && switches == [None; 4] {
        return Err(Error::Invalid(format!("its header names none of speed, {}", SWITCHES.join(", "))));
    }

    let (mut rows, mut origin) = (Vec::<(f64, Signals)>::new(), None);
    read_rows(table, time, |row| {
        let time_s = seconds(row, time, &mut origin, rows.is_empty())?;
        let (last_s, mut signals) = rows.last().copied().unwrap_or((f64::MIN, Signals::default()));
        if time_s < last_s {
            return Err(format!("time_s goes back from {last_s} to {time_s}"));
        }
        if let Some((column, unit)) = speed {
            let speed_kmh = row.number(Some(column), "speed")?.map(|speed| unit * speed);
            if let Some(speed_kmh) = speed_kmh.filter(|speed| speed.abs() > MAX_SPEED_KMH) {
                return Err(format!("the speed is {speed_kmh:.0} km/h, over the limit of {MAX_SPEED_KMH}"));
            }
            signals.speed_kmh = speed_kmh.map(|speed| speed as f32).or(signals.speed_kmh);
        }
        let [hands_on, indicator, reverse, belt] =
            std::array::from_fn(|at| switch(row, switches[at], SWITCHES[at]));
        (signals.hands_on, signals.belt) = (hands_on?.or(signals.hands_on), belt?.or(signals.belt));
        signals.indicator = indicator?.unwrap_or(signals.indicator);
        signals.reverse = reverse?.unwrap_or(signals.reverse);
        rows.push((time_s, signals));
        Ok(())
    })?;
    match rows.first() {
        None => Err(Error::Invalid("it has a header, but no rows".into())),
        Some(&(first_s, _)) if first_s > LATEST_START_S => Err(Error::Invalid(format!(
            "its first time_s is {first_s}, but times must be in seconds from the start of the recording"
        ))),
        Some(_) => Ok(SignalLog { rows, origin, lapses: false }),
    }
}

/// A row's time in seconds. Dates count from the first of them, which becomes the `origin`.
fn seconds(
    row: &Row,
    column: Option<usize>,
    origin: &mut Option<Origin>,
    is_first: bool,
) -> std::result::Result<f64, String> {
    let text = row.text(column).ok_or("time_s is empty")?;
    match (parse_date_time(text), *origin) {
        (Some(own), first) if is_first || first.is_some_and(|first| first.is_utc == own.is_utc) => {
            Ok(own.time.duration_since(origin.get_or_insert(own).time).as_secs_f64())
        }
        (None, None) if !text.contains(':') => Ok(row.number(column, "time_s")?.unwrap_or_default()),
        _ => Err(format!(
            "the time is {text:?}; write every one in seconds, or every one like 2026-03-01 08:15:00"
        )),
    }
}

/// The column whose name starts with `speed`, and its unit in km/h. That is in its name or in a row of units.
fn speed_column(table: &Table) -> Result<Option<(usize, f64)>> {
    let size = |unit: &str| {
        UNITS.iter().find(|(names, _)| names.contains(&unit.trim_start_matches("in"))).map(|&(_, size)| size)
    };
    let named: Vec<_> = (0..table.width())
        .filter_map(|column| Some((column, table.name(column).strip_prefix("speed")?)))
        .collect();
    let known: Vec<_> = named.iter().filter(|(_, unit)| size(unit).is_some()).collect();
    let refuse =
        |unit: &str| Error::Invalid(format!("the speed's unit is {unit:?}, which is not km/h, mph or m/s"));
    let (column, unit) = match (&known[..], named.first()) {
        ([], None) => return Ok(None),
        ([], Some((_, unit))) => return Err(refuse(unit)),
        ([only], _) => **only,
        _ => return Err(Error::Invalid("its header has two columns of speeds".into())),
    };
    let has_no_time =
        |row: &Row| row.text(table.first_column(&TIME)).is_none_or(|time| !time.contains(char::is_numeric));
    let below = table.rows().next().filter(has_no_time).and_then(|row| Some(plain(row.text(Some(column))?)));
    let unit = below
        .as_deref()
        .filter(|cell| unit.is_empty() && cell.starts_with(char::is_alphabetic))
        .unwrap_or(unit);
    Ok(Some((column, size(unit).ok_or_else(|| refuse(unit))?)))
}

fn switch(row: &Row, column: Option<usize>, name: &str) -> std::result::Result<Option<bool>, String> {
    let Some(text) = row.text(column) else { return Ok(None) };
    match (name, plain(text).as_str()) {
        (_, "true" | "yes" | "on" | "y" | "t") | ("indicator", "left" | "right" | "l" | "r") => {
            Ok(Some(true))
        }
        (_, "false" | "no" | "off" | "n" | "f") | ("indicator", "none") => Ok(Some(false)),
        ("belt", "fastened" | "buckled") => Ok(Some(true)),
        ("belt", "unfastened" | "unbuckled") => Ok(Some(false)),
        _ => match row.number(column, name) {
            Ok(number) => Ok(number.map(|number| number != 0.0)),
            Err(_) => Err(format!("{name} is {text:?}; write 1 or 0, true or false, or on or off")),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn dates_count_from_the_first_row() {
        for (first, second, is_utc) in [
            ("2026-03-01 08:15:00", "2026/03/01 08:15:02.5", false),
            ("2026-03-01T08:15:00Z", "2026-03-01T09:15:02.5+01:00", true),
        ] {
            let log = read(&format!("Timestamp,Speed\n{first},10\n{second},20")).unwrap();
            assert_eq!(
                log.origin,
                Some(Origin { time: jiff::civil::datetime(2026, 3, 1, 8, 15, 0, 0), is_utc })
            );
            assert_eq!(log.rows[1].0, 2.5);
        }
    }

    #[test]
    fn a_speed_is_in_the_unit_that_its_header_gives() {
        for (text, expected) in [
            ("time_s,speed\n0,52.5", 52.5),
            ("Trip 7\n\nTime (s);Speed [km/h]\n0;52,5", 52.5),
            ("time,Speed (MPH),speed_limit\n0,50,30", 80.47),
            ("time_s\tspeed_m/s\n0\t10", 36.0),
            ("time,speed\ns,mph\n0,50", 80.47),
        ] {
            let speed = read(text).unwrap().at(Duration::ZERO).speed_kmh.unwrap();
            assert!((speed - expected).abs() < 0.01, "{text}: {speed}");
        }
    }

    #[test]
    fn a_signal_stands_until_it_changes() {
        let log = read("time_s,speed,hands_on,indicator,reverse,belt\n1,30,yes,off,0,fastened\n2,,,Left,,\n3,0,FALSE,,1,0").unwrap();
        let first =
            Signals { speed_kmh: Some(30.0), hands_on: Some(true), belt: Some(true), ..Signals::default() };
        let last = Signals {
            speed_kmh: Some(0.0),
            hands_on: Some(false),
            belt: Some(false),
            indicator: true,
            reverse: true,
            ..first
        };
        let found = [900, 1000, 2900, 99_000].map(|ms| log.at(Duration::from_millis(ms)));
        assert_eq!(found, [Signals::default(), first, Signals { indicator: true, ..first }, last]);
    }

    #[test]
    fn what_could_be_misread_is_named() {
        for (text, cause) in [
            ("time_s,speed_knots\n0,5", "\"knots\""),
            ("time_s,speed\ns,ft/s\n0,5", "\"fts\""),
            ("time_s,speed_kmh,speed_mph\n0,5,3", "two columns"),
            ("time_s,velocity\n0,5", "names none of"),
            ("time_s,belt\n0,1\n1,open", "line 3: belt is \"open\""),
            ("time,speed\n01/03/2026 08:15:00,5", "like 2026-03-01 08:15:00"),
            ("time,speed\n2026-03-01 08:15:00,5\n7,5", "line 3: the time is \"7\""),
            ("time_s,speed\n0,NaN", "line 2: speed is \"NaN\""),
            ("time_s,speed\n2,5\n1,5", "goes back"),
            ("time_s,speed\n1798879255,5", "from the start of the recording"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
