// Line charts. Names reach the page only as text nodes.
const COLOURS = ["#2f7ed8", "#e8710a", "#1a9e6e", "#cc4f9b", "#8463d6", "#b08f00", "#17a2b8", "#d64545"];
const WIDTH = 340, HEIGHT = 190, LEFT = 52, RIGHT = 326, TOP = 8, BOTTOM = 168;
const short = (value) => {
  const size = Math.abs(value);
  if (size >= 1e4) return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  const rounded = Number(value.toPrecision(5));
  return size && size < 1e-3 ? rounded.toExponential() : String(rounded);
};

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function roundTicks(low, high, least = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const gap = Math.max(least, power * [1, 2, 5, 10].find((factor) => factor * power * 5.5 >= high - low));
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, index) => (first + index) * gap);
}

function powerTicks(low, high) {
  const powers = roundTicks(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)), 1);
  const factors = high / low > 100 ? [1] : [1, 2, 5];
  return powers.flatMap((power) => factors.map((f) => f * 10 ** power)).filter((v) => v >= low && v <= high);
}

function draw(chart, names) {
  const lines = Object.entries(chart.lines);
  const points = lines.flatMap(([, line]) => line);
  const values = points.map(([, value]) => value);
  const last = Math.max(1, ...points.map(([step]) => step));
  let low = Math.min(...values), high = Math.max(...values);
  const logarithmic = chart.logarithmic && low > 0 && high > 8 * low;
  const bend = logarithmic ? Math.log : (value) => value;
  if (high - low <= 1e-9 * Math.abs(high)) [low, high] = [low - (Math.abs(low) / 10 || 1), high + (Math.abs(high) / 10 || 1)];
  const x = (step) => LEFT + ((RIGHT - LEFT) * step) / last;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * (bend(value) - bend(low))) / (bend(high) - bend(low));

  const figure = add(document.getElementById("charts"), "figure", { class: "chart" });
  add(add(figure, "figcaption"), "b", {}, chart.title);
  const svg = add(figure, "svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": chart.title });
  for (const tick of (logarithmic ? powerTicks : roundTicks)(low, high)) {
    add(svg, "line", { x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) });
    add(svg, "text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  for (const tick of roundTicks(0, last, 1)) {
    add(svg, "text", { x: x(tick), y: HEIGHT - 5, "text-anchor": "middle" }, short(tick));
  }
  const cursor = add(svg, "line", { class: "cursor", y1: TOP, y2: BOTTOM });
  const legend = add(figure, "div", { class: "legend" });
  const readouts = lines.map(([name, line]) => {
    const colour = COLOURS[names.indexOf(name) % COLOURS.length];
    add(svg, "polyline", { stroke: colour, points: line.map(([step, value]) => [x(step), y(value)]).join(" ") });
    if (line.length < 30) for (const [s, v] of line) add(svg, "circle", { cx: x(s), cy: y(v), r: 2.2, fill: colour });
    const entry = add(legend, "span");
    add(entry, "i", { style: `background: ${colour}` });
    return add(entry, "span");
  });

  function read(at, pointing) {
    cursor.setAttribute("transform", `translate(${pointing ? x(at) : -10})`);
    lines.forEach(([name, line], index) => {
      const [step, value] = line.reduce((a, b) => (Math.abs(b[0] - at) < Math.abs(a[0] - at) ? b : a));
      readouts[index].textContent = `${names.length > 1 ? name + ": " : ""}${short(value)} at step ${step}`;
    });
  }
  svg.onpointermove = (event) => {
    const box = svg.getBoundingClientRect();
    const share = (((event.clientX - box.left) / box.width) * WIDTH - LEFT) / (RIGHT - LEFT);
    read(Math.min(Math.max(share, 0), 1) * last, true);
  };
  svg.onpointerleave = () => read(last, false);
  read(last, false);
}

const charts = JSON.parse(document.getElementById("chart-data").textContent);
const names = [...new Set(charts.flatMap((chart) => Object.keys(chart.lines)))];
for (const chart of charts) draw(chart, names);
