#include "app/tasks/segmentation/mask_folder.h"

#include <vector>

#include "app/samples/mask_encoding.h"
#include "app/system/output_lock.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

/// "cell" for scans/cell.tif, and "scans_3" for scans.npz[3].
std::string name_for(const std::string& input) {
  const std::size_t bracket = input.ends_with(']') ? input.rfind('[') : std::string::npos;
  std::string name = fs::path(input.substr(0, bracket)).stem().string();
  if (bracket == std::string::npos) return name;
  return name + "_" + input.substr(bracket + 1, input.size() - bracket - 2);
}

/// Whether there is a file that is not Convlet's own, unedited mask of this image.
bool is_other_file(const fs::path& path, const std::string& image) {
  constexpr std::size_t larger_than_any_mask = 1 << 28;
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return !error && (size > larger_than_any_mask ||
                    !is_unedited_mask(read_file(path, larger_than_any_mask), image));
}

}  // namespace

std::string MaskFolder::unused_name(const std::string& input) {
  const std::string wanted = name_for(input);
  std::string name = wanted;
  while (uses_.contains(lower_case(name)) || uses_.contains(lower_case(name) + ".uncertainty"))
    name = fmt::format("{}-{}", wanted, ++uses_.try_emplace(lower_case(wanted), 1).first->second);
  for (const char* suffix : {"", ".uncertainty"}) uses_[lower_case(name) + suffix] = 1;
  return name;
}

fs::path MaskFolder::save(const std::string& input, std::uint32_t checksum, const Picture& classes,
                          const std::optional<Picture>& uncertainty) {
  const fs::path& folder = options_.save_masks;
  std::error_code error;
  if (fs::create_directories(folder, error); error)
    fail(ErrorKind::io, "cannot make the folder {}: {}; choose another for {}", folder.string(),
         error.message(), option("save_masks"));
  // Other images of the input's folder may not have been read yet.
  if (fs::is_regular_file(input, error) &&
      fs::equivalent(fs::absolute(input).parent_path(), folder, error))
    fail(ErrorKind::option,
         "{} holds the input {}, and masks could replace its images; choose another folder",
         folder.string(), input);

  // A name such as images[0] stands for another image in each call.
  const std::string image = fs::exists(input, error) ? real_path(input).string()
                                                     : fmt::format("{} {:08x}", input, checksum);
  const std::string name = unused_name(input);
  fs::path mask = folder / (name + ".png"), map = folder / (name + ".uncertainty.png");
  for (const fs::path& file : uncertainty ? std::vector{mask, map} : std::vector{mask})
    if (!options_.overwrite && is_other_file(file, image))
      fail(ErrorKind::option,
           "{} would be overwritten, and is not the mask of {} as Convlet wrote it; choose another "
           "folder, or add {}",
           file.string(), input, option("overwrite", true));
  replace_file(mask, encode_mask(classes, spec_, image));
  if (uncertainty)
    replace_file(map, encode_mask(*uncertainty, std::nullopt, image));
  else if (!is_other_file(map, image))
    fs::remove(map, error);
  return mask;
}

}  // namespace convlet
