#include "model/runner.h"

#include <algorithm>
#include <cmath>
#include <exception>

namespace convlet {

Workload inference_workload(const NetworkState& model, Mode mode, DType pixels,
                            const std::set<int>& counts, int batch_size, SideOutputs sides,
                            std::optional<ImageShape> shape) {
  Architecture architecture = model.architecture;
  if (shape) architecture.image = image_type(*shape);
  batch_size = usable_batch_size(batch_size, *counts.rbegin());
  // The pixels, the results, and the running sums for each class.
  const std::size_t image_bytes = bytes_of(pixels) * architecture.image.size() +
                                  sizeof(float) * results_per_image(architecture) +
                                  std::size_t{28} * architecture.outputs;
  return {.batch_size = batch_size,
          .host_bytes = batch_size * image_bytes,
          .graphs =
              [=, &model](int micro_batch_size) {
                Graphs graphs;
                for (const int count : counts)
                  add_inference_graphs(graphs, architecture, *model.objective, mode, pixels, count,
                                       micro_batch_size, sides);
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

void for_each_on(Cores* cores, int tasks, const std::function<void(int)>& work) {
  if (cores == nullptr) {
    for (int i = 0; i < tasks; ++i) work(i);
    return;
  }
  std::vector<std::exception_ptr> failures(tasks);
  cores->for_each(tasks, [&](int i) {
    try {
      work(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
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
  const auto& [model, mode, pixels, sides, shape] = key;
  Workload workload = inference_workload(*model, mode, pixels, counts_, batch_size_, sides, shape);
  workload.host_bytes += std::exchange(room_, 0);
  workload.size = longest_;
  Engine started = Engine::start(workload, open_);
  model->load_into(started.memory);
  return engine_.emplace(std::move(started));
}

void Runner::run(const NetworkState& model, Mode mode, const Feed& feed, Passes passes,
                 const PassVisitor& visit, const SideVisitors& visit_sides) try {
  if (usable_batch_size(batch_size_, feed.count) > feed.count) return;
  const ImageShape shape = feed.shape.value_or(model.shape());
  const int width = results_per_image(model.architecture, shape);
  const SideOutputs sides{static_cast<bool>(visit_sides.features),
                          static_cast<bool>(visit_sides.single_pass)};
  Engine& engine = engine_for({&model, mode, feed.pixels, sides, shape}, feed.count);
  std::vector<float> rows;
  passes.on_batch = [&](int first, int images) {
    const auto read = [&](const PassVisitor& visit_side, int offset, std::size_t count) {
      if (!visit_side) return;
      rows.resize(count);
      engine.memory.read(Region::features, rows, offset);
      visit_side(first, 0, rows);
    };
    const int features = sides.features ? images * model.feature_count() : 0;
    read(visit_sides.features, 0, features);
    read(visit_sides.single_pass, sides.single_pass_offset(features),
         std::size_t{1} * images * width);
  };
  infer(engine, feed, width, passes, visit);
} catch (const DeviceError&) {
  engine_.reset();
  throw;
}

}  // namespace convlet
