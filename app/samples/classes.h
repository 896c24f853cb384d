// Class names: their order, and matching them between splits and with a model's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "convlet/data_spec.h"

namespace convlet {

/// How a task's targets are stored in a data set.
struct TargetFormat {
  bool is_class_index;     // each sample has one class index, rather than a row of values
  bool names_are_classes;  // the targets are classes with probabilities, rather than quantities
  /// Each pixel has a class. A sample's row of values is then each class's share of its pixels.
  bool is_mask = false;
};
/// Defined in app/tasks/registry.cpp.
TargetFormat target_format(ObjectiveKind kind);

/// The names of what is predicted: classes, labels or regression targets.
struct TargetNames {
  std::vector<std::string> names;
  /// If the names were given to data with numbers for labels, the number that each stands for.
  std::vector<std::string> numbers{};
  bool ordered_by_user = false;

  /// `names`, as Dataset::classes and Dataset::target_names return them.
  const std::vector<std::string>& class_names(ObjectiveKind kind) const;
  const std::vector<std::string>& column_names(ObjectiveKind kind) const;

  /// Sorted by name, or by value if all are numbers.
  static TargetNames sorted(std::vector<std::string> found);
  /// Uses the user's `names` for the sorted labels `found`.
  static TargetNames named(std::vector<std::string> names, const std::vector<std::string>& found);

  /// Reorders the classes so that those which an earlier model knew keep their indices.
  TargetNames in_places_of(const TargetNames& earlier) const;

  /// For each class `found` in `source`, its index here. If there is no exact match, letter case is
  /// ignored. Numeric labels are taken as indices if the names are not numbers. `owner` is for the
  /// error message.
  std::vector<int> match(const std::vector<std::string>& found, const std::string& source,
                         std::string_view owner) const;
};

/// The text in Unicode NFC. File names on macOS store accents separately from their letters.
std::string composed(const std::string& text);

/// Equal for "Cat" and "cat", but not for "A" and "a", which are classes of handwriting.
std::string without_case(const std::string& name);

/// Fails unless there are at least `fewest` names, and they are distinct, non-empty and UTF-8.
void check_class_names(const std::vector<std::string>& names, std::size_t fewest = 2);
/// For targets that have no names: "y", or "0", "1" and so on.
std::vector<std::string> numbered_targets(std::size_t count);

}  // namespace convlet
