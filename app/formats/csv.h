#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/byte_stream.h"

namespace convlet {

/// The rows of a table as spreadsheets and scripts save it, plain or gzipped.
class Csv {
 public:
  using Row = std::vector<std::string>;

  /// Chooses the tab, semicolon, bar, comma or space that divides the rows most consistently.
  static char find_separator(const std::filesystem::path& path);

  Csv(const std::filesystem::path& path, char separator);

  /// Skips empty rows. Cells are trimmed, and trailing empty cells are dropped.
  bool next();
  const Row& row() const { return row_; }
  std::size_t line() const { return row_line_; }
  /// Whether a row with separators or quotes, but no text, was passed over just before this one.
  bool follows_empty_cells() const { return follows_empty_cells_; }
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
  void join_words();

  ByteStream stream_;
  char separator_;
  std::string buffer_;
  std::size_t at_ = 0;
  std::size_t passed_ = 0;  // bytes before the buffer
  std::size_t row_start_ = 0;
  std::size_t line_ = 1;
  std::size_t row_line_ = 1;
  Row row_;
  bool has_quotes_ = false;
  bool follows_empty_cells_ = false;
  std::size_t cells_ = 0;  // including trailing empty ones
};

/// Whether the cell ends with an image's file extension.
bool names_an_image(const std::string& cell);
/// Parses a boolean: 1, true, yes or x, and 0, −1, false, no or an empty cell.
std::optional<bool> boolean_in(const std::string& cell);
/// True for 1, and false for 0 and −1.
std::optional<bool> as_boolean(double number);
/// With a decimal point or a decimal comma.
std::optional<double> number_in(std::string_view cell);

}  // namespace convlet
