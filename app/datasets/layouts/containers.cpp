// Files that hold data in a form that only `convlet import` reads.
#include "app/datasets/layouts/readers.h"
#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The format's name, or null if the file needs no import.
const char* container_format(const fs::path& file) {
  const std::string suffix = lower_case(file.extension().string());
  if (suffix == ".mat") return "a MATLAB file";
  if (suffix == ".parquet") return "a Parquet file";
  if (is_one_of(suffix, {".h5", ".hdf5", ".hdf"})) return "an HDF5 file";
  if (is_one_of(suffix, {".dcm", ".dicom", ".ima"})) return "a DICOM file";
  if (is_one_of(suffix, {".pkl", ".pickle", ".p"}) ||
      lower_case(file.filename().string()).ends_with(".pkl.gz"))
    return "a pickle";
  if (!suffix.empty() || !is_data_file(file)) return nullptr;
  const std::string start = start_of_data_file(file, 132);
  return start.starts_with('\x80') ? "a pickle"
         : start.ends_with("DICM") ? "a DICOM file"
                                   : nullptr;
}

void refuse_container(const fs::path& file, const fs::path& given) {
  if (const std::string name = lower_case(file.filename().string());
      name.ends_with(".nii") || name.ends_with(".nii.gz") || name.ends_with(".nrrd") ||
      name.ends_with(".mha"))
    fail("{} is a volume, and volumes are not supported; save its slices as images", file.string());
  if (const char* format = container_format(file))
    fail("{} is {}; convert it first, with `convlet import {} -o data.npz`", file.string(), format,
         shell_word(given.string()));
}

}  // namespace

void refuse_containers(const fs::path& path, const Search& search) {
  if (!is_data_folder(path)) return refuse_container(path, path);
  std::size_t seen = 0;
  const auto look = [&](const Listing& listing) {
    constexpr std::size_t enough = 1000;
    for (const std::string& name : listing.files)
      if (++seen < enough) refuse_container(listing.folder / name, path);
    return seen < enough;
  };
  walk_folders(path, search, look, true);
}

}  // namespace convlet
