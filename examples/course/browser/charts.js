// Draws the training curves, the passes and the network's input. page.css has the colours.
"use strict";

const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;

/** Maps data to the pixels of an <svg>, and draws a labelled line at each tick of the y axis. */
function axes(svg, xEnd, yTicks, formatTick) {
  const {width, height} = svg.getBoundingClientRect();
  const left = 40, right = width - 8, top = 10, bottom = height - 22;
  const x = value => left + (right - left) * value / xEnd;
  const y = value => bottom - (bottom - top) * Math.min(value / yTicks.at(-1), 1);
  const grid = yTicks.map(tick =>
      `<line x1="${left}" x2="${right}" y1="${y(tick)}" y2="${y(tick)}"/>
       <text x="${left - 6}" y="${y(tick) + 4}" text-anchor="end">${formatTick(tick)}</text>`);
  const label = (value, text, style = "") =>
      `<text class="${style}" x="${x(value)}" y="${height - 4}" text-anchor="middle">${text}</text>`;
  return {x, y, grid: grid.join(""), label};
}

/** `points` is a list of [epoch, value]. */
function drawCurve(svg, points, yTicks, formatTick) {
  const {x, y, grid, label} = axes(svg, EPOCHS, yTicks, formatTick);
  const epochs = Array.from({length: EPOCHS + 1}, (_, epoch) => label(epoch, epoch || "epoch"));
  const corners = points.map(([epoch, value]) => `${x(epoch).toFixed(1)},${y(value).toFixed(1)}`);
  svg.innerHTML = `${grid}${epochs.join("")}<polyline points="${corners.join(" ")}"/>`;
}

/** A column for each digit, with a bar for its mean probability and a dot for each pass. */
function drawPasses(svg, passes, prediction) {
  const {x, y, grid, label} = axes(svg, CLASSES, [0, 0.5, 1], tick => percent(tick));
  const columns = Array.from({length: CLASSES}, (_, digit) => {
    const mean = passes.reduce((sum, pass) => sum + pass[digit] / passes.length, 0);
    const bar = `<rect x="${x(digit + 0.1)}" y="${y(mean)}" width="${x(0.8) - x(0)}" height="${y(0) - y(mean)}"/>`;
    const dots = passes.map((pass, t) =>
        `<circle cx="${x(digit + 0.15 + 0.7 * t / passes.length)}" cy="${y(pass[digit])}" r="2"/>`);
    return `<g class="${digit === prediction ? "agrees" : "differs"}">${bar}${dots.join("")}</g>
            ${label(digit + 0.5, digit, "digit")}`;
  });
  svg.innerHTML = grid + columns.join("");
}

function drawVotes(list, votes, prediction) {
  const items = votes.map(vote => `<li class="${vote === prediction ? "agrees" : "differs"}">${vote}</li>`);
  list.innerHTML = items.join("");
}

function drawImage(canvas, image) {
  const rgba = new ImageData(SIDE, SIDE);
  image.forEach((ink, i) => rgba.data.set([255, 255, 255, 255 * ink], 4 * i));
  canvas.getContext("2d").putImageData(rgba, 0, 0);
}
