#include "model/batches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <tuple>

#include "data/image_view.h"
#include "runtime/system/fail.h"

namespace convlet {

Feed Feed::of(const Selection& selection) {
  auto write = [&selection, batch = Pixels()](Memory& memory, int first, int count) mutable {
    const Images& images = selection.from->images;
    batch.resize(count * images.image_bytes());
    for (int i = 0; i < count; ++i)
      images.read(selection.indices[first + i],
                  std::span(batch).subspan(i * images.image_bytes(), images.image_bytes()));
    memory.write_bytes(Region::images, std::as_bytes(std::span(batch)));
  };
  return {selection.from->images.dtype(), selection.size(), std::move(write),
          selection.from->images.checksum()};
}

Feed Feed::of(const Images& images) {
  auto write = [&images, batch = Pixels()](Memory& memory, int first, int count) mutable {
    batch.resize(count * images.image_bytes());
    images.read(first, batch);
    memory.write_bytes(Region::images, std::as_bytes(std::span(batch)));
  };
  return {images.dtype(), images.count(), std::move(write), images.checksum()};
}

Feed Feed::of(const ImageView& images) {
  auto write = [images, scratch = Pixels()](Memory& memory, int first, int count) mutable {
    memory.write_bytes(Region::images, std::as_bytes(pixels_of(images, first, count, scratch)));
  };
  return {dtype_of(images.type), static_cast<int>(images.count), std::move(write)};
}

ImageView view_of(const Tensor& images) {
  const auto size = [&](int axis) { return static_cast<int>(images.shape().at(axis)); };
  return {images.values().data(),
          PixelType::float32,
          static_cast<std::size_t>(size(0)),
          {size(1), size(2), size(3)},
          true};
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
                          int count, int micro_batch_size) {
  for (const int size : part_sizes(count, micro_batch_size)) {
    Network network = build_network(architecture, mode, size, pixels);
    finish_graph(network, size);
    graphs[{PlanKey::inference, size}] = std::move(network.graph);
  }
}

void infer(Engine& engine, const Feed& feed, const Architecture& architecture, int passes,
           std::uint64_t seed, const PassVisitor& visit) {
  Memory& memory = engine.memory;
  std::vector<float> probabilities;
  for (int first = 0; first < feed.count; first += engine.fit.micro_batch_size) {
    const int size = std::min(engine.fit.micro_batch_size, feed.count - first);
    const Plan& plan = engine.fit.plans.at({PlanKey::inference, size});
    probabilities.resize(static_cast<std::size_t>(size) * architecture.classes);
    feed.write(memory, first, size);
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
