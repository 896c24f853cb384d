#include "app/hub/hub.h"

#include "app/formats/data_file.h"
#include "app/system/download.h"
#include "runtime/system/cache.h"
#include "runtime/system/environment.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

std::string model_name(const HubFile& file) {
  return std::string(file.repository.substr(file.repository.find('/') + 1));
}

bool is_copy_of(const HubFile& file, const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::file_size(path, ignored) == file.bytes &&
         stream_checksum(open_data_file(path)) == file.checksum;
}

std::string hub_url(const HubFile& file, std::string_view revision) {
  std::string endpoint = environment("HF_ENDPOINT");
  endpoint.erase(endpoint.find_last_not_of('/') + 1);
  return fmt::format("{}/{}/resolve/{}/model.safetensors",
                     endpoint.empty() ? "https://huggingface.co" : endpoint, file.repository,
                     revision);
}

}  // namespace

std::filesystem::path fetch(const HubFile& file, const FetchOptions& options) {
  std::filesystem::path path = cache_folder() / "weights" / (model_name(file) + ".safetensors");
  std::error_code error;
  const bool present = std::filesystem::exists(path, error);
  if (present && is_copy_of(file, path)) return path;

  if (options.offline ||
      is_one_of(lower_case(environment("HF_HUB_OFFLINE")), {"1", "on", "yes", "true"}))
    fail(ErrorKind::io, "the weights of {} are {}, and {}; allow the download, or save {} as {}",
         file.repository, present ? "damaged in the cache" : "not in the cache",
         options.offline ? "downloads are switched off" : "HF_HUB_OFFLINE is set",
         hub_url(file, file.revision), path.string());
  if (present) std::filesystem::remove(path, error);
  if (present && error)
    fail(ErrorKind::io, "{} is damaged, and cannot be removed: {}; delete it", path.string(),
         error.message());
  if (options.on_note)
    options.on_note(fmt::format("downloading the weights of {} ({}, licence {}){}", file.repository,
                                format_bytes(file.bytes), file.licence,
                                present ? " again, as the cached copy was damaged" : ""));

  // A mirror may serve only the main branch. The checksum tells whether that is still the same
  // file.
  Download{.urls = {hub_url(file, file.revision), hub_url(file, "main")},
           .target = path,
           .max_bytes = file.bytes,
           .is_valid = [&](const auto& arrived) { return is_copy_of(file, arrived); },
           .on_progress =
               [&](std::size_t done, std::size_t /*total*/) {
                 if (options.on_progress)
                   options.on_progress({"downloading " + model_name(file), done, file.bytes, true});
               },
           .should_stop = options.should_stop,
           .token = environment("HF_TOKEN")}
      .fetch();
  return path;
}

}  // namespace convlet
