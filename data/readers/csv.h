#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/readers/byte_stream.h"

namespace convlet {

/// The rows of a table as spreadsheets and scripts save it, plain or gzipped.
class Csv {
 public:
  using Row = std::vector<std::string>;

  /// Of tab, semicolon, bar, comma and blank, the first that divides most rows.
  static char find_separator(const std::filesystem::path& path);

  Csv(const std::filesystem::path& path, char separator);

  /// Passes over empty rows. Cells are trimmed, and empty ones at a row's end are dropped.
  bool next();
  const Row& row() const { return row_; }
  std::size_t line() const { return row_line_; }
  const std::string& name() const { return stream_.name; }
  [[noreturn]] void fail_here(std::string_view cause) const;

 private:
  /// The next byte, or −1 at the end.
  int peek() {
    return at_ < buffer_.size() || refill() ? static_cast<unsigned char>(buffer_[at_]) : -1;
  }
  bool refill();
  void read_quoted(std::string& cell);
  void read_row();

  ByteStream stream_;
  char separator_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t passed_ = 0;  // bytes before the buffer
  std::size_t row_start_ = 0;
  std::size_t line_ = 1;
  std::size_t row_line_ = 1;
  Row row_;
};

/// With a decimal point or a decimal comma.
std::optional<double> number_in(std::string_view cell);

/// Where a table's data begins, below any title.
struct Table {
  std::filesystem::path path;
  char separator;
  std::size_t first_line;
  Csv::Row header;  // its words in lower case, with nothing between them; empty if there is none
  Csv::Row first_row;

  /// The first column that the header calls by one of the names, trying them in their order.
  std::optional<std::size_t> column(std::initializer_list<std::string_view> names) const;
  std::optional<std::size_t> label_column() const;
  /// Whether it only numbers the rows, as pandas's first does.
  bool is_index(std::size_t column) const;
  /// Calls visit(csv) for each row of data.
  void for_each_row(const std::function<void(const Csv&)>& visit) const;
};

/// A cell as a class name: 1.0 is the class 1. Fails if it is empty.
std::string label_in(const Csv& csv, std::size_t column);
[[noreturn]] void not_utf8(const std::filesystem::path& table);

struct Source;
struct Sources;
Sources read_manifest(const Table& table);
Source pixel_table(const Table& table);

}  // namespace convlet
