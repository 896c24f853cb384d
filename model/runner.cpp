#include "model/runner.h"

#include <algorithm>
#include <cmath>

namespace convlet {

Workload inference_workload(const NetworkState& model, Mode mode, DType pixels,
                            const std::set<int>& counts, int batch_size, bool keep_features) {
  batch_size = usable_batch_size(batch_size, *counts.rbegin());
  // The pixels, and for each class a probability and its running sums.
  const std::size_t image_bytes = bytes_of(pixels) * model.architecture.image.size() +
                                  std::size_t{32} * model.architecture.outputs;
  return {.batch_size = batch_size,
          .host_bytes = batch_size * image_bytes,
          .graphs =
              [=, &model](int micro_batch_size) {
                Graphs graphs;
                for (const int count : counts)
                  add_inference_graphs(graphs, model.architecture, *model.objective, mode, pixels,
                                       count, micro_batch_size, keep_features);
                return graphs;
              },
          .constant_weights = true,
          .tally_graphs =
              [=, classes = model.architecture.outputs,
               softmax = model.objective->ends_with_softmax()](int micro_batch_size) {
                Graphs graphs;
                for (const int count : counts)
                  if (mode == Mode::sample && softmax)
                    add_tally_graphs(graphs, classes, count, micro_batch_size);
                return graphs;
              }};
}

void Runner::expect(const JobSize& job) {
  const bool has_other_passes = job.passes != longest_.passes;
  if (!has_other_passes && job.samples <= longest_.samples) return;
  longest_ = job;
  if (engine_ && std::isfinite(engine_->outgrown_at) &&
      (has_other_passes || job.samples >= engine_->outgrown_at))
    engine_.reset();
}

void Runner::leave_room(std::size_t bytes) {
  room_ = bytes;
  if (open_.options.memory_limit && open_.info.rung == "cpu") engine_.reset();
}

OpenDevice& Runner::lend_device() {
  engine_.reset();
  return open_;
}

Engine& Runner::engine_for(const Key& key, int count) {
  if (engine_ && key == key_ && std::min(count, batch_size_) <= *counts_.rbegin() &&
      std::ranges::all_of(part_sizes(count, engine_->fit.micro_batch_size), [&](int size) {
        return engine_->fit.plans.contains({PlanKey::inference, size});
      }))
    return *engine_;

  constexpr std::size_t most_counts = 4;
  engine_.reset();  // first, since starting another may step down to another device
  if (std::exchange(key_, key) != key || counts_.size() == most_counts) counts_.clear();
  counts_.insert(count);
  const auto& [model, mode, pixels, keep_features] = key;
  Workload workload = inference_workload(*model, mode, pixels, counts_, batch_size_, keep_features);
  workload.host_bytes += std::exchange(room_, 0);
  workload.size = longest_;
  Engine started = Engine::start(workload, open_);
  model->load_into(started.memory);
  return engine_.emplace(std::move(started));
}

void Runner::run(const NetworkState& model, Mode mode, const Feed& feed, const Passes& passes,
                 const PassVisitor& visit, const PassVisitor& visit_features) try {
  if (usable_batch_size(batch_size_, feed.count) > feed.count) return;
  const int width = model.architecture.outputs;
  Engine& engine =
      engine_for({&model, mode, feed.pixels, static_cast<bool>(visit_features)}, feed.count);
  std::vector<float> features;
  infer(engine, feed, width, passes, [&](int first, int pass, std::span<const float> rows) {
    visit(first, pass, rows);
    if (!visit_features) return;
    features.resize(rows.size() / width * model.feature_count());
    engine.memory.read(Region::features, features);
    visit_features(first, pass, features);
  });
} catch (const DeviceError&) {
  engine_.reset();
  throw;
}

}  // namespace convlet
