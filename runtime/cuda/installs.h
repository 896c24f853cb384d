// Finds cuBLAS and cuDNN where toolkits, pip and conda put them. Nothing here loads a library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/system/platform.h"

namespace convlet::cuda {

/// Where `doctor` says to install cuDNN, apart from any Python's packages.
std::filesystem::path advised_folder();

constexpr const char* driver_name = on_windows ? "nvcuda.dll" : "libcuda.so.1";
/// libcudnn.so.9 or cudnn64_9.dll
std::string library_file(const std::string& name, int major);

struct Install {
  std::string path;  // of the main library
  int major = 0;
};

/// The folders under CONVLET_CUDA_PATH if that is set, else under `roots` and the advised folder,
/// else the usual places. Best first.
std::vector<std::filesystem::path> library_folders(
    const std::vector<std::filesystem::path>& roots = {});

/// `name` is "cublas" or "cudnn". Each file is listed once, however many links lead to it.
std::vector<Install> find_installs(const std::vector<std::filesystem::path>& folders,
                                   const std::string& name);

/// A file under CONVLET_CUDA_PATH, or else the bare name, for the system to find.
std::string find_driver();

/// The files that a main library needs beside it, in the order to load them.
std::vector<std::string> parts_of(const std::string& main_library);
/// The other parts beside it, which only some releases have.
std::vector<std::string> optional_parts_of(const std::string& main_library);
/// The library and all its parts.
std::vector<std::string> files_of(const std::string& main_library);

/// Which of its files are missing or cut short. Empty if it is whole.
std::string file_faults(const Install& install);

}  // namespace convlet::cuda
