// Several small kernels in one launch, since each launch costs more than such a kernel does.
//
// Jobs that need nothing of each other get blocks of their own. Or they all take block s for sample
// s, and each then finds what the jobs before it wrote of that sample.
#pragma once

#include "runtime/cuda/kernels/batchnorm.h"
#include "runtime/cuda/kernels/elementwise.h"
#include "runtime/cuda/kernels/joins.h"
#include "runtime/cuda/kernels/loss.h"
#include "runtime/cuda/kernels/thin.h"
#include "runtime/cuda/kernels/transpose.h"

/// X(its name in the PTX, its type), for the kernels that can be jobs.
#define CONVLET_JOBS(X)                                   \
  X(add_scaled, EachElement<Add>)                         \
  X(multiply, EachElement<Multiply>)                      \
  X(transpose, EachElement<Transpose>)                    \
  X(activate, EachElement<Activate>)                      \
  X(activate_grad, EachElement<ActivateGrad>)             \
  X(dropout, EachElement<Dropout>)                        \
  X(avg_pool, EachElement<AvgPool>)                       \
  X(pool_grad, EachElement<PoolGrad>)                     \
  X(softmax, EachSample<Softmax>)                         \
  X(cross_entropy, EachSample<CrossEntropy>)              \
  X(cross_entropy_grad, EachSample<CrossEntropyGrad>)     \
  X(binary_cross_entropy, EachSample<BinaryCrossEntropy>) \
  X(gaussian_nll, EachElement<GaussianNll>)               \
  X(gaussian_nll_grad, EachElement<GaussianNllGrad>)      \
  X(dense_row, DenseRow)                                  \
  X(dense_gradient, EachElement<DenseGradient>)           \
  X(column_sums, ColumnSums<Values>)                      \
  X(batch_stats, ColumnSums<Moments>)                     \
  X(batch_norm_grad_weights, ColumnSums<NormWeightGradients>)

namespace convlet::cuda {

struct Job {
#define CONVLET_JOB_KIND(name, Type) name,
  enum Kind : std::uint8_t { CONVLET_JOBS(CONVLET_JOB_KIND) };

  Kind kind;
  int first_block, blocks;
  std::uint64_t kernel[26];  // its bytes
};

struct Jobs {
  static constexpr int most = 16;  // a launch takes 4 KiB of arguments

  int count = 0;
  Job jobs[most]{};

  CONVLET_DEVICE void run(int block) const {
    CONVLET_ROLLED
    for (int i = 0; i < count; ++i) {
      const int own = block - jobs[i].first_block;
      if (!is_below(own, jobs[i].blocks)) continue;
#define CONVLET_RUN_JOB(name, Type) \
  case Job::name: copy_of<Type>(jobs[i].kernel).run(own); break;
      switch (jobs[i].kind) { CONVLET_JOBS(CONVLET_RUN_JOB) }
    }
  }
};

}  // namespace convlet::cuda
