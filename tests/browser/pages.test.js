// The pages and the annotated video, as a person uses them in each browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { BROWSERS, PHONE, withPage } from "./browsers.js";
import { MARKUP, ffmpeg, makeAll } from "./footage.js";

const folder = mkdtempSync(join(tmpdir(), "drivernet-pages-"));
const file = (name) => join(folder, name);
let decisions;
before(() => (decisions = makeAll(folder)));
after(() => rmSync(folder, { recursive: true }));

const text = (page, selector) => page.$eval(selector, (found) => found.textContent);
const texts = (page, selector) => page.$$eval(selector, (all) => all.map((found) => found.textContent));
const row = (name) => `.row[data-name$="${name}"]`;
const boxes = (page, selector) => page.$$eval(selector, (all) => all.map((found) => found.getBoundingClientRect().toJSON()));
const box = async (page, selector) => (await boxes(page, selector))[0];
const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;

/** Follows a link to a moment, in a page that is open. */
const visit = (page, seconds) =>
  page.evaluate((hash) => new Promise((done) => (addEventListener("hashchange", () => done(), { once: true }), (location.hash = hash))), `t=${seconds}`);

/** The tones that a row is painted with in the middle of a tick. */
const painted = (page, name, seconds) =>
  page.$$eval(
    `${row(name)} path`,
    (paths, x) => paths.filter((path) => path.isPointInFill(Object.assign(path.ownerSVGElement.createSVGPoint(), { x, y: 0.5 }))).map((path) => path.classList[0]),
    Math.round(10 * seconds) + 0.5,
  );

/** Of two CSS colours, as the web's accessibility guidelines define it. */
function contrast(...colours) {
  const [dark, light] = colours
    .map((colour) => colour.match(/[\d.]+/g).slice(0, 3).map((level) => ((level / 255 + 0.055) / 1.055) ** 2.4))
    .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    .sort();
  return light / dark;
}

test("ffmpeg reads a frame for each decision, with the camera's own colours", () => {
  const entries = ["-count_frames", "-show_entries", "stream=codec_name,width,height,nb_read_frames,duration", "-of", "csv=p=0"];
  assert.equal(String(execFileSync("ffprobe", ["-v", "error", ...entries, file("stalled.mp4")])).trim(), "h264,1456,560,8.000000,80");
  const sky = (name, crop) => [...ffmpeg(["-i", file(name), "-vf", `${crop},scale=1:1:flags=area`, "-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"])];
  const [drawn, source] = [sky("stalled.mp4", "crop=60:40:1376:10"), sky("short.mp4", "crop=60:40:640:10")];
  assert.ok(source[2] - source[0] > 30 && drawn.every((level, at) => Math.abs(level - source[at]) <= 5), `${drawn} for ${source}`);
});

