#pragma once

#include <array>
#include <span>
#include <vector>

#include "app/samples/dataset_impl.h"
#include "data/pixel_types.h"

namespace convlet {

/// The samples of all splits, numbered consecutively. It keeps a reference to the data.
class AllSamples {
 public:
  struct Place {
    Split split;
    int index;
  };

  explicit AllSamples(const Dataset::Impl& data) : data_(data) {
    for (std::size_t i = 0; i < data.splits.size(); ++i)
      firsts_.at(i + 1) = firsts_.at(i) + data.splits.at(i).images.count();
  }

  const Dataset::Impl& data() const { return data_; }
  int count() const { return firsts_.back(); }
  /// Whether they are flat rows of numbers, and not images.
  bool are_rows() const { return data_.shape.height * data_.shape.width == 1; }

  int number(Split split, int index) const {
    return firsts_.at(static_cast<std::size_t>(split)) + index;
  }
  Place place(int sample) const {
    const int split = sample < firsts_[1] ? 0 : sample < firsts_[2] ? 1 : 2;
    return {static_cast<Split>(split), sample - firsts_.at(split)};
  }
  /// Its class, or 0 if it has none.
  int label(int sample) const {
    const auto [split, index] = place(sample);
    return data_[split].labels.empty() ? 0 : data_[split].labels[index];
  }

  void read(int sample, Pixels& to) const {
    const auto [split, index] = place(sample);
    to.resize(data_[split].images.image_bytes());
    data_[split].images.read(index, to);
  }
  std::vector<float> numbers(int sample) const {
    Pixels bytes;
    read(sample, bytes);
    std::vector<float> row;
    with_values(data_.dtype(), bytes,
                [&](auto values) { row.assign(values.begin(), values.end()); });
    return row;
  }

 private:
  const Dataset::Impl& data_;
  std::array<int, 4> firsts_{};
};

}  // namespace convlet
