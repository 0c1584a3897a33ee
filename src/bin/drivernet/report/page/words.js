// Times and names as people read them, and elements that hold them only ever as text.

/** @param {string} name */
function words(name) {
  return name.replaceAll("_", " ");
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} number @param {string} noun */
function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** The time on the cameras' clock: 4.4 s, 2:04.4 or 1:02:04.4. @param {number} index */
function clock(index) {
  const tenths = firstTick + index;
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const seconds = ((tenths % 600) / 10).toFixed(1);
  if (tenths < 600) return `${seconds} s`;
  return `${hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes}:${seconds.padStart(4, "0")}`;
}

/** A length of time: 4.6 s, 3 min 5 s or 8 h 2 min. @param {number} ticks */
function lasting(ticks) {
  if (ticks < 600) return `${(ticks / 10).toFixed(1)} s`;
  const [units, large, small] = ticks < 35995 ? [Math.round(ticks / 10), "min", "s"] : [Math.round(ticks / 600), "h", "min"];
  return `${Math.floor(units / 60)} ${large}${units % 60 ? ` ${units % 60} ${small}` : ""}`;
}

/**
 * The date and the time of day where the car was, whatever the reader's zone; or nothing if they are not known.
 * @param {number} index
 */
function wallClock(index) {
  const time = Date.parse(`${run.start?.match(/^[\d-]+T[\d:.]+/)?.[0]}Z`) + 100 * (firstTick + index);
  return Number.isNaN(time) ? [] : new Date(time).toISOString().slice(0, 19).split("T");
}

/** It is rounded to neither none nor all. @param {number} ticks */
function percent(ticks) {
  return `${ticks > 0 && ticks < count ? clamp(Math.round((100 * ticks) / count), 1, 99) : (100 * ticks) / count} %`;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Tone} tone */
function swatch(tone) {
  return element("span", `swatch ${tone}`);
}
