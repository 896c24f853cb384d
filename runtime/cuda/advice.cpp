#include "runtime/cuda/advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/cuda/installs.h"
#include "runtime/system/text.h"

namespace convlet::cuda {
namespace {

constexpr int first_card_of_cuda_13 = 75;  // and of cuDNN 9.11

int newest_cuda_for(int capability) {
  return capability < 35 ? 10 : capability < 50 ? 11 : capability < first_card_of_cuda_13 ? 12 : 13;
}

}  // namespace

int newest_cuda(const Card& card) {
  return std::min(card.driver_cuda / 1000, newest_cuda_for(card.capability));
}

std::string how_to_install(const Card& card) {
  if (newest_cuda_for(card.capability) < 11) return {};
  if (newest_cuda(card) < 11) return "update the NVIDIA driver, then run `convlet doctor` again";
  const char* last_version = card.capability < 50                      ? "==8.7.0.84"
                             : card.capability < first_card_of_cuda_13 ? "==9.10.2.21"
                                                                       : "";
  return fmt::format(
      "pip install --upgrade --target ~/{} nvidia-cudnn-cu{}{}  # brings cuBLAS too{}",
      advised_folder, newest_cuda(card), last_version,
      *last_version != '\0' ? "; later ones do not suit this card" : "");
}

std::string cudnn_mismatch(const std::string& version, const Card& card) {
  if (!version.starts_with("9.") || card.capability == 0) return {};
  const int minor = parse_number<int>(version.substr(2, version.rfind('.') - 2)).value_or(0);
  if (card.capability >= (minor >= 11 ? first_card_of_cuda_13 : 50)) return {};
  return fmt::format("version {} no longer supports this card (sm_{})", version, card.capability);
}

std::string driver_fix(const std::string& error) {
  if (contains(error, "NO_DEVICE") || contains(error, "no card number"))
    return "check that `nvidia-smi` lists the card, and that CUDA_VISIBLE_DEVICES does not hide it";
  if (contains(error, "STUB_LIBRARY"))
    return "take the toolkit's stubs folder out of LD_LIBRARY_PATH";
  if (contains(error, "DRIVER_MISMATCH"))
    return "restart the machine, to finish the driver's update";
  if (contains(error, "DEVICE_UNAVAILABLE"))
    return "another program has the card to itself; close it, or use another card";
  if (contains(error, "COMPAT_NOT_SUPPORTED"))
    return "take the cuda-compat folder out of LD_LIBRARY_PATH: it does not suit this card";
  if (contains(error, "SYSTEM_NOT_READY"))
    return "start the nvidia-fabricmanager service, in the driver's version";
  if (contains(error, "PTX") || contains(error, "NO_BINARY"))
    return "update the driver, or build Convlet with clang, whose kernels load on old cards and "
           "drivers";
  if (std::string fix = memory_fix(error); !fix.empty()) return fix;
  return "install the NVIDIA driver again, and restart the machine";
}

std::string memory_fix(const std::string& error) {
  if (contains(error, "code 1455") || contains(lower_case(error), "error 1455"))
    return "error 1455 means that the paging file is too small, not that PATH is wrong; enlarge "
           "it, or close other programs";
  if (contains(error, "Cannot allocate memory") || contains(error, "failed to map segment"))
    return "the system had no memory for the library; close other programs, or raise `ulimit -v`";
  if (contains(error, "OUT_OF_MEMORY") || contains(error, "ALLOC_FAILED"))
    return "the card's memory is nearly full; close the programs that `nvidia-smi` lists";
  return {};
}

}  // namespace convlet::cuda
