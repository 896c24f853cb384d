// The JavaScript side of bindings.cpp: it copies arrays into and out of the module's memory.
"use strict";

class Runtime {
  static async load(bytes) {
    const module = await WebAssembly.compile(bytes);
    // The C library imports a few system calls, which it uses only to report a fatal error.
    const imports = {};
    for (const {module: library, name} of WebAssembly.Module.imports(module)) {
      imports[library] ??= {};
      imports[library][name] = () => { throw new Error(`the runtime made the system call ${name}`); };
    }
    const {exports} = await WebAssembly.instantiate(module, imports);
    exports._initialize();  // runs the constructors of the C++ globals
    return new Runtime(exports);
  }

  constructor(exports) {
    this.exports = exports;
  }

  /** A view of the module's memory. It is valid until the next call, which may grow the memory. */
  floatsAt(address, count) {
    return new Float32Array(this.exports.memory.buffer, address, count);
  }

  setImage(image) {
    this.floatsAt(this.exports.image_address(), PIXELS).set(image);
  }

  addTrainingImage(image, label) {
    this.setImage(image);
    this.exports.add_training_image(label);
  }

  startTraining(seed, batch) {
    this.exports.start_training(seed, batch);
  }

  trainStep(rate) {
    return this.exports.train_step(rate);
  }

  classify(image) {
    this.setImage(image);
    return this.exports.classify();
  }

  runPasses(image, count) {
    this.setImage(image);
    const report = this.floatsAt(this.exports.run_passes(count), 4 + count * CLASSES);
    const [prediction, confidence, entropy, mutualInformation, ...rows] = report;
    const passes = Array.from({length: count}, (_, t) => rows.slice(t * CLASSES, (t + 1) * CLASSES));
    return {prediction, confidence, entropy, mutualInformation, passes};
  }
}
