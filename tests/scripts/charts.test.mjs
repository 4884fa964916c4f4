// The chart script's scales and markup, without a browser.
import assert from "node:assert/strict";
import test from "node:test";
import { runInThisContext } from "node:vm";

import { createAxis, createChart, createLine, createPoints, readResource } from "./fixtures.mjs";

const Charts = runInThisContext(`${readResource("charts.js")}; Charts`);
const listLabels = (axis, domain, count) => Charts.computeTicks(createAxis(axis), domain, count).map((t) => t.label);
const renderMarks = (chart) => Charts.render(chart, 600, 300).markup.match(/class="chart-marks"[^>]*>(.*)<\/g>/s)[1];

function assertClose(actual, expected) {
  assert.ok(Math.abs(actual - expected) < 1e-9, `${actual} is not ${expected}`);
}

test("linear ticks are round numbers without floating-point residue", () => {
  assert.deepEqual(listLabels({}, [-0.11, 0.31], 5), ["−0.1", "0", "0.1", "0.2", "0.3"]);
  assert.deepEqual(listLabels({}, [0, 52000], 3), ["0", "20,000", "40,000"]);
});

test("numbers use the locale's separators", (context) => {
  context.after(() => Charts.setSeparators({ ".": ".", ",": "," }));
  Charts.setSeparators({ ".": ",", ",": "." });
  assert.equal(Charts.formatNumber(-12345.5), "−12.345,5");
});

test("an integer axis has no fractional ticks", () => {
  assert.deepEqual(listLabels({ is_integer: true }, [0.9, 3.1], 10), ["1", "2", "3"]);
});

test("log ticks suit narrow, usual and very wide ranges", () => {
  const listLogLabels = (low, high) => listLabels({ is_log: true }, [low, high].map(Math.log10), 5);
  assert.deepEqual(listLogLabels(11, 19), ["12", "14", "16", "18"]);
  assert.deepEqual(listLogLabels(0.4, 30), ["0.5", "1", "2", "5", "10", "20"]);
  assert.deepEqual(listLogLabels(1e-20, 1), ["1e−20", "1e−16", "1e−12", "1e−8", "0.0001", "1"]);
});

test("ticks are distinct and inside the domain at every magnitude", () => {
  for (let exponent = -15; exponent <= 15; exponent++) {
    for (const factors of [
      [0, 1],
      [-3, 7],
      [1, 1.00001],
      [2, 2],
      [-5, -5],
      [0, 0],
    ]) {
      const values = factors.map((factor) => factor * 10 ** exponent);
      const [low, high] = Charts.computeDomain(createAxis(), values);
      const ticks = Charts.computeTicks(createAxis(), [low, high], 6);
      assert.ok(low < values[0] && values[1] < high, `${values}`);
      assert.ok(ticks.length >= 2 && ticks.length <= 7, `${values}: ${ticks.length} ticks`);
      assert.ok(ticks.every(({ value }) => low - 1e-6 * (high - low) <= value && value <= high + 1e-6 * (high - low)));
      assert.equal(new Set(ticks.map((tick) => tick.label)).size, ticks.length);
    }
  }
});

test("positions are proportional to values, or to their logarithms, and y rises upwards", () => {
  const points = createPoints({ x: [1, 10, 1000], y: [0, 1, 4], tooltips: ["a", "b", "c"] });
  const [a, b, c] = Charts.render(createChart([points], { is_log: true }), 600, 300).targets;
  assertClose((b.x - a.x) / (c.x - a.x), 1 / 3);
  assertClose((b.y - a.y) / (c.y - a.y), 1 / 4);
  assert.ok(c.y < a.y);
});

test("a point lies on the grid lines of its values", () => {
  const limits = { minimum: 0, maximum: 10 };
  const chart = createChart([createPoints({ x: [4], y: [6], tooltips: ["a"] })], limits, limits);
  const { markup, targets } = Charts.render(chart, 600, 300);
  const x = markup.match(/translate\(([\d.]+) [\d.]+\)">4</)[1];
  const y = markup.match(/y="([\d.]+)"[^>]*>6</)[1];
  assert.deepEqual(
    [x, y].map(Number),
    [targets[0].x, targets[0].y].map((value) => Number(value.toFixed(2))),
  );
});

test("an interval widens the axis, so that it is never cut off", () => {
  const chart = createChart([createPoints({ x: [1], y: [1], low: [-50], high: [90] })]);
  const { markup } = Charts.render(chart, 600, 300);
  const [, top, height] = markup.match(/<clipPath.*? y="([\d.]+)".*? height="([\d.]+)"/).map(Number);
  const [, low, high] = markup.match(/y1="([\d.]+)" y2="([\d.]+)"/).map(Number);
  assert.ok(top < high && high < low && low < top + height);
});

test("a missing value leaves a gap and is never drawn as zero", () => {
  const markup = renderMarks(createChart([createLine({ x: [1, 2, 3, 4, 5], y: [1, 2, null, 4, 5] })]));
  assert.match(markup, /d="M[\d. ]+L[\d. ]+M[\d. ]+L[\d. ]+"/);
  const points = createPoints({ x: [1, 2, 3], y: [1, null, 0] });
  assert.equal(renderMarks(createChart([points])).match(/<circle/g).length, 2);
  assert.equal(renderMarks(createChart([points], {}, { is_log: true })).match(/<circle/g).length, 1);
});

test("a chart with no known values still has valid markup", () => {
  for (const marks of [[], [createLine({ x: [], y: [] })], [createPoints({ x: [null], y: [null] })]]) {
    assert.doesNotMatch(Charts.render(createChart(marks, { is_log: true }), 600, 300).markup, /NaN|Infinity|undefined/);
  }
});

test("a line's hover text names both values without rounding whole numbers", () => {
  const chart = createChart([createLine({ x: [123456], y: [0.123456], name: "Cases" })], { title: "Distance" });
  assert.equal(Charts.render(chart, 600, 300).targets[0].text, "Cases\nDistance: 123,456\n0.1235");
});

test("hover finds the nearest target, any part of a rectangle, and nothing far away", () => {
  const targets = [
    { x: 0, y: 0 },
    { x: 10, y: 0 },
    { x: 300, y: 50, box: { left: 200, right: 400, top: 0, bottom: 100 } },
  ];
  assert.deepEqual(
    [4, 6, 100, 201].map((x) => Charts.findTarget(targets, x, 1)),
    [0, 1, -1, 2],
  );
});
