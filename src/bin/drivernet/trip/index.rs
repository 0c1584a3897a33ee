//! One page that ranks the trips, and links to their reports. It has no script.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use drivernet::trip::card::LeftOut;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_xml::escape::escape;

use super::folder::{Highlight, REPORT, Record};
use super::summary::{Summary, length, not_looked_for, percent, ranked};
use crate::output::{list, thousands};
use crate::report::STYLE;

const OWN_STYLE: &str = include_str!("index.css");
/// With the driver or their eyes in view for less of a trip than this, its lack of events says little.
const WELL_SEEN: f64 = 0.8;
/// Of the files that are left out for one reason, this many are named. `left-out.jsonl` has them all.
const MAX_NAMED: usize = 200;
const IN_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A relative link to a file.
fn link(path: &Path) -> String {
    let parts = path.iter().map(|part| utf8_percent_encode(&part.to_string_lossy(), IN_LINK).to_string());
    parts.collect::<Vec<_>>().join("/")
}

fn words(name: &str) -> String {
    escape(name.replace('_', " ")).into_owned()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

pub fn page(trips: &[Record], left_out: &[LeftOut], root: &Path) -> String {
    let common = common_folder(trips);
    let rows: String = ranked(trips).into_iter().map(|trip| row(trip, root, &common)).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Trips</title>
<style>
{STYLE}{OWN_STYLE}</style>
<h1>Trips</h1>
<section class="card" id="summary">{}</section>
<section class="card">
<table id="trips">
<thead><tr><th>Trip<th>Length<th>Events an hour<th>Events<th>In view<th>Gravest</thead>
<tbody>
{rows}</tbody>
</table>
</section>
{}</html>
"#,
        overview(trips, left_out),
        left_out_section(left_out)
    )
}

/// What the folders of all the footage begin with, short of the last part of any.
fn common_folder(trips: &[Record]) -> PathBuf {
    let mut parents =
        trips.iter().map(|trip| Path::new(&trip.summary.source).parent().unwrap_or(Path::new("")));
    let first = parents.next().unwrap_or(Path::new("")).to_owned();
    parents.fold(first, |common, own| {
        common.iter().zip(own).take_while(|(a, b)| a == b).map(|(a, _)| a).collect()
    })
}

fn overview(trips: &[Record], left_out: &[LeftOut]) -> String {
    let sum = |of: fn(&Summary) -> f64| trips.iter().fold(0.0, |sum, trip| sum + of(&trip.summary));
    let (total_s, events) = (sum(|trip| trip.duration_s), sum(|trip| trip.events as f64));
    let tiles = [
        (thousands(trips.len()), if trips.len() == 1 { "trip" } else { "trips" }),
        (length(total_s), "recorded"),
        (thousands(events as usize), if events == 1.0 { "event" } else { "events" }),
        (
            percent(sum(|trip| trip.driver_seen * trip.duration_s) / total_s.max(0.1)),
            "with the driver in view",
        ),
    ];
    let tiles: String = tiles
        .iter()
        .map(|(figure, label)| format!("<div class=\"tile\"><b>{figure}</b> {label}</div>"))
        .collect();

    let mut kinds = BTreeMap::new();
    trips
        .iter()
        .flat_map(|trip| &trip.summary.kinds)
        .for_each(|(kind, count)| *kinds.entry(kind.clone()).or_default() += count);
    let (missing, faults) = (not_looked_for(trips), left_out.iter().filter(|file| file.is_fault).count());
    let caveats = [
        (!missing.is_empty()).then(|| {
            format!(
                "<b>Not looked for: {}.</b> That none is listed does not mean that none happened.",
                words(&list(missing))
            )
        }),
        (faults > 0)
            .then(|| format!("<a href=\"#left-out\">{} could not be used.</a>", counted(faults, "file"))),
        Some("Events are found by a model, which can be wrong. Look at each before you act on it.".into()),
    ];
    let caveats: String =
        caveats.iter().flatten().map(|text| format!("<p class=\"faint\">{text}</p>")).collect();
    format!("<div class=\"tiles\">{tiles}</div><p>{}</p>{caveats}", chips(&kinds))
}

