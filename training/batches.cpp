#include "training/batches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "runtime/system/fail.h"

namespace convlet {

Feed Feed::of(const Selection& selection) {
  auto write = [&selection, batch = Pixels()](Memory& memory, int first, int count,
                                              const Normalization& /*unused*/) mutable {
    const Images& images = selection.from->images;
    batch.resize(count * images.image_size());
    for (int i = 0; i < count; ++i)
      images.read(selection.indices[first + i],
                  std::span(batch).subspan(i * images.image_size(), images.image_size()));
    memory.write_bytes(Region::images, std::as_bytes(std::span(batch)));
  };
  return {DType::u8, selection.size(), std::move(write), selection.from->images.checksum()};
}

Feed Feed::of(const Images& images) {
  auto write = [&images, batch = Pixels()](Memory& memory, int first, int count,
                                           const Normalization& /*unused*/) mutable {
    batch.resize(count * images.image_size());
    images.read(first, batch);
    memory.write_bytes(Region::images, std::as_bytes(std::span(batch)));
  };
  return {DType::u8, images.count(), std::move(write), images.checksum()};
}

Feed Feed::of(const Tensor& images, const TensorType& image) {
  auto write = [&images, image](Memory& memory, int first, int count,
                                const Normalization& normalization) {
    TensorType type = image;
    type.n = count;
    std::vector<float> batch(type.size());
    to_channels_last(type, &images.values()[static_cast<std::size_t>(first) * type.sample_size()],
                     batch.data());
    for (int i = 0; i < type.size(); ++i) batch[i] = normalization.apply(batch[i], i, type.c);
    memory.write(Region::images, batch);
  };
  return {DType::real, static_cast<int>(images.shape()[0]), write};
}

std::set<int> part_sizes(int count, int size) {
  std::set<int> sizes{std::min(count, size), count % size};
  sizes.erase(0);
  return sizes;
}

int usable_batch_size(int batch_size, int count) {
  if (batch_size < 1) fail("the batch size must be at least 1, not {}", batch_size);
  return std::min(batch_size, std::max(count, 1));
}

void add_inference_graphs(Graphs& graphs, const Architecture& architecture, Mode mode, DType pixels,
                          int count, int piece_size) {
  for (const int size : part_sizes(count, piece_size)) {
    Network network = build_network(architecture, mode, size, pixels);
    finish_graph(network, size);
    graphs[{PlanKey::inference, size}] = std::move(network.graph);
  }
}

void infer(Engine& engine, const Feed& feed, const Architecture& architecture, int passes,
           std::uint64_t seed, const PassVisitor& visit) {
  Memory& memory = engine.memory;
  std::vector<float> probabilities;
  for (int first = 0; first < feed.count; first += engine.fit.piece_size) {
    const int size = std::min(engine.fit.piece_size, feed.count - first);
    const Plan& plan = engine.fit.plans.at({PlanKey::inference, size});
    probabilities.resize(static_cast<std::size_t>(size) * architecture.classes);
    feed.write(memory, first, size, architecture.normalization);
    memory.run(plan, plan.once());
    for (int pass = 0; pass < passes; ++pass) {
      memory.write(StepState{.seed = seed, .step = static_cast<std::uint32_t>(pass)});
      memory.run(plan, plan.repeated());
      memory.read(Region::results, probabilities);
      visit(first, pass, probabilities);
    }
  }
}

void Score::add(std::span<const float> probabilities, int label) {
  count_ += 1;
  right_ += std::ranges::max_element(probabilities) - probabilities.begin() == label ? 1 : 0;
  // A probability that underflows must not make the mean infinite.
  loss_ -= std::log(double{std::max(probabilities[label], std::numeric_limits<float>::min())});
}

void Score::add_up(Team& team) {
  std::array sums{count_, right_, loss_};
  team.sum(sums);
  std::tie(count_, right_, loss_) = std::tuple_cat(sums);
}

}  // namespace convlet
