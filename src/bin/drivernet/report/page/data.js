"use strict";
// What the program wrote, as a column of values for each row. An index counts ticks from the first.

/**
 * @typedef {"unseen" | "plain" | "fine" | "notice" | "bad" | "severe"} Tone
 * @typedef {{text: string, tone: Tone}} Finding
 * @typedef {{kind: string, start_s: number, end_s: number, raised_s: number, confidence: number, speed_kmh: ?number}} TripEvent
 *
 * @typedef {object} Run
 * @property {string} title
 * @property {[string, string][]} cameras Each view and its recording.
 * @property {?string} start
 * @property {?string} index
 * @property {string[]} not_looked_for
 * @property {string[]} notes
 * @property {string[]} engagements
 * @property {TripEvent[]} events
 * @property {?number} first_tick
 * @property {(?number)[][]} ticks Each holds a column's number and then its value, for all that changed.
 * @property {string[]} columns
 * @property {Finding[]} findings
 * @property {number[]} pictures The ticks that have them, in order.
 *
 * @typedef {object} Span An event or an alert.
 * @property {string} name
 * @property {Tone} tone
 * @property {number} from
 * @property {number} to The index after its last.
 * @property {number} shown The index that shows it best.
 * @property {string[]} details
 *
 * @typedef {{from: number, to: number}} Extent
 */

const $ = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Run} */
const run = JSON.parse($("data").textContent);
const count = run.ticks.length;
const firstTick = run.first_tick ?? 0;
const ALERT = "alert:";
/** @type {Finding} */
const NOT_SEEN = { text: "not seen", tone: "unseen" };
/** The gravest first. Any other kind comes after these. @type {Record<string, Tone>} */
const EVENT_TONES = { sleep: "severe", microsleep: "severe", drowsiness: "severe", distraction: "bad", phone: "bad" };

const columns = readColumns();
const neverSeen = new Float32Array(count).fill(NaN);
const events = run.events.map(eventSpan).sort(byStart);
const alertNames = run.columns.filter((name) => name.startsWith(ALERT)).map((name) => name.slice(ALERT.length));
const alerts = alertNames.flatMap(alertSpans).sort(byStart);

/** @returns {Map<string, Float32Array>} with NaN for what was not seen */
function readColumns() {
  const filled = run.columns.map(() => ({ values: new Float32Array(count), since: 0, value: NaN }));
  run.ticks.forEach((changes, index) => {
    for (let at = 0; at < changes.length; at += 2) {
      const own = filled[Number(changes[at])];
      own.values.fill(own.value, own.since, index);
      own.since = index;
      own.value = changes[at + 1] ?? NaN;
    }
  });
  run.ticks = [];
  return new Map(filled.map(({ values, since, value }, at) => [run.columns[at], values.fill(value, since)]));
}

/** @param {string} name */
function column(name) {
  return columns.get(name) ?? neverSeen;
}

/** @param {number} value of a column that holds words */
function finding(value) {
  return value >= 0 ? run.findings[value] : NOT_SEEN;
}

/**
 * Calls `visit` for each stretch of one value.
 * @param {Float32Array} values
 * @param {Extent} extent
 * @param {(value: number, from: number, to: number) => void} visit
 */
function eachRun(values, { from, to }, visit) {
  for (let start = from, end = from + 1; start < to; start = end++) {
    while (end < to && Object.is(values[end], values[start])) end++;
    visit(values[start], start, end);
  }
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {number} seconds on the cameras' clock */
function indexAt(seconds) {
  return Math.round(10 * seconds) - firstTick;
}

/** @param {Span} a @param {Span} b */
function byStart(a, b) {
  return a.from - b.from;
}

/** @param {TripEvent} event @returns {Span} */
function eventSpan({ kind, start_s, end_s, raised_s, confidence, speed_kmh }) {
  return {
    name: words(kind),
    tone: Object.hasOwn(EVENT_TONES, kind) ? EVENT_TONES[kind] : "notice",
    from: indexAt(start_s),
    to: indexAt(end_s),
    shown: indexAt(raised_s),
    details: [...(speed_kmh === null ? [] : [`${Math.round(speed_kmh)} km/h`]), `confidence ${confidence.toFixed(2)}`],
  };
}

/** @param {string} name */
function alertSpans(name) {
  /** @type {Span[]} */
  const spans = [];
  eachRun(column(ALERT + name), { from: 0, to: count }, (value, from, to) => {
    if (value >= 0) spans.push({ name, tone: finding(value).tone, from, to, shown: from, details: [finding(value).text] });
  });
  return spans;
}
