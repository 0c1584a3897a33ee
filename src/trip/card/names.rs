//! What a file's name says: when it began, which series it belongs to, and where it comes in that.

use jiff::civil::DateTime;

/// A run of digits, or of anything else in lower case. Runs of digits are ordered by their value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Word {
    Number(u128),
    Text(String),
}

fn runs(name: &str) -> impl Iterator<Item = &str> {
    let chunks = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    chunks.filter_map(|run| str::from_utf8(run).ok())
}

fn is_number(run: &str) -> bool {
    run.starts_with(|letter: char| letter.is_ascii_digit())
}

/// These put `part2` before `part10`.
pub(super) fn words(name: &str) -> Vec<Word> {
    let word = |run: &str| {
        run.parse().ok().filter(|_| is_number(run)).map_or(Word::Text(run.to_lowercase()), Word::Number)
    };
    runs(name).map(word).collect()
}

/// The name without its time and its counters. Short numbers stay, as they may tell one channel from another.
pub(super) fn pattern(name: &str) -> String {
    let runs: Vec<_> = runs(name).collect();
    let time = find_time(&runs).map_or(0..0, |(_, place)| place);
    let kept = runs.iter().enumerate().map(|(index, &run)| {
        if is_number(run) && (run.len() > 2 || time.contains(&index)) { "#" } else { run }
    });
    kept.collect::<String>().to_lowercase()
}

/// The first date and time in a name, with the year first and any punctuation between its parts.
pub(super) fn time_in(name: &str) -> Option<DateTime> {
    find_time(&runs(name).collect::<Vec<_>>()).map(|(time, _)| time)
}

/// With the runs that spell it.
fn find_time(runs: &[&str]) -> Option<(DateTime, std::ops::Range<usize>)> {
    // The digits of the year, and of the whole.
    const FORMS: [(usize, usize); 4] = [(4, 14), (4, 17), (4, 12), (2, 12)];
    let spelt = |(year, length): (usize, usize), first: usize| {
        let (mut digits, mut end) = (String::new(), first);
        while digits.len() < length {
            // Only punctuation, a `T`, or a word such as ` at ` lies between the parts.
            let run = runs.get(end).filter(|run| is_number(run) || (end > first && run.len() <= 4))?;
            digits.extend(is_number(run).then_some(*run));
            end += 1;
        }
        let starts_with_year =
            if year == 4 { [4, 8, 12, 14, 17] } else { [2, 6, 12, 12, 12] }.contains(&runs[first].len());
        (digits.len() == length && starts_with_year).then_some(())?;
        let digits = format!("{}{digits}00", &"20"[..4 - year]);
        let part = |at: usize| digits[at..at + 2].parse::<i8>().ok();
        let after = runs.get(end).map(|run| run.trim_start_matches([' ', '_', '\u{202f}']).to_lowercase());
        let hour =
            match after.as_deref().and_then(|text| text.split(|letter: char| !letter.is_alphabetic()).next())
            {
                Some("am") => part(8)? % 12,
                Some("pm") => part(8)? % 12 + 12,
                _ => part(8)?,
            };
        let year = digits[..4].parse().ok().filter(|year| (1970..2100).contains(year))?;
        Some((DateTime::new(year, part(4)?, part(6)?, hour, part(10)?, part(12)?, 0).ok()?, first..end))
    };
    FORMS.into_iter().find_map(|form| (0..runs.len()).find_map(|first| spelt(form, first)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn times_are_read_as_dashcams_and_phones_write_them() {
        for name in [
            "2026_0301_201500_001F.MP4",
            "20260301_201500_NI.mp4",
            "20260301_2015_I.ts",
            "NO20260301-201500-000123F.MP4",
            "260301_201500_001_FH.MP4",
            "FILE260301-201500F.MOV",
            "REC_2026_03_01_20_15_00_R.mp4",
            "CHANNEL_05_20260301201500_20260301201600.mp4",
            "PXL_20260301_201500123.mp4",
            "van 7 2026-03-01T20.15.00.mkv",
            "Video 2026-03-01 at 08.15.00 PM.mov",
            "2026-03-01/201500.mp4",
        ] {
            assert_eq!(time_in(name), Some(jiff::civil::datetime(2026, 3, 1, 20, 15, 0, 0)), "{name}");
        }
        for name in ["FILE0001.MP4", "01-03-2026 20.15.00.mp4", "20261301_201500.mp4", "20260301_0001234.mp4"]
        {
            assert_eq!(time_in(name), None, "{name}");
        }
    }

    #[test]
    fn a_series_keeps_its_pattern_and_its_order_and_a_channel_is_another_series() {
        assert_eq!(pattern("2026-03-01_08-15-00_0099_ch1.MP4"), pattern("2026-03-02_09-16-01_0100_CH1.mp4"));
        assert_ne!(pattern("20260301_081500_1.mp4"), pattern("20260301_081500_2.mp4"));
        assert!(words("Part2.mp4") < words("part10.mp4"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_time_is_found_whatever_is_round_it(
            seconds in 0..3_000_000_000i64,
            before in "([a-zé ]{0,5}[0-9]{0,1}[_é])?",
            form in prop::sample::select(&["%Y%m%d%H%M%S", "%Y_%m%d_%H%M%S", "%Y-%m-%d %H.%M.%S"][..]),
            after in "(_[0-9]{0,40})?[FIRé]?",
        ) {
            let time = DateTime::from(jiff::civil::date(2000, 1, 1)) + jiff::SignedDuration::from_secs(seconds);
            prop_assert_eq!(time_in(&format!("{before}{}{after}.mp4", time.strftime(form))), Some(time));
        }
    }
}
