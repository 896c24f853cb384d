#include "app/options/values.h"

#include <algorithm>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

template <class Number>
Number number_in(const std::string& text, const char* expected) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (!number) fail(ErrorKind::option, "'{}' is not {}", printable(text), expected);
  return *number;
}

}  // namespace

std::string choices_of(Resample /*type*/) {
  return fmt::format("{}", fmt::join(resample_names, "|"));
}

std::string choices_of(ObjectiveKind /*type*/) {
  std::string choices;
  for (const ObjectiveKind objective : all_objectives) choices += "|" + to_string(objective);
  return choices.substr(1);
}

std::vector<std::string> split_choices(std::string choices) {
  std::ranges::replace(choices, '|', ',');
  return split_list(choices);
}

int index_of_choice(std::string word, const std::string& choices) {
  const std::vector<std::string> words = split_choices(choices);
  const std::string shown = printable(word);
  std::ranges::replace(word, '_', '-');
  const auto found = std::ranges::find(words, word);
  if (found == words.end())
    fail(ErrorKind::option, "'{}' is not one of {}", shown, fmt::join(words, ", "));
  return static_cast<int>(found - words.begin());
}

void parse_value(const std::string& text, bool& to) {
  to = index_of_choice(text, "false|true") == 1;
}

void parse_value(const std::string& text, int& to) {
  const bool is_whole = parse_number<std::int64_t>(text).has_value();
  to = number_in<int>(text, is_whole ? "below 2^31" : "a whole number");
}

void parse_value(const std::string& text, std::uint64_t& to) {
  to = number_in<std::uint64_t>(text, "a whole number from 0 up");
}

void parse_value(const std::string& text, double& to) {
  to = number_in<double>(text, "a number; write it as in 0.05");
}

void parse_value(const std::string& text, std::string& to) { to = text; }

void parse_value(const std::string& text, std::filesystem::path& to) {
  if (text.empty()) fail(ErrorKind::option, "the path is empty");
  to = text;
}

void parse_value(const std::string& text, std::vector<std::string>& to) { to = split_list(text); }

void parse_value(const std::string& text, std::vector<double>& to) {
  to.clear();
  for (const std::string& item : split_list(text)) parse_value(item, to.emplace_back());
}

}  // namespace convlet
