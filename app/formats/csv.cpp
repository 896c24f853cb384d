#include "app/formats/csv.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "app/formats/data_file.h"
#include "app/formats/image_file.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_row_bytes = 16 << 20;
constexpr std::size_t max_columns = 1 << 20;

/// For a row that was split at commas: whether splitting it at tabs, semicolons or bars would give
/// a number with a decimal comma, as in 31,83;A;Y;3184,13.
bool splits_a_number(const Csv::Row& row) {
  const std::string line = fmt::format("{}", fmt::join(row, ","));
  const char* others = "\t;|";
  if (line.find_first_of(others) == std::string::npos) return false;
  for (std::size_t start = 0, end = 0; start < line.size(); start = end + 1) {
    end = std::min(line.find_first_of(others, start), line.size());
    const std::string cell = line.substr(start, end - start);
    if (std::ranges::count(cell, ',') == 1 &&
        cell.find_first_not_of("0123456789+-., ") == std::string::npos)
      return true;
  }
  return false;
}

/// Whether the row has numbers or file names, which the wrong separator would leave joined to other
/// cells.
bool makes_sense(const Csv::Row& row) {
  const auto numbers =
      std::ranges::count_if(row, [](const auto& cell) { return number_in(cell).has_value(); });
  return 2 * numbers > std::ssize(row) || std::ranges::any_of(row, names_an_image);
}

}  // namespace

char Csv::find_separator(const std::filesystem::path& path) {
  constexpr int rows_to_see = 30;
  char best = ',';
  int best_score = 0;
  // The comma is tried late, since it may be a decimal mark.
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    std::map<std::size_t, int> score_by_width;
    Csv csv(path, separator);
    int rows = 0;
    int divided = 0;
    try {
      for (; rows < rows_to_see && csv.next(); ++rows) {
        if (csv.cells_ < 2) continue;
        ++divided;
        const bool is_misread = separator == ',' && splits_a_number(csv.row());
        score_by_width[csv.cells_] += makes_sense(csv.row()) && !is_misread ? 2 : 1;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): if it is real, reading reports it
    }
    // Spaces are common inside cells, so they must score twice as high as the others.
    const int to_beat = separator == ' ' ? 2 * best_score : best_score;
    for (const auto& [width, score] : score_by_width)
      if (score > std::max(to_beat, best_score) && (separator != ' ' || 3 * divided >= rows))
        std::tie(best, best_score) = std::pair(separator, score);
  }
  return best;
}

Csv::Csv(const std::filesystem::path& path, char separator)
    : stream_(open_unpacked(path)), separator_(separator) {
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
  has_quotes_ = true;
  const std::size_t first_line = line_;
  for (int c = peek(); c >= 0; c = peek()) {
    ++at_;
    if (c == '"' && peek() != '"') {
      while (line_ > first_line && separator_ != ' ' && peek() == ' ') ++at_;
      // Two stray quotes would join all the rows between them.
      if (const int next = peek();
          line_ > first_line && next >= 0 && next != separator_ && next != '\r' && next != '\n')
        fail_here(fmt::format(
            "a quote that opens here ends in the middle of a cell on line {}; close it, or "
            "write it as \"\" inside quotes",
            line_));
      return;
    }
    if (c == '"') ++at_;
    if (c == '\n') ++line_;
    cell += static_cast<char>(c);
  }
  fail_here("a quote is never closed; close it");
}

void Csv::read_row() {
  row_line_ = line_;
  row_start_ = passed_ + at_;
  row_.assign(1, "");
  has_quotes_ = false;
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

/// In a space-separated row such as "my cat.jpg 3", rejoins the words of the file name.
void Csv::join_words() {
  std::erase(row_, "");
  const auto last_word = std::ranges::find_if(row_, names_an_image);
  if (row_.end() - last_word < 2 || number_in(row_.front())) return;
  for (auto word = row_.begin() + 1; word <= last_word; ++word) row_.front() += ' ' + *word;
  row_.erase(row_.begin() + 1, last_word + 1);
}

bool Csv::next() {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  follows_empty_cells_ = false;
  do {
    if (peek() < 0) return false;
    read_row();
    for (std::string& cell : row_) {
      if (cell.empty() || (cell.front() > ' ' && cell.back() > ' ')) continue;
      while (cell.ends_with(no_break_space)) cell.resize(cell.size() - no_break_space.size());
      while (cell.starts_with(no_break_space)) cell.erase(0, no_break_space.size());
      cell = std::string(trimmed(cell));
    }
    if (separator_ == ' ') join_words();
    cells_ = row_.size();
    while (!row_.empty() && row_.back().empty()) row_.pop_back();
    follows_empty_cells_ = follows_empty_cells_ || (row_.empty() && (cells_ > 1 || has_quotes_));
  } while (row_.empty());
  return true;
}

void Csv::fail_here(std::string_view cause) const {
  fail("{}, line {}: {}", name(), row_line_, cause);
}

bool names_an_image(const std::string& cell) { return contains(cell, ".") && has_image_name(cell); }

std::optional<bool> as_boolean(double number) {
  return number == 0 || std::abs(number) == 1 ? std::optional(number == 1) : std::nullopt;
}

std::optional<bool> boolean_in(const std::string& cell) {
  if (const auto number = number_in(cell)) return as_boolean(*number);
  const std::string word = lower_case(cell);
  if (is_one_of(word, {"true", "yes", "x"})) return true;
  if (is_one_of(word, {"false", "no", ""})) return false;
  return std::nullopt;
}

std::optional<double> number_in(std::string_view cell) {
  if (const auto whole = parse_number<int>(cell)) return *whole;
  std::string text(cell.substr(cell.starts_with('+') ? 1 : 0));
  std::ranges::replace(text, ',', '.');
  return parse_number<double>(text);
}

}  // namespace convlet
