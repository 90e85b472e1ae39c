// Draws a view, as views.h describes. Counts and infinite numbers come as text.

const MOST_ROWS = 1000;

const number = (value) => (value === undefined ? undefined : Number(value));
const label = (labels, index) => (index >= 0 ? (labels?.[index] ?? String(index)) : undefined);
const percent = (share) => share !== undefined && `${Math.floor(1000 * share + 1e-6) / 10}%`;
const range = (ends) => ends && `${shown(number(ends.low))} to ${shown(number(ends.high))}`;
const paragraph = (className, text) => text && element("p", { className }, text);
const figures = (...all) => element("div", { className: "figures" }, all.flat());
const section = (title, ...parts) => element("section", {}, element("h2", {}, title), parts.flat());

function facts(named) {
  const given = Object.entries(named).filter(([, value]) => value || value === 0);
  const fact = ([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, shown(value)));
  return element("dl", {}, given.map(fact));
}

// Each row is an object. Columns with nothing in them are left out.
function table(rows, total = rows.length) {
  if (rows.length === 0) return paragraph("aside", "None.");
  const first = rows.slice(0, MOST_ROWS);
  const names = Object.keys(rows[0]).filter((name) => first.some((row) => row[name] !== undefined));
  const kinds = names.map((name) =>
    first.some((row) => typeof row[name] === "number") ? "number" : "",
  );
  const line = (tag, cell) =>
    element(
      "tr",
      {},
      names.map((name, i) => element(tag, { className: kinds[i] }, cell(name))),
    );
  const body = first.map((row) => line("td", (name) => shown(row[name])));
  const more =
    total > first.length && `These are the first ${shown(first.length)} of ${shown(total)}.`;
  return element(
    "div",
    {},
    element(
      "table",
      {},
      line("th", (name) => name),
      body,
    ),
    paragraph("aside", more),
  );
}

// The upper envelope of two-state alpha vectors, which count costs as negative rewards.
function beliefFigure({ vectors, labels }, costs) {
  if (!vectors?.action.length) return null;
  const first = [...vectors.action.keys()].filter((i) => !vectors.stage[i]);
  const rows = Array.from({ length: 201 }, (_, step) => {
    const p = step / 200;
    const worth = (i) => p * vectors.values[2 * i] + (1 - p) * vectors.values[2 * i + 1];
    const best = first.reduce((a, b) => (worth(b) > worth(a) ? b : a));
    const action = label(labels?.actions, vectors.action[best]);
    return { state: String(p), action, value: costs ? -worth(best) : worth(best) };
  });
  return stateFigure(
    "Value against belief",
    rows,
    "value",
    `chance of state ${label(labels?.states, 0)}`,
  );
}

function boundFigure(caption, progress) {
  const line = (key) =>
    progress.map((report) => ({ x: report.seconds, y: number(report[key]) || NaN }));
  const lines = { "error bound": line("errorBound"), tolerance: line("tolerance") };
  return curves(caption, lines, axis("seconds"), logAxis());
}

const WHOSE = {
  given: "the given policy",
  logged: "the logged behaviour",
  learned: "the learned policy",
};

