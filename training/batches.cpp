#include "training/batches.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/system/fail.h"

namespace convlet {

Feed Feed::of(const Selection& selection) {
  auto write = [&selection, batch = std::vector<std::uint8_t>()](Memory& memory, int first,
                                                                 int count) mutable {
    batch.clear();
    for (const int index : std::span(selection.indices).subspan(first, count)) {
      const auto image = selection.from->images[index];
      batch.insert(batch.end(), image.begin(), image.end());
    }
    memory.write_bytes(Region::images, std::as_bytes(std::span(batch)));
  };
  return {DType::u8, selection.size(), std::move(write)};
}

Feed Feed::of(const Images& images) {
  return {DType::u8, images.count(), [&images](Memory& memory, int first, int count) {
            const std::span batch(images[first].data(), count * images.image_size());
            memory.write_bytes(Region::images, std::as_bytes(batch));
          }};
}

Feed Feed::of(const Tensor& images, const TensorType& image) {
  auto write = [&images, image](Memory& memory, int first, int count) {
    const TensorType type{count, image.h, image.w, image.c};
    std::vector<float> batch(type.size());
    to_channels_last(type, &images.values()[static_cast<std::size_t>(first) * image.size()],
                     batch.data());
    memory.write(Region::images, batch);
  };
  return {DType::real, static_cast<int>(images.shape()[0]), write};
}

Graph batch_graph(const Architecture& architecture, Mode mode, int batch_size, DType pixels) {
  if (batch_size < 1) fail("the batch size must be at least 1, not {}", batch_size);
  Network network = build_network(architecture, mode, batch_size, pixels);
  finish_graph(network);
  return std::move(network.graph);
}

Batches::Batches(const Architecture& architecture, Mode mode, Feed feed, int batch_size,
                 Device& device)
    : feed_(std::move(feed)),
      batch_size_(std::min(batch_size, std::max(feed_.count, 1))),
      classes_(architecture.classes),
      full_(make_plan(batch_graph(architecture, mode, batch_size_, feed_.pixels), device)) {
  if (const int rest = feed_.count % batch_size_; rest > 0)
    last_ = make_plan(batch_graph(architecture, mode, rest, feed_.pixels), device);
}

RegionBytes Batches::bytes() const {
  return last_ ? shared(full_.region_bytes, last_->region_bytes) : full_.region_bytes;
}

void Batches::for_each(Memory& memory,
                       const std::function<void(const Plan&, int, int)>& visit) const {
  for (int first = 0; first < feed_.count; first += batch_size_) {
    const int size = std::min(batch_size_, feed_.count - first);
    feed_.write(memory, first, size);
    visit(size == batch_size_ ? full_ : *last_, first, size);
  }
}

void Batches::run_passes(Memory& memory, int passes, std::uint64_t seed,
                         const PassVisitor& visit) const {
  std::vector<float> probabilities;
  for_each(memory, [&](const Plan& plan, int first, int size) {
    probabilities.resize(static_cast<std::size_t>(size) * classes_);
    memory.run(plan, plan.once());
    for (int pass = 0; pass < passes; ++pass) {
      memory.write(StepState{.seed = seed, .step = static_cast<std::uint32_t>(pass)});
      memory.run(plan, plan.repeated());
      memory.read(Region::results, probabilities);
      visit(first, pass, probabilities);
    }
  });
}

void Score::add(std::span<const float> probabilities, int label) {
  count_ += 1;
  right_ += std::ranges::max_element(probabilities) - probabilities.begin() == label ? 1 : 0;
  // A probability that underflows must not make the mean infinite.
  loss_ -= std::log(double{std::max(probabilities[label], std::numeric_limits<float>::min())});
}

}  // namespace convlet
