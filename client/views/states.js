// Draws one number for each state, in the form that suits the states.

const MOST_BARS = 40;
const MOST_DOTS = 5000;

// The values that a label such as `3`, `(2, 5)` or `x=2, mode=on` spells. Flags count as 0 or 1.
function pointOf(text) {
  const parts = text.includes("=")
    ? text.split(/,\s*(?=[^,=]+=)/).map((part) => part.slice(part.indexOf("=") + 1))
    : text
        .replace(/^[([]|[)\]]$/g, "")
        .trim()
        .split(/[\s,;]+/);
  const point = parts.map((part) => {
    const value = /^(true|false)$/.test(part) ? Number(part === "true") : Number(part || NaN);
    return Number.isFinite(value) ? value : part;
  });
  return text.includes("=") || point.every(Number.isFinite) ? point : [];
}

// Each variable of some states, with its name, its value in each, and its distinct values.
function variablesOf(rows, along) {
  const points = rows.map((row) => row.point ?? pointOf(row.state));
  if (points.some((point) => point.length !== points[0].length)) return [];
  const names = [...rows[0].state.matchAll(/([^,=]+)=/g)].map((found) => found[1].trim());
  return points[0].map((_, i) => {
    const values = points.map((point) => point[i]);
    const name = names[i] ?? (points[0].length === 1 ? along : `variable ${i + 1}`);
    return { name, values, distinct: [...new Set(values)], numeric: values.every(Number.isFinite) };
  });
}

// `axes` are none, one or two numeric variables, and `chosen` the indices of the rows to draw.
function sliceFigure(caption, rows, column, axes, chosen) {
  const points = chosen.map((i) => ({
    x: axes[0]?.values[i] ?? i,
    y: axes[1]?.values[i] ?? rows[i][column],
    level: rows[i][column],
    action: column === "coverage" ? undefined : rows[i].action,
    tip: [`${rows[i].state}: ${shown(rows[i][column])}`, rows[i].action].filter(Boolean).join(", "),
  }));
  if (axes.length === 2) return heatMap(caption, points, [axes[0].name, axes[1].name, column]);
  if (chosen.length > MOST_BARS) {
    const every = Math.ceil(chosen.length / MOST_DOTS);
    const some = points.filter((_, i) => i % every === 0);
    return dots(caption, some, axis(axes[0]?.name ?? "state, by position"), axis(column));
  }
  const columns = [column, `best ${column}`].filter((name) => rows[0][name] !== undefined);
  const heights = columns.map((name) => [name, chosen.map((i) => rows[i][name])]);
  const labels = chosen.map((i) => axes[0]?.values[i] ?? rows[i].state);
  return bars(caption, labels, Object.fromEntries(heights), axes[0]?.name ?? "state", column);
}

// The axes are the two numeric variables with the most values. The reader picks a value for each
// of the rest, and begins with the fullest slice.
function stateFigure(caption, rows, column, along = "state") {
  if (rows.length === 0) return null;
  const variables = variablesOf(rows, along);
  const widest = variables
    .filter(({ numeric, distinct }) => numeric && distinct.length > 1)
    .sort((a, b) => b.distinct.length - a.distinct.length)
    .slice(0, 2);
  const axes = variables.filter((variable) => widest.includes(variable));
  const rest = variables.filter((it) => !axes.includes(it) && it.distinct.length > 1);
  const all = [...rows.keys()];
  if (axes.length === 0 || rest.length === 0) return sliceFigure(caption, rows, column, axes, all);

  const key = (value) => JSON.stringify(rest.map(value));
  const slices = Map.groupBy(all, (i) => key(({ values }) => String(values[i])));
  const [first] = [...slices.values()].reduce((a, b) => (b.length > a.length ? b : a));
  const menus = rest.map(({ values, distinct, numeric }) => {
    const sorted = numeric ? distinct.sort((a, b) => a - b) : distinct;
    const option = (value) => new Option(value, value, false, value === values[first]);
    return element("select", {}, sorted.map(option));
  });
  const slice = () => {
    const chosen = slices.get(key((_, i) => menus[i].value)) ?? [];
    const drawn = chosen.length > 0 && sliceFigure(caption, rows, column, axes, chosen);
    return drawn || paragraph("aside", "No state with these values has a number to draw.");
  };
  const holder = element("div", {}, slice());
  for (const menu of menus) menu.onchange = () => show(holder, [slice()]);
  const controls = menus.map((menu, i) => element("label", {}, `${rest[i].name} `, menu));
  return element("div", {}, holder, element("div", { className: "scale" }, controls));
}

// How the chance of the likeliest states changes, or the mean of each variable if there are many.
function traceFigures(rows, occupancy) {
  const stages = Array.from({ length: occupancy.length / rows.length }, (_, stage) =>
    occupancy.slice(stage * rows.length, (stage + 1) * rows.length),
  );
  const line = (height) => stages.map((chances, x) => ({ x, y: height(chances) }));
  const peaks = rows.map((_, i) => stages.reduce((most, chances) => Math.max(most, chances[i]), 0));
  const likeliest = [...rows.keys()].sort((a, b) => peaks[b] - peaks[a]).slice(0, PALETTE.length);
  const lines = likeliest.map((i) => [rows[i].state, line((chances) => chances[i])]);
  const few = rows.length <= PALETTE.length;
  const means = (few ? [] : variablesOf(rows, "state"))
    .filter(({ numeric, values }) => numeric && new Set(values.filter((_, i) => peaks[i])).size > 1)
    .map(({ name, values }) => {
      const sum = (terms) => terms.reduce((a, b) => a + b);
      const mean = (chances) => sum(chances.map((p, i) => p * values[i])) / sum(chances);
      return curves(`Mean ${name} by stage`, { "": line(mean) }, axis("stage"), axis(name));
    });
  const caption = few ? "States by stage" : "The likeliest states by stage";
  return [curves(caption, Object.fromEntries(lines), axis("stage"), axis("chance")), ...means];
}
