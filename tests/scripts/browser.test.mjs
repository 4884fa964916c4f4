// The chart script in Chromium: pointer, keyboard, narrow screens and printing.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import path from "node:path";
import test from "node:test";

import { chromium } from "playwright-core";

import { createChart, createPoints, readResource } from "./fixtures.mjs";

const USER_TEXT = '<img src=x onerror="window.isInjected = true">&amp;';
const CHART = createChart(
  [createPoints({ x: [1, 2, 3], y: [5, 1, 3], name: USER_TEXT, tooltips: ["Anson\n2.31", "Bertie", USER_TEXT] })],
  { title: USER_TEXT },
);

const candidates = process.env.PATH.split(path.delimiter).map((directory) => path.join(directory, "chromium"));
const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND"] });
test.after(() => browser.close());

async function openChart(options = {}) {
  const page = await browser.newPage({ viewport: { width: 900, height: 600 }, ...options });
  await page.setContent(`<style>${readResource("charts.css")}</style><div class="chart"></div>`);
  await page.addScriptTag({ content: readResource("charts.js") });
  await page.evaluate(
    ([chart, label]) => Charts.mount(document.querySelector(".chart"), chart, label),
    [CHART, USER_TEXT],
  );
  return { page, tooltip: page.locator(".chart-tooltip"), points: page.locator(".chart-marks circle") };
}

test("hover text follows the pointer and goes when it leaves", async () => {
  const { page, tooltip, points } = await openChart();
  await points.first().hover();
  assert.equal(await tooltip.innerText(), "Anson\n2.31");
  const bounds = await tooltip.boundingBox();
  assert.ok(bounds.x >= 0 && bounds.y >= 0, "the tooltip is inside the window");
  await page.mouse.move(890, 590);
  assert.equal(await tooltip.isVisible(), false);
});

test("a tap shows hover text", async () => {
  const { tooltip, points } = await openChart({ hasTouch: true });
  await points.nth(1).tap();
  assert.equal(await tooltip.innerText(), "Bertie");
});

test("arrow keys step through the points", async () => {
  const { page, tooltip } = await openChart();
  for (const key of ["Tab", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
  assert.equal(await tooltip.innerText(), "Bertie");
  await page.keyboard.press("Escape");
  assert.equal(await tooltip.isVisible(), false);
});

test("users' text stays text in the legend, the axis, the label and the hover text", async () => {
  const { page, tooltip, points } = await openChart();
  await points.last().hover();
  assert.equal(await tooltip.innerText(), USER_TEXT);
  assert.equal(await page.locator(".chart-legend").innerText(), USER_TEXT);
  assert.equal(await page.locator(".chart-picture").getAttribute("aria-label"), USER_TEXT);
  assert.ok((await page.locator("text").allTextContents()).includes(USER_TEXT));
  assert.equal(await page.locator("img").count(), 0);
});

test("on a narrow screen the chart is drawn again, so that its text keeps its size", async () => {
  const { page, tooltip, points } = await openChart();
  await page.setViewportSize({ width: 340, height: 600 });
  await page.locator('.chart-picture[viewBox^="0 0 324 "]').waitFor();
  await points.nth(1).hover();
  assert.equal(await tooltip.innerText(), "Bertie");
});

test("printing shows the chart without hover text", async () => {
  const { page, tooltip, points } = await openChart();
  await points.first().hover();
  await page.emulateMedia({ media: "print" });
  assert.equal(await tooltip.isVisible(), false);
  assert.equal(await points.first().isVisible(), true);
});
