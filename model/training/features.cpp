#include "model/training/features.h"

#include "model/batches.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

/// Past this many times the image's bytes, reading them back costs about what computing them does.
constexpr int most_growth = 16;
constexpr int images_at_a_time = 32;

Workload features_workload(const Architecture& architecture, const Dataset::Impl& data,
                           std::size_t feature_bytes) {
  return {.batch_size = images_at_a_time,
          .host_bytes = images_at_a_time * (feature_bytes + architecture.image.size()),
          .graphs = [&](int micro_batch_size) {
            Graphs graphs;
            for (const LabelledImages& split : data.splits)
              for (const int size : part_sizes(split.images.count(), micro_batch_size)) {
                Network network = build_network(architecture, Mode::evaluate, size, DType::u8);
                network.graph.place(*network.features, {Region::results});
                graphs[{PlanKey::inference, size}] = std::move(network.graph);
              }
            return graphs;
          }};
}

}  // namespace

std::optional<Splits> compute_features(const Model::Impl& model, const Dataset::Impl& data,
                                       const TrainOptions& options, OpenDevice& open) {
  if (!model.outline.features || options.epochs == 0 || options.augmentation != Augmentation{})
    return std::nullopt;
  const std::size_t floats = model.outline.features->type.size();
  const std::size_t bytes = floats * sizeof(float);
  if (open.device->real_bytes() != sizeof(float) ||
      bytes > std::size_t{most_growth} * model.architecture.image.size())
    return std::nullopt;

  Splits features;
  LoadProgress progress{"computing features"};
  for (std::size_t i = 0; i < features.size(); ++i) {
    features[i] = {Images({static_cast<int>(bytes), 1, 1},
                          options.device.image_memory().value_or(obtainable_memory() / 8)),
                   data.splits[i].labels};
    progress.total += data.splits[i].images.count();
    try {
      features[i].images.reserve(data.splits[i].images.count());
    } catch (const Error&) {
      return std::nullopt;  // there is no room, but the run can do without them
    }
  }

  Workload workload = features_workload(model.architecture, data, bytes);
  for (const LabelledImages& split : features)
    workload.host_bytes += split.images.on_disk() ? 0 : split.labels.size() * bytes;
  Engine engine = Engine::start(workload, open);
  model.load_into(engine.memory);
  for (std::size_t i = 0; i < features.size(); ++i) {
    const Feed feed = Feed::of(data.splits[i].images);
    for (int first = 0; first < feed.count; first += engine.fit.micro_batch_size) {
      if (options.on_progress) options.on_progress(progress);
      const int size = std::min(engine.fit.micro_batch_size, feed.count - first);
      std::vector<float> values(size * floats);
      feed.write(engine.memory, first, size);
      engine.run({PlanKey::inference, size});
      engine.memory.read(Region::results, values);
      features[i].images.append(
          {reinterpret_cast<const std::uint8_t*>(values.data()), size * bytes});
      progress.done += size;
    }
  }
  return features;
}

}  // namespace convlet
