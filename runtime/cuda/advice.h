// What to tell people: which libraries suit a card, and what the errors of a broken set-up mean.
#pragma once

#include <string>

#include "runtime/cuda/card.h"
#include "runtime/cuda/fault.h"

namespace convlet::cuda {

/// The newest CUDA that both the card and its driver support. Below 11 there is no usable cuBLAS.
int newest_cuda(const Card& card);

/// False for a card that is older than every cuBLAS that Convlet loads.
bool can_use_libraries(const Card& card);

/// The last cuDNN for Kepler has no package for Windows.
bool has_cudnn_package(const Card& card);

struct Missing {
  bool cublas = false;
  bool cudnn = false;
  int cublas_major = 0;  // if not 0, the version that an installed cuDNN needs
};

/// The command that installs what is missing, in versions that suit the card.
std::string how_to_install(const Card& card, const Missing& missing);

/// Why this version of cuDNN cannot run on the card. Empty if no reason is known.
std::string cudnn_mismatch(const std::string& version, const Card& card);

std::string driver_fix(Fault fault);

/// The fix for a fault that reinstalling the library would not cure. Otherwise empty.
std::string loading_fix(Fault fault);

}  // namespace convlet::cuda
