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
  const char* day_first = nullptr;  // null if the order is not in doubt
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
  std::istringstream stream(text);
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

Readings parse_day(std::string_view text) {
  std::string pattern, words;
  for (std::size_t end = 0, start = 0;
       (start = text.find_first_not_of(" ,-./", end)) != std::string::npos;) {
    const bool is_number = text[start] >= '0' && text[start] <= '9';
    end = std::min(is_number ? text.find_first_not_of("0123456789", start)
                             : text.find_first_of("0123456789 ,-./", start),
                   text.size());
    const std::string word = lower_case(std::string(text.substr(start, end - start)));
    pattern += !is_number ? 'b' : word.size() == 4 ? 'Y' : word.size() <= 2 ? 'n' : '?';
    words += (word == "sept" ? "sep" : word) + ' ';
  }
  const auto* format = std::ranges::find(date_formats, pattern, &DateFormat::pattern);
  // 1.2.10 is a version, and 1.2.2010 has its day first.
  const bool has_points = text.find('.') <= 2;
  if (format == date_formats.end() || (has_points && pattern == "nnn")) return {};
  if (pattern.size() == 2) words += '1';
  const bool has_two_orders = format->day_first != nullptr;
  const double first =
      seconds_of_day(has_two_orders && has_points ? format->day_first : format->month_first, words);
  return {first, has_two_orders && !has_points ? seconds_of_day(format->day_first, words) : first};
}

}  // namespace

std::optional<double> parse_time(std::string_view cell) {
  if (const std::size_t colon = cell.find(':'); colon > 2 || colon == 0) return std::nullopt;
  const std::string text = lower_case(std::string(cell));
  const bool has_seconds = text.find(':', text.find(':') + 1) == text.find(':') + 3;
  const bool has_12_hours = text.ends_with("am") || text.ends_with("pm");
  const std::string format = std::string(has_12_hours ? "%I:%M" : "%H:%M") +
                             (has_seconds ? ":%S" : "") + (has_12_hours ? " %p" : "");
  std::string rest;
  const auto time = parse_as<std::chrono::nanoseconds>(format.c_str(), text, rest);
  const std::string_view zone = trimmed(rest);
  const bool is_zone = zone.empty() || zone[0] == '+' || zone[0] == '-' ||
                       std::ranges::all_of(zone, [](char c) { return c >= 'a' && c <= 'z'; });
  if (!time || !is_zone || zone.size() > 6 || *time >= date::days(1)) return std::nullopt;
  return std::chrono::duration<double>(*time).count();
}

Readings parse_date(std::string_view cell) {
  constexpr std::size_t longest = 48;
  if (cell.size() > longest) return {};
  const std::size_t colon = cell.find(':');
  if (colon == std::string::npos) return parse_day(cell);
  const std::size_t gap = cell.find_last_of(" Tt", colon);
  if (gap == std::string::npos) return {};
  const double time = parse_time(cell.substr(gap + 1)).value_or(NAN);
  const Readings day = parse_day(cell.substr(0, gap));
  return {day.first + time, day.second + time};
}

std::string date_text(double seconds) {
  constexpr double latest = 1e11;
  const std::chrono::seconds since_1970(std::llround(std::clamp(seconds, -latest, latest)));
  return date::format("%F %T", date::sys_seconds(since_1970));
}

}  // namespace convlet
