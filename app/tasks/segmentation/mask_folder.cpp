#include "app/tasks/segmentation/mask_folder.h"

#include "app/samples/mask_encoding.h"
#include "convlet/outputs.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

namespace fs = std::filesystem;

/// "cell" for scans/cell.tif, and "scans_3" for scans.npz[3].
std::string name_for(const std::string& input) {
  const std::size_t bracket = input.ends_with(']') ? input.rfind('[') : std::string::npos;
  const std::string name = fs::path(input.substr(0, bracket)).stem().string();
  if (bracket == std::string::npos) return name;
  return name + "_" + input.substr(bracket + 1, input.size() - bracket - 2);
}

fs::path uncertainty_beside(fs::path mask) { return mask.replace_extension(".uncertainty.png"); }

}  // namespace

fs::path MaskFolder::claim(const std::string& input) {
  const std::string wanted = name_for(input);
  std::string name = wanted;
  while (uses_.contains(lower_case(name)) || uses_.contains(lower_case(name) + ".uncertainty"))
    name = fmt::format("{}-{}", wanted, ++uses_.try_emplace(lower_case(wanted), 1).first->second);
  for (const char* suffix : {"", ".uncertainty"}) uses_[lower_case(name) + suffix] = 1;

  std::error_code error;
  if (fs::create_directories(options_.save_masks, error); error)
    fail(ErrorKind::io, "cannot make the folder {}: {}; choose another for {}",
         options_.save_masks.string(), error.message(), option("save_masks"));
  // Other images of the input's folder may not have been read yet.
  if (fs::is_regular_file(input, error) &&
      fs::equivalent(fs::absolute(input).parent_path(), options_.save_masks, error))
    fail(ErrorKind::option,
         "{} holds the input {}, and masks could replace its images; choose another folder",
         options_.save_masks.string(), input);
  fs::path path = options_.save_masks / (name + ".png");
  for (const fs::path& file : {path, uncertainty_beside(path)})
    if (!options_.overwrite) check_may_replace(file, OutputKind::mask);
  return path;
}

void MaskFolder::save(const fs::path& path, Picture classes,
                      const std::optional<Picture>& uncertainty) const {
  write_output(path, OutputKind::mask, encode_mask(std::move(classes), spec_));
  std::error_code ignored;
  if (uncertainty)
    write_output(uncertainty_beside(path), OutputKind::mask, encode_png(*uncertainty));
  else
    fs::remove(uncertainty_beside(path), ignored);
}

}  // namespace convlet