fn chips(kinds: &BTreeMap<String, usize>) -> String {
    let tone = |kind: &str| match kind {
        "sleep" | "microsleep" | "drowsiness" => (0, "severe"),
        "phone" | "distraction" => (1, "bad"),
        "camera_blocked" => (3, "hatched"),
        _ => (2, "notice"),
    };
    let mut kinds: Vec<_> = kinds.iter().collect();
    kinds.sort_by_key(|(kind, _)| tone(kind));
    let chip = |(kind, count): (&String, &usize)| {
        format!(
            "<span class=\"chip\"><i class=\"{}\"></i>{} {}</span> ",
            tone(kind).1,
            thousands(*count),
            words(kind)
        )
    };
    kinds.into_iter().map(chip).collect()
}

fn row(Record { summary, highlights, .. }: &Record, root: &Path, common: &Path) -> String {
    let Summary { trip, folder, source, start, events_per_hour, driver_seen, eyes_seen, .. } = summary;
    let (folder, source) = (Path::new(folder), Path::new(source));
    let folder = folder.strip_prefix(root).unwrap_or(folder);
    let (report, source) =
        (link(&folder.join(REPORT)), source.strip_prefix(common).unwrap_or(source).to_string_lossy());
    let title = start
        .as_ref()
        .and_then(|start| start.get(..19))
        .map_or(trip.clone(), |start| start.replace('T', " "));
    let warnings = [
        (*driver_seen < WELL_SEEN).then_some("The driver was often out of view."),
        (*driver_seen >= WELL_SEEN && *eyes_seen < WELL_SEEN).then_some("The eyes were often hidden."),
        (!summary.faults.is_empty()).then_some("Some of its video is damaged."),
    ];
    let warnings: String = warnings.iter().flatten().map(|text| format!("<strong>{text}</strong>")).collect();
    let meter = |label: &str, share: f64| {
        let bar =
            format!("<span class=\"meter hatched\"><i style=\"width:{:.0}%\"></i></span>", 100.0 * share);
        format!("<div class=\"seen\">{label} {bar} {}</div>", percent(share))
    };
    let picture = |Highlight { kind, raised_s, picture }: &Highlight| {
        let (file, kind) = (link(&folder.join(picture)), words(kind));
        format!("<a href=\"{report}#t={raised_s}\"><img loading=\"lazy\" src=\"{file}\" alt=\"\">{kind}</a>")
    };
    format!(
        "<tr><td><a href=\"{report}\">{}</a><div class=\"faint\">{}</div>\
         <td>{}<div class=\"faint\">{}</div>\
         <td class=\"rate\">{events_per_hour:.1}<td>{}{warnings}<td>{}{}<td><div class=\"pictures\">{}</div>\n",
        escape(title),
        escape(source),
        length(summary.duration_s),
        counted(summary.files, "file"),
        if summary.events == 0 { "None found".into() } else { chips(&summary.kinds) },
        meter("Driver", *driver_seen),
        meter("Eyes", *eyes_seen),
        highlights.iter().map(picture).collect::<String>(),
    )
}

/// By their reasons, with the faults first and unfolded.
fn left_out_section(left_out: &[LeftOut]) -> String {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    left_out
        .iter()
        .for_each(|own| by_reason.entry((!own.is_fault, &own.reason)).or_default().push(&own.file));
    let group = |((is_harmless, reason), files): ((bool, &String), Vec<&String>)| {
        let more =
            files.len().checked_sub(MAX_NAMED + 1).map(|more| format!("and {} more", thousands(more + 1)));
        let names = files.iter().take(MAX_NAMED).map(|&file| file.clone()).chain(more);
        format!(
            "<details{}><summary><b>{}</b>: {}</summary><ul>{}</ul></details>\n",
            if is_harmless { "" } else { " open" },
            counted(files.len(), "file"),
            escape(reason),
            names.map(|name| format!("<li>{}", escape(name))).collect::<String>()
        )
    };
    let groups: String = by_reason.into_iter().map(group).collect();
    if groups.is_empty() {
        groups
    } else {
        format!("<section class=\"card\" id=\"left-out\">\n<h2>Left out</h2>\n{groups}</section>\n")
    }
}
