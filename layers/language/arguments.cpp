#include "convlet/core/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/system/text.h"

namespace convlet {
namespace {

// Low enough that sums and products of window sizes cannot overflow.
constexpr int max_window_number = 4096;
constexpr int max_integer = 1 << 24;

/// Those that version 2 gave to layers of version 1.
bool is_later_setting(std::string_view kind, std::string_view key) {
  return kind == "batchnorm" || key == "count_padding";
}

}  // namespace

Arguments::Arguments(const ModelText& text, const Term& layer, std::string_view signature,
                     int classes)
    : text_(text), signature_(signature), kind_(lower_case(layer.word)), place_(layer.place) {
  if (!is_join()) defaults_ = ModelText(std::string(signature), kind_).layers().front().arguments;
  values_ = defaults_;
  for (Argument& slot : values_) {
    if (slot.key.empty() || positional_ == 0) ++positional_;
    if (slot.key.empty()) slot = {slot.value.front().word, {}};
  }

  std::vector<bool> bound(values_.size());
  std::size_t position = 0;
  for (const Argument& given : layer.arguments)
    bind(given, given.key.empty() ? position++ : 0, bound);
  if (is_join() && inputs_.size() < 2)
    fail(fmt::format("it needs the names of at least two earlier layers; write {}", signature_));

  for (std::size_t i = 0; i < values_.size(); ++i) {
    Argument& slot = values_[i];
    if (bound[i] && is_one_of(slot.key, {"filters", "units"}) && is(slot.key, "classes"))
      slot.value.front().word = std::to_string(classes);
    if (bound[i]) continue;
    if (slot.value.empty()) fail(fmt::format("{} is missing; write {}", slot.key, signature_));
    slot.place = place_;
    const auto other = std::ranges::find(values_, slot.value.front().word, &Argument::key);
    if (other != values_.end()) slot.value = other->value;
    if (slot.value.front().word == "classes") slot.value.front().word = std::to_string(classes);
  }
}

void Arguments::bind(const Argument& given, std::size_t position, std::vector<bool>& bound) {
  const auto refuse = [&](const std::string& cause) {
    text_.fail_at(given.place, fmt::format("{}: {}; write {}", kind_, cause, signature_));
  };
  if (given.key == "name") {
    if (!name_.empty()) refuse("name is given twice");
    if (given.value.size() != 1 || !given.value[0].arguments.empty()) refuse("a name is one word");
    name_ = given.value[0].word;
    return;
  }
  if (given.key == "from" && is_join()) refuse("a join names its inputs without from=");
  if (given.key == "from" && !inputs_.empty()) refuse("from is given twice");
  if (given.key == "from" || (is_join() && given.key.empty())) {
    if (given.value.size() != 1 || !given.value[0].arguments.empty())
      refuse("an input is the name of an earlier layer, and commas go between inputs");
    return inputs_.push_back(given.value[0]);
  }
  if (!given.key.empty())
    position = std::ranges::find(values_, given.key, &Argument::key) - values_.begin();
  else if (position >= positional_)
    refuse(kind_ == "residual" ? "put spaces between its layers, not commas"
                               : "one value too many");
  if (position == values_.size())
    refuse(fmt::format("it has no argument '{}'", printable(given.key)));
  if (bound[position]) refuse(values_[position].key + " is given twice");
  bound[position] = true;
  values_[position].value = given.value;
  values_[position].place = given.place;
}

const Argument& Arguments::find(std::string_view key) const {
  const auto found = std::ranges::find(values_, key, &Argument::key);
  if (found == values_.end())
    fail(fmt::format("it reads the argument '{}'; add that to its signature, {}", key, signature_));
  return *found;
}

std::string Arguments::word(std::string_view key) const {
  const std::vector<Term>& value = terms(key);
  if (value.size() != 1 || !value[0].arguments.empty())
    fail(key, fmt::format("{} takes one value; is a ',' or a ')' missing?", key));
  return lower_case(value[0].word);
}

bool Arguments::is(std::string_view key, std::string_view word) const {
  const std::vector<Term>& value = terms(key);
  return value.size() == 1 && value[0].arguments.empty() && lower_case(value[0].word) == word;
}

int Arguments::integer(std::string_view key, int minimum) const {
  const auto value = parse_number<int>(word(key));
  if (!value || *value < minimum || *value > max_integer)
    fail(key, fmt::format("{} must be a whole number from {} to {}", key, minimum, max_integer));
  return *value;
}

std::vector<int> Arguments::window_numbers(std::string_view key, int minimum) const {
  const bool is_padding = key == "padding";
  const std::string text = word(key) + "x";
  std::vector<int> numbers;
  for (std::size_t at = 0; at < text.size(); at = text.find('x', at) + 1)
    numbers.push_back(parse_number<int>(text.substr(at, text.find('x', at) - at)).value_or(-1));
  if (std::ranges::min(numbers) < minimum || std::ranges::max(numbers) > max_window_number ||
      (numbers.size() > 2 && !(is_padding && numbers.size() == 4)))
    fail(key, fmt::format("{} must be a whole number from {} to {}, or two as in 3x5{}", key,
                          minimum, max_window_number,
                          is_padding ? ", or four for top, bottom, left and right, or same" : ""));
  return numbers;
}

std::array<int, 2> Arguments::pair(std::string_view key) const {
  const std::vector<int> numbers = window_numbers(key, 1);
  return {numbers.front(), numbers.back()};
}

std::array<int, 4> Arguments::sides(std::string_view key) const {
  const std::vector<int> n = window_numbers(key, 0);
  if (n.size() == 4) return {n[0], n[1], n[2], n[3]};
  return {n.front(), n.front(), n.back(), n.back()};
}

double Arguments::number(std::string_view key) const {
  const auto value = parse_number<double>(word(key));
  if (!value || !std::isfinite(*value))
    fail(key, fmt::format("{} must be a number, as in 0.25", key));
  return *value;
}

double Arguments::positive_number(std::string_view key) const {
  constexpr double least = 1e-30;  // kernels work in float
  if (number(key) < least) fail(key, fmt::format("{} must be above 0, as in 1e-5", key));
  return number(key);
}

bool Arguments::flag(std::string_view key) const {
  if (!is(key, "true") && !is(key, "false"))
    fail(key, fmt::format("{} must be true or false", key));
  return is(key, "true");
}

void Arguments::rewrite(std::string_view key, const std::string& text) {
  std::ranges::find(values_, key, &Argument::key)->value = {Term{text, {}}};
}

bool Arguments::is_unused_later_setting(std::size_t index) const {
  if (!is_later_setting(kind_, values_[index].key)) return false;
  const std::string given = word(values_[index].key);
  const std::string& usual = defaults_[index].value[0].word;
  const auto value = parse_number<double>(given);
  return given == usual || (value && value == parse_number<double>(usual));
}

std::string Arguments::full_text() const {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Argument& slot = values_[i];
    if (is(slot.key, "none") || is_unused_later_setting(i)) continue;
    const std::string& word = slot.value.front().word;
    const std::string value =
        contains(word, "(") ? word : lower_case(word);  // nested names keep their case
    const bool bare = i < positional_ && !is_one_of(slot.key, {"bias", "eps"});
    parts.push_back(bare ? value : slot.key + "=" + value);
  }
  for (const Term& input : inputs_) parts.push_back(is_join() ? input.word : "from=" + input.word);
  if (!name_.empty()) parts.push_back("name=" + name_);
  return parts.empty() ? kind_ : fmt::format("{}({})", kind_, fmt::join(parts, ","));
}

void Arguments::fail(std::string_view cause, ErrorKind kind) const {
  text_.fail_at(place_, fmt::format("{}: {}", kind_, cause), kind);
}

void Arguments::fail(std::string_view key, std::string_view cause) const {
  text_.fail_at(find(key).place, fmt::format("{}: {}", kind_, cause));
}

}  // namespace convlet
