#include "app/inference/block_sums.h"

#include <algorithm>
#include <cmath>

#include "runtime/system/fail.h"

namespace convlet {

BlockSums::BlockSums(const ModelState& model, const Sampling& sampling, int images,
                     std::size_t first_image, std::span<const float> truth, bool keep_samples)
    : model_(model),
      sampling_(sampling),
      images_(images),
      first_image_(first_image),
      truth_(truth) {
  const std::int64_t width = model.architecture.outputs;
  if (keep_samples)
    result.samples = {{sampling.passes, images, width},
                      std::vector<float>(width * sampling.passes * images)};
}

PassVisitor BlockSums::passes_of(const ModelState& member) {
  return [this, &member](int image, int /*pass*/, std::span<const float> rows) {
    const std::size_t width = model_.architecture.outputs;
    rows = model_.task().inference.decode(member, rows, decoded_);
    for (; !rows.empty(); rows = rows.subspan(width)) add(image++, rows.first(width), false);
  };
}

PassVisitor BlockSums::tallies() {
  return [this](int image, int /*passes*/, std::span<const float> rows) {
    const std::size_t width = op::Tally::width(model_.architecture.outputs);
    for (; !rows.empty(); rows = rows.subspan(width)) add(image++, rows.first(width), true);
  };
}

void BlockSums::add(std::size_t image, std::span<const float> row, bool is_tally) {
  std::vector<Prediction>& done = result.predictions;
  if (image - done.size() == pending_.size()) {
    const std::size_t width = truth_.size() / images_;
    pending_.push_back({model_.task().inference.statistics(model_.targets.names.size(),
                                                           truth_.subspan(image * width, width))});
  }
  auto& [sums, added] = pending_[image - done.size()];
  if (const std::span samples = result.samples.values(); !samples.empty())
    std::ranges::copy(row, &samples[(added * images_ + image) * row.size()]);
  is_tally ? sums->add_tally(row) : sums->add(row);
  added += is_tally ? std::max(sampling_.mc_samples, 1) : 1;
  if (added < sampling_.passes) return;
  done.push_back(sums->summary());
  pending_.pop_front();
  if (!std::isfinite(done.back().confidence + done.back().standard_deviation))
    fail("the model's output for image {} is not finite; its weights, or the pixels, are too large",
         first_image_ + image);
}

}  // namespace convlet
