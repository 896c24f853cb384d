#include "model/exchange.h"

#include <algorithm>
#include <array>

namespace convlet {
namespace {
constexpr int totals = 2;  // of the loss and of right answers
}  // namespace

Exchange::Exchange(ProcessGroup& processes, const NetworkState& model)
    : processes(processes), parameter_size_(model.shape_graph.parameter_size) {
  // Adjacent tensors are copied together, since each copy from a GPU waits for the device.
  bool joins = false;
  for (const Weight& weight : model.shape_graph.weights) {
    if (weight.location.region != Region::statistics) continue;
    if (!weight.frozen && !joins) statistics_.push_back({weight.location.offset, 0});
    joins = !weight.frozen;
    if (joins)
      statistics_.back().size =
          weight.location.offset + weight.type.size() - statistics_.back().offset;
  }
  int size = parameter_size_ + totals + 1;
  for (const Stretch& stretch : statistics_) size += stretch.size;
  message_.resize(size);
}

void Exchange::begin(Memory& memory) const {
  // Every rank holds the totals so far, which must be counted once.
  if (!leads(&processes)) memory.write(Region::results, std::array<float, totals>{});
}

void Exchange::finish(Memory& memory, Region gradients, double part) {
  const auto for_each_field = [&](const auto& visit) {
    std::span<float> rest = message_;
    const auto field = [&](Region region, Stretch stretch) {
      visit(region, rest.first(stretch.size), stretch.offset);
      rest = rest.subspan(stretch.size);
    };
    field(gradients, {0, parameter_size_});
    field(Region::results, {0, totals});
    for (const Stretch& stretch : statistics_) field(Region::statistics, stretch);
  };

  for_each_field([&](Region region, std::span<float> values, int offset) {
    if (part == 0) return void(std::ranges::fill(values, 0));
    memory.read(region, values, offset);
    if (region == Region::statistics)
      for (float& value : values) value *= static_cast<float>(part);
  });
  message_.back() = wished_ ? 1 : 0;
  processes.sum(message_);
  for_each_field([&](Region region, std::span<float> values, int offset) {
    memory.write(region, values, offset);
  });
}

bool Exchange::agree_to_stop(bool wished) {
  wished_ = wished_ || wished;
  return message_.back() > 0;
}

}  // namespace convlet
