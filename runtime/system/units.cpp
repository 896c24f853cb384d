#include "runtime/system/units.h"

#include <algorithm>
#include <map>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

std::size_t parse_size(const std::string& text) {
  static const std::map<std::string, double> units{
      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"k", 0x1p10},
      {"m", 0x1p20},   {"g", 0x1p30},   {"", 1}};
  std::string lower = lower_case(text);
  std::erase(lower, ' ');
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const auto number = parse_number<double>(lower.substr(0, digits));
  const auto unit = units.find(lower.substr(digits));
  if (!number || unit == units.end() || *number * unit->second > 0x1p60)
    fail(ErrorKind::option, "'{}' is not a size; write it as in 512MiB or 1.5GB", text);
  return static_cast<std::size_t>(*number * unit->second);
}

}  // namespace convlet