for (const [name, launch] of Object.entries(BROWSERS)) {
  describe(name, () => {
    let browser;
    before(async () => (browser = await launch()));
    after(() => browser?.close());
    const check = (title, page, use, options) => test(title, () => withPage(browser, file(page), use, options));

    check("the summary says what happened, and what could not be seen", "story.html", async (page) => {
      const summary = await text(page, "#summary");
      assert.match(summary, /Sleep: eyes shut from 1:40\.\d for [45]\.\d s\./);
      assert.match(summary, /The front camera did not show the driver for 15\.\d s/);
      assert.match(summary, /Not looked for: .*smoking/);
    });

    check("looking away has a row, and a place in the list that jumps to it", "story.html", async (page) => {
      const [link] = await page.$$("#list a::-p-text(distraction)");
      await link.click();
      assert.match(await text(page, "#time"), /^1:0\d/);
      assert.match(await text(page, `${row("gaze")} .value`), /^(away|down)/);
      assert.match(await text(page, "#list a[aria-current]"), /distraction/);
      assert.match(await text(page, "figcaption"), /^story\.mp4$/);
    });

    check("every alert has a named row, wide enough to see, in the colour of its level", "story.html", async (page) => {
      const raised = new Set(decisions.flatMap((decision) => decision.alerts));
      assert.ok(raised.has("long_distraction") && raised.has("sleep"), [...raised].join());
      const colours = new Set();
      for (const alert of raised) {
        const marks = await page.$$eval(`${row(` ${alert.replaceAll("_", " ")}`)} path:not([d=""])`, (paths) =>
          paths.map((path) => [path.getBoundingClientRect().width, getComputedStyle(path).fill]),
        );
        assert.ok(marks.length && marks.every(([width]) => width > 2.9), alert);
        marks.forEach(([, colour]) => colours.add(colour));
      }
      assert.equal(colours.size, 3);
      await page.select("#filter", (await texts(page, "option")).at(-1));
      assert.match(await text(page, "#list"), /long distraction/);
    });

    check("each reason's row agrees with it, and unseen is not drawn like open", "story.html", async (page) => {
      for (const [reason, name, value] of [["eyes_shut", "eyes", /^shut$/], ["looking_away", "gaze", /^(away|down)/]]) {
        const times = decisions.filter(({ reasons }) => reasons.includes(reason)).map(({ time_s }) => time_s);
        for (const seconds of [times[0], times.at(-1)]) {
          await visit(page, `${seconds}&from=0&to=180`);
          assert.match(await text(page, "#reasons"), new RegExp(reason.replace("_", " ")));
          assert.match(await text(page, `${row(name)} .value`), value);
        }
        assert.deepEqual(await painted(page, name, times[5]), ["bad"]);
      }
      assert.deepEqual(await painted(page, "gaze", 103), ["unseen"]);
      assert.deepEqual([await painted(page, "eyes", 30), await painted(page, "eyes", 150)], [["fine"], ["unseen"]]);
      await visit(page, 150);
      assert.equal(await text(page, `${row("eyes")} .value`), "not seen");
    });

    check("holding an object has its row too", "demo.html", async (page) => {
      assert.match(await text(page, "#reasons"), /holding object/);
      assert.deepEqual([await text(page, `${row("behaviour")} .value`), await painted(page, "behaviour", 2.5)], ["phone", ["bad"]]);
    }, { hash: "#t=2.5" });

    check("Right after a click on the chart is the next moment, and the address keeps it and the zoom", "story.html", async (page) => {
      await page.click(`${row("state")} .track`);
      const clicked = await page.$eval("#scrub", (slider) => slider.valueAsNumber);
      assert.ok(Math.abs(clicked - 900) <= 3, String(clicked));
      await page.keyboard.press("ArrowRight");
      const wide = await text(page, row("time"));
      await page.keyboard.press("+");
      await page.waitForFunction((hash) => location.hash.startsWith(hash), {}, `#t=${(clicked + 1) / 10}&from=`);
      const zoomed = await text(page, row("time"));
      await page.reload();
      assert.deepEqual([await page.$eval("#scrub", (slider) => slider.valueAsNumber), await text(page, row("time"))], [clicked + 1, zoomed]);
      await page.click("#zoom-all");
      assert.deepEqual([await text(page, row("time")), wide === zoomed], [wide, false]);
    });

    check("an address that makes no sense still shows a moment", "demo.html", async (page) => {
      for (const [address, shown] of [["1e999", "6.9 s"], ["-5&from=9&to=2", "0.0 s"], ["3&from=-1e9&to=1e999", "3.0 s"], ["3&from=50&to=51", "3.0 s"]]) {
        await visit(page, address);
        assert.equal(await text(page, "#time"), shown);
      }
    });

    check("at 390 px a swipe over the chart leaves the moment, and a tap sets it", "story.html", async (page) => {
      await page.$eval(row("eyes"), (found) => found.scrollIntoView({ block: "center" }));
      const [time, { x, y }, top] = [await text(page, "#time"), await box(page, `${row("eyes")} .track`), await page.evaluate(() => scrollY)];
      await page.touchscreen.tap(x + 30, y + 5);
      const tapped = await text(page, "#time");
      assert.notEqual(tapped, time);
      await page.touchscreen.touchStart(x + 200, y + 5);
      for (let step = 1; step <= 8; step++) await page.touchscreen.touchMove(x + 200 + step, y + 5 + 20 * step);
      await page.touchscreen.touchEnd();
      assert.equal(await text(page, "#time"), tapped);
      // Firefox's automation sends the touches to the page, but not to what scrolls it.
      if (name === "Chromium") await page.waitForFunction((before) => scrollY < before, {}, top);
      assert.match(await page.$eval("#chart", (chart) => getComputedStyle(chart).touchAction), /pan-y/);
    }, { viewport: PHONE });

    for (const report of ["demo.html", "stalled.html"]) {
      check(`at 390 px ${report} fits, and nothing moves while stepping`, report, async (page) => {
        const layouts = await page.evaluate(() =>
          Array.from({ length: 69 }, () => {
            dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
            const { scrollWidth, clientWidth } = document.documentElement;
            return [scrollWidth - clientWidth, ...[...document.querySelectorAll(".track, figure, #state")].map((found) => found.getBoundingClientRect().top + scrollY)].join();
          }),
        );
        assert.deepEqual([await text(page, "#time"), new Set(layouts).size, layouts[0].split(",")[0]], ["6.9 s", 1, "0"]);
      }, { viewport: PHONE, hash: "#t=0" });
    }

    check("the side camera's labels at 3.9 s are apart and stand out", "demo.html", async (page) => {
      const labels = await boxes(page, "figure:nth-child(2) rect");
      assert.match((await texts(page, "figure:nth-child(2) text")).join(), /left.*right.*wheel|right.*left.*wheel/);
      labels.forEach((label, at) => assert.ok(!labels.slice(at + 1).some((other) => overlap(label, other))));
      const colours = await page.$$eval("figure text", (all) => all.map((label) => [label, label.previousSibling].map((part) => getComputedStyle(part).fill)));
      colours.forEach((pair) => assert.ok(contrast(...pair) >= 4.5, pair.join()));
      assert.match((await texts(page, "figure:first-child text")).join(), /eyes open,gaze on the road/);
    }, { hash: "#t=3.9" });

    check("on A4 it is one legible page, with no controls", "demo.html", async (page) => {
      writeFileSync(file("printed.pdf"), await page.pdf({ format: "A4" }));
      const printed = String(execFileSync("pdftotext", [file("printed.pdf"), "-"]));
      assert.match(printed, /Summary.*Timeline.*Readiness.*Not seen, so not known/s);
      assert.doesNotMatch(printed, /Play|Show all|Shift/);
      assert.equal(printed.split("\f").length - 1, 1);
      const listing = String(execFileSync("pdfimages", ["-list", file("printed.pdf")])).trim().split("\n").map((line) => line.trim().split(/ +/));
      const shapes = listing.filter((fields) => fields[3] > 400).map((fields) => fields[3] / fields.at(-4) / (fields[4] / fields.at(-3)));
      assert.deepEqual(shapes.map((aspect) => aspect.toFixed(1)), ["1.5", "1.5", "1.5"]);
      assert.ok(contrast(await page.$eval(`${row("readiness")} .series`, (line) => getComputedStyle(line).stroke), "rgb(255, 255, 255)") >= 4.5);
    });

    check("a name that holds markup stays text, and a stalled camera shows no old picture", "stalled.html", async (page) => {
      assert.deepEqual([await text(page, "h1"), await text(page, "figcaption"), (await page.$$("img")).length], [`${MARKUP}.mp4`, `${MARKUP}.mp4`, 0]);
      assert.equal((await page.$$("figure image")).length, 2);
      await visit(page, 7.5);
      assert.deepEqual([(await page.$$("figure image")).length, await texts(page, "figure:last-child text")], [1, ["side: stalled"]]);
      assert.equal(await text(page, `${row("side camera")} .value`), "stalled");
      assert.notEqual(await text(page, "#state"), "Ready");
    }, { hash: "#t=2" });

    check("with no decisions it says that nothing is known", "empty.html", async (page) => {
      const shown = await page.evaluate(() => document.body.innerText);
      assert.match(shown, /No decisions were made/);
      assert.doesNotMatch(shown, /NaN|undefined|No events|Timeline/);
    });

    check("eight hours open on the linked moment, with every event listed and each sleep visible", "eight-hours.html", async (page) => {
      assert.deepEqual([await text(page, "#time"), await text(page, `${row("eyes")} .value`)], ["7:58:43.0", "shut"]);
      assert.match(await text(page, "#summary"), /Sleep: eyes shut 160 times/);
      assert.equal((await page.$$("#list .severe")).length, 160);
      assert.equal(await page.$eval(`${row("sleep")} .severe`, (path) => path.getAttribute("d").match(/M/g).length), 160);
      assert.match(await text(page, "figure.distant figcaption"), /^Picture from 7 h \d+ min earlier/);
      assert.ok((await page.$$eval("#chart *", (all) => all.length)) < 1000);
    }, { hash: "#t=28723" });

    check("the index ranks trips, and an event's picture leads to its moment and back", "trips/index.html", async (page) => {
      assert.deepEqual(await texts(page, "#trips td:first-child a"), ["2026-03-01 08:15:00", "2026-03-01 07:00:00"]);
      for (const part of ["#trips", "#left-out"]) assert.ok((await text(page, part)).includes(MARKUP), part);
      await page.waitForFunction(() => document.querySelector("#trips img").naturalWidth >= 640);
      await Promise.all([page.waitForNavigation(), page.click("#trips img")]);
      assert.match(await text(page, "#wall"), /^2026-03-01 08:15:0[23]$/);
      assert.match(await text(page, "#list a[aria-current]"), /^08:15:00distraction/);
      await Promise.all([page.waitForNavigation(), page.click("#index")]);
      assert.equal(await text(page, "h1"), "Trips");
    });

    check("at 390 px the index fits", "trips/index.html", async (page) => {
      assert.equal(await page.$eval("html", (root) => root.scrollWidth - root.clientWidth), 0);
    }, { viewport: PHONE });

    test("the annotated video plays to its end", async () => {
      writeFileSync(file("player.html"), '<!doctype html><video src="stalled.mp4" muted></video>');
      await withPage(browser, file("player.html"), async (page) => {
        const played = await page.$eval("video", (video) => new Promise((done, fail) => {
          video.onended = () => done([video.videoWidth, video.videoHeight, video.currentTime]);
          video.onerror = () => fail(new Error(video.error.message));
          video.playbackRate = 8;
          video.play().catch(fail);
        }));
        assert.deepEqual(played, [1456, 560, 8]);
      });
    });
  });
}