function sessionSection({ session, query, learned, estimate, problem, title }) {
  const { spec, history } = session;
  const axes = spec.box?.low.length ?? 0;
  const rows = (learned?.values ?? []).map((value, i) => {
    const point =
      axes > 0 ? query.stateVector.slice(axes * i, axes * i + (spec.model ? 1 : axes)) : undefined;
    return {
      state: point?.join(", ") ?? label(learned.labels?.states, i),
      action: label(learned.labels?.actions, learned.policy[i]),
      value: learned.coverage[i] > 0 ? Number(value) : undefined,
      coverage: learned.coverage[i],
      point,
    };
  });
  const along = spec.model ? "chance of the first state" : "state";
  const curve = (caption, key, name) => {
    const points = history.map((period) => ({
      x: Number(period.transitions),
      y: number(period[key]),
    }));
    return curves(caption, { "": points }, axis("transitions"), axis(name));
  };
  const caption = spec.model
    ? "Value against belief"
    : learned?.policy.length
      ? "Policy and value"
      : "Value";
  return section(
    title ? "What was learned" : `Session ${spec.name}`,
    paragraph(
      "warning",
      [session.warning, ...(estimate?.warnings ?? [])].filter(Boolean).join("; "),
    ),
    facts({
      method: spec.method,
      features: spec.features,
      gamma: spec.gamma,
      transitions: Number(session.transitions),
      episodes: Number(session.episodes),
      "value of": WHOSE[estimate?.of],
      "start value": number(estimate?.value),
      "95% interval": range(estimate?.interval),
      "for rewards within": range(estimate?.assumedRewards),
      "start coverage": percent(estimate?.coverage),
    }),
    facts({ guarantee: session.guarantee }),
    paragraph("aside", estimate?.noInterval && `There is no interval: ${estimate.noInterval}.`),
    paragraph("aside", problem),
    figures(
      stateFigure(caption, rows, "value", along),
      curve("Mean return of an episode", "meanReturn", "return"),
      stateFigure("Coverage", rows, "coverage", along),
      history.some((period) => period.tdError) && curve("TD error", "tdError", "TD error"),
    ),
    title && axes === 0 && rows.length > 0 && table(rows),
  );
}

// A link to this page with one choice changed.
function choice(key, name) {
  const chosen = new URLSearchParams(location.search);
  chosen.set(key, name);
  return element("a", { href: `?${chosen}` }, name);
}

function workspaceSections(view) {
  const sessions = view.sessions.map(({ spec, ...session }) => ({
    name: choice("session", spec.name),
    method: spec.method,
    transitions: Number(session.transitions),
    episodes: Number(session.episodes),
    guarantee: session.guarantee,
    warning: session.warning || undefined,
  }));
  const solves = view.solves.map(({ model, evaluate, queued, progress }) => ({
    model,
    task: `${evaluate ? "evaluate" : "solve"}${queued ? ", queued" : ""}`,
    seconds: progress.at(-1)?.seconds.toFixed(1),
    "error bound": number(progress.at(-1)?.errorBound)?.toPrecision(3),
  }));
  const models = view.models.map((model) => ({
    name: model.name,
    states: model.states,
    actions: model.actions,
    observations: model.observations || undefined,
    transitions: Number(model.transitions),
    gamma: model.gamma,
  }));
  const policies = view.policies.map((policy) => ({
    name:
      policy.vectors && policy.box.low.length === 2 ? choice("policy", policy.name) : policy.name,
    states: policy.states || undefined,
    features: policy.features || undefined,
    vectors: policy.vectors || undefined,
  }));
  const bounds = view.solves
    .slice(0, 8)
    .map((one) => boundFigure(`Error bound of ${one.model}`, one.progress));
  return [
    section("Sessions", table(sessions)),
    view.session && sessionSection(view),
    section("Running solves", table(solves), figures(bounds)),
    section("Models", table(models)),
    section("Policies", table(policies)),
    view.policy && section(`Policy ${view.policy}`, figures(beliefFigure(view.content))),
  ];
}

const main = document.querySelector("main");
let latest = "";

// Rests three times as long as the server worked, and while nobody is looking.
async function refresh() {
  const start = performance.now();
  const trouble = document.getElementById("trouble");
  try {
    if (!document.hidden) {
      const reply = await fetch(
        new URL(`status.json${location.search}`, location.origin + location.pathname),
      );
      const text = await reply.text();
      trouble.textContent = reply.ok ? "" : text;
      if (reply.ok && text !== latest) show(main, workspaceSections(JSON.parse(text)));
      latest = text;
    }
  } catch (error) {
    trouble.textContent = `This page is out of date: ${error.message}`;
  }
  setTimeout(refresh, Math.max(1000, 3 * (performance.now() - start)));
}

const report = JSON.parse(document.getElementById("view").textContent);
if (report) {
  document.title = report.title || "Report";
  document.querySelector("h1").textContent = document.title;
  show(main, report.answer ? solveSections(report) : [sessionSection(report)]);
} else {
  const value = new URLSearchParams(location.search).get("workspace") ?? "default";
  const input = element("input", { name: "workspace", value });
  document
    .querySelector("header")
    .append(element("form", {}, element("label", {}, "Workspace ", input)));
  refresh();
}
