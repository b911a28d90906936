// Draws the curves of the stream and the measure that the reader picks. The data comes from
// studies/report/explorer.py, with values in thousandths and null where a measure is undefined.
const data = JSON.parse(document.getElementById("curve-data").textContent);
const [streamChoice, measureChoice, chart] = ["stream", "measure", "curves"].map((id) => document.getElementById(id));
const [left, right, upper, lower] = [50, 700, 10, 340]; // the plot's edges within the drawing
const dashPatterns = ["none", "6 3", "2 2", "8 2 2 2"]; // for each round through the colours

function add(tag, attributes, text = "") {
  const element = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  chart.append(element);
}

function draw() {
  const stream = data.streams[streamChoice.selectedIndex];
  const lastRow = stream.ends.at(-1);
  const x = (row) => left + ((right - left) * Math.min(row, lastRow)) / lastRow;
  const y = (perMille) => lower - ((lower - upper) * perMille) / 1000;
  const label = { "font-size": 13, fill: "#566070" };
  chart.replaceChildren();
  for (const [start, end] of stream.drifts) {
    add("rect", { x: x(start), y: upper, width: x(end) - x(start) + 1, height: lower - upper, fill: "#8892a030" });
  }
  for (let tick = 0; tick <= 5; tick++) {
    const row = Math.round((lastRow * tick) / 5);
    add("line", { x1: left, x2: right, y1: y(200 * tick), y2: y(200 * tick), stroke: "#e6e8eb" });
    add("text", { x: left - 8, y: y(200 * tick) + 4, "text-anchor": "end", ...label }, (tick / 5).toFixed(1));
    add("text", { x: x(row), y: lower + 20, "text-anchor": "middle", ...label }, row.toLocaleString("en"));
  }
  const curves = stream.curves[measureChoice.selectedIndex];
  curves.forEach(([model, values], i) => {
    const colour = data.colours[i % data.colours.length];
    const dashes = dashPatterns[Math.floor(i / data.colours.length) % dashPatterns.length];
    const pen = { fill: "none", stroke: colour, "stroke-width": 1.7, "stroke-dasharray": dashes };
    const step = (value, k) => {
      if (value === null) return "";
      const startsAfterGap = k === 0 || values[k - 1] === null;
      return `${startsAfterGap ? "M" : "L"}${x(stream.ends[k])} ${y(value)}`;
    };
    const height = upper + 8 + i * Math.min(20, 360 / curves.length);
    add("path", { d: values.map(step).join(""), ...pen });
    add("path", { d: `M${right + 20} ${height}h26`, ...pen });
    add("text", { x: right + 52, y: height + 4, ...label }, model);
  });
}

streamChoice.append(...data.streams.map((stream) => new Option(stream.name)));
measureChoice.append(...data.measures.map((measure) => new Option(measure)));
streamChoice.onchange = measureChoice.onchange = draw;
draw();
