// The timeline. Rows are hatched to begin with, so whatever is not drawn reads as not seen.

/**
 * @typedef {Extent & {step: number, pixels: number}} Frame What is in view, and the ticks in each sliver of it.
 * @typedef {object} Row
 * @property {string} name
 * @property {"band" | "lane" | "curve" | "axis"} kind
 * @property {(frame: Frame) => (SVGElement | HTMLElement)[]} draw Shapes are in ticks across, and 0 to 1 down.
 * @property {(index: number) => (Node | string)[]} describe
 */

/** From the foot of a band up. @type {Tone[]} */
const STACK = ["severe", "bad", "notice", "unseen", "plain", "fine"];
/** However rare in a sliver, what is not fine gets this much of its height. */
const LEAST_SHARE = 0.15;
const LEAST_SPAN_PIXELS = 3;
const LETTER_PIXELS = 7;
const AXIS_PIXELS = 76;
const AXIS_STEPS = [1, 2, 5, 10, 20, 50, 100, 300, 600, 1200, 3000, 6000, 9000, 18000, 36000];

/** @param {number} left @param {number} right @param {number} top @param {number} bottom */
function block(left, right, top = 0, bottom = 1) {
  return `M${left} ${top.toFixed(2)}H${right}V${bottom.toFixed(2)}H${left}z`;
}

/** @param {Extent} extent @param {number} ticks */
function across({ from, to }, ticks) {
  return `${(100 * ticks) / (to - from)}%`;
}

/** Calls `visit` for about each pixel's ticks. @param {Frame} frame @param {(from: number, to: number) => void} visit */
function eachSliver({ from, to, step }, visit) {
  for (let start = from; start < to; start += step) visit(start, Math.min(start + step, to));
}

/** Its name on a stretch that has room for it. @param {Frame} frame @param {Finding} found @param {number} from @param {number} to */
function runLabel(frame, { text, tone }, from, to) {
  if (((to - from) / (frame.to - frame.from)) * frame.pixels < LETTER_PIXELS * text.length + 12) return [];
  const label = element("span", `run ${tone}`, text);
  Object.assign(label.style, { left: across(frame, from - frame.from), width: tone === "unseen" ? "" : across(frame, to - from) });
  return [label];
}

/** Where a pixel covers many ticks, it is split by their shares. @param {string} name @returns {Row} */
function band(name) {
  const values = column(name);
  const levels = run.findings.map(({ tone }) => STACK.indexOf(tone));
  const unseen = STACK.indexOf("unseen");
  const draw = (/** @type {Frame} */ frame) => {
    const paths = STACK.map(() => "");
    eachSliver(frame, (from, to) => {
      const ticks = STACK.map(() => 0);
      for (let index = from; index < to; index++) ticks[values[index] >= 0 ? levels[values[index]] : unseen]++;
      const heights = ticks.map((own, level) => own && Math.max(own / (to - from), level <= unseen ? LEAST_SHARE : 0));
      const total = heights.reduce((a, b) => a + b);
      let foot = 1;
      heights.forEach((height, level) => {
        if (height) paths[level] += block(from - frame.from, to - frame.from, foot - height / total, foot);
        foot -= height / total;
      });
    });
    /** @type {HTMLElement[]} */
    const labels = [];
    eachRun(values, frame, (value, from, to) => labels.push(...runLabel(frame, finding(value), from, to)));
    return [...paths.map((d, level) => shape("path", { d, class: STACK[level] })), ...labels];
  };
  return { name, kind: "band", draw, describe: (index) => [finding(values[index]).text] };
}

/** @param {string} name @param {Span[]} spans @param {(span: Span) => string} text @returns {Row} */
function lane(name, spans, text) {
  const draw = (/** @type {Frame} */ frame) => {
    const least = (LEAST_SPAN_PIXELS * (frame.to - frame.from)) / frame.pixels;
    const inView = spans
      .map((span) => ({ span, from: Math.max(span.from, frame.from), to: Math.min(span.to, frame.to) }))
      .filter(({ from, to }) => from < to);
    const paths = STACK.toReversed().map((tone) => {
      const blocks = inView.filter(({ span }) => span.tone === tone).map(({ from, to }) => {
        const left = Math.min(from, frame.to - least) - frame.from;
        return block(left, left + Math.max(to - from, least));
      });
      return shape("path", { d: blocks.join(""), class: tone });
    });
    return [...paths, ...inView.flatMap(({ span, from, to }) => runLabel(frame, { text: text(span), tone: span.tone }, from, to))];
  };
  const describe = (/** @type {number} */ index) => spans.filter(({ from, to }) => from <= index && index < to).map(text);
  return { name, kind: "lane", draw, describe };
}

/**
 * Where a pixel covers many ticks, the line runs from their least to their most.
 * @param {string} name
 * @param {[string, (value: number) => string][]} series Each one's column, and how to say its value.
 * @param {[number, number]} range
 * @param {(value: number) => string} mark How to write the scale.
 * @returns {Row}
 */
