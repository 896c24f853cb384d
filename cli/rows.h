#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/system/file.h"

namespace convlet::cli {

/// Buffers rows of text until a command has succeeded. Beyond 1 MiB they go to a scratch file.
class Rows {
 public:
  struct Order {
    bool sorted = false;  // by key, the highest first; ties keep their order
    std::size_t top = SIZE_MAX;
    std::size_t most_bytes = SIZE_MAX;  // the memory limit for the sort index
  };

  explicit Rows(Order order) : order_(order) {}

  void add(std::string_view row, double key);
  std::size_t size() const { return std::min(count_, order_.top); }
  /// Passes all the text to `write`, a part at a time.
  void read(const std::function<void(std::string_view)>& write);

 private:
  struct Entry {
    double key;
    std::size_t offset;
    std::size_t size;
  };

  void sort_and_cut();
  void spill();

  Order order_;
  std::size_t count_ = 0;
  std::string recent_;
  std::optional<File> file_;
  std::deque<Entry> entries_;
};

}  // namespace convlet::cli
