// An option: its description, bound to the field that it sets.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "app/options/values.h"

namespace convlet {

/// A row of the table of options.
struct OptionRow {
  std::string field{};  // in its struct, and in Error::option
  std::string name{};   // the Python keyword, if not `field`. The flag is the same, with hyphens
  std::string value{};  // what --help calls the value, if not N, X or the choices of an enum
  /// For a switch that is on by default, this describes --no-NAME.
  std::string help{};
  std::string by_default{};  // if the field's initial value does not say it

  // The range of a number.
  double least = 0;
  double most = 1 << 30;                                   // for an int
  double below = std::numeric_limits<double>::infinity();  // for a double

  /// Checks or rewrites the text before it is parsed.
  std::string (*prepare)(const std::string&) = nullptr;
  bool may_change_on_resume = false;
  std::string other_flag{};  // another spelling, with its dashes
};

/// The field must outlive it.
struct Option : OptionRow {
  enum class Kind { toggle, integer, number, text, list, other };

  template <class Value>
  Option(Value& to, OptionRow row)
      : OptionRow(std::move(row)),
        text([&to] { return value_text(to); }),
        parse_([&to](const std::string& given) { parse_value(given, to); }) {
    if constexpr (std::is_assignable_v<Value&, std::vector<std::string>>)
      set_list_ = [&to](const std::vector<std::string>& items) { to = items; };
    describe_type(&to);
    fill_in_defaults();
  }

  /// Throws an Error that says why the value is not valid, but does not name the option.
  void set(const std::string& given) const;
  /// The same from a list. Items of a list of names may contain commas.
  void set(const std::vector<std::string>& items) const;
  /// Fails if the field's value is out of range.
  void check() const;

  /// "--batch-size", or "--no-shuffle" for a switch that is on by default.
  std::string flag() const;
  bool is_on_by_default() const { return kind == Kind::toggle && by_default == "true"; }
  /// The help, with the default.
  std::string description() const;

  Kind kind = Kind::other;
  std::string group{};                // its heading in --help
  std::function<std::string()> text;  // the field's current value

 private:
  template <class Value>
  void describe_type(const Value* /*type*/) {
    if constexpr (std::is_enum_v<Value>) value = choices_of(Value{});
    if (value.empty() && std::is_same_v<Value, std::uint64_t>) value = "N";
    kind = std::is_same_v<Value, bool>                 ? Kind::toggle
           : std::is_same_v<Value, int>                ? Kind::integer
           : std::is_same_v<Value, double>             ? Kind::number
           : std::is_convertible_v<std::string, Value> ? Kind::text
           : set_list_                                 ? Kind::list
                                                       : Kind::other;
  }
  template <class Value>
  void describe_type(const std::optional<Value>* /*type*/) {
    describe_type(static_cast<const Value*>(nullptr));
  }
  void fill_in_defaults();
  /// Empty if the value is in range, or else the range in words.
  std::string range_if_outside() const;

  std::function<void(const std::string&)> parse_;
  std::function<void(const std::vector<std::string>&)> set_list_;
};

struct Options : std::vector<Option> {
  Options() = default;
  Options(const std::string& group, std::initializer_list<Option> options);

  Options operator+(const Options& more) const;
  // These take the options' names.
  Options only(std::initializer_list<std::string_view> names) const;
  Options without(std::initializer_list<std::string_view> names) const;
  void check() const;
};

/// "--batch-size", from "batch_size".
std::string as_flag(std::string name);

}  // namespace convlet
