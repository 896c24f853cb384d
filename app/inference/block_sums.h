#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "app/model/model_state.h"
#include "app/tasks/inference.h"
#include "model/batches.h"

namespace convlet {

/// Sums the passes over a block of images, and makes each image's prediction after its last pass.
class BlockSums {
 public:
  /// `first_image` is the block's place among all the inputs, for messages. `truth` is as in
  /// Sampler::Job::add.
  BlockSums(const ModelState& model, const Sampling& sampling, int images, std::size_t first_image,
            std::span<const float> truth, bool keep_samples);

  // The visitors keep references to this and to the member.
  PassVisitor passes_of(const ModelState& member);
  /// For rows that each hold the sums over one member's passes.
  PassVisitor tallies();

  PredictResult result;

 private:
  struct Pending {
    std::unique_ptr<SampleStatistics> sums;
    std::int64_t passes = 0;
  };

  void add(std::size_t image, std::span<const float> row, bool is_tally);

  const ModelState& model_;
  Sampling sampling_;
  int images_;
  std::size_t first_image_;
  std::span<const float> truth_;
  std::deque<Pending> pending_;  // for the images after those that are done
  std::vector<float> decoded_;
};

}  // namespace convlet
