// Draws the charts that algorithms/framework/charts.py describes, as SVG. Only `mount` needs a browser.
"use strict";

const Charts = (() => {
  const FONT_SIZE = 13;
  // An upper estimate for system fonts, since text cannot be measured before it is in the page.
  const CHARACTER_WIDTH = 0.58 * FONT_SIZE;
  const HOVER_DISTANCE = 24;
  const DASH_ARRAYS = { solid: null, dashed: "7 4", dotted: "2 3" };
  const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
  // For each type of mark, the members that hold positions along each axis.
  const POSITION_MEMBERS = {
    Line: { x: ["x"], y: ["y"] },
    Rule: { x: ["x"], y: ["y"] },
    Ribbon: { x: ["x"], y: ["low", "high"] },
    Points: { x: ["x"], y: ["y", "low", "high"] },
    Rectangles: { x: ["left", "right"], y: ["bottom", "top"] },
  };
  // The locale's replacements for the English decimal point and thousands separator.
  let separators = { ".": ".", ",": "," };
  let clipCount = 0;

  // Markup

  const escapeText = (text) => String(text).replace(/[&<>"]/g, (character) => ENTITIES[character]);
  const roundPixel = (value) => Math.round(value * 100) / 100;

  function createElement(name, attributes, markup = "") {
    const pairs = Object.entries(attributes)
      .filter(([, value]) => value != null)
      .map(([key, value]) => ` ${key}="${escapeText(typeof value === "number" ? roundPixel(value) : value)}"`);
    return `<${name}${pairs.join("")}>${markup}</${name}>`;
  }

  const createText = (attributes, text) => createElement("text", attributes, escapeText(text));
  const measureText = (texts) => CHARACTER_WIDTH * Math.max(0, ...texts.map((text) => text.length));

  function formatNumber(value, maximumSignificantDigits = 12) {
    const magnitude = Math.abs(value);
    const notation = magnitude > 0 && (magnitude < 1e-4 || magnitude >= 1e12) ? "scientific" : "standard";
    // Adding 0 turns -0 into 0.
    const text = (value + 0).toLocaleString("en", { notation, maximumSignificantDigits });
    return text
      .replace("E", "e")
      .replaceAll("-", "−")
      .replace(/[.,]/g, (character) => separators[character]);
  }

  function setSeparators(replacements) {
    separators = replacements;
  }

  // Scales

  const isDrawable = (axis, value) => value != null && (!axis.is_log || value > 0);
  const listIntegers = (first, last) => Array.from({ length: Math.max(last - first + 1, 0) }, (_, i) => first + i);

  /** The axis limits, as base-10 logarithms on a log axis. */
  function computeDomain(axis, values) {
    if (axis.categories.length) return [-0.5, axis.categories.length - 0.5];
    const transform = axis.is_log ? Math.log10 : Number;
    const known = [...values, axis.minimum, axis.maximum].filter((value) => isDrawable(axis, value)).map(transform);
    if (!known.length) return [0, 1];
    const low = axis.minimum == null ? known.reduce((a, b) => Math.min(a, b)) : transform(axis.minimum);
    const high = axis.maximum == null ? known.reduce((a, b) => Math.max(a, b)) : transform(axis.maximum);
    // Values that differ only by rounding error count as one.
    const isConstant = high - low <= 1e-9 * Math.abs(high);
    const padding = isConstant ? Math.max(0.1 * Math.abs(high), 0.5) : 0.04 * (high - low);
    return [axis.minimum == null ? low - padding : low, axis.maximum == null || isConstant ? high + padding : high];
  }

  /** At most about `maxCount` multiples of 1, 2 or 5 times a power of ten. */
  function computeLinearTicks(low, high, maxCount, minStep = 0) {
    const roughStep = Math.max((high - low) / maxCount, minStep);
    const power = 10 ** Math.floor(Math.log10(roughStep));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= roughStep * (1 - 1e-9));
    const multiples = listIntegers(Math.ceil(low / step - 1e-9), Math.floor(high / step + 1e-9));
    return multiples.map((multiple) => Number((multiple * step).toPrecision(12)));
  }

  /** `low` and `high` are base-10 logarithms. */
  function computeLogTicks(low, high, maxCount) {
    const exponents = listIntegers(Math.floor(low), Math.ceil(high));
    const listTicks = (mantissas, stride) =>
      exponents
        .filter((exponent) => exponent % stride === 0)
        .flatMap((exponent) => mantissas.map((mantissa) => Number(`${mantissa}e${exponent}`)))
        .filter((value) => Math.log10(value) >= low - 1e-9 && Math.log10(value) <= high + 1e-9);
    const dense = listTicks([1, 2, 5], 1);
    if (dense.length < 3) return computeLinearTicks(10 ** low, 10 ** high, maxCount);
    return dense.length <= maxCount + 2 ? dense : listTicks([1], Math.ceil((high - low) / maxCount));
  }

  function computeTicks(axis, [low, high], maxCount) {
    if (!axis.has_ticks) return [];
    if (axis.categories.length) return axis.categories.map((label, value) => ({ value, label }));
    const values = axis.is_log
      ? computeLogTicks(low, high, maxCount)
      : computeLinearTicks(low, high, maxCount, axis.is_integer ? 1 : 0);
    return values.map((value) => ({ value, label: formatNumber(value) }));
  }

  /** A function from data to pixels, which gives NaN for a value that cannot be drawn. */
  function createScale(axis, [low, high], start, end) {
    return (value) =>
      isDrawable(axis, value)
        ? start + (((axis.is_log ? Math.log10(value) : value) - low) / (high - low)) * (end - start)
        : NaN;
  }

  function computeLayout(chart, width, height) {
    const [xDomain, yDomain] = ["x", "y"].map((key) => {
      const values = chart.marks.flatMap((mark) => POSITION_MEMBERS[mark.type][key].flatMap((name) => mark[name]));
      return computeDomain(chart[`${key}_axis`], values);
    });
    const yTicks = computeTicks(chart.y_axis, yDomain, Math.floor(height / 45));
    const box = { left: 32 + measureText(yTicks.map((tick) => tick.label)), right: width - 20, top: 10 };
    const plotWidth = box.right - box.left;
    const xTicks = computeTicks(chart.x_axis, xDomain, Math.max(Math.floor(plotWidth / 65), 4));
    const labelWidth = measureText(xTicks.map((tick) => tick.label));
    const isRotated = labelWidth * xTicks.length > plotWidth;
    box.bottom = height - (chart.x_axis.title ? 48 : 26) - (isRotated ? Math.min(0.7 * labelWidth, height / 3) : 0);
    const x = createScale(chart.x_axis, xDomain, box.left, box.right);
    const y = createScale(chart.y_axis, yDomain, box.bottom, box.top);
    return { box, x, y, xTicks, yTicks, isRotated };
  }

  // Marks. Each function returns markup, and adds the places that have hover text to `targets`.

  const getItem = (values, index) => (Array.isArray(values) ? values[index] : values);
  const formatPair = (x, y) => `${roundPixel(x)} ${roundPixel(y)}`;

  /** Runs of consecutive indices that can be drawn, so that a gap in the data is a gap in the chart. */
  function splitRuns(length, isIncluded) {
    const runs = [[]];
    for (let index = 0; index < length; index++) {
      if (isIncluded(index)) runs.at(-1).push(index);
      else runs.push([]);
    }
    return runs.filter((run) => run.length);
  }

  function getStroke(mark) {
    return { stroke: mark.colour, "stroke-width": mark.width, "stroke-dasharray": DASH_ARRAYS[mark.dash] };
  }

  function describeValue(axis, value) {
    const text = axis.categories[value] ?? formatNumber(value, Math.max(4, Math.abs(value).toFixed(0).length));
    return axis.title ? `${axis.title}: ${text}` : text;
  }

  function drawLine(mark, { x, y }, targets, chart) {
    const [xs, ys] = [mark.x.map(x), mark.y.map(y)];
    const runs = splitRuns(xs.length, (i) => !Number.isNaN(xs[i] + ys[i]));
    const drawStep = (i) =>
      mark.is_stepped ? `H${roundPixel(xs[i])}V${roundPixel(ys[i])}` : `L${formatPair(xs[i], ys[i])}`;
    const path = runs.map(([first, ...rest]) => `M${formatPair(xs[first], ys[first])}${rest.map(drawStep).join("")}`);
    for (const i of mark.has_tooltips ? runs.flat() : []) {
      const lines = [mark.name, describeValue(chart.x_axis, mark.x[i]), describeValue(chart.y_axis, mark.y[i])];
      targets.push({ x: xs[i], y: ys[i], text: lines.filter(Boolean).join("\n") });
    }
    // An isolated value has no segment, so it needs a marker to be seen.
    const markers = runs
      .filter((run) => mark.has_markers || run.length === 1)
      .flat()
      .map((i) => createElement("circle", { cx: xs[i], cy: ys[i], r: 3, fill: mark.colour }));
    return createElement("path", { d: path.join(""), fill: "none", ...getStroke(mark) }) + markers.join("");
  }

  function drawRule(mark, { x, y, box }) {
    const ends =
      mark.x == null
        ? { x1: box.left, x2: box.right, y1: y(mark.y), y2: y(mark.y) }
        : { x1: x(mark.x), x2: x(mark.x), y1: box.top, y2: box.bottom };
    return Number.isNaN(ends.x1 + ends.y1) ? "" : createElement("line", { ...ends, ...getStroke(mark) });
  }

  function drawRibbon(mark, { x, y }) {
    const xs = mark.x.map(x);
    const [lows, highs] = [mark.low, mark.high].map((values) => xs.map((_, i) => y(getItem(values, i))));
    const outlines = splitRuns(xs.length, (i) => !Number.isNaN(xs[i] + lows[i] + highs[i])).map((run) => {
      const upper = run.map((i) => formatPair(xs[i], highs[i]));
      const lower = run.map((i) => formatPair(xs[i], lows[i])).reverse();
      return `M${[...upper, ...lower].join("L")}Z`;
    });
    return createElement("path", { d: outlines.join(""), fill: mark.colour, "fill-opacity": mark.opacity });
  }

  function drawPoints(mark, { x, y }, targets) {
    const shapes = mark.x.map((value, i) => {
      const [cx, cy] = [x(value), y(mark.y[i])];
      if (Number.isNaN(cx + cy)) return "";
      if (mark.tooltips[i]) targets.push({ x: cx, y: cy, text: mark.tooltips[i] });
      const [y1, y2] = [y(mark.low?.[i]), y(mark.high?.[i])];
      const interval = Number.isNaN(y1 + y2)
        ? ""
        : createElement("line", { x1: cx, x2: cx, y1, y2, stroke: mark.colour });
      return interval + createElement("circle", { cx, cy, r: getItem(mark.radius, i) });
    });
    const style = { fill: mark.colour, "fill-opacity": mark.opacity, stroke: mark.low ? null : "#fff" };
    return createElement("g", { ...style, "stroke-width": mark.low ? 1 : 0.5 }, shapes.join(""));
  }

  function drawRectangles(mark, { x, y }, targets) {
    const shapes = mark.left.map((_, i) => {
      const [left, right] = [x(mark.left[i]), x(mark.right[i])];
      const [top, bottom] = [y(getItem(mark.top, i)), y(getItem(mark.bottom, i))];
      if (Number.isNaN(left + right + top + bottom)) return "";
      const centre = { x: (left + right) / 2, y: (top + bottom) / 2 };
      if (mark.tooltips[i]) targets.push({ ...centre, text: mark.tooltips[i], box: { left, right, top, bottom } });
      const bounds = { x: left, y: top, width: right - left, height: bottom - top };
      const rectangle = createElement("rect", { ...bounds, fill: mark.colour, stroke: "#fff" });
      const label = mark.labels[i];
      if (!label) return rectangle;
      const fontSize = FONT_SIZE * Math.min(0.92, bounds.width / measureText([label]));
      return rectangle + createText({ ...centre, dy: "0.35em", "font-size": fontSize }, label);
    });
    return shapes.join("");
  }

  const DRAW_FUNCTIONS = {
    Line: drawLine,
    Rule: drawRule,
    Ribbon: drawRibbon,
    Points: drawPoints,
    Rectangles: drawRectangles,
  };

  // The whole chart

  function drawAxes(chart, { box, x, y, xTicks, yTicks, isRotated }, height) {
    const grid = [
      ...(chart.x_axis.categories.length
        ? []
        : xTicks.map(({ value }) => `M${formatPair(x(value), box.top)}V${box.bottom}`)),
      ...(chart.y_axis.categories.length
        ? []
        : yTicks.map(({ value }) => `M${formatPair(box.left, y(value))}H${box.right}`)),
    ];
    const xLabels = xTicks.map(({ value, label }) => {
      const transform = `translate(${formatPair(x(value), box.bottom + 17)})${isRotated ? " rotate(-45)" : ""}`;
      return createText({ transform, "text-anchor": isRotated ? "end" : null }, label);
    });
    const yLabels = yTicks.map(({ value, label }) =>
      createText({ x: box.left - 6, y: y(value), dy: "0.35em", "text-anchor": "end" }, label),
    );
    const drawTitle = (title, transform, length) =>
      createText({ transform, "font-size": FONT_SIZE * Math.min(1, (1.15 * length) / measureText([title])) }, title);
    return [
      createElement("path", { d: grid.join(""), stroke: "#e8e8e8" }),
      createElement("path", {
        d: `M${formatPair(box.left, box.top)}V${box.bottom}H${box.right}`,
        fill: "none",
        stroke: "#888",
      }),
      createElement("g", { fill: "#555" }, [...xLabels, ...yLabels].join("")),
      drawTitle(
        chart.x_axis.title,
        `translate(${formatPair((box.left + box.right) / 2, height - 7)})`,
        box.right - box.left,
      ),
      drawTitle(chart.y_axis.title, `translate(${formatPair(13, (box.top + box.bottom) / 2)}) rotate(-90)`, box.bottom),
    ].join("");
  }

  function drawLegendEntry(mark) {
    const fill = { fill: mark.colour, "fill-opacity": mark.opacity };
    let symbol = createElement("rect", { y: 1, width: 24, height: 12, stroke: "#bbb", ...fill });
    if (mark.dash) symbol = createElement("path", { d: "M0 7H24", ...getStroke(mark) });
    if (mark.type === "Points") symbol = createElement("circle", { cx: 12, cy: 7, r: 4, ...fill });
    const picture = createElement("svg", { width: 24, height: 14, "aria-hidden": "true" }, symbol);
    return createElement("li", {}, picture + escapeText(mark.name));
  }

  /** The markup of a chart and its legend, and the places that have hover text, from left to right. */
  function render(chart, width, height, label = "") {
    const layout = computeLayout(chart, width, height);
    const { left, right, top, bottom } = layout.box;
    const targets = [];
    const marks = chart.marks.map((mark) => DRAW_FUNCTIONS[mark.type](mark, layout, targets, chart));
    const clipId = `chart-clip-${clipCount++}`;
    const clip = createElement("rect", { x: left, y: top, width: right - left, height: bottom - top });
    const content = [
      createElement("clipPath", { id: clipId }, clip),
      drawAxes(chart, layout, height),
      createElement("g", { class: "chart-marks", "clip-path": `url(#${clipId})` }, marks.join("")),
      createElement("circle", { class: "chart-cursor", r: 7, visibility: "hidden" }),
    ];
    const attributes = { class: "chart-picture", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label };
    const font = { "font-size": FONT_SIZE, "text-anchor": "middle", fill: "#222" };
    const legend = chart.marks.filter((mark) => mark.name).map(drawLegendEntry);
    return {
      markup:
        createElement("ul", { class: "chart-legend" }, legend.join("")) +
        createElement("svg", { ...attributes, ...font, tabindex: targets.length ? 0 : null }, content.join("")),
      targets: targets
        .filter(({ x, y }) => x >= left - 1 && x <= right + 1 && y >= top - 1 && y <= bottom + 1)
        .sort((a, b) => a.x - b.x),
    };
  }

  /** The index of the target under or nearest to a pointer, or -1. */
  function findTarget(targets, x, y) {
    let [nearest, shortest] = [-1, HOVER_DISTANCE];
    targets.forEach(({ box, ...centre }, index) => {
      const isInside = box && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
      const distance = isInside ? 0 : Math.hypot(centre.x - x, centre.y - y);
      if (distance <= shortest) [nearest, shortest] = [index, distance];
    });
    return nearest;
  }

  // The page

  /** Draw a chart in `container`, again when its width changes, with hover text for pointer and arrow keys. */
  function mount(container, chart, label) {
    const tooltip = Object.assign(document.createElement("div"), { className: "chart-tooltip", role: "status" });
    let [width, targets, selected] = [0, [], -1];
    const getPicture = () => container.querySelector(".chart-picture");

    function selectTarget(index) {
      selected = index;
      const target = targets[index];
      const cursor = container.querySelector(".chart-cursor");
      cursor.setAttribute("visibility", target && !target.box ? "visible" : "hidden");
      tooltip.textContent = target?.text ?? "";
      if (!target) return;
      cursor.setAttribute("cx", target.x);
      cursor.setAttribute("cy", target.y);
      const pictureTop = getPicture().getBoundingClientRect().top - container.getBoundingClientRect().top;
      const left = Math.min(target.x - tooltip.offsetWidth / 2, width - tooltip.offsetWidth);
      const above = pictureTop + target.y - tooltip.offsetHeight - 12;
      const top = above < 0 ? pictureTop + target.y + 16 : above;
      tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${top}px)`;
    }

    function redraw() {
      const newWidth = Math.max(container.clientWidth, 240);
      if (newWidth === width) return;
      width = newWidth;
      const drawing = render(chart, width, Math.round(Math.min(Math.max(0.52 * width, 280), 380)), label);
      targets = drawing.targets;
      container.innerHTML = drawing.markup;
      container.append(tooltip);
      selectTarget(-1);
    }

    function handlePointer(event) {
      const bounds = getPicture().getBoundingClientRect();
      selectTarget(findTarget(targets, event.clientX - bounds.left, event.clientY - bounds.top));
    }

    function handleKey(event) {
      const last = targets.length - 1;
      const moves = {
        ArrowRight: Math.min(selected + 1, last),
        ArrowLeft: Math.max(selected - 1, 0),
        Home: 0,
        End: last,
      };
      const index = { ...moves, Escape: -1 }[event.key];
      if (index === undefined) return;
      event.preventDefault();
      selectTarget(index);
    }

    redraw();
    window.addEventListener("resize", redraw);
    container.addEventListener("pointermove", handlePointer);
    container.addEventListener("pointerdown", handlePointer);
    // A finger leaves as soon as it is lifted, and its hover text must stay.
    container.addEventListener("pointerleave", (event) => event.pointerType === "touch" || selectTarget(-1));
    container.addEventListener("focusout", () => selectTarget(-1));
    container.addEventListener("keydown", handleKey);
  }

  return { computeDomain, computeTicks, findTarget, formatNumber, mount, render, setSeparators };
})();
