// Class names: their order, and matching them between splits and with a model's.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace convlet {

struct Classes {
  std::vector<std::string> names;
  /// If the names were given to data with numbers for labels, the number that each stands for.
  std::vector<std::string> numbers{};
  bool ordered_by_user = false;

  const std::vector<std::string>& names_unless(bool hidden) const {
    static const std::vector<std::string> none;
    return hidden ? none : names;
  }

  /// Sorted by name, or by value if all are numbers.
  static Classes sorted(std::vector<std::string> found);
  /// As --class-names gives them for the labels `found`, which are sorted.
  static Classes named(std::vector<std::string> names, const std::vector<std::string>& found);

  /// The same classes, with each that an earlier model knew at the place that it had there.
  Classes in_places_of(const Classes& earlier) const;

  /// For each class `found` in `source`, its index here. A name matches in other letter case if
  /// nothing else does, and numbers stand for places among names. `owner` says whose these are.
  std::vector<int> match(const std::vector<std::string>& found, const std::string& source,
                         std::string_view owner) const;
};

/// In Unicode's composed form, where macOS writes an accent apart from its letter.
std::string composed(const std::string& text);

/// Equal for "Cat" and "cat", but not for "A" and "a", which are classes of handwriting.
std::string without_case(const std::string& name);

bool is_utf8(const std::string& text);

/// Fails unless there are at least so many, all different, in UTF-8 and none empty.
void check_class_names(const std::vector<std::string>& names, std::size_t fewest = 2);
/// For targets that have no names: "y", or "0", "1" and so on.
std::vector<std::string> numbered_targets(std::size_t count);

}  // namespace convlet
