// What to tell people: which libraries suit a card, and what the errors of a broken set-up mean.
#pragma once

#include <string>

#include "runtime/cuda/card.h"
#include "runtime/cuda/fault.h"

namespace convlet::cuda {

/// The newest CUDA that both the card and its driver support. Below 11 there is no usable cuBLAS.
int newest_cuda(const Card& card);

/// The command that installs a cuDNN and a cuBLAS that suit the card.
std::string how_to_install(const Card& card);

/// Why this version of cuDNN cannot run on the card. Empty if no reason is known.
std::string cudnn_mismatch(const std::string& version, const Card& card);

std::string driver_fix(Fault fault);

/// The fix for a fault that reinstalling the library would not cure. Otherwise empty.
std::string loading_fix(Fault fault);

}  // namespace convlet::cuda
