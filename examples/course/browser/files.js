// Reads the files that build.py put into the page.
"use strict";

const SIDE = 28;  // of an image, in pixels
const PIXELS = SIDE * SIDE;
const CLASSES = 10;

const encodedFiles = JSON.parse(document.getElementById("files").textContent);

function embeddedFile(name) {
  return Uint8Array.from(atob(encodedFiles[name]), character => character.charCodeAt(0));
}

/** The data of a gzipped IDX file. Its header has 4 bytes, and 4 more for each dimension. */
async function readIdx(name) {
  const stream = new Blob([embeddedFile(name)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const dimensions = bytes[3];
  return bytes.subarray(4 + 4 * dimensions);
}

/** The "train" or "test" digits, as a list of {image, label}. Pixels are from 0 to 1. */
async function readDigits(split) {
  const pixels = new Float32Array(await readIdx(`${split}-images-idx3-ubyte.gz`)).map(p => p / 255);
  const labels = await readIdx(`${split}-labels-idx1-ubyte.gz`);
  return Array.from(labels, (label, i) => ({image: pixels.subarray(i * PIXELS, (i + 1) * PIXELS), label}));
}
