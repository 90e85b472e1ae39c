// Builds elements and charts. Text only ever becomes text nodes, never markup.

const PALETTE = ["#1f5fbf", "#d1495b", "#1b8a5a", "#7b4fb5", "#b86e00", "#0f8b9d", "#555555"];
const SHAPES = ["triangle", "circle", "rect", "crossRot", "rectRot", "star", "cross"];
const MOST_ACTIONS_DRAWN = 21;

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child));
  return made;
}

function shown(value) {
  if (typeof value !== "number") return value ?? "";
  if (value !== 0 && Math.abs(value) < 1e-6) return value.toPrecision(4);
  return value.toLocaleString("en", Number.isInteger(value) ? {} : { maximumSignificantDigits: 7 });
}

function figure(caption, settings, ...more) {
  const canvas = element("canvas", { role: "img", ariaLabel: caption });
  canvas.settings = settings;
  const plot = element("div", { className: "plot" }, canvas);
  return element("figure", {}, element("figcaption", {}, caption), plot, more);
}

// Replaces what `parent` holds. Charts can be drawn only once they have a size.
function show(parent, children) {
  for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
  parent.replaceChildren(...children.filter((child) => child));
  for (const canvas of parent.querySelectorAll("canvas")) new Chart(canvas, canvas.settings);
}

function axis(text, more) {
  return { title: { display: Boolean(text), text }, ...more };
}

function series(label, data, i, more) {
  const colour = PALETTE[i % PALETTE.length];
  return { label, data, borderColor: colour, backgroundColor: colour, ...more };
}

// One series for each action that `points` take.
function byAction(points, style) {
  const actions = [...new Set(points.map((point) => point.action))].sort();
  if (actions.length > MOST_ACTIONS_DRAWN) return [series("", points, 0, style(0))];
  const taking = (action) => points.filter((point) => point.action === action);
  return actions.map((action, i) => series(action ?? "", taking(action), i, style(i)));
}

function scatter(datasets, x, y) {
  const legend = {
    display: datasets.some((set) => set.label),
    labels: { usePointStyle: true, filter: (item) => item.text },
  };
  const label = ({ raw }) => raw.tip ?? `${shown(raw.x)}: ${shown(raw.y)}`;
  const plugins = { legend, tooltip: { callbacks: { label } } };
  return { type: "scatter", data: { datasets }, options: { scales: { x, y }, plugins } };
}

function curves(caption, lines, x, y) {
  const drawn = Object.entries(lines).map(([label, points], i) => {
    const finite = points.filter((point) => Number.isFinite(point.y));
    return series(label, finite, i, { showLine: true, pointRadius: finite.length > 1 ? 0 : 3 });
  });
  return drawn[0].data.length > 0 && figure(caption, scatter(drawn, x, y));
}

// Marks only the powers of ten, where there are several.
function logAxis() {
  const afterBuildTicks = (scale) => {
    const tens = scale.ticks.filter(({ value }) => value.toExponential(0).startsWith("1"));
    if (tens.length > 1) scale.ticks = tens;
  };
  const ticks = { callback: (value) => value.toExponential(0) };
  return axis("error bound", { type: "logarithmic", ticks, afterBuildTicks });
}

function dots(caption, points, x, y) {
  const datasets = byAction(points, () => ({ pointRadius: 2.5 }));
  return figure(caption, scatter(datasets, x, y));
}

function bars(caption, labels, columns, x, y) {
  const datasets = Object.entries(columns).map(([label, data], i) => series(label, data, i));
  const plugins = { legend: { display: datasets.length > 1 } };
  const options = { plugins, scales: { x: axis(x), y: axis(y) } };
  return figure(caption, { type: "bar", data: { labels, datasets }, options });
}

// Pale enough throughout for marks to show on it.
function heat(share) {
  return `hsl(${230 - 180 * share} ${45 + 45 * share}% ${62 + 22 * share}%)`;
}

// The ends of an axis that give each of its nodes a cell, and the width of a cell.
function cells(coordinates) {
  const nodes = [...new Set(coordinates)].sort((a, b) => a - b);
  const gap = nodes.slice(1).reduce((least, x, i) => Math.min(least, x - nodes[i]), Infinity);
  const width = Number.isFinite(gap) ? gap : 1;
  const every = Math.ceil(nodes.length / 21);
  const marked = new Set(nodes.filter((_, i) => i % every === 0));
  const scale = {
    min: nodes[0] - width / 2,
    max: nodes.at(-1) + width / 2,
    ticks: { includeBounds: false },
  };
  return { scale, width, marked };
}

// Colours each point by its `level`, and marks its action over that. `names` are of x, y and level.
function heatMap(caption, points, names) {
  const known = points.filter((point) => Number.isFinite(point.level));
  if (known.length === 0) return null;
  const low = known.reduce((least, point) => Math.min(least, point.level), Infinity);
  const high = known.reduce((most, point) => Math.max(most, point.level), -Infinity);
  const [across, up] = ["x", "y"].map((key) => cells(points.map((point) => point[key])));
  const marks = points.filter((point) => across.marked.has(point.x) && up.marked.has(point.y));
  const datasets = byAction(marks, (i) => ({
    pointStyle: SHAPES[(i + Math.floor(i / 7)) % 7],
    pointRadius: 3.5,
  }));
  for (const set of datasets) if (!set.label) set.pointRadius = 0;
  const settings = scatter(datasets, axis(names[0], across.scale), axis(names[1], up.scale));
  const beforeDatasetsDraw = ({ ctx, scales: { x, y } }) => {
    const width = x.getPixelForValue(across.width) - x.getPixelForValue(0);
    const height = y.getPixelForValue(0) - y.getPixelForValue(up.width);
    for (const point of known) {
      ctx.fillStyle = heat(high > low ? (point.level - low) / (high - low) : 1);
      const [left, top] = [
        x.getPixelForValue(point.x) - width / 2,
        y.getPixelForValue(point.y) - height / 2,
      ];
      ctx.fillRect(Math.floor(left), Math.floor(top), Math.ceil(width) + 1, Math.ceil(height) + 1);
    }
  };
  const bar = element("i", {});
  bar.style.background = `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(heat)})`;
  const ends = [low, high].map((end) => shown(Number(end.toPrecision(4))));
  const scale = element("div", { className: "scale" }, `${names[2]}: ${ends[0]}`, bar, ends[1]);
  return figure(caption, { ...settings, plugins: [{ id: "heat", beforeDatasetsDraw }] }, scale);
}
