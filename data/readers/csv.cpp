#include "data/readers/csv.h"

#include <algorithm>

#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_row_bytes = 16 << 20;
constexpr std::size_t max_columns = 1 << 20;

}  // namespace

char Csv::find_separator(const std::filesystem::path& path) {
  constexpr int rows_to_see = 30;
  // A comma comes late because it may be a decimal one.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    int rows = 0;
    int divided = 0;
    for (Csv csv(path, separator); rows < rows_to_see && csv.next(); ++rows)
      if (csv.row().size() > (separator == ' ' ? 8 : 1)) ++divided;
    if (divided > 0 && 3 * divided >= rows) return separator;
  }
  return ',';
}

Csv::Csv(const std::filesystem::path& path, char separator)
    : stream_(ByteStream::open(path)), separator_(separator) {
  refill();
  if (const auto cause = failed_download(buffer_); !cause.empty()) fail("{}: {}", name(), cause);
  if (buffer_.find('\0') != std::string::npos)
    fail("{} is binary or UTF-16; save it as CSV in UTF-8", name());
  if (buffer_.starts_with("\xEF\xBB\xBF")) at_ = 3;
}

bool Csv::refill() {
  passed_ += buffer_.size();
  if (!stream_.may_hold(passed_)) fail("{} is too large: {}", name(), ByteStream::unpacking_limit);
  if (passed_ - row_start_ > max_row_bytes)
    fail_here("the row is past the limit of 16 MiB; is a quote left open?");
  buffer_ = stream_.take(1 << 16);
  at_ = 0;
  return !buffer_.empty();
}

void Csv::read_quoted(std::string& cell) {
  cell.clear();
  for (int c = peek(); c >= 0; c = peek()) {
    ++at_;
    if (c == '"') {
      if (peek() != '"') return;
      ++at_;
    }
    if (c == '\n') ++line_;
    cell += static_cast<char>(c);
  }
  fail_here("a quote is never closed; close it");
}

void Csv::read_row() {
  row_line_ = line_;
  row_start_ = passed_ + at_;
  row_.assign(1, "");
  for (int c = peek(); c >= 0; c = peek()) {
    ++at_;
    if (c == '\r' && peek() == '\n') ++at_;
    if (c == '\r' || c == '\n') break;
    if (c == separator_ && row_.size() == max_columns)
      fail_here("the row is past the limit of a million columns");
    if (c == separator_)
      row_.emplace_back();
    else if (c == '"' && trimmed(row_.back()).empty())
      read_quoted(row_.back());
    else
      row_.back() += static_cast<char>(c);
  }
  ++line_;
}

bool Csv::next() {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  do {
    if (peek() < 0) return false;
    read_row();
    for (std::string& cell : row_) {
      if (cell.empty() || (cell.front() > ' ' && cell.back() > ' ')) continue;
      while (cell.ends_with(no_break_space)) cell.resize(cell.size() - no_break_space.size());
      while (cell.starts_with(no_break_space)) cell.erase(0, no_break_space.size());
      cell = std::string(trimmed(cell));
    }
    while (!row_.empty() && row_.back().empty()) row_.pop_back();
  } while (row_.empty());
  return true;
}

void Csv::fail_here(std::string_view cause) const {
  fail("{}, line {}: {}", name(), row_line_, cause);
}

std::optional<double> number_in(std::string_view cell) {
  if (const auto whole = parse_number<int>(cell)) return *whole;
  std::string text(cell.substr(cell.starts_with('+') ? 1 : 0));
  std::ranges::replace(text, ',', '.');
  return parse_number<double>(text);
}

}  // namespace convlet
