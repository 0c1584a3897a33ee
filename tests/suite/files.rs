//! No command destroys a file, and none loses its report.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::fake::{self, AHEAD, SIZE};
use crate::support::{Ran, program, ran};

/// A folder to run in, with a model and a clip.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fake::saved(&fake::bundle(), desk.0.path());
        fake::clip(&desk.path("clip"), [AHEAD; 20], 0);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = program(&[]);
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    fn run(&self, options: &str) -> Command {
        self.command(&format!("run --model model.safetensors --format jsonl {options}"))
    }

    fn contents(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let entries =
            walkdir::WalkDir::new(self.0.path()).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (entry.path().to_owned(), std::fs::read(entry.path()).ok())).collect()
    }

    #[track_caller]
    fn assert_refused(&self, command: &mut Command, code: i32, cause: &str) {
        let before = self.contents();
        let Ran { code: actual, err, .. } = ran(command);
        assert!(actual == Some(code) && err.contains(cause), "{command:?}: {actual:?}, {err}");
        assert!(self.contents() == before, "{command:?} changed a file");
    }
}

fn ticks_in(report: &Path) -> usize {
    let html = std::fs::read_to_string(report).unwrap();
    let data = html.split_once("id=\"data\">").unwrap().1.split_once('<').unwrap().0;
    serde_json::from_str::<serde_json::Value>(data).unwrap()["ticks"].as_array().unwrap().len()
}

#[test]
fn two_outputs_are_never_one_file_by_any_spelling_or_link() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("sub")).unwrap();
    std::fs::write(desk.path("old.html"), "mine").unwrap();
    std::fs::hard_link(desk.path("old.html"), desk.path("hard")).unwrap();
    std::os::unix::fs::symlink("../new.html", desk.path("sub/dangling")).unwrap();
    std::os::unix::fs::symlink(".", desk.path("here")).unwrap();
    for (output, report) in [
        ("x", "./x"),
        ("sub/../new.html", "here/new.html"),
        ("sub/dangling", "new.html"),
        ("hard", "old.html"),
    ] {
        desk.assert_refused(
            &mut desk.run(&format!("--front clip -o {output} --report {report}")),
            2,
            "one file",
        );
    }
    let appending = std::fs::File::options().append(true).open(desk.path("old.html")).unwrap();
    desk.assert_refused(desk.run("--front clip --report old.html").stdout(appending), 2, "one file");
    desk.assert_refused(&mut desk.command("demo -o drivernet-demo.html"), 2, "one file");
    desk.assert_refused(&mut desk.run("--front clip --report out.mp4"), 2, ".html");
}

#[test]
fn no_input_is_written_over_however_it_is_named() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("frames")).unwrap();
    let (pixels, colours) = (fake::pixels(AHEAD, 0), image::ColorType::Rgb8);
    image::save_buffer(desk.path("frames/1.png"), &pixels, SIZE.0 as u32, SIZE.1 as u32, colours).unwrap();
    std::fs::write(desk.path("tables.csv"), "driver,label,front\na,ready,frames\n").unwrap();
    std::fs::write(desk.path("settings.toml"), "").unwrap();
    std::fs::write(desk.path("frames/routes.csv"), "time,vEgo,op_enable\n0,1,0\n").unwrap();
    for line in [
        "run --front frames -o frames/1.png",
        "run --front clip#1 -o clip",
        "run --front clip --report clip",
        "run --front clip --config settings.toml -o settings.toml",
        "calibrate --front frames -o frames/1.png",
        "eval tables.csv -o frames/1.png",
        "train tables.csv -o frames/1.png",
        "ablate tables.csv --tables .",
        "transitions samples frames/routes.csv --tables frames",
        "transitions samples frames --tables frames/../frames",
    ] {
        desk.assert_refused(&mut desk.command(line), 1, "is an input");
    }
    let clip = || std::fs::File::options().read(true).append(true).open(desk.path("clip")).unwrap();
    desk.assert_refused(desk.run("--front - -o clip").stdin(clip()), 1, "is an input");
    desk.assert_refused(desk.run("--front clip").stdout(clip()), 1, "is an input");
    // A result beside the pictures is none of them, the second time too.
    (0..2).for_each(|_| drop(ran(&mut desk.run("--front frames -o frames/result.jsonl")).lines()));
}

#[test]
fn a_private_report_bundle_or_result_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new();
    std::fs::write(desk.path("list.csv"), "front\nclip\n").unwrap();
    let write_all = || {
        ran(&mut desk.run("--front clip --report page.html")).lines();
        ran(&mut desk.run("--manifest list.csv -o results")).lines();
        ran(&mut desk.command("pack --model model.safetensors -o packed")).lines();
    };
    write_all();
    let files = || desk.contents().into_iter().filter_map(|(path, contents)| contents.map(|_| path));
    files().for_each(|path| std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600)).unwrap());
    fake::clip(&desk.path("clip"), [AHEAD; 21], 0);
    write_all();
    files().for_each(|path| {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{path:?}")
    });
}

#[test]
fn the_report_covers_what_was_scored_before_a_signal_or_a_closed_pipe() {
    let desk = Desk::new();
    for (signal, options) in [("INT", "--front -"), ("TERM", "--front - --recorded")] {
        let mut command = desk.run(&format!("{options} --report {signal}.html"));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut camera = child.stdin.take().unwrap();
        camera.write_all(&std::fs::read(desk.path("clip")).unwrap()).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.nth(9).unwrap().unwrap();
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill -{signal} {}", child.id()))
                .status()
                .unwrap()
                .success()
        );
        let written = 10 + lines.count();
        assert_eq!(
            (child.wait().unwrap().code(), ticks_in(&desk.path(&format!("{signal}.html")))),
            (Some(1), written)
        );
    }
    let (_, closed) = std::io::pipe().unwrap();
    ran(desk.run("--front clip --report closed.html").stdout(closed)).lines();
    assert!(ticks_in(&desk.path("closed.html")) > 0);
}
