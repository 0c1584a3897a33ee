// What happened: the heading, the summary and the list.

/** What a kind of event looked like, where its name does not say. */
const LOOKS = new Map([
  ["sleep", "eyes shut"],
  ["microsleep", "eyes shut"],
  ["distraction", "looking away"],
  ["phone", "in use"],
  ["camera blocked", "no view of the driver"],
]);
/** The events of each kind, the gravest kind first. */
const kinds = [...new Set([...Object.keys(EVENT_TONES), ...events.map(({ name }) => name)])]
  .map((name) => ({ name, spans: events.filter((event) => event.name === name) }))
  .filter(({ spans }) => spans.length);
/** @type {{span: Span, link: HTMLElement}[]} */
let listed = [];

/** @param {string} name of a column @param {(tone: Tone) => boolean} test */
function ticksWhere(name, test) {
  let ticks = 0;
  eachRun(column(name), { from: 0, to: count }, (value, from, to) => {
    if (test(finding(value).tone)) ticks += to - from;
  });
  return ticks;
}

/** @param {Span} span @param {...(Node | string)} children */
function linkTo(span, ...children) {
  const link = element("a", "", ...children);
  link.setAttribute("href", address(span.shown, extentRound(span)));
  link.onclick = (click) => {
    if (click.ctrlKey || click.metaKey || click.shiftKey) return;
    click.preventDefault();
    jump(span);
    $("moment").scrollIntoView({ block: "nearest" });
  };
  return link;
}

/** @param {{name: string, spans: Span[]}} kind */
function sentence({ name, spans }) {
  const longest = spans.reduce((a, b) => (b.to - b.from > a.to - a.from ? b : a));
  const total = spans.reduce((sum, { from, to }) => sum + to - from, 0);
  const many = spans.length > 1 ? `${spans.length} times, for ${lasting(total)} in all. The longest was` : "";
  const time = wallClock(longest.from)[1] ?? clock(longest.from);
  const when = linkTo(longest, `from ${time} for ${lasting(longest.to - longest.from)}`);
  const what = [LOOKS.get(name), many].filter(Boolean).join(" ");
  return element("li", "", swatch(longest.tone), element("b", "", `${capitalised(name)}: `), what && `${what} `, when, ".");
}

/** What the reader should know before taking no event for nothing having happened. */
function caveats() {
  /** @type {[string, string, (tone: Tone) => boolean][]} */
  const gaps = [
    ["eyes", "The eyes were not seen", (tone) => tone === "unseen"],
    ["gaze", "The gaze was not seen", (tone) => tone === "unseen"],
    ...run.cameras.map(([view]) => /** @type {typeof gaps[0]} */ ([
      `${view} camera`,
      `The ${view} camera did not show the driver`,
      (tone) => tone !== "fine",
    ])),
  ];
  const unseen = gaps.flatMap(([name, text, test]) => {
    const ticks = ticksWhere(name, test);
    return ticks >= Math.min(10, count) && ticks ? [`${text} for ${lasting(ticks)} (${percent(ticks)}).`] : [];
  });
  const unsought = run.not_looked_for.length ? [`Not looked for: ${words(run.not_looked_for.join(", "))}.`] : [];
  const activities = run.engagements.map((text) => `${capitalised(words(text))}.`).join(" ");
  return [[...unseen, ...unsought].join(" "), ...run.notes, activities].filter(Boolean);
}

function showSummary() {
  document.title = `${run.title} · drivernet`;
  $("title").textContent = run.title;
  const about = ["drivernet report", wallClock(0).join(" "), count ? lasting(count) : "", counted(run.cameras.length, "camera")];
  $("about").textContent = about.filter(Boolean).join(" · ");
  if (run.index) Object.assign($("index"), { href: run.index, hidden: false });
  $("caveats").append(...caveats().map((text) => element("li", "", text)));
  if (!count) return $("sentences").append(element("li", "", "No decisions were made, so nothing is known of the driver."));

  const share = (/** @type {Tone} */ own) => percent(ticksWhere("state", (tone) => tone === own));
  const tiles = [
    [events.length.toLocaleString("en"), events.length === 1 ? "event" : "events"],
    [share("fine"), "ready"],
    [share("bad"), "not ready"],
    [share("unseen"), "unknown"],
  ];
  $("tiles").append(...tiles.map(([figure, name]) => element("div", "tile", element("b", "", figure), name)));
  $("sentences").append(...kinds.map(sentence));
  if (!events.length) $("sentences").append(element("li", "", "No events were found in what could be seen."));
}

/** @param {Span[]} spans */
function showList(spans) {
  listed = spans.map((span) => {
    const time = element("time", "", wallClock(span.from)[1] ?? clock(span.from));
    const details = element("span", "faint", [lasting(span.to - span.from), ...span.details].join(" · "));
    return { span, link: linkTo(span, time, swatch(span.tone), element("b", "", span.name), details) };
  });
  $("list").replaceChildren(...(spans.length ? [] : [element("li", "", element("p", "faint", "None were found."))]));
  for (const { link } of listed) $("list").append(element("li", "", link));
}

function offerLists() {
  const lists = [{ name: "all events", spans: events }, ...kinds, { name: "alerts", spans: alerts }];
  const filter = /** @type {HTMLSelectElement} */ ($("filter"));
  filter.append(...lists.map(({ name, spans }) => new Option(`${capitalised(name)} (${spans.length})`)));
  filter.onchange = () => {
    const { spans } = lists[filter.selectedIndex];
    $("list-title").textContent = spans === alerts ? "Alerts" : "Events";
    showList(spans);
  };
  showList(events);
}

/** @param {number} index */
function markListed(index) {
  for (const { span, link } of listed) link.ariaCurrent = span.from <= index && index < span.to ? "true" : null;
}
