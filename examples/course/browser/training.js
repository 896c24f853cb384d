// The training loop, cut into small pieces so that the page can respond between them.
"use strict";

const EPOCHS = 6;
const BATCH = 32;
const LEARNING_RATE = 0.004;  // at the start; it falls in a straight line to zero

class Training {
  losses = [];      // an [epoch, loss] for each step, where the epoch has a fractional part
  accuracies = [];  // an [epoch, accuracy] for each measurement
  finished = false;

  constructor(runtime, trainingCount, heldOut, seed) {
    runtime.startTraining(seed, BATCH);
    this.pieces = this.train(runtime, Math.ceil(trainingCount / BATCH), heldOut);
  }

  /** Goes on for about so many milliseconds. */
  advance(milliseconds) {
    const end = performance.now() + milliseconds;
    while (!this.finished && performance.now() < end) this.finished = this.pieces.next().done;
  }

  /** A generator: it pauses at each `yield`, until advance() asks for the next piece. */
  *train(runtime, stepsPerEpoch, heldOut) {
    const steps = EPOCHS * stepsPerEpoch;
    yield* this.measure(runtime, heldOut, 0);
    for (let step = 1; step <= steps; ++step) {
      const epoch = step / stepsPerEpoch;
      this.losses.push([epoch, runtime.trainStep(LEARNING_RATE * (1 - (step - 1) / steps))]);
      yield;
      // The accuracy changes fastest in the first epoch, so there it is measured more often.
      const interval = epoch < 1 ? Math.ceil(stepsPerEpoch / 5) : stepsPerEpoch;
      if (step % interval === 0) yield* this.measure(runtime, heldOut, epoch);
    }
  }

  *measure(runtime, heldOut, epoch) {
    let correct = 0;
    for (const {image, label} of heldOut) {
      if (runtime.classify(image) === label) ++correct;
      yield;
    }
    this.accuracies.push([epoch, correct / heldOut.length]);
  }
}
