/// A table in memory, as a data frame holds it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace convlet {

class Column {
 public:
  enum class Kind : std::uint8_t {
    text,        ///< is read as the cells of a file are, so it may spell numbers or dates
    categories,  ///< text that is taken as it is
    numbers,
    dates,  ///< as seconds since 1970
  };

  std::string name{};
  Kind kind = Kind::text;
  std::vector<double> numbers{};  ///< for the last two kinds. NaN is a missing cell

  bool has_text() const { return kind == Kind::text || kind == Kind::categories; }
  std::size_t size() const { return has_text() ? ends_.size() : numbers.size(); }

  /// For the first two kinds.
  void add_text(std::string_view cell);
  std::string_view text(std::size_t row) const {
    const std::size_t start = row == 0 ? 0 : ends_[row - 1];
    return std::string_view(characters_).substr(start, ends_[row] - start);
  }
  /// Any kind of cell as text. A missing one is empty.
  std::string cell(std::size_t row) const;

 private:
  std::string characters_;
  std::vector<std::uint32_t> ends_;
};

struct Frame {
  std::string name = "the table";  ///< for messages
  /// All of one size. If none has a name, they go by their order, as an array's do.
  std::vector<Column> columns{};

  std::size_t rows() const { return columns.empty() ? 0 : columns[0].size(); }
};

}  // namespace convlet
