// Dates and times in cells.
#define ONLY_C_LOCALE 1  // months have their English names, whatever the locale
#include <date/date.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "app/formats/cells.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// In a pattern, Y stands for four digits, n for one or two, and b for a word.
struct DateFormat {
  std::string_view pattern;
  const char* month_first;
  const char* day_first = nullptr;  // null if the order is unambiguous
};

constexpr auto date_formats = std::to_array<DateFormat>({{"Ynn", "%Y %m %d"},
                                                         {"nnY", "%m %d %Y", "%d %m %Y"},
                                                         {"nnn", "%m %d %y", "%d %m %y"},
                                                         {"nbY", "%d %b %Y"},
                                                         {"nbn", "%d %b %y"},
                                                         {"bnY", "%b %d %Y"},
                                                         {"bnn", "%b %d %y"},
                                                         {"Ybn", "%Y %b %d"},
                                                         {"Yn", "%Y %m %d"},
                                                         {"Yb", "%Y %b %d"},
                                                         {"nY", "%m %Y %d"},
                                                         {"bY", "%b %Y %d"}});

/// `rest` gets what follows the format.
template <class Value>
std::optional<Value> parse_as(const char* format, const std::string& text, std::string& rest) {
  thread_local std::istringstream stream;  // making one takes longer than parsing does
  stream.clear();
  stream.str(text);
  Value value{};
  if (date::from_stream(stream, format, value).fail()) return std::nullopt;
  rest.assign(std::istreambuf_iterator<char>(stream), {});
  return value;
}

double seconds_of_day(const char* format, const std::string& words) {
  std::string rest;
  const auto day = parse_as<date::year_month_day>(format, words, rest);
  if (!day || !trimmed(rest).empty() || day->year() < date::year(1000) ||
      day->year() > date::year(3000))
    return NAN;
  return 86400.0 * date::sys_days(*day).time_since_epoch().count();
}

constexpr std::string_view digits = "0123456789", letters = "abcdefghijklmnopqrstuvwxyz";

bool is_weekday(const std::string& word) {
  std::string rest;
  return parse_as<date::weekday>("%a", word, rest) && rest.empty();
}

/// The text is in lower case.
Readings parse_day(std::string_view text) {
  std::string pattern, words;
  for (std::size_t end = 0; end < text.size();) {
    const bool is_number = contains(digits, text.substr(end, 1));
    const std::size_t start = end;
    end = std::min(text.find_first_not_of(is_number ? digits : letters, start), text.size());
    const std::string word(text.substr(start, end - start));
    if (word.empty()) ++end;
    if (word.empty() || (start == 0 && !is_number && is_weekday(word))) continue;
    pattern += !is_number ? 'b' : word.size() == 4 ? 'Y' : word.size() <= 2 ? 'n' : '?';
    words += (word == "sept" ? "sep" : word) + ' ';
  }
  const auto* format = std::ranges::find(date_formats, pattern, &DateFormat::pattern);
  // 1.2.10 is a version, and 1.2.2010 has its day first.
  const bool has_points = text.find('.') <= 2;
  if (format == date_formats.end() ||
      (pattern.size() == 2 && text.find_first_of("+*#$%()") != std::string::npos) ||
      (has_points && pattern == "nnn"))
    return {};
  if (pattern.size() == 2) words += '1';
  const bool has_two_orders = format->day_first != nullptr;
  const double first =
      seconds_of_day(has_two_orders && has_points ? format->day_first : format->month_first, words);
  return {first, has_two_orders && !has_points ? seconds_of_day(format->day_first, words) : first};
}

struct ZonedTime {
  double seconds = NAN;
  double offset = 0;  // from UTC, in seconds
};

/// The text is in lower case.
ZonedTime parse_zoned_time(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon > 2 || colon == 0) return {};
  const bool has_12_hours = contains(text, "am") || contains(text, "pm");
  const std::string format = std::string(has_12_hours ? "%I:%M" : "%H:%M") +
                             (text.find(':', colon + 1) == colon + 3 ? ":%S" : "") +
                             (has_12_hours ? " %p" : "");
  std::string rest;
  const auto time = parse_as<std::chrono::nanoseconds>(format.c_str(), text, rest);
  if (!time || *time >= date::days(1)) return {};

  // What follows is as in Z, +01:00, -0500 or +0000 UTC.
  std::erase_if(rest, [](char c) { return c == ' ' || c == ':'; });
  const std::size_t start = std::min(rest.find_first_of("+-"), rest.size());
  const std::size_t end = std::min(rest.find_first_not_of(digits, start + 1), rest.size());
  const std::string offset = rest.substr(start, end - start), name = rest.erase(start, end - start);
  if (name.size() > 4 || name.find_first_not_of(letters) != std::string::npos || offset.size() > 5)
    return {};
  const int number = offset.empty() ? 0 : parse_number<int>(offset.substr(1)).value_or(0);
  const int minutes = offset.size() > 3 ? number / 100 * 60 + number % 100 : 60 * number;
  return {std::chrono::duration<double>(*time).count(),
          (offset.starts_with('-') ? -60.0 : 60.0) * minutes};
}

}  // namespace

std::optional<double> parse_time(std::string_view cell) {
  const double seconds = parse_zoned_time(lower_case(std::string(cell))).seconds;
  return std::isnan(seconds) ? std::nullopt : std::optional(seconds);
}

Readings parse_date(std::string_view cell, bool applies_zone) {
  constexpr std::size_t longest = 64;
  if (cell.size() > longest) return {};
  const std::string text = lower_case(std::string(cell));
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return parse_day(text);
  std::size_t gap = colon == 0 ? std::string::npos : text.find_last_not_of(digits, colon - 1);
  if (gap == std::string::npos || gap == 0) return {};
  // SAS and web servers put a colon between the year and the time.
  const bool follows_month =
      contains(letters, {&text[gap], 1}) && contains(letters, {&text[gap - 1], 1});
  if (colon - gap > 3 || follows_month) gap = colon;
  const ZonedTime time = parse_zoned_time(text.substr(gap + 1));
  const double seconds = time.seconds - (applies_zone ? time.offset : 0);
  const Readings day = parse_day(std::string_view(text).substr(0, gap));
  return {day.first + seconds, day.second + seconds};
}

std::string date_text(double seconds) {
  constexpr double latest = 1e11;
  const std::chrono::seconds since_1970(std::llround(std::clamp(seconds, -latest, latest)));
  return date::format("%F %T", date::sys_seconds(since_1970));
}

}  // namespace convlet
