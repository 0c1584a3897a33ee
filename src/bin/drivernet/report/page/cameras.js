// One moment: each camera's picture with what was found in it, and the verdict.

/**
 * @typedef {[number, number, number, number]} Box Left, top, width and height.
 * @typedef {object} Panel
 * @property {?string} jpeg
 * @property {[number, number]} size
 * @property {Box} picture
 * @property {{colour: number[], points: number[][]}[]} lines
 * @property {{text: string, colour: number[], plate: Box}[]} labels
 */

const DARK = "#111419";
/** A picture from further off than this many ticks is dimmed, as it may show something else. */
const NEAR_TICKS = 5;

const cameras = run.cameras.map(([view, file]) => {
  const [screen, caption] = [shape("svg", { role: "img", "aria-label": `The ${view} camera` }), element("figcaption", "")];
  return { view, file, screen, caption, figure: element("figure", "", screen, caption) };
});
/** @type {?number} */
let tickOnScreen = null;

/** @param {Panel} panel */
function drawn({ jpeg, picture, lines, labels }) {
  const box = (/** @type {Box} */ [x, y, width, height]) => ({ x, y, width, height });
  return [
    ...(jpeg ? [shape("image", { ...box(picture), href: `data:image/jpeg;base64,${jpeg}` })] : []),
    // A dark edge keeps a light line visible on a light picture.
    ...lines.map(({ points }) => shape("polyline", { points: points.join(" "), stroke: DARK, "stroke-width": 3.5, opacity: 0.6 })),
    ...lines.map(({ points, colour }) => shape("polyline", { points: points.join(" "), stroke: `rgb(${colour})`, "stroke-width": 1.6 })),
    ...labels.flatMap(({ text, colour, plate }) => {
      const { x, y, width } = box(plate);
      // The plate was measured for another font, so the text is made to fit it.
      const place = { x: x + 4, y: y + 14, textLength: width - 8, lengthAdjust: "spacingAndGlyphs" };
      return [shape("rect", { ...box(plate), rx: 3, fill: DARK }), shape("text", { ...place, fill: `rgb(${colour})` }, text)];
    }),
  ];
}

/** @param {number} index */
function showCameras(index) {
  const now = firstTick + index;
  const tick = run.pictures.reduce((best, own) => (Math.abs(own - now) < Math.abs(best - now) ? own : best), Infinity);
  const apart = `Picture from ${lasting(Math.abs(tick - now))} ${tick < now ? "earlier" : "later"} · `;
  for (const { file, figure, caption } of cameras) {
    caption.textContent = (tick === now ? "" : apart) + file;
    figure.classList.toggle("distant", Math.abs(tick - now) > NEAR_TICKS);
  }
  // Pictures are still loading when the page is first shown.
  const script = document.getElementById(`tick-${tick}`);
  if (tick === tickOnScreen || !script || (document.readyState === "loading" && !script.nextSibling)) return;
  /** @type {Record<string, Panel>} */
  const panels = JSON.parse(script.textContent);
  for (const { view, screen } of cameras) {
    screen.setAttribute("viewBox", `0 0 ${panels[view].size.join(" ")}`);
    screen.replaceChildren(...drawn(panels[view]));
    if (tickOnScreen === null) screen.style.setProperty("--aspect", panels[view].size.join(" / "));
  }
  tickOnScreen = tick;
}

/** @param {number} index */
function showVerdict(index) {
  const at = (/** @type {string} */ name) => finding(column(name)[index]);
  Object.assign($("state"), { textContent: capitalised(at("state").text), className: at("state").tone });
  $("time").textContent = clock(index);
  $("wall").textContent = wallClock(index).join(" ");
  const holding = alertNames.filter((name) => at(ALERT + name) !== NOT_SEEN);
  const named = (/** @type {string} */ name) => (at(ALERT + name).tone === "plain" ? `${name}: ${at(ALERT + name).text}` : name);
  $("alerts").textContent = holding.map(named).join(", ") || "–";
  for (const name of ["reasons", "unseen"]) $(name).textContent = at(name).text || "–";
}
