#include "runtime/cuda/installs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "runtime/system/machine.h"
#include "runtime/system/shared_library.h"
#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr const char* driver_name = "libcuda.so.1";

void append(Paths& to, const Paths& more) { to.insert(to.end(), more.begin(), more.end()); }

/// What in a folder has a name that begins with `prefix`, the highest version first.
Paths entries(const fs::path& folder, std::string_view prefix) {
  Paths found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (entry->path().filename().string().starts_with(prefix)) found.push_back(entry->path());
  std::ranges::sort(found, std::greater{},
                    [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return found;
}

Paths listed_in(const char* variable) {
  Paths paths;
  std::istringstream list(environment(variable));
  for (std::string item; std::getline(list, item, ':');)
    if (!item.empty()) paths.emplace_back(item);
  return paths;
}

/// `root` may be a folder of libraries, a toolkit, a Python or conda environment, or site-packages.
Paths folders_under(const fs::path& root) {
  Paths folders{root, root / "lib", root / "lib64"};
  for (const fs::path& target : entries(root / "targets", "")) folders.push_back(target / "lib");
  Paths sites{root, root.parent_path()};
  for (const fs::path& python : entries(root / "lib", "python"))
    append(sites, {python / "site-packages", python / "dist-packages"});
  for (const fs::path& site : sites) {
    if (site == root.parent_path() && root.filename() != "nvidia") continue;
    for (const fs::path& package : entries(site / "nvidia", "cu"))
      folders.push_back(package / "lib");
    folders.push_back(site / "torch/lib");
  }
  return folders;
}

Paths usual_roots() {
  const fs::path home = environment("HOME");
  Paths roots{home / advised_folder};
  for (const char* variable : {"LD_LIBRARY_PATH", "CUDNN_PATH", "CUDA_PATH", "CUDA_HOME",
                               "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"})
    append(roots, listed_in(variable));
  for (const fs::path& bin : listed_in("PATH"))
    if (std::error_code ignored;
        fs::exists(bin / "python3", ignored) || fs::exists(bin / "nvcc", ignored))
      roots.push_back((bin / "").parent_path().parent_path());
  for (const fs::path& file : entries("/etc/ld.so.conf.d", "")) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) roots.emplace_back(line);
  }
  append(roots, entries("/usr/local", "cuda"));
  append(roots, {"/opt/cuda", home / ".local", "/usr/local", "/usr"});
  append(roots, entries(home / ".pyenv/versions", ""));
  // A relative path would load code from the current folder, which may hold anyone's download.
  std::erase_if(roots, [](const fs::path& root) { return !root.is_absolute(); });
  return roots;
}

Paths chosen_folders() {
  Paths folders;
  std::error_code ignored;
  for (const fs::path& root : listed_in("CONVLET_CUDA_PATH"))
    append(folders, folders_under(fs::absolute(root, ignored)));
  return folders;
}

}  // namespace

Paths library_folders() {
  Paths folders = chosen_folders();
  if (folders.empty())
    for (const fs::path& root : usual_roots()) append(folders, folders_under(root));
  return folders;
}

std::vector<Install> find_installs(const Paths& folders, const std::string& stem) {
  std::vector<Install> installs;
  std::set<fs::path> seen;
  std::error_code error;
  const std::string prefix = stem + ".so.";
  for (const fs::path& folder : folders) {
    if (!seen.insert(fs::canonical(folder, error)).second || error) continue;
    for (const fs::path& file : entries(folder, prefix))
      if (const auto major = parse_number<int>(file.filename().string().substr(prefix.size())))
        if (seen.insert(fs::weakly_canonical(file, error)).second)
          installs.push_back({file.string(), *major});
  }
  return installs;
}

std::string find_driver() {
  for (const fs::path& folder : chosen_folders())
    if (std::error_code ignored; fs::exists(folder / driver_name, ignored))
      return (folder / driver_name).string();
  return driver_name;
}

std::vector<std::string> parts_of(const std::string& main_library) {
  const fs::path path = main_library;
  const std::string major = path.extension().string();
  std::vector<std::string> parts{"libcublasLt"};
  if (path.filename().string().starts_with("libcudnn") && major == ".8")
    parts = {"libcudnn_ops_infer", "libcudnn_ops_train", "libcudnn_cnn_infer",
             "libcudnn_cnn_train"};
  else if (path.filename().string().starts_with("libcudnn"))
    parts = {"libcudnn_graph",
             "libcudnn_ops",
             "libcudnn_cnn",
             "libcudnn_heuristic",
             "libcudnn_engines_precompiled",
             "libcudnn_engines_runtime_compiled"};
  for (std::string& part : parts)
    part = (path.parent_path() / fmt::format("{}.so{}", part, major)).string();
  return parts;
}

std::vector<std::string> files_of(const std::string& main_library) {
  const fs::path path = main_library;
  std::vector<std::string> files = parts_of(main_library);
  files.insert(files.begin(), main_library);
  // Releases add parts. Only "adv", which is for recurrent networks, is sure never to be loaded.
  for (const fs::path& file : entries(path.parent_path(), path.stem().stem().string() + "_"))
    if (file.extension() == path.extension() && !contains(file.filename().string(), "_adv") &&
        std::ranges::count(files, file.string()) == 0)
      files.push_back(file.string());
  return files;
}

std::string file_faults(const Install& install) {
  std::vector<std::string> faults;
  for (const fs::path file : files_of(install.path)) {
    if (std::error_code ignored; !fs::exists(file, ignored))
      faults.push_back(file.filename().string() + " is missing");
    else if (is_cut_short(file))
      faults.push_back(file.filename().string() + " is cut short");
  }
  return fmt::format("{}", fmt::join(faults, ", "));
}

}  // namespace convlet::cuda
