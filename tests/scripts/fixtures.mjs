// Chart descriptions with the defaults of algorithms/framework/charts.py.
import { readFileSync } from "node:fs";

export const readResource = (name) => readFileSync(new URL(`../../resources/reports/${name}`, import.meta.url), "utf8");

export const createAxis = (members) => ({ title: "", has_ticks: true, categories: [], ...members });

export const createChart = (marks, xAxis, yAxis) => ({ x_axis: createAxis(xAxis), y_axis: createAxis(yAxis), marks });

export const createPoints = (members) => ({ type: "Points", colour: "#555", radius: 3.5, tooltips: [], ...members });

export const createLine = (members) => ({
  type: "Line",
  colour: "#555",
  dash: "solid",
  has_tooltips: true,
  ...members,
});
