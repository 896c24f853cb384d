#include "data/readers/data_file.h"

#include "runtime/system/file.h"

namespace convlet {

std::string read_data_file(const std::filesystem::path& path, std::size_t limit) {
  return read_file(path, limit);
}

std::string start_of_data_file(const std::filesystem::path& path, std::size_t size) {
  return File::open(path).text(0, size);
}

bool is_data_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool is_data_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace convlet
