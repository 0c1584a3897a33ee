// Chromium and Firefox from the PATH, kept off the network.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

function onPath(...names) {
  const found = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))).find(existsSync);
  assert.ok(found, `${names[0]} is not on the PATH`);
  return found;
}

export const BROWSERS = {
  Chromium: () =>
    puppeteer.launch({
      executablePath: onPath("google-chrome", "chromium"),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      ],
    }),
  Firefox: () =>
    puppeteer.launch({
      browser: "firefox",
      executablePath: onPath("firefox-esr", "firefox"),
      extraPrefsFirefox: {
        "app.normandy.enabled": false,
        "app.update.auto": false,
        "datareporting.policy.dataSubmissionEnabled": false,
        "dom.push.connection.enabled": false,
        "network.captive-portal-service.enabled": false,
        "network.connectivity-service.enabled": false,
        "network.dns.disabled": true,
        "network.trr.mode": 5,
        "toolkit.telemetry.enabled": false,
      },
    }),
};

export const DESKTOP = { width: 1280, height: 1000 };
export const PHONE = { width: 390, height: 760, hasTouch: true };

/** Opens a file, and fails if while `use` runs it throws, opens a dialog or asks a network for anything. */
export async function withPage(browser, file, use, { hash = "", viewport = DESKTOP } = {}) {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => dialog.dismiss(faults.push("a dialog")));
  page.on("request", (request) => /^(https?|wss?):/.test(request.url()) && faults.push(request.url()));
  try {
    await page.setViewport(viewport);
    await page.goto(pathToFileURL(file) + hash);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await page.close();
  }
}
