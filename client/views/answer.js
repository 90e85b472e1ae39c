// The report on a solve, an evaluation or a sweep. It leads with the answer.

const HISTOGRAM_BINS = 30;

const settings = (all) => all.map(({ name, value }) => `${name}=${value}`).join(", ");

// The chances of the actions in each state, as text where there is more than one.
function mixtures({ chances, qState, qAction }, labels) {
  const byState = Map.groupBy([...chances.keys()], (pair) => qState[pair]);
  const part = (pair) => `${label(labels.actions, qAction[pair])} ${chances[pair].toPrecision(3)}`;
  return (state) => {
    const taken = byState.get(state)?.filter((pair) => chances[pair] > 0) ?? [];
    return taken.length > 1 ? taken.map(part).join(", ") : undefined;
  };
}

function stateRows({ summary, columns, labels }, best, name, pay) {
  const chances = mixtures(columns, labels);
  const traced = columns.occupancy.length > summary.states;
  return columns.values.map((value, i) => {
    // Biases have no common zero, so they are not compared.
    const optimum = columns.gains.length ? undefined : number(best?.columns.values[i]);
    return {
      state: label(labels.states, i),
      action: label(labels.actions, columns.policy[i]),
      chances: chances(i),
      [name]: Number(value),
      [pay]: number(columns.gains[i]),
      "best action": label(labels.actions, best?.columns.policy[i]),
      [`best ${name}`]: optimum,
      loss: optimum !== undefined ? Math.abs(optimum - value) || 0 : undefined,
      deviation: number(columns.deviation[i]),
      occupancy: traced ? undefined : number(columns.occupancy[i]),
    };
  });
}

function histogram(caption, values, name) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  const width = (sorted.at(-1) - sorted[0]) / HISTOGRAM_BINS;
  if (!(width > 0)) return null;
  const draws = Array(HISTOGRAM_BINS).fill(0);
  for (const value of sorted)
    draws[Math.min(Math.floor((value - sorted[0]) / width), HISTOGRAM_BINS - 1)] += 1;
  const middles = draws.map((_, i) =>
    shown(Number((sorted[0] + (i + 0.5) * width).toPrecision(4))),
  );
  return bars(caption, middles, { draws }, name, "draws");
}

// The columns that were varied come before that of the value, and the totals come last.
function sweepParts({ draws, labels }, name) {
  const at = draws.findIndex((column) => column.name === "error_bound") - 1;
  const values = draws[at].values.map((value, i) =>
    Math.abs(value) <= draws[at + 1].values[i] ? 0 : Number(value),
  );
  const actions = draws.find((column) => column.name === "action")?.values;
  const action = (i) => label(labels.actions, actions?.[i]);
  const against = (caption, x, y, across, up) => {
    const points = x.map((value, i) => ({ x: Number(value), y: Number(y[i]), action: action(i) }));
    return dots(caption, points, axis(across), axis(up));
  };
  const totals = draws.slice(at + 3).filter((it) => !/^action$|^price\./.test(it.name));
  const cell = (column, i) =>
    column.name === "action"
      ? action(i)
      : column.name === "error_bound"
        ? Number(column.values[i]).toPrecision(2)
        : column.name === "converged"
          ? ["no", "yes"][column.values[i]]
          : Number(column.values[i]);
  const rows = values.map((_, draw) => ({
    draw,
    ...Object.fromEntries(draws.map((column) => [column.name, cell(column, draw)])),
  }));
  const sorted = values.toSorted((a, b) => a - b);
  const ranked = (level) => sorted[Math.round(level * (sorted.length - 1))];
  return {
    lead: {
      [`mean ${name}`]: values.reduce((a, b) => a + b) / values.length,
      "middle 95% of the draws": range({ low: ranked(0.025), high: ranked(0.975) }),
      "draws shown": values.length,
    },
    figures: [
      ...draws.slice(0, at).map((it) => against(`By ${it.name}`, it.values, values, it.name, name)),
      histogram("Over the draws", values, name),
      totals.length > 1 &&
        against("Totals", totals[0].values, totals[1].values, totals[0].name, totals[1].name),
    ],
    table: table(rows),
  };
}

