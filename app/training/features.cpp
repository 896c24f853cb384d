#include "app/training/features.h"

#include "model/batches.h"
#include "runtime/graph/rewrite.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

/// Features are cached only up to this many times the image's size. Beyond that, reading them back
/// is about as slow as computing them.
constexpr int max_feature_ratio = 16;

Graph features_graph(const Architecture& architecture, int size, DType pixels) {
  Network network = build_network(architecture, Mode::evaluate, size, pixels);
  if (network.features) network.graph.place(network.features->result, {Region::results});
  pool_before_relu(network.graph);
  return std::move(network.graph);
}

Workload features_workload(const Architecture& architecture, const Dataset::Impl& data,
                           std::size_t feature_bytes, const OpenDevice& open) {
  constexpr int batch_size = 32;
  // On a CPU, a larger batch would only push the activations out of the caches.
  const int threads = threads_or_cores(open.options.threads);
  const int on_cpu = std::min(4 * threads, batch_size);
  return {
      .batch_size = batch_size,
      .host_bytes = on_cpu * (feature_bytes + bytes_of(data.dtype()) * architecture.image.size()),
      .graphs =
          [&](int micro_batch_size) {
            Graphs graphs;
            for (const LabelledImages& split : data.splits)
              for (const int size : part_sizes(split.images.count(), micro_batch_size))
                graphs[{PlanKey::inference, size}] =
                    features_graph(architecture, size, data.dtype());
            return graphs;
          },
      .constant_weights = true,
      .cpu_batch_size = on_cpu};
}

int width_of_features(const ModelState& model) {
  return model.shape_graph.features.value_or(Stage{}).result.type.size();
}

Splits allocate_features(const ModelState& model, const Dataset::Impl& data,
                         const TrainOptions& options) {
  Splits features;
  for (std::size_t i = 0; i < features.size(); ++i) {
    features[i] = {
        Images({width_of_features(model), 1, 1},
               options.device.image_memory().value_or(obtainable_memory() / 8), DType::f32),
        data.splits[i].labels, data.splits[i].values};
    features[i].images.reserve(data.splits[i].images.count());
  }
  return features;
}

void fill_features(Splits& features, const ModelState& model, const Dataset::Impl& data,
                   const TrainOptions& options, OpenDevice& open) {
  const int floats = width_of_features(model);
  const std::size_t bytes = floats * sizeof(float);
  LoadProgress progress{"computing features"};
  for (const LabelledImages& split : data.splits) progress.total += split.images.count();
  Workload workload = features_workload(model.architecture, data, bytes, open);
  workload.size = {static_cast<double>(progress.total)};
  for (std::size_t i = 0; i < features.size(); ++i)
    workload.host_bytes += features[i].images.on_disk() ? 0 : data.splits[i].images.count() * bytes;
  Engine engine = Engine::start(workload, open);
  model.load_into(engine.memory);
  if (options.callbacks.on_progress) options.callbacks.on_progress(progress);
  // One rank of a process group cannot stop alone.
  const Passes once{.should_stop =
                        options.device.processes == nullptr ? options.should_stop : nullptr};
  for (std::size_t i = 0; i < features.size(); ++i)
    infer(engine, Feed::of(data.splits[i].images), floats, once,
          [&](int /*first*/, int /*pass*/, std::span<const float> rows) {
            features[i].images.append(
                {reinterpret_cast<const std::uint8_t*>(rows.data()), rows.size_bytes()});
            progress.done += rows.size() / floats;
            if (options.callbacks.on_progress) options.callbacks.on_progress(progress);
          });
}

}  // namespace

std::optional<Splits> compute_features(const ModelState& model, const Dataset::Impl& data,
                                       const TrainOptions& options, OpenDevice& open) {
  if (!model.shape_graph.features || open.device->real_bytes() != sizeof(float) ||
      width_of_features(model) * sizeof(float) >
          max_feature_ratio * bytes_of(data.dtype()) * model.architecture.image.size())
    return std::nullopt;
  Splits features;
  try {
    features = allocate_features(model, data, options);
  } catch (const Error&) {
    return std::nullopt;  // there is no room, but the run works without the cache
  }
  fill_features(features, model, data, options, open);
  return features;
}

Splits features_of(const ModelState& model, const Dataset::Impl& data, const TrainOptions& options,
                   OpenDevice& open) {
  Splits features = allocate_features(model, data, options);
  fill_features(features, model, data, options, open);
  return features;
}

}  // namespace convlet
