#include "app/options/option.h"

#include <algorithm>
#include <cmath>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

void Option::fill_in_defaults() {
  if (name.empty()) name = field;
  if (value.empty()) value = kind == Kind::integer ? "N" : kind == Kind::number ? "X" : "";
  if (by_default.empty()) by_default = text();
}

std::string Option::range_if_outside() const {
  if (kind != Kind::integer && kind != Kind::number) return {};
  const std::optional<double> number = parse_number<double>(text());
  if (!number || (*number >= least && (kind == Kind::integer ? *number <= most : *number < below)))
    return {};
  if (kind == Kind::integer) return fmt::format("from {} to {}", least, most);
  return std::isinf(below) ? fmt::format("finite and at least {}", least)
                           : fmt::format("at least {} and below {}", least, below);
}

void Option::set(const std::string& given) const {
  parse_(prepare != nullptr ? prepare(given) : given);
  if (const std::string range = range_if_outside(); !range.empty())
    fail(ErrorKind::option, "{} is out of range; it must be {}", printable(given), range);
}

void Option::set(const std::vector<std::string>& items) const {
  if (set_list_)
    set_list_(items);
  else
    set(value_text(items));
}

void Option::check() const {
  if (const std::string range = range_if_outside(); !range.empty())
    fail(ErrorKind::option, "{} is out of range; it must be {}", option(field, text()), range);
}

std::string Option::flag() const { return as_flag(is_on_by_default() ? "no_" + name : name); }

std::string Option::description() const {
  if (kind == Kind::toggle || by_default.empty()) return help;
  return fmt::format("{} (default: {})", help, by_default);
}

Options::Options(const std::string& group, std::initializer_list<Option> options)
    : vector(options) {
  for (Option& one : *this) one.group = group;
}

Options Options::operator+(const Options& more) const {
  Options both = *this;
  both.insert(both.end(), more.begin(), more.end());
  return both;
}

Options Options::only(std::initializer_list<std::string_view> names) const {
  Options chosen = *this;
  std::erase_if(chosen, [&](const Option& one) { return !is_one_of(one.name, names); });
  return chosen;
}

Options Options::without(std::initializer_list<std::string_view> names) const {
  Options rest = *this;
  std::erase_if(rest, [&](const Option& one) { return is_one_of(one.name, names); });
  return rest;
}

void Options::check() const {
  for (const Option& one : *this) one.check();
}

std::string as_flag(std::string name) {
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

}  // namespace convlet
