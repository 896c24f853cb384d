#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "app/datasets/load/collector.h"
#include "app/formats/mask.h"

namespace convlet {

/// Sees every mask of a data set, and then decides what their values mean.
class MaskSurvey {
 public:
  struct Use {
    std::size_t pixels = 0;
    std::size_t solid = 0;   // pixels that equal their neighbours to the left and above
    std::size_t smooth = 0;  // likewise, but to within 1/16 of the value
    std::string mask{};      // the first that has the value
  };
  using Uses = std::map<float, Use>;

  void add(const Mask& mask);
  /// `classes` is how many the user or the model named, or 0. Fails if the values are no classes,
  /// or are ambiguous.
  MaskSpec decide(std::size_t classes, std::optional<int> ignored,
                  const Collector& collector) const;
  /// If the masks hold 0 and 1, or 0 and 255, whether blurred or not.
  std::optional<MaskSpec> as_black_and_white() const;
  /// Fails if the masks hold small class numbers, which a blurred spec would round to background.
  void check_can_round_by(const MaskSpec& spec) const;
  bool has(float value) const { return by_value_.contains(value); }
  bool has_only_zeros() const { return by_value_.size() == 1 && has(0); }

 private:
  MaskKind kind() const;
  std::optional<int> unlabelled_value(const Uses& uses, const Collector& collector) const;

  Uses by_value_;
  Uses by_colour_;
  std::set<MaskKind> kinds_;
  std::vector<int> palette_;
  std::map<float, int> colour_of_index_;
  bool palettes_differ_ = false;
  bool has_255_beside_a_class_ = false;
  std::string jpeg_;
  /// For each mask, its highest value if it has all from 1 up to that, and else -1.
  std::set<int> counts_up_to_;
};

}  // namespace convlet
