#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/random.h"

namespace convlet::test {

/// The text of a random model with branches, and a random choice of its layers to freeze.
class RandomGraph {
 public:
  RandomGraph(int seed, int channels)
      : random_(seed, RandomStream::Purpose::weights, 0), results_{{"input", channels, true}} {
    add_conv();
    for (int left = 4 + below(7); left > 0; --left) add_any();
    join_unread();
    text += std::array{"", "global_avgpool ", "global_maxpool "}.at(below(3)) +
            std::string("flatten dense");
    const int kept = below(static_cast<int>(weighted_.size()) + 1);
    for (int i = 0; i < std::ssize(weighted_); ++i)
      if (i < kept || below(5) == 0) frozen.push_back(weighted_[i]);
  }

  std::string text;
  std::vector<std::string> frozen;

 private:
  struct Result {
    std::string name;
    int channels;
    bool is_read = false;
  };

  int below(int limit) { return static_cast<int>(random_.uniform() * limit); }
  /// Mostly the last, so that there are chains to fuse.
  Result read_one() {
    Result& result =
        below(4) > 0 ? results_.back() : results_[below(static_cast<int>(results_.size()))];
    result.is_read = true;
    return result;
  }
  void add(const std::string& start, int channels, bool has_weights = false) {
    const std::string name = fmt::format("n{}", count_++);
    text += fmt::format("{}name={}) ", start, name);
    results_.push_back({name, channels});
    if (has_weights) weighted_.push_back(name);
  }
  void add_conv() {
    const int filters = std::array{3, 5, 16}.at(below(3));
    add(fmt::format("conv({},{},padding=same,from={},", filters, 1 + below(3), read_one().name),
        filters, true);
  }
  void add_on(const Result& x, const char* start, bool has_weights = false) {
    add(fmt::format("{}from={},", start, x.name), x.channels, has_weights);
  }
  void join_unread() {
    results_.back().is_read = false;
    std::vector<std::string> names;
    int channels = 0;
    for (const Result& result : results_)
      if (!result.is_read) names.push_back(result.name), channels += result.channels;
    if (names.size() > 1) add(fmt::format("concat({},", fmt::join(names, ",")), channels);
    results_ = {results_.back()};
  }
  void add_any() {
    constexpr std::array plain{"relu(",
                               "relu6(",
                               "hardswish(",
                               "elu(",
                               "dropout(0.25,",
                               "dropout2d(0.25,",
                               "avgpool(3,stride=1,padding=1,count_padding=false,"};
    constexpr std::array weighted{"batchnorm(", "batchnorm(eps=0.01,", "scale(bias=true,",
                                  "layernorm(eps=0.01,"};
    switch (below(7)) {
      case 0: return add_conv();
      case 1: return add_on(read_one(), plain.at(below(plain.size())));
      case 2: return add_on(read_one(), weighted.at(below(weighted.size())), true);
      case 3:
        add_on(read_one(), "relu(");
        results_.back().is_read = true;
        if (below(3) == 0) add_on(results_.back(), "dropout(0.25,"), results_.back().is_read = true;
        return add_on(results_.back(), "maxpool(3,stride=1,padding=1,");
      case 4:
        join_unread();
        text += "relu maxpool(2,padding=same) ";
        return add("relu6(", std::exchange(results_, {}).back().channels);
      default: {
        const Result a = read_one(), b = read_one();
        if (a.channels != b.channels)
          return add(fmt::format("concat({},{},", a.name, b.name), a.channels + b.channels);
        // Products of products grow so fast that training diverges.
        const bool multiplies = below(2) == 1 && !std::exchange(has_product_, true);
        return add(fmt::format("{}({},{},", multiplies ? "multiply" : "add", a.name, b.name),
                   a.channels);
      }
    }
  }

  RandomStream random_;
  std::vector<Result> results_;
  std::vector<std::string> weighted_;
  int count_ = 0;
  bool has_product_ = false;
};

}  // namespace convlet::test
