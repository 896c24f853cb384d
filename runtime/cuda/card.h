#pragma once

#include <string>

namespace convlet::cuda {

struct Card {
  std::string name;
  int capability = 0;  // 61 for sm_61
  int processors = 0;
  int driver_cuda = 0;  // the newest CUDA that the driver runs: 11040 for 11.4
};

}  // namespace convlet::cuda