function followUpParts({ totals, quantiles, rules }) {
  const lines = rules?.lines.map((line) => element("li", {}, line));
  return [
    rules && element("ol", { className: "rules" }, lines),
    rules &&
      facts({ "states that they match": percent(rules.share), "they lose": number(rules.loss) }),
    totals.length > 0 &&
      table(
        totals.map((it) => ({ reward: it.name, total: number(it.value), price: number(it.price) })),
      ),
    quantiles.length > 0 &&
      table(
        quantiles.map((it) => ({
          level: it.level,
          quantile: number(it.value),
          "95% interval": range(it.interval),
          "mean beyond it": number(it.tailMean),
          "its 95% interval": range(it.tailInterval),
        })),
      ),
  ];
}

function questionSection(model, question, costs) {
  const targets = [question.target, ...question.targets].filter(Boolean).join(", ");
  const uncertain = model.intervals || (question.radius ?? question.confidence) !== undefined;
  const asked = facts({
    states: model.states,
    actions: model.actions,
    observations: model.observations || undefined,
    property: question.property,
    parameters: settings(question.parameters),
    reward: question.reward || settings(question.mixture),
    goal: !question.property && (costs ? "minimise" : "maximise"),
    gamma: question.gamma ?? (question.average || targets ? undefined : model.gamma),
    horizon: question.horizon ?? question.duration,
    target: targets,
    "at most": settings(question.atMost),
    "at least": settings(question.atLeast),
    temperature: question.temperature,
    case: uncertain && !question.property && (question.optimistic ? "best" : "worst"),
    radius: question.radius,
    confidence: question.confidence,
    features: question.features,
  });
  const notes = model.notes.map((note) => paragraph("aside", note));
  return section("Question", asked, notes);
}

function solveSections({ model, question, progress, answer, best }) {
  const { summary, columns, labels } = answer;
  const costs = !question.property && ((model.costs && !question.reach) || question.minimize);
  const worth = question.reach ? "probability" : costs ? "cost" : "value";
  const name = columns.gains.length ? "bias" : worth;
  const pay = costs ? "average cost" : "average reward";
  const step = model.rates ? "unit of time" : "step";
  const rows = stateRows(answer, best, name, pay);
  const sweep = answer.draws.length > 0 && sweepParts(answer, question.average ? pay : worth);
  const stop = summary.stopReason.replace("STOP_REASON_", "").replace("_", " ").toLowerCase();
  const bound = Math.max(summary.errorBound, best?.summary.errorBound ?? 0);
  const level = question.confidence ? `${100 * question.confidence}%` : "95%";
  const lead = facts({
    ...sweep?.lead,
    [`start ${name}`]: number(summary.startValue),
    [`best start ${name}`]: number(best?.summary.startValue),
    [`${pay} of a ${step}`]: number(summary.gain),
    "range of the initial states": range(summary.startRange),
    [`best ${pay} of a ${step}`]: number(best?.summary.gain),
    "lower bound": number(summary.lowerBound),
    "upper bound": number(summary.upperBound),
    [`${level} interval`]: range(summary.interval),
    "first action": label(labels.actions, summary.action),
  });
  lead.className = "lead";
  const trust = facts({
    // It is never rounded down.
    "error bound": !(summary.interval && model.observations) && (1.005 * bound).toPrecision(3),
    "stop reason": stop,
    seconds: summary.seconds.toPrecision(2),
  });
  const has = (column) => rows[0]?.[column] !== undefined;
  const plain = rows.map((row) => ({ ...row, action: undefined }));
  const short = "The solve stopped short of its tolerance. Trust it only to its error bound.";
  return [
    section(
      "Answer",
      paragraph("warning", stop !== "converged" && short),
      lead,
      trust,
      summary.notes.map((note) => paragraph("aside", note)),
      followUpParts(summary),
      figures(
        sweep?.figures ?? [],
        stateFigure(
          rows.some((row) => row.action) ? `Policy and ${name}` : `The policy's ${name}`,
          rows,
          name,
        ),
        has("occupancy") && stateFigure("Where the policy spends its time", plain, "occupancy"),
        columns.occupancy.length > summary.states ? traceFigures(rows, columns.occupancy) : [],
        has("deviation") && stateFigure("Standard deviation of the return", plain, "deviation"),
        beliefFigure(answer, costs),
        progress.length > 1 && boundFigure("Error bound", progress),
      ),
    ),
    questionSection(model, question, costs),
    rows.length > 0 && section("States", table(rows, summary.states)),
    sweep && section("Draws", sweep.table),
  ];
}
