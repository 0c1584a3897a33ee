//! What is written, and what is not written again or over.

use drivernet::video::Recording;
use serde_json::json;

use super::*;

const TWO_TRIPS: [(&str, Range<usize>); 3] =
    [("20260301_081500.y4m", 0..40), ("20260301_081503.y4m", 30..130), ("20260301_170000.y4m", 100..130)];

fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    entries.filter(|path| path.is_file()).collect()
}

#[test]
fn an_event_says_where_to_find_it_and_joins_its_decision() {
    let depot = Depot::with(&TWO_TRIPS);
    let trips = depot.run("--clips").lines();
    let (trip, event) = (&trips[0], &depot.events(&trips[0])[0]);
    let expected = json!({
        "trip": trip["trip"], "kind": "distraction", "start_s": 5.0, "end_s": 10.0, "duration_s": 5.0, "speed_kmh": null,
        "time": "2026-03-01T08:15:05.000", "file": "card/20260301_081503.y4m", "offset_s": 2.0,
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&event[name], value, "{name}"));
    assert_eq!((&trip["events"], &trip["events_per_hour"]), (&json!(1), &json!(276.92)));
    assert!(trip["not_looked_for"].as_array().unwrap().contains(&json!("sleep")));

    let times: Vec<_> = (0..130).map(|tick| Field::Double(f64::from(tick) / 10.0)).collect();
    assert_eq!(depot.column(trip, "time_s"), times);
    assert_eq!(
        ["time", "offset_s", "gaze", "phone"].map(|name| depot.column(trip, name).swap_remove(50)),
        [
            Field::TimestampMillis(1_772_352_905_000),
            Field::Double(2.0),
            Field::Str("away".into()),
            Field::Null
        ]
    );

    let open = |field: &str| Recording::open(depot.file_of(trip, event[field].as_str().unwrap())).unwrap();
    assert!(open("picture").still().is_some());
    // From 2 s before it, across the cut, to 2 s after.
    assert_eq!(open("clip").shots(|_| true).map(Result::unwrap).count(), 90);
    assert_eq!(depot.run("--sensitivity LOW").lines()[0]["sensitivity"], "low");
}

#[test]
fn the_index_ranks_trips_and_keeps_names_as_text() {
    let depot = Depot::with(&[("<b>&/20260301_081500.y4m", 100..130), ("van/20260301_170000.y4m", 0..110)]);
    depot.put("card/<script>.txt", "x");
    let trips = depot.run("").lines();
    let index = depot.read("out/index.html");
    let place = |trip: &Value| {
        index.find(&format!("href=\"{}/report.html\"", trip["trip"].as_str().unwrap())).unwrap()
    };
    assert!(place(&trips[1]) < place(&trips[0]) && index.contains("Not looked for: "));
    assert!(
        index.contains("&lt;b&gt;&amp;") && index.contains("&lt;script&gt;") && !index.contains("<script")
    );

    depot.run_real("card/van -o out/#2 --model model.safetensors").lines();
    assert_eq!(depot.run_real("--gather -o out").lines().len(), 3);
    assert!(depot.read("out/index.html").contains("href=\"%232/2026-03-01_170000-"));
}

#[test]
fn with_no_pictures_none_is_left_of_an_earlier_run_and_a_users_files_stay() {
    let depot = Depot::with(&TWO_TRIPS);
    let trip = &depot.run("--clips").lines()[0];
    let has_picture = |file: &PathBuf| {
        let bytes = std::fs::read(file).unwrap();
        [&b"JFIF"[..], b"/9j/", b"avc1"].iter().any(|mark| bytes.windows(4).any(|own| own == *mark))
    };
    assert_eq!(files_under(depot.path("out")).iter().filter(|file| has_picture(file)).count(), 4);
    std::fs::write(depot.file_of(trip, "events/mine.jpg"), "mine").unwrap();
    depot.run("--clips --no-pictures").lines();
    assert_eq!(files_under(depot.path("out")).into_iter().find(has_picture), None);
    assert!(depot.events(trip)[0]["picture"].is_null() && depot.file_of(trip, "events/mine.jpg").exists());

    depot.put("site/index.html", "mine");
    depot.run_real("card -o site").assert_fails_with(&["index.html", "will not replace"]);
    assert_eq!(depot.read("site/index.html"), "mine");
}

#[test]
fn a_trip_is_done_again_only_if_its_files_its_settings_or_its_results_have_changed() {
    let depot = Depot::with(&TWO_TRIPS);
    let run =
        |options: &str| depot.run_real(&format!("card -o card/out --model model.safetensors {options}"));
    let done = |options: &str| run(options).err.lines().map(|line| line[..6].to_owned()).collect::<String>();
    let first = run("--clips").lines();
    assert_eq!((run("--clips").lines(), done("--clips")), (first.clone(), "2 of 2".into()));
    assert_eq!(done(""), "");
    depot.put("card/20260301_170000.y4m", drive(100..135));
    assert_eq!(done(""), "1 of 2");
    std::fs::remove_file(depot.file_of(&first[0], "report.html")).unwrap();
    assert_eq!([done(""), done("")], ["1 of 2", "2 of 2"]);
}

#[test]
fn after_a_kill_the_finished_trip_is_kept_and_the_results_are_those_of_an_unbroken_run() {
    let depot = Depot::with(&[("20260301_081500.y4m", 0..240), ("20260301_170000.y4m", 0..200)]);
    let whole = depot.run_real("card -o whole --model model.safetensors --no-pictures").lines();
    let name = |trip: usize| whole[trip]["trip"].as_str().unwrap();
    // With one thread the longer trip goes first, so it is finished once the other has a folder.
    let mut child = depot.command("card -o out --model model.safetensors --no-pictures --threads 1");
    let mut child = child.stdout(std::process::Stdio::null()).spawn().unwrap();
    while !depot.path("out").join(name(1)).exists() {
        assert!(child.try_wait().unwrap().is_none_or(|status| status.success()));
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();

    let written =
        || depot.path("out").join(name(0)).join("events.jsonl").metadata().unwrap().modified().unwrap();
    let before = written();
    assert_eq!((shapes(&depot.run("--no-pictures").lines()), written()), (shapes(&whole), before));
    let contents = |folder: &str| {
        let mut files = files_under(depot.path(folder));
        files.retain(|file| !file.ends_with("trip.json"));
        files.sort();
        files.into_iter().map(|file| std::fs::read(file).unwrap()).collect::<Vec<_>>()
    };
    assert!(contents("out") == contents("whole"));
}
