// Line charts for the docs, side by side in one SVG.
const [WIDTH, HEIGHT] = [420, 240];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, 400, 44, 200];
const COLOURS = ["#1f77b4", "#d95f02"];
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

/** Each panel is `{ title, xTitle, series: [{ name, points: [[x, y]] }] }`. */
export function lineCharts(panels) {
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH * panels.length}" height="${HEIGHT}" font-family="sans-serif" font-size="12">`,
    '<rect width="100%" height="100%" fill="white"/>',
    ...panels.map((one, index) => `<g transform="translate(${WIDTH * index})">\n${panel(one)}\n</g>`),
    "</svg>\n",
  ].join("\n");
}
