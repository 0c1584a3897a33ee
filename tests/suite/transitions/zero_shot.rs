//! The vision-language baseline, against a mock server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::Engine;
use serde_json::{Value, json};

use super::{Cue, write_cabin_videos, write_routes};
use crate::support::{Ran, program, ran};

/// A request's head in lower case, and its body.
type Request = (String, Value);

/// Serves on a port of its own until the tests end.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `answer` is given each request's number and body, and returns a status with any headers, and a body.
    fn start(answer: impl Fn(usize, &Value) -> (String, Value) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut reader = BufReader::new(stream.unwrap());
                let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                let head = Vec::from_iter(lines).join("\n").to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
                reader.read_exact(&mut body).unwrap();
                let (body, mut requests) =
                    (serde_json::from_slice(&body).unwrap_or_default(), requests.lock().unwrap());
                let (status, reply) = answer(requests.len(), &body);
                requests.push((head, body));
                write!(reader.get_mut(), "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{reply}").unwrap();
            }
        });
        mock
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    fn ask(&self, routes: &Path, options: &[&str], variables: &[(&str, &str)]) -> Ran {
        let mut command =
            program(&[&"transitions", &"zero-shot", &routes, &"--cache", &routes, &"--server", &self.url]);
        command.args(["--server-model", "mock", "--count", "20", "--format", "jsonl"]).args(options);
        ran(command.env_remove("DRIVERNET_API_KEY").envs(variables.iter().copied()))
    }
}

fn says(text: &str) -> (String, Value) {
    ("200 OK".into(), json!({ "choices": [{ "message": { "content": text } }] }))
}

fn parts(request: &Value) -> impl Iterator<Item = &Value> {
    request["messages"][0]["content"].as_array().unwrap().iter()
}

fn text(request: &Value) -> String {
    parts(request).filter_map(|part| part["text"].as_str()).collect()
}

/// Whether each of a request's pictures is red.
fn reds(request: &Value) -> Vec<bool> {
    let is_red = |url: &str| {
        let jpeg =
            base64::prelude::BASE64_STANDARD.decode(url.strip_prefix("data:image/jpeg;base64,").unwrap());
        image::load_from_memory(&jpeg.unwrap()).unwrap().to_rgb8().get_pixel(4, 20)[0] > 128
    };
    parts(request).filter_map(|part| part["image_url"]["url"].as_str()).map(is_red).collect()
}

fn routes() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_routes(folder.path(), 2, Cue::Withheld);
    write_cabin_videos(folder.path());
    folder
}

#[test]
fn a_model_that_sees_the_cue_is_right_and_a_stopped_run_carries_on() {
    let folder = routes();
    let mock = Mock::start(|number, request| match number {
        2 | 3 => ("429 Too Many Requests\r\nRetry-After: 0".into(), json!({})),
        9..=11 => {
            ("503 Service Unavailable\r\nRetry-After: 0".into(), json!({ "error": { "message": "no slot" } }))
        }
        12 => says("I cannot tell."),
        _ => says(if reds(request) == [false, false, true] { "0.9" } else { "About 10%." }),
    });
    let ask = || mock.ask(folder.path(), &["--videos", "cabin", "--retries", "2"], &[]);
    let stopped = ask();
    assert!(
        stopped.code == Some(1) && stopped.err.contains("503") && stopped.err.contains("no slot"),
        "{stopped:?}"
    );
    assert_eq!(mock.requests().len(), 12);

    let figures = ask().lines();
    let names = ["sample_auprc", "unparsed_share", "samples"];
    assert_eq!(names.map(|name| figures[0][name].as_f64().unwrap()), [1.0, 0.05, 20.0], "{figures:?}");
    assert_eq!((ask().lines(), mock.requests().len()), (figures, 25));
    let (head, request) = &mock.requests()[0];
    assert!(head.starts_with("post /v1/chat/completions ") && !head.contains("authorization"), "{head}");
    assert!(request["model"] == "mock" && !text(request).contains("vEgo"));
}

#[test]
fn the_draw_is_the_same_whatever_is_shown_and_withheld_signals_are_not() {
    let (folder, mock) = (routes(), Mock::start(|_, _| says("Cruising, so 0.5")));
    for options in [&["--only-signals"][..], &["--videos", "cabin", "--with-signals"]] {
        mock.ask(folder.path(), options, &[]).lines();
    }
    let requests = mock.requests();
    assert_eq!(requests.len(), 40);
    for ((_, alone), (_, with_frames)) in requests[..20].iter().zip(&requests[20..]) {
        assert!(
            text(with_frames).ends_with(&text(alone))
                && [reds(alone).len(), reds(with_frames).len()] == [0, 3]
        );
        assert!(text(alone).contains("vEgo: ") && !text(alone).contains("actuators_accel"));
    }
    let actions = mock.ask(folder.path(), &["--task", "action", "--videos", "cabin"], &[]).lines();
    assert!(
        actions[0]["unparsed_share"] == 0.0 && actions[0]["f1_Cruising"].as_f64() > Some(0.0),
        "{actions:?}"
    );

    let (asked, unfilmed) = (mock.requests().len(), mock.ask(folder.path(), &[], &[]));
    assert!(unfilmed.err.contains("none has the frames") && mock.requests().len() == asked, "{unfilmed:?}");
}

#[test]
fn footage_and_the_key_go_only_where_they_were_sent() {
    let (folder, elsewhere) = (routes(), Mock::start(|_, _| says("0")));
    let moved = format!("307 Temporary Redirect\r\nLocation: {}", elsewhere.url);
    let mock = Mock::start(move |number, _| match number {
        0 => (moved.clone(), json!({})),
        _ => ("401 Unauthorized".into(), json!({ "error": { "message": "sesame is wrong" } })),
    });
    let proxy = elsewhere.url.trim_end_matches("/v1");
    let variables =
        [("DRIVERNET_API_KEY", "sesame"), ("ALL_PROXY", proxy), ("NO_PROXY", ""), ("no_proxy", "")];
    for status in ["307", "401"] {
        let refused = mock.ask(folder.path(), &["--videos", "cabin"], &variables);
        assert!(
            refused.code == Some(1) && refused.err.contains(status) && !refused.err.contains("sesame"),
            "{refused:?}"
        );
    }
    assert!(mock.requests().len() == 2 && mock.requests()[0].0.contains("authorization: bearer sesame"));
    assert!(elsewhere.requests().is_empty());
    let nowhere =
        ran(&mut program(&[&"transitions", &"zero-shot", &folder.path(), &"--server-model", &"mock"]));
    assert!(nowhere.code == Some(2) && nowhere.err.contains("--server <URL>"), "{nowhere:?}");
}
