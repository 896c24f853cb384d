#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "convlet/error.h"
#include "runtime/system/platform.h"

namespace convlet::test {

/// A test with a folder of its own, which is the current one while it runs. Its name has blanks and
/// is not Latin.
class InFolder : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  std::filesystem::path before_;
  std::filesystem::path folder_;
};

/// For this process and its children.
void set_variable(const std::string& name, const std::string& value);

void write(const std::filesystem::path& path, const std::string& content);
std::string read(const std::filesystem::path& path);
/// Copies the files in a folder. MinGW's std::filesystem::copy takes any two folders for the same.
void copy_files(const std::filesystem::path& from, const std::filesystem::path& to);
std::string gzipped(const std::string& content);

std::string idx(const std::vector<std::uint32_t>& shape, const std::string& values, char type = 8);

/// Writes a split of 8x8 images that are easy to learn: noise, and a bright row that is the label.
void write_stripes(const std::filesystem::path& folder, const std::string& split, int count,
                   const std::vector<int>& labels = {0, 1, 2});

/// Writes small, noisy images of several sizes to `folder`/images, and their masks beside them.
void write_masked_images(const std::filesystem::path& folder, int count);

/// The message of the convlet::Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// With the system's separators.
inline std::string native(std::filesystem::path path) { return path.make_preferred().string(); }
/// In the words of Wine, or of glibc.
constexpr const char* no_such_file = on_windows ? " not found" : "No such file";

/// GoogleTest's own expressions are much weaker on Windows.
bool has_match(const std::string& text, const std::string& pattern);
MATCHER_P(matches, pattern, "") { return has_match(arg, pattern); }

template <class... Parts>
auto mentions(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace convlet::test
