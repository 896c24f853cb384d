#include <algorithm>

#include "data/readers/readers.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

Listing::Listing(fs::path path) : folder(std::move(path)) {
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (name.starts_with('.') || is_one_of(lower_case(name), {"__macosx", "__pycache__", "@eadir",
                                                              "thumbs.db", "desktop.ini"}))
      continue;
    std::error_code ignored;
    (entry->is_directory(ignored) ? folders : files).push_back(std::move(name));
  }
  if (error) fail("cannot list {}: {}; check its permissions", folder.string(), error.message());
  std::ranges::sort(files);
  std::ranges::sort(folders);
}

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
    if (word.ends_with("set")) word.resize(word.size() - 3);
    std::erase_if(word, [](char c) { return c == 'x' || c == 'y'; });
    if (is_one_of(word, {"train", "training"})) return Split::train;
    if (is_one_of(word, {"val", "valid", "validation", "dev"})) return Split::validation;
    if (is_one_of(word, {"test", "testing", "publictest", "privatetest"})) return Split::test;
  }
  return std::nullopt;
}

}  // namespace convlet
