#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace convlet {

/// Union-find. A set's root is its lowest member.
class DisjointSets {
 public:
  explicit DisjointSets(int count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int root(int index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }
  void join(int a, int b) {
    const auto [low, high] = std::minmax({root(a), root(b)});
    parents_[high] = low;
  }

 private:
  std::vector<int> parents_;
};

}  // namespace convlet
