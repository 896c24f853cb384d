#include <fmt/ranges.h>

#include <algorithm>

#include "app/datasets/layouts/readers.h"
#include "runtime/system/text.h"

namespace convlet {

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words{""};
  for (const char c : lower_case(std::string(name)))
    if (c >= 'a' && c <= 'z')
      words.back() += c;
    else
      words.emplace_back();
  std::erase(words, "");
  return words;
}

std::optional<Split> split_named(std::string_view name) {
  for (std::string word : words_of(name)) {
    for (const std::string_view end : {"set", "data", "images", "labels", "list"})
      if (word.ends_with(end)) word.resize(word.size() - end.size());
    std::erase_if(word, [](char c) { return c == 'x' || c == 'y'; });
    if (is_one_of(word, {"train", "training", "trainval"})) return Split::train;
    if (is_one_of(word, {"val", "valid", "validation", "validate", "dev", "eval", "evaluation"}))
      return Split::validation;
    if (is_one_of(word, {"test", "testing", "publictest", "privatetest", "holdout", "heldout"}))
      return Split::test;
  }
  return std::nullopt;
}

std::string without_split(std::string_view name) {
  std::vector<std::string> parts{""};
  for (char before = 0; const char c : name) {
    const bool is_separator = contains("_-. ", {&c, 1});
    const bool starts_word = c >= 'A' && c <= 'Z' && before >= 'a' && before <= 'z';
    if (is_separator || starts_word) parts.emplace_back();
    if (!is_separator) parts.back() += lower_case({c});
    before = c;
  }
  std::erase_if(parts, [](const std::string& part) { return part.empty() || split_named(part); });
  return fmt::format("{}", fmt::join(parts, "_"));
}

std::optional<Split> split_among(std::string_view name, const std::vector<std::string>& all) {
  const std::optional<Split> split = split_named(name);
  const auto says = [](std::string_view text, std::string_view word) {
    return contains(lower_case(std::string(text)), word);
  };
  const auto another_is = [&](Split wanted, std::string_view word) {
    return std::ranges::any_of(all, [&](const std::string& other) {
      return split_named(other) == wanted && !says(other, word);
    });
  };
  if (split == Split::validation && says(name, "eval") && another_is(Split::validation, "eval"))
    return Split::test;
  if (split == Split::test && says(name, "public") && another_is(Split::test, "public") &&
      !another_is(Split::validation, "public"))
    return Split::validation;
  return split;
}

}  // namespace convlet
