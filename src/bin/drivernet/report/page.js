"use strict";
const $ = (id) => document.getElementById(id);
const run = JSON.parse($("data").textContent);
const [STATE, READINESS, REASONS, UNSEEN, HEAD, HANDS, HELD, SHUT, ACTIVITY, ALERTS, CHECK] = Array(11).keys();
const STATES = [["ready", "#4cc38a"], ["not ready", "#ff8a5c"], ["unknown", "#8b93a1"]];
const [BLUE, YELLOW, PINK, FAINT] = ["#6cb6ff", "#f2cc60", "#f778ba", "#9aa3af"];
const BONES = [[5, 6], [5, 7], [7, 9], [6, 8], [8, 10], [5, 11], [6, 12], [11, 12], [11, 13], [12, 14]];
const MARGIN = 92;
const count = run.ticks.length;
const timeline = $("timeline");
const chart = document.createElement("canvas");
let [current, player] = [0, null];

function clock(index) {
  const seconds = (run.first_tick + index) / 10;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;
}

/** Sizes a canvas for the screen, and returns a context that draws in CSS pixels. */
function context(canvas, like = canvas) {
  [canvas.width, canvas.height] = [like.clientWidth * devicePixelRatio, like.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  return pen;
}

function line(pen, colour, from, to) {
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}

const words = (index) => run.texts[index].replaceAll("_", " ");
const xOf = (index) => MARGIN + (index / count) * (timeline.clientWidth - MARGIN);

function drawChart() {
  const pen = context(chart, timeline);
  // Where a pixel covers many ticks, the last one drawn wins, so the worst goes last.
  const band = (top, height, colour, test) => {
    pen.fillStyle = colour;
    run.ticks.forEach((tick, index) => {
      const left = Math.floor(xOf(index));
      if (test(tick)) pen.fillRect(left, top, Math.max(1, Math.floor(xOf(index + 1)) - left), height);
    });
  };
  const curve = (top, height, colour, share) => {
    line(pen, "#2c323c", [MARGIN, top + height / 2], [xOf(count), top + height / 2]);
    [pen.strokeStyle, pen.lineWidth] = [colour, 1.5];
    pen.beginPath();
    run.ticks.forEach((tick, index) => {
      const y = top + height * (1 - share(tick));
      if (Number.isNaN(y)) return;
      if (index === 0 || Number.isNaN(share(run.ticks[index - 1]))) pen.moveTo(xOf(index), y);
      pen.lineTo(xOf(index + (index + 1 === count ? 1 : 0.5)), y);
    });
    pen.stroke();
  };
  [0, 2, 1].forEach((state) => band(4, 22, STATES[state][1], (tick) => tick[STATE] === state));
  curve(36, 90, "#e8eaed", (tick) => (tick[READINESS] ?? NaN) / 100);
  [BLUE, YELLOW].forEach((colour, angle) => curve(136, 76, colour, (tick) => 0.5 + (tick[HEAD]?.[angle] ?? NaN) / 180));
  band(226, 6, YELLOW, (tick) => tick[HANDS] > 0);
  band(219, 6, YELLOW, (tick) => tick[HANDS] > 1);
  band(240, 13, PINK, (tick) => tick[HELD]);
  band(261, 13, BLUE, (tick) => tick[SHUT]);
  // A band of one colour for as long as a text stays the same, with as much of that text as fits.
  const named = (top, colour, field) => {
    for (let [start, end] = [0, 1]; start < count; start = end++) {
      while (run.ticks[end]?.[field] === run.ticks[start][field]) end++;
      const [text, width] = [words(run.ticks[start][field]), xOf(end) - xOf(start)];
      pen.fillStyle = colour;
      if (text) pen.fillRect(xOf(start), top, Math.max(1, width - 1), 17);
      pen.fillStyle = "#e8eaed";
      if (width > 20 && pen.measureText(text).width < width - 6) pen.fillText(text, xOf(start) + 4, top + 13);
    }
  };
  named(282, "#31435c", ACTIVITY);
  band(280, 21, STATES[0][1], (tick) => tick[CHECK]);
  named(305, "#7a3b25", ALERTS);

  const labels = [["state", 19], ["readiness", 85], ["head yaw", 170, BLUE], ["nose up", 186, YELLOW], ["hands seen", 230], ["object held", 251], ["eyes shut", 272], ["activity", 295], ["alerts", 318]];
  for (const [text, y, colour] of labels) {
    pen.fillStyle = colour ?? FAINT;
    pen.fillText(text, 0, y);
  }
  const step = [5, 10, 20, 50, 100, 300, 600, 1200, 3000, 6000, 18000, 36000].find((ticks) => xOf(ticks) - MARGIN > 70) ?? 144000;
  for (let index = 0; xOf(index) < timeline.clientWidth - 40; index += step) pen.fillText(clock(index), xOf(index), 342);
}

function drawOverlay(pen, { seen, axes }, scale) {
  const at = (x, y) => [x * scale, y * scale];
  const box = ([left, top, right, bottom], colour, text) => {
    pen.strokeStyle = pen.fillStyle = colour;
    pen.strokeRect(...at(left, top), ...at(right - left, bottom - top));
    pen.fillText(text, left * scale, top * scale - 4);
  };
  pen.lineWidth = 2;
  for (const [a, b] of seen.pose ? BONES.map((bone) => bone.map((joint) => seen.pose[joint])) : []) {
    if (Math.min(a[2], b[2]) >= 0.5) line(pen, STATES[0][1], at(...a), at(...b));
  }
  if (seen.wheel) box(seen.wheel, "#e8eaed", "wheel");
  seen.hands.forEach((hand) => box(hand.box, YELLOW, hand.on_wheel ? `${hand.side}, on wheel` : hand.side));
  seen.objects.forEach((object) => box(object.box, object.held ? PINK : FAINT, object.kind));
  if (seen.face && axes) {
    const [left, top, right, bottom] = seen.face;
    const [x, y, size] = [(left + right) / 2, (top + bottom) / 2, bottom - top];
    axes.forEach(([dx, dy], axis) => {
      const [colour, length] = [["#ff8a5c", 0.4], [STATES[0][1], 0.4], [BLUE, 1.1]][axis];
      line(pen, colour, at(x, y), at(x + dx * size * length, y - dy * size * length));
    });
  }
}

const cameras = run.cameras.map(([view, file]) => {
  const [figure, canvas, caption] = ["figure", "canvas", "figcaption"].map((tag) => document.createElement(tag));
  figure.append(canvas, caption);
  $("cameras").append(figure);
  return { view, file, canvas, caption };
});

async function drawCamera(camera, index) {
  const tick = Math.max(Math.floor((run.first_tick + index) / run.every), Math.ceil(run.first_tick / run.every)) * run.every;
  // A slow camera has no frame at some ticks, and its last one stands for half a second.
  const recent = [0, 1, 2, 3, 4].map((back) => run.moments[tick - back]?.[camera.view]);
  const moment = recent.find((moment) => moment?.jpeg) ?? recent[0] ?? {};
  const picture = moment.jpeg && Object.assign(new Image(), { src: `data:image/jpeg;base64,${moment.jpeg}` });
  if (picture) await picture.decode();
  if (index !== current) return;

  camera.caption.textContent = `${camera.view}: ${camera.file}${run.every > 1 ? `, at ${clock(tick - run.first_tick)}` : ""}`;
  const pen = context(camera.canvas);
  const size = moment.seen ?? picture;
  if (!size) return;
  const scale = Math.min(camera.canvas.clientWidth / size.width, camera.canvas.clientHeight / size.height);
  pen.translate((camera.canvas.clientWidth - size.width * scale) / 2, (camera.canvas.clientHeight - size.height * scale) / 2);
  if (picture) pen.drawImage(picture, 0, 0, size.width * scale, size.height * scale);
  if (moment.seen) drawOverlay(pen, moment, scale);
}

function show(index) {
  current = $("scrub").value = Math.max(0, Math.min(count - 1, index));
  const tick = run.ticks[current];
  [$("state").textContent, $("state").style.background] = STATES[tick[STATE]];
  $("time").textContent = clock(current);
  $("readiness").textContent = tick[READINESS] === null ? "" : `readiness ${(tick[READINESS] / 100).toFixed(2)}`;
  $("reasons").textContent = words(tick[REASONS]);
  $("activity").textContent = tick[CHECK] ? "road check" : words(tick[ACTIVITY]);
  $("alerts").textContent = words(tick[ALERTS]);
  $("unseen").textContent = run.texts[tick[UNSEEN]] && `unseen: ${run.texts[tick[UNSEEN]]}`;

  const pen = context(timeline);
  pen.drawImage(chart, 0, 0, timeline.clientWidth, timeline.clientHeight);
  line(pen, "#ffffff", [xOf(current + 0.5), 0], [xOf(current + 0.5), 326]);
  cameras.forEach((camera) => drawCamera(camera, current));
}

function play(playing) {
  clearInterval(player);
  player = playing ? setInterval(() => (current + 1 < count ? show(current + 1) : play(false)), 100) : null;
  $("play").textContent = playing ? "Pause" : "Play";
}

const share = (state) => Math.round((100 * run.ticks.filter((tick) => tick[STATE] === state).length) / count);
$("summary").textContent = count ? STATES.map(([name], state) => `${share(state)} % ${name}`).join(" · ") : "no decisions";
$("engagements").textContent = run.engagements.join(" · ").replaceAll("_", " ");
if (count) {
  $("scrub").max = count - 1;
  $("scrub").oninput = (event) => show(Number(event.target.value));
  $("play").onclick = () => {
    if (current + 1 === count) show(0);
    play(!player);
  };
  timeline.onpointerdown = timeline.onpointermove = (event) => {
    if (event.buttons) show(Math.floor(((event.offsetX - MARGIN) / (timeline.clientWidth - MARGIN)) * count));
  };
  current = Math.max(0, run.ticks.findIndex((tick) => tick[READINESS] !== null));
  (window.onresize = () => {
    drawChart();
    show(current);
  })();
}
