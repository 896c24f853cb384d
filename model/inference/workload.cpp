#include "model/inference/workload.h"

#include <algorithm>

namespace convlet {

Workload inference_workload(const Model::Impl& model, Mode mode, DType pixels, int count,
                            int batch_size) {
  batch_size = usable_batch_size(batch_size, count);
  const std::size_t batch_bytes = std::size_t{pixels == DType::u8 ? 1 : sizeof(float)} *
                                  batch_size * model.architecture.image.size();
  const std::size_t result_bytes = count * (sizeof(float) * model.architecture.classes + 32);
  return {.batch_size = batch_size,
          .host_bytes = batch_bytes + result_bytes,
          .graphs = [=, &model](int micro_batch_size) {
            Graphs graphs;
            add_inference_graphs(graphs, model.architecture, mode, pixels, count, micro_batch_size);
            return graphs;
          }};
}

void run_passes(const Model::Impl& model, const Feed& feed, const PredictOptions& options,
                OpenDevice& device, const PassVisitor& visit) {
  const Mode mode = options.mc_samples > 0 ? Mode::sample : Mode::evaluate;
  const Workload workload =
      inference_workload(model, mode, feed.pixels, feed.count, options.batch_size);
  if (feed.count == 0) return;
  Engine engine = Engine::start(workload, device);
  try {
    model.load_into(engine.memory);
    infer(engine, feed, model.architecture, std::max(options.mc_samples, 1), options.seed, visit);
  } catch (const DeviceError& error) {
    fail_while_running(error);
  }
}

}  // namespace convlet
