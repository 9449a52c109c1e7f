import { h, svg } from "./dom.js";

// Slack chooses a chart's colours, so these deliberately carry no meaning.
const COLOURS = ["#1264a3", "#e8912d", "#7c3085", "#36c5f0", "#8d6e4a", "#de4e9b", "#616061", "#5c6bc0"];
const PLOT = { left: 44, right: 432, top: 10, bottom: 180 };
const RING = { cx: 220, cy: 100, r: 70, fill: "none", "stroke-width": 44, transform: "rotate(-90 220 100)" };
const colour = (index) => COLOURS[index % COLOURS.length];
const compact = new Intl.NumberFormat("en", { notation: "compact" });

function ticksCovering(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = Math.max((high - low) / 4, values.every(Number.isInteger) ? 1 : 0);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first) + 1;
  return Array.from({ length: count }, (_, index) => (first + index) * step);
}

function axisChart({ type, series, axis_config: { categories } }) {
  const rows = series.map(({ data }) =>
    categories.map((name) => data.find(({ label }) => label === name).value),
  );
  const ticks = ticksCovering(rows.flat());
  const band = (PLOT.right - PLOT.left) / categories.length;
  const x = (column) => PLOT.left + band * (column + 0.5);
  const y = (value) =>
    PLOT.bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (PLOT.bottom - PLOT.top);
  const labelEvery = Math.ceil((Math.max(...categories.map((name) => name.length)) * 6.5 + 6) / band);
  const labelX = (name, column) => Math.min(x(column), PLOT.right - name.length * 3);

  const bars = (row, index) =>
    row.map((value, column) => {
      const width = (band * 0.76) / rows.length;
      const box = {
        x: x(column) - band * 0.38 + index * width,
        y: y(Math.max(0, value)),
        width,
        height: Math.abs(y(value) - y(0)),
      };
      return svg(
        "rect",
        { ...box, fill: colour(index) },
        svg("title", {}, `${series[index].name}, ${categories[column]}: ${value}`),
      );
    });
  const line = (row, index) => {
    const points = row.map((value, column) => `${x(column)},${y(value)}`).join(" ");
    const under = `${x(0)},${y(0)} ${points} ${x(row.length - 1)},${y(0)}`;
    return [
      type === "area" && svg("polygon", { points: under, fill: colour(index), opacity: 0.2 }),
      svg("polyline", { points, fill: "none", stroke: colour(index), "stroke-width": 2 }),
      row.map((value, column) => svg("circle", { cx: x(column), cy: y(value), r: 2.5, fill: colour(index) })),
    ];
  };
  return [
    ticks.map((tick) => [
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick), stroke: "#e3e3e3" }),
      svg("text", { x: PLOT.left - 6, y: y(tick) + 4, "text-anchor": "end" }, compact.format(tick)),
    ]),
    categories.map(
      (name, column) =>
        column % labelEvery === 0 &&
        svg("text", { x: labelX(name, column), y: PLOT.bottom + 16, "text-anchor": "middle" }, name),
    ),
    rows.map(type === "bar" ? bars : line),
  ];
}

function pie({ segments }) {
  const total = segments.reduce((sum, { value }) => sum + value, 0);
  let before = 0;
  return segments.map(({ label, value }, index) => {
    const slice = {
      stroke: colour(index),
      pathLength: total,
      "stroke-dasharray": `${value} ${total}`,
      "stroke-dashoffset": -before,
    };
    before += value;
    return svg("circle", { ...RING, ...slice }, svg("title", {}, `${label}: ${value}`));
  });
}

export function chart({ title, chart: data }) {
  const names = data.segments?.map(({ label }) => label) ?? data.series.map(({ name }) => name);
  const swatch = (index) =>
    svg("svg", { width: 10, height: 10 }, svg("circle", { cx: 5, cy: 5, r: 5, fill: colour(index) }));
  const { x_label, y_label } = data.axis_config ?? {};
  return h(
    "figure",
    { class: "card chart" },
    h("figcaption", {}, title),
    y_label && h("small", {}, y_label),
    svg(
      "svg",
      { viewBox: "0 0 440 202", role: "img", "aria-label": title },
      data.segments ? pie(data) : axisChart(data),
    ),
    x_label && h("small", { class: "centred" }, x_label),
    h(
      "div",
      { class: "legend" },
      names.map((name, index) => h("span", {}, swatch(index), name)),
    ),
  );
}
