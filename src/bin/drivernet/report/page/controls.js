// Which moment is shown and how far the timeline is zoomed, and every way to change them.

const LEAST_TICKS = Math.min(20, count);
/** An event is shown with at least this many ticks round it. */
const CONTEXT_TICKS = 600;
/** How wide a row is on paper. */
const PRINTED_PIXELS = 450;
/** A finger that has moved this far across, and further than down, is not scrolling. */
const DRAG_PIXELS = 10;

const scrub = /** @type {HTMLInputElement} */ ($("scrub"));
let current = 0;
/** @type {Extent} */
let view = { from: 0, to: 0 };
let [player, addressTimer] = [0, 0];

/** @param {number} index @param {number} ticks @param {number} share of the way across that the index is */
function extentAt(index, ticks, share = 0.5) {
  const length = clamp(Math.round(ticks), LEAST_TICKS, count);
  const from = clamp(Math.round(index - share * length), 0, count - length);
  return { from, to: from + length };
}

/** @param {Span} span */
function extentRound({ from, to }) {
  return extentAt((from + to) / 2, Math.max(CONTEXT_TICKS, 2 * (to - from)));
}

/** @param {number} index @param {Extent} extent */
function address(index, { from, to }) {
  const seconds = (/** @type {number} */ own) => (firstTick + own) / 10;
  return `#t=${seconds(index)}${to - from < count ? `&from=${seconds(from)}&to=${seconds(to)}` : ""}`;
}

/** The view moves if the moment is outside it. @param {number} index @param {Extent} extent */
function show(index, extent = view) {
  current = clamp(index, 0, count - 1);
  const length = extent.to - extent.from;
  const next = current < extent.from || current >= extent.to ? extentAt(current, length) : extent;
  if (next.from !== view.from || next.to !== view.to) drawChart((view = next));
  markChart(view, current);
  markListed(current);
  showCameras(current);
  showVerdict(current);
  Object.assign(scrub, { value: current, ariaValueText: `${clock(current)}, ${$("state").textContent}` });
  for (const id of ["zoom-out", "zoom-all"]) $(id).toggleAttribute("disabled", length === count);
  $("zoom-in").toggleAttribute("disabled", length === LEAST_TICKS);
}

/** Shows it, and keeps it in the address. @param {number} index @param {Extent} extent */
function go(index, extent = view) {
  show(index, extent);
  // Browsers refuse an address that changes many times a second.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", address(current, view)), 150);
}

/** @param {Span} span */
function jump(span) {
  play(false);
  go(span.shown, extentRound(span));
}

/** @param {1 | -1} way */
function jumpOn(way) {
  const ahead = listed.filter(({ span }) => way * (span.shown - current) > 0);
  const [next] = ahead.sort((a, b) => way * (a.span.shown - b.span.shown));
  if (!next) return;
  jump(next.span);
  $("list").scrollTop += next.link.getBoundingClientRect().top - $("list").getBoundingClientRect().top;
}

/** @param {number} factor @param {number} index that stays where it is */
function zoom(factor, index = current) {
  const length = view.to - view.from;
  const extent = extentAt(index, length * factor, (index - view.from) / length);
  go(clamp(current, extent.from, extent.to - 1), extent);
}

/** @param {boolean} playing */
function play(playing) {
  clearInterval(player);
  if (playing && current + 1 === count) go(0);
  player = playing ? setInterval(() => (current + 1 < count ? go(current + 1) : play(false)), 100) : 0;
  $("play").textContent = playing ? "Pause" : "Play";
}

/** With no moment in the address, it shows the gravest event, or else the first verdict. */
function followAddress() {
  clearTimeout(addressTimer);
  const fields = new URLSearchParams(location.hash.slice(1));
  const [index, from, to] = ["t", "from", "to"].map((name) => indexAt(parseFloat(fields.get(name) ?? "")));
  const usual = kinds[0]?.spans[0].shown ?? column("readiness").findIndex((value) => value >= 0);
  const extent = Number.isFinite(to - from) && from < to ? extentAt(from, to - from, 0) : { from: 0, to: count };
  show(Number.isNaN(index) ? usual : index, extent);
}

/** @param {MouseEvent} event */
function indexUnder({ clientX }) {
  const { left, width } = rows[0].track.getBoundingClientRect();
  return clamp(view.from + Math.floor(((clientX - left) / width) * (view.to - view.from)), view.from, view.to - 1);
}

function listenToPointer() {
  const chart = $("chart");
  /** @type {?{x: number, y: number, isDragging: boolean}} */
  let press = null;
  chart.onpointerdown = (event) => {
    const { left, right } = rows[0].track.getBoundingClientRect();
    if (event.button || event.clientX < left || event.clientX > right) return;
    press = { x: event.clientX, y: event.clientY, isDragging: event.pointerType === "mouse" };
    chart.setPointerCapture(event.pointerId);
    if (press.isDragging) go(indexUnder(event));
  };
  chart.onpointermove = (event) => {
    if (!press) return;
    const [sideways, down] = [Math.abs(event.clientX - press.x), Math.abs(event.clientY - press.y)];
    press.isDragging ||= sideways > Math.max(DRAG_PIXELS, down);
    if (press.isDragging) go(indexUnder(event));
    else if (down > DRAG_PIXELS) press = null;
  };
  chart.onpointerup = (event) => {
    if (press) go(indexUnder(event));
    press = null;
  };
  chart.onpointercancel = () => (press = null);
  const wheel = (/** @type {WheelEvent} */ event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(1.25 ** Math.sign(event.deltaY), indexUnder(event));
  };
  chart.addEventListener("wheel", wheel, { passive: false });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === $("filter")) return;
  const step = event.shiftKey ? 10 : 1;
  /** @type {Partial<Record<string, () => void>>} */
  const actions = {
    ArrowRight: () => go(current + step),
    ArrowLeft: () => go(current - step),
    n: () => jumpOn(1),
    p: () => jumpOn(-1),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    // Anywhere else, these scroll the page.
    ...(event.target === $("chart") && { Home: () => go(0), End: () => go(count), " ": () => play(!player) }),
  };
  const action = actions[event.key] ?? actions[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
}

showSummary();
if (count) {
  for (const id of ["happenings", "moment", "timeline", "keys"]) $(id).hidden = false;
  document.querySelector("main")?.classList.toggle("single", cameras.length === 1);
  $("cameras").append(...cameras.map(({ figure }) => figure));
  $("chart").append(...rows.map(({ line }) => line));
  scrub.max = String(count - 1);
  offerLists();
  followAddress();

  listenToPointer();
  scrub.oninput = () => go(scrub.valueAsNumber);
  $("play").onclick = () => play(!player);
  $("drawings").onclick = () => ($("drawings").ariaPressed = String(!$("cameras").classList.toggle("bare")));
  $("zoom-in").onclick = () => zoom(0.5);
  $("zoom-out").onclick = () => zoom(2);
  $("zoom-all").onclick = () => zoom(count);
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followAddress);
  addEventListener("DOMContentLoaded", () => showCameras(current));
  addEventListener("beforeprint", () => drawChart(view, PRINTED_PIXELS));
  for (const name of ["resize", "afterprint"]) addEventListener(name, () => drawChart(view));
}
