#include "app/files/earlier_model.h"

#include "app/model_file/model_file.h"
#include "app/system/output_lock.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

std::filesystem::path free_numbered_path(const std::filesystem::path& path) {
  for (int number = 1;; ++number) {
    std::filesystem::path numbered = path;
    numbered.replace_extension(fmt::format(".{}{}", number, path.extension().string()));
    if (std::error_code ignored; !exists(symlink_status(numbered, ignored))) return numbered;
  }
}

}  // namespace

// The earlier file stays at its path too until the new one is whole.
void save_keeping_earlier(const ModelState& model, const std::filesystem::path& path,
                          const std::function<void(const std::string&)>& warn) {
  std::error_code error;
  if (os::is_stream(path) || !is_regular_file(path, error) || file_size(path, error) == 0 ||
      holds_model(path, model))
    return write_model(path, model);

  const std::filesystem::path numbered = free_numbered_path(path);
  create_hard_link(real_path(path), numbered, error);
  if (error) copy_file(path, numbered, error);
  if (error)
    fail(ErrorKind::io,
         "cannot keep the earlier {} as {}: {}; free some space, or choose another path",
         path.string(), numbered.string(), error.message());
  write_model(path, model);
  if (warn) warn(fmt::format("the earlier {} is kept as {}", path.string(), numbered.string()));
}

}  // namespace convlet
