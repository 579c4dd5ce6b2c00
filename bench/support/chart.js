// Charts for the docs, as SVG.
const [WIDTH, HEIGHT] = [420, 240];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, 400, 44, 200];
const COLOURS = ["#1f77b4", "#d95f02", "#000000", "#1b9e77", "#7570b3", "#e7298a", "#a6761d"];
const STEPS = 4;

const label = (x, y, text, more = "") => `<text x="${x}" y="${y}" ${more}>${text}</text>`;

/** The least round number that holds `value`, and gives round steps. */
function axisEnd(value) {
  const unit = 10 ** Math.floor(Math.log10(value / STEPS));
  return Math.ceil(value / STEPS / unit) * unit * STEPS;
}

function panel({ title, xTitle, series }) {
  const points = series.flatMap((line) => line.points);
  const [xEnd, yEnd] = [0, 1].map((axis) => axisEnd(Math.max(...points.map((point) => point[axis]))));
  const x = (value) => Math.round(LEFT + (value / xEnd) * (RIGHT - LEFT));
  const y = (value) => Math.round(BOTTOM - (value / yEnd) * (BOTTOM - TOP));
  const grid = Array.from({ length: STEPS + 1 }, (_, step) => {
    const [across, up] = [(xEnd * step) / STEPS, (yEnd * step) / STEPS];
    return [
      `<path d="M${LEFT} ${y(up)}H${RIGHT}" stroke="#ddd"/>`,
      label(LEFT - 6, y(up) + 4, up, 'text-anchor="end"'),
      label(x(across), BOTTOM + 16, across, 'text-anchor="middle"'),
    ];
  });
  const lines = series.map((line, index) => [
    `<polyline fill="none" stroke="${COLOURS[index]}" stroke-width="1.5" points="${line.points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")}"/>`,
    label(LEFT + 70 * index, 34, line.name, `fill="${COLOURS[index]}"`),
  ]);
  return [
    label(LEFT, 18, title, 'font-weight="bold"'),
    label((LEFT + RIGHT) / 2, HEIGHT - 8, xTitle, 'text-anchor="middle"'),
    ...grid.flat(),
    ...lines.flat(),
  ].join("\n");
}

function svg(width, height, parts) {
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12">`,
    '<rect width="100%" height="100%" fill="white"/>',
    ...parts,
    "</svg>\n",
  ].join("\n");
}

/** Side by side. Each panel is `{ title, xTitle, series: [{ name, points: [[x, y]] }] }`. */
export function lineCharts(panels) {
  const parts = panels.map(
    (one, index) => `<g transform="translate(${WIDTH * index})">\n${panel(one)}\n</g>`,
  );
  return svg(WIDTH * panels.length, HEIGHT, parts);
}

/** A line of dots for each row, on a logarithmic axis. Each series is `{ name, values }`, with a value for some rows. */
export function dotChart({ title, rows, series }) {
  const [left, right, rowHeight] = [80, 640, 36];
  const powers = series.flatMap(({ values }) => values.filter(Boolean).map(Math.log10));
  const [least, most] = [Math.floor(Math.min(...powers)), Math.ceil(Math.max(...powers))];
  const x = (power) => Math.round(left + ((power - least) / (most - least)) * (right - left));
  const y = (row) => TOP + rowHeight * row;
  const bottom = y(rows.length);
  const dot = (across, down, index) => `<circle cx="${across}" cy="${down}" r="4" fill="${COLOURS[index]}"/>`;
  const axis = Array.from({ length: most - least + 1 }, (_, step) => [
    `<path d="M${x(least + step)} ${TOP}V${bottom}" stroke="#ddd"/>`,
    label(
      x(least + step),
      bottom + 16,
      (10 ** (least + step)).toLocaleString("en-US"),
      'text-anchor="middle"',
    ),
  ]);
  const names = rows.map((name, row) => [
    `<path d="M${left} ${y(row + 1)}H${right}" stroke="#ddd"/>`,
    label(left - 8, y(row) + 22, name, 'text-anchor="end"'),
  ]);
  const dots = series.map(({ name, values }, index) => [
    ...values.flatMap((value, row) =>
      value ? dot(x(Math.log10(value)), y(row) + 6 + 4 * index, index) : [],
    ),
    dot(right + 30, TOP + 20 * index + 8, index),
    label(right + 40, TOP + 20 * index + 12, name),
  ]);
  return svg(2 * WIDTH, bottom + 30, [
    label(left, 24, title, 'font-weight="bold"'),
    ...[axis, names, dots].flat(2),
  ]);
}
