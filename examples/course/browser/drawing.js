// The drawing pad, and the conversion of its strokes to an image like those of MNIST.
// A stroke is a list of points [x, y], with both coordinates from 0 to 1 across the pad.
"use strict";

const DIGIT_BOX = 20;   // MNIST scaled each digit to fit a square of so many pixels
const PEN_WIDTH = 2.7;  // in pixels of the image, about as wide as MNIST's strokes

/** Clears the canvas and draws the strokes in white. `place` maps a point to the canvas. */
function paintStrokes(context, strokes, penWidth, place) {
  context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  Object.assign(context, {strokeStyle: "white", lineWidth: penWidth, lineCap: "round", lineJoin: "round"});
  context.beginPath();
  for (const stroke of strokes) {
    const [x, y] = place(stroke[0]);
    context.moveTo(x - 0.01, y);  // a line of no length would not be drawn, and a tap should be a dot
    for (const point of stroke) context.lineTo(...place(point));
  }
  context.stroke();
}

function centreOfMass(image) {
  let mass = 0, x = 0, y = 0;
  image.forEach((ink, i) => {
    mass += ink;
    x += ink * (i % SIDE);
    y += ink * Math.floor(i / SIDE);
  });
  return [x / mass, y / mass];
}

/**
 * Scales the strokes to fit 20x20 pixels, and puts their centre of mass on pixel (14, 14).
 * They are scaled before the pen is applied, so a small drawing does not get thicker lines.
 */
function toMnistImage(strokes) {
  const xs = strokes.flat().map(([x]) => x), ys = strokes.flat().map(([, y]) => y);
  const left = Math.min(...xs), top = Math.min(...ys);
  const size = Math.max(Math.max(...xs) - left, Math.max(...ys) - top, 0.05);
  const scale = (DIGIT_BOX - PEN_WIDTH) / size;

  const canvas = Object.assign(document.createElement("canvas"), {width: SIDE, height: SIDE});
  const context = canvas.getContext("2d", {willReadFrequently: true});
  const renderAt = (x0, y0) => {
    paintStrokes(context, strokes, PEN_WIDTH, ([x, y]) => [x0 + scale * (x - left), y0 + scale * (y - top)]);
    const rgba = context.getImageData(0, 0, SIDE, SIDE).data;
    return Float32Array.from({length: PIXELS}, (_, i) => rgba[4 * i + 3] / 255);
  };
  const margin = (SIDE - DIGIT_BOX) / 2;
  const [x, y] = centreOfMass(renderAt(margin, margin));
  return renderAt(margin + SIDE / 2 - x, margin + SIDE / 2 - y);
}

/** Collects strokes from a mouse, a pen or a finger, and calls onDraw(strokes) as they grow. */
class Pad {
  strokes = [];
  pointer = null;  // the id of the pointer that is drawing

  constructor(canvas, onDraw) {
    this.canvas = canvas;
    const extend = event => {
      if (event.pointerId !== this.pointer) return;
      const box = canvas.getBoundingClientRect();
      const point = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
      this.strokes.at(-1).push(point.map(value => Math.min(Math.max(value, 0), 1)));
      this.paint();
      onDraw(this.strokes);
    };
    canvas.addEventListener("pointerdown", event => {
      if (event.button !== 0 || this.pointer !== null) return;
      this.pointer = event.pointerId;
      canvas.setPointerCapture(event.pointerId);
      this.strokes.push([]);
      extend(event);
    });
    canvas.addEventListener("pointermove", extend);
    for (const type of ["pointerup", "pointercancel"])
      canvas.addEventListener(type, event => {
        if (event.pointerId === this.pointer) this.pointer = null;
      });
  }

  clear() {
    this.strokes = [];
    this.pointer = null;
    this.paint();
  }

  paint() {
    const side = this.canvas.width;
    paintStrokes(this.canvas.getContext("2d"), this.strokes, side / 16, ([x, y]) => [side * x, side * y]);
  }
}