function curve(name, series, [least, most], mark) {
  const down = (/** @type {number} */ value) => (0.96 - 0.92 * clamp((value - least) / (most - least), 0, 1)).toFixed(3);
  const trace = (/** @type {Frame} */ frame, /** @type {Float32Array} */ values) => {
    let [line, seen, isJoined] = ["", "", false];
    eachSliver(frame, (from, to) => {
      let [low, high] = [Infinity, -Infinity];
      for (let index = from; index < to; index++) {
        if (values[index] < low) low = values[index];
        if (values[index] > high) high = values[index];
      }
      const [left, right] = [from - frame.from, to - frame.from];
      if (low <= high) {
        line += `${isJoined ? "" : `M${left} ${down(low)}`}L${(left + right) / 2} ${down(low)}V${down(high)}`;
        seen += block(left, right);
      }
      if (isJoined && low > high) line += `H${left}`;
      isJoined = low <= high;
    });
    return { line: isJoined ? `${line}H${frame.to - frame.from}` : line, seen };
  };
  const draw = (/** @type {Frame} */ frame) => {
    const traces = series.map(([own]) => trace(frame, column(own)));
    const scale = [most, (least + most) / 2, least].map((value, at) => {
      const label = element("span", "scale", mark(value));
      label.style.top = `calc(${at / 2} * (100% - 11px))`;
      return label;
    });
    return [
      shape("path", { d: traces[0].seen, class: "seen" }),
      shape("path", { d: `M0 0.5H${frame.to - frame.from}`, class: "grid" }),
      ...traces.map(({ line }, at) => shape("path", { d: line, class: `series series-${at}` })),
      ...scale,
    ];
  };
  const describe = (/** @type {number} */ index) =>
    Number.isNaN(column(series[0][0])[index])
      ? [element("span", "", "not known")]
      : series.map(([own, say], at) => element("span", `series-${at}`, say(column(own)[index])));
  return { name, kind: "curve", draw, describe };
}

/** @param {string} part @param {number} reach in degrees */
function angles(part, reach) {
  /** @type {(way: string, back: string) => [string, (value: number) => string]} */
  const one = (way, back) => [`${part} ${way}`, (value) => `${Math.abs(value)}° ${value < 0 ? back : way}`];
  return curve(`${part} angle`, [one("right", "left"), one("up", "down")], [-reach, reach], (value) => `${value}°`);
}

/** @returns {Row} */
function axis() {
  const draw = (/** @type {Frame} */ frame) => {
    const room = (AXIS_PIXELS * (frame.to - frame.from)) / frame.pixels;
    const step = AXIS_STEPS.find((own) => own >= room) ?? 36000 * Math.ceil(room / 36000);
    const labels = [];
    for (let index = Math.ceil((firstTick + frame.from) / step) * step - firstTick; index + 0.8 * room < frame.to; index += step) {
      const label = element("span", "", step < 10 ? clock(index) : clock(index).replace(".0", ""));
      label.style.left = across(frame, index - frame.from);
      labels.push(label);
    }
    return labels;
  };
  return { name: "time", kind: "axis", draw, describe: (index) => [clock(index)] };
}

/** @returns {Row[][]} in groups */
function chooseRows() {
  const asShare = (/** @type {number} */ value) => `${value} %`;
  const fastest = column("speed").reduce((most, speed) => (speed > most ? speed : most), 1);
  const speed = curve("speed, km/h", [["speed", (value) => `${value} km/h`]], [0, 20 * Math.ceil(fastest / 20)], String);
  // The head's angles are from a camera, so they say less than the gaze's, which are from the road ahead.
  const direction = columns.has("gaze right") ? angles("gaze", 60) : angles("head", 90);
  return [
    [axis(), ...kinds.map(({ name, spans }) => lane(name, spans, ({ from, to }) => `for ${lasting(to - from)}`))],
    [band("state"), curve("readiness", [["readiness", asShare]], [0, 100], asShare), ...(columns.has("speed") ? [speed] : [])],
    [band("eyes"), band("gaze"), direction, ...["behaviour", "drowsiness", "hands", "activity"].map(band)],
    run.cameras.map(([view]) => band(`${view} camera`)),
    alertNames.map((name) => lane(`⚠\ufe0e ${name}`, alerts.filter((alert) => alert.name === name), ({ details }) => details[0])),
  ];
}

const rows = chooseRows().flatMap((group) =>
  group.map((row, at) => {
    const track = element("div", ["band", "curve"].includes(row.kind) ? "track hatched" : "track");
    const [name, value] = [element("div", "name", row.name), element("div", "value")];
    const line = element("div", `row ${row.kind}${at ? "" : " first"}`, name, track, value);
    line.dataset.name = name.title = row.name;
    return { ...row, line, track, value };
  }),
);

/** @param {Extent} extent @param {number} pixels */
function drawChart({ from, to }, pixels = Math.max(1, rows[0].track.clientWidth)) {
  const frame = { from, to, pixels, step: Math.ceil((to - from) / pixels) };
  for (const { draw, track } of rows) {
    const drawing = shape("svg", { viewBox: `0 0 ${to - from} 1`, preserveAspectRatio: "none", "aria-hidden": "true" });
    track.replaceChildren(drawing);
    for (const part of draw(frame)) (part instanceof SVGElement ? drawing : track).append(part);
  }
}

/** @param {Extent} extent @param {number} index */
function markChart(extent, index) {
  $("chart").style.setProperty("--cursor", across(extent, index + 0.5 - extent.from));
  for (const { describe, value } of rows) value.replaceChildren(...describe(index));
}
