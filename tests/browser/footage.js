// The pages and videos under test, made by the program from the demo's rendered driver.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PROGRAM = process.env.DRIVERNET ?? join(ROOT, "target/debug/drivernet");
const [WIDTH, HEIGHT] = [480, 320];
const FRAME_BYTES = 1.5 * WIDTH * HEIGHT;
const RAW = ["-f", "rawvideo", "-pix_fmt", "yuv420p"];
export const MARKUP = "<img src=x onerror=alert(1)><!--<script>";

const demoVideo = (view) => join(ROOT, "weights/demo", `${view}.mp4`);
export const ffmpeg = (options, input) => execFileSync("ffmpeg", ["-v", "error", "-xerror", "-y", ...options], { input, maxBuffer: 1 << 30 });

/** So many seconds of going back and forth between two of the demo's frames. */
function between(first, last, seconds) {
  const period = 2 * (last - first);
  return Array.from({ length: 10 * seconds }, (_, at) => last - Math.abs((at % period) - period / 2));
}

const attentive = (seconds) => between(48, 56, seconds);
/** Three minutes: a look down from 60 s, a sleep from 100 s, and a covered camera from 140 s. */
const STORY = [attentive(60), between(12, 26, 6), attentive(34), between(59, 60, 5), attentive(35), Array(150).fill(null), attentive(25)];

function film(frames, path) {
  const pixels = ffmpeg(["-i", demoVideo("front"), "-s", `${WIDTH}x${HEIGHT}`, ...RAW, "-"]);
  const black = Buffer.alloc(FRAME_BYTES, 128).fill(16, 0, WIDTH * HEIGHT);
  const chosen = frames.map((at) => (at === null ? black : pixels.subarray(at * FRAME_BYTES, (at + 1) * FRAME_BYTES)));
  // The picture sways, as a driver who never moves is taken for a frozen camera.
  const sway = "crop=iw-16:ih-16:8+6*sin(2*t):8+6*cos(3*t)";
  ffmpeg([...RAW, "-s", `${WIDTH}x${HEIGHT}`, "-r", "10", "-i", "-", "-vf", sway, "-preset", "ultrafast", "-crf", "18", path], Buffer.concat(chosen));
}

/** A page with its ticks and events repeated. Scoring that many hours would take too long. */
function repeated(html, times) {
  return html.replace(/(?<=id="data">)[^<]*/, (json) => {
    const run = JSON.parse(json);
    const later = (event, by) => ({ ...event, start_s: event.start_s + by, end_s: event.end_s + by, raised_s: event.raised_s + by });
    const events = Array.from({ length: times }, (_, at) => run.events.map((event) => later(event, (at * run.ticks.length) / 10))).flat();
    return JSON.stringify({ ...run, events, ticks: Array(times).fill(run.ticks).flat() }).replaceAll("<", "\\u003c");
  });
}

/** Fills the folder, and returns the decisions of the three minutes. */
export function makeAll(folder) {
  const at = (name) => join(folder, name);
  const drivernet = (...options) => execFileSync(PROGRAM, [...options, "--format", "jsonl"], { cwd: folder, maxBuffer: 1 << 28, stdio: "pipe" });
  drivernet("demo", "--report", "demo.html");

  film(STORY.flat(), at("story.mp4"));
  const lines = drivernet("run", "--front", "story.mp4", "--report", "story.html");
  writeFileSync(at("eight-hours.html"), repeated(readFileSync(at("story.html"), "utf8"), 160));

  film([between(12, 26, 6), attentive(2)].flat(), at(`${MARKUP}.mp4`));
  ffmpeg(["-i", demoVideo("side"), "-t", "3", at("short.mp4")]);
  const stalling = ["run", "--front", `${MARKUP}.mp4`, "--side", "short.mp4"];
  drivernet(...stalling, "--report", "stalled.html", "--annotate", "stalled.mp4");

  mkdirSync(at(`card/${MARKUP}`), { recursive: true });
  film(attentive(4), at("card/20260301_070000.mp4"));
  copyFileSync(at(`${MARKUP}.mp4`), at(`card/${MARKUP}/20260301_081500.mp4`));
  writeFileSync(at(`card/${MARKUP}.txt`), "Not a video");
  drivernet("trip", "card", "-o", "trips", "--clips");

  writeFileSync(at("late.toml"), "[front]\noffset_s = -100\n");
  drivernet("run", "--front", "short.mp4", "--rig", "late.toml", "--report", "empty.html");
  return String(lines).trim().split("\n").map((line) => JSON.parse(line));
}
