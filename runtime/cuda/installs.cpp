#include "runtime/cuda/installs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "runtime/system/child_process.h"
#include "runtime/system/environment.h"
#include "runtime/system/shared_library.h"
#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::string_view before_name = on_windows ? "" : "lib";
constexpr std::string_view before_major = on_windows ? "64_" : ".so.";
constexpr std::string_view after_major = on_windows ? ".dll" : "";

struct Named {
  std::string name;
  int major = 0;
};

/// The inverse of library_file(): a file's library name and major version, or nothing.
Named named(const fs::path& file) {
  const std::string text = file.filename().string();
  const std::size_t middle = text.rfind(before_major);
  if (middle == std::string::npos || !text.starts_with(before_name) || !text.ends_with(after_major))
    return {};
  const std::size_t start = middle + before_major.size();
  const auto major =
      parse_number<int>(text.substr(start, text.size() - start - after_major.size()));
  return major ? Named{text.substr(before_name.size(), middle - before_name.size()), *major}
               : Named{};
}

void append(Paths& to, const Paths& more) { to.insert(to.end(), more.begin(), more.end()); }

/// The entries of a folder whose names begin with `prefix`, the highest version first.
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

/// `root` may be a folder of libraries, a toolkit, a Python or conda environment, or site-packages.
Paths folders_under(const fs::path& root) {
  Paths prefixes{root, root / "Library"};
  append(prefixes, entries(root / "targets", ""));
  Paths sites{root, root / "lib/site-packages"};
  if (root.filename() == "nvidia") sites.push_back(root.parent_path());
  for (const fs::path& python : entries(root / "lib", "python"))
    append(sites, {python / "site-packages", python / "dist-packages"});
  for (const fs::path& site : sites) {
    append(prefixes, entries(site / "nvidia", "cu"));
    prefixes.push_back(site / "torch");
  }

  Paths folders{root};
  for (const fs::path& prefix : prefixes) {
    append(folders, {prefix / "lib", prefix / (on_windows ? "bin" : "lib64")});
    // As in bin\x64 and bin\12.9\x64, which installers leave off the PATH.
    if (on_windows)
      for (const char* start : {"x", "1"})
        for (const fs::path& inner : entries(prefix / "bin", start))
          append(folders, {inner, inner / "x64"});
  }
  return folders;
}

Paths linux_roots() {
  Paths roots;
  for (const fs::path& bin : listed_in("PATH"))
    if (std::error_code ignored;
        fs::exists(bin / "python3", ignored) || fs::exists(bin / "nvcc", ignored))
      roots.push_back((bin / "").parent_path().parent_path());
  for (const fs::path& file : entries("/etc/ld.so.conf.d", "")) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) roots.emplace_back(line);
  }
  append(roots, entries("/usr/local", "cuda"));
  append(roots, {"/opt/cuda", home_folder() / ".local", "/usr/local", "/usr"});
  append(roots, entries(home_folder() / ".pyenv/versions", ""));
  return roots;
}

Paths windows_roots() {
  Paths roots = listed_in("PATH");  // which has DLLs, and the folders of Pythons
  const fs::path programs = environment("ProgramFiles");
  append(roots, entries(programs / "NVIDIA/CUDNN", "v"));
  append(roots, entries(programs / "NVIDIA GPU Computing Toolkit/CUDA", "v"));
  append(roots, entries(fs::path(environment("LOCALAPPDATA")) / "Programs/Python", "Python"));
  for (const fs::path& user : entries(fs::path(environment("APPDATA")) / "Python", "Python"))
    roots.push_back(user / "site-packages");
  return roots;
}

Paths usual_roots() {
  // The wheel puts the program into its environment's bin folder.
  Paths roots{advised_folder(), fs::path(this_program()).parent_path().parent_path()};
  for (const char* variable : {"LD_LIBRARY_PATH", "CUDNN_PATH", "CUDA_PATH", "CUDA_HOME",
                               "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"})
    append(roots, listed_in(variable));
  append(roots, on_windows ? windows_roots() : linux_roots());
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

fs::path advised_folder() {
  const fs::path data =
      on_windows ? fs::path(environment("LOCALAPPDATA")) : home_folder() / ".local/share";
  return data / "convlet" / "cuda";
}

std::string library_file(const std::string& name, int major) {
  return fmt::format("{}{}{}{}{}", before_name, name, before_major, major, after_major);
}

Paths library_folders(const Paths& roots) {
  Paths folders = chosen_folders();
  if (!folders.empty()) return folders;
  for (const fs::path& root : roots) append(folders, folders_under(root));
  // A relative path would load code from the current folder, which is not safe.
  for (const fs::path& root : roots.empty() ? usual_roots() : Paths{advised_folder()})
    if (root.is_absolute()) append(folders, folders_under(root));
  return folders;
}

std::vector<Install> find_installs(const Paths& folders, const std::string& name) {
  std::vector<Install> installs;
  std::set<fs::path> seen;
  std::error_code error;

  for (const fs::path& folder : folders) {
    if (!seen.insert(fs::canonical(folder, error)).second || error) continue;
    for (fs::path& file : entries(folder, std::string(before_name) + name))
      if (named(file).name == name && seen.insert(fs::weakly_canonical(file, error)).second)
        installs.push_back({file.make_preferred().string(), named(file).major});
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
  const auto [name, major] = named(path);
  std::vector<std::string> parts{"cublasLt"};
  if (name == "cudnn" && major == 8)
    parts = {"cudnn_ops_infer", "cudnn_ops_train", "cudnn_cnn_infer", "cudnn_cnn_train"};
  else if (name == "cudnn")
    parts = {"cudnn_graph",
             "cudnn_ops",
             "cudnn_cnn",
             "cudnn_heuristic",
             "cudnn_engines_precompiled",
             "cudnn_engines_runtime_compiled"};
  for (std::string& part : parts) part = (path.parent_path() / library_file(part, major)).string();
  return parts;
}

std::vector<std::string> optional_parts_of(const std::string& main_library) {
  const fs::path path = main_library;
  const std::vector<std::string> needed = parts_of(main_library);
  std::vector<std::string> parts;
  // New releases add parts, so all are listed but "adv", which only recurrent networks load.
  for (const fs::path& file :
       entries(path.parent_path(), std::string(before_name) + named(path).name + "_"))
    if (named(file).major == named(path).major && !contains(file.filename().string(), "_adv") &&
        std::ranges::count(needed, file.string()) == 0)
      parts.push_back(file.string());
  // cuDNN 8 asks for it by name on first use.
  if (const fs::path zlib = path.parent_path() / "zlibwapi.dll"; named(path).name == "cudnn")
    if (std::error_code ignored; fs::exists(zlib, ignored)) parts.push_back(zlib.string());
  return parts;
}

std::vector<std::string> files_of(const std::string& main_library) {
  std::vector<std::string> files{main_library};
  for (const auto& parts : {parts_of(main_library), optional_parts_of(main_library)})
    files.insert(files.end(), parts.begin(), parts.end());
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
