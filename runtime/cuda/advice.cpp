#include "runtime/cuda/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/installs.h"
#include "runtime/system/environment.h"
#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

constexpr int first_card_of_cuda_13 = 75;  // and of cuDNN 9.11

int newest_cuda_for(int capability) {
  return capability < 35 ? 10 : capability < 50 ? 11 : capability < first_card_of_cuda_13 ? 12 : 13;
}

std::string pip_command(const std::string& package) {
  return fmt::format(
      R"(pip install --upgrade {} --target "{}"{})", package, advised_folder().string(),
      environment("CONVLET_CUDA_PATH").empty()
          ? ""
          : " and then add that folder to CONVLET_CUDA_PATH, or unset that variable");
}

}  // namespace

int newest_cuda(const Card& card) {
  return std::min(card.driver_cuda / 1000, newest_cuda_for(card.capability));
}

bool can_use_libraries(const Card& card) { return newest_cuda_for(card.capability) >= 11; }

bool has_cudnn_package(const Card& card) { return !on_windows || card.capability >= 50; }

std::string how_to_install(const Card& card, const Missing& missing) {
  if (newest_cuda(card) < 11) return "update the NVIDIA driver, then run `convlet doctor` again";
  if (!missing.cudnn) {
    const int cuda = missing.cublas_major > 0 ? missing.cublas_major : newest_cuda(card);
    return "get cuBLAS: " + pip_command(cuda >= 13 ? fmt::format(R"("nvidia-cublas=={}.*")", cuda)
                                                   : fmt::format("nvidia-cublas-cu{}", cuda));
  }
  const std::string last_version = card.capability < 50                      ? "==8.7.0.84"
                                   : card.capability < first_card_of_cuda_13 ? "==9.10.2.21"
                                                                             : "";
  return fmt::format(
      "get {}{}: {}", last_version.empty() ? "cuDNN" : "the last cuDNN for this card",
      missing.cublas ? ", which brings cuBLAS" : "",
      pip_command(fmt::format("nvidia-cudnn-cu{}{}", newest_cuda(card), last_version)));
}

std::string cudnn_mismatch(const std::string& version, const Card& card) {
  if (!version.starts_with("9.") || card.capability == 0) return {};
  const int minor = parse_number<int>(version.substr(2, version.rfind('.') - 2)).value_or(0);
  if (card.capability >= (minor >= 11 ? first_card_of_cuda_13 : 50)) return {};
  return fmt::format("version {} no longer supports this card (sm_{})", version, card.capability);
}

std::string driver_fix(Fault fault) {
  switch (fault) {
    case Fault::no_card:
      return "check that `nvidia-smi` lists the card, and that CUDA_VISIBLE_DEVICES does not hide "
             "it";
    case Fault::stub_driver: return "take the toolkit's stubs folder out of LD_LIBRARY_PATH";
    case Fault::driver_mismatch: return "restart the machine, to finish the driver's update";
    case Fault::card_busy:
      return "another program has the card to itself; close it, or use another card";
    case Fault::compat_unsupported:
      return "take the cuda-compat folder out of LD_LIBRARY_PATH: it does not suit this card";
    case Fault::fabric_not_ready:
      return "start the nvidia-fabricmanager service, in the driver's version";
    case Fault::kernels_rejected:
      return "update the driver, or build Convlet with clang, whose kernels load on old drivers; "
             "a card older than sm_30 cannot be used";
    default:
      if (std::string fix = loading_fix(fault); !fix.empty()) return fix;
      return "install the NVIDIA driver again, and restart the machine";
  }
}

std::string loading_fix(Fault fault) {
  switch (fault) {
    case Fault::small_paging_file:
      return "error 1455 means that the paging file is too small, not that PATH is wrong; enlarge "
             "it, or close other programs";
    case Fault::needs_zlibwapi:
      return "this cuDNN needs zlibwapi.dll, which it does not bring; put one beside it, from the "
             "link in NVIDIA's installation guide for cuDNN 8, or use cuDNN 9";
    case Fault::needs_visual_cpp: return "install Microsoft's Visual C++ Redistributable for x64";
    case Fault::host_memory:
      return "the system had no memory for the library; close other programs, or raise `ulimit -v`";
    case Fault::card_memory:
      return "the card's memory is nearly full; close the programs that `nvidia-smi` lists";
    default: return {};
  }
}

}  // namespace convlet::cuda
