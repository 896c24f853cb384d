#include "training/inference.h"

#include <algorithm>

namespace convlet {

void run_passes(const Model::Impl& model, const Feed& feed, const PredictOptions& options,
                OpenDevice& device, const PassVisitor& visit) {
  const Mode mode = options.mc_samples > 0 ? Mode::sample : Mode::evaluate;
  const Batches batches(model.architecture, mode, feed, options.batch_size, *device.device);
  Memory memory = allocate_memory(*device.device, batches.bytes());
  model.values.write_to(memory);
  batches.run_passes(memory, std::max(options.mc_samples, 1), options.seed, visit);
}

}  // namespace convlet
