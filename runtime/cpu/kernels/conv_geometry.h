// How the fast convolutions see their tensors.
//
// They work on a chunk at a time: a few small images, or a band of lines of a large one, padded
// into a buffer if need be. The input under output pixel p and filter tap t is then chunk[pixels[p]
// + taps[t]], with no test for edges. The chunks follow from the shapes alone, so that no sum
// depends on the number of threads.
//
// Output pixels are listed by pooling window, so that a fused max-pool reads consecutive rows, and
// pixels that no window covers are never computed. With no pool, each pixel is its own window.
#pragma once

#include "runtime/cpu/kernels/gemm.h"

namespace convlet::cpu::CONVLET_ISA {

/// The shapes of a convolution, which are the same for its forward pass and both gradients.
struct ConvShape {
  explicit ConvShape(const Problem& problem);

  op::Conv conv;
  Window pool;
  bool pooled = false;
  TensorType x;
  TensorType y;  // after the pool
};

struct ConvGeometry : ConvShape {
  static constexpr int max_pool_area = 16;

  /// Whether the problem's fused pool, if any, has windows that can be listed in this way.
  static bool can_fuse(const Problem& problem);

  /// Reserves workspace for the tables and the padded chunks.
  ConvGeometry(const Problem& problem, int threads, Workspace& workspace);

  TensorType padded;  // one image of x with its padding

  int group_inputs = 0;
  int group_outputs = 0;
  int filter_size = 0;  // the taps of one filter: its area × group_inputs
  int run_length = 0;   // this many consecutive taps are also consecutive in the image
  int chunks = 0;
  int bands = 1;           // of each image
  int chunk_windows = 0;   // at most
  bool pointwise = false;  // a 1x1 filter, for which each pixel is treated as an image

  int* pixels = nullptr;
  int* taps = nullptr;

  void fill_tables() const;
  Range images(int chunk) const { return part_of(x.n, chunk / bands, chunks / bands); }
  /// The chunk's rows of y, as a matrix.
  Range windows(int chunk) const {
    const Range lines = part_of(y.h, chunk % bands, bands);
    return {(images(chunk).first * y.h + lines.first) * y.w,
            ((images(chunk).end - 1) * y.h + lines.end) * y.w};
  }

  /// The chunk's part of x, padded.
  const float* read_chunk(const float* all_images, int chunk, int thread) const;
  /// Zeros in the shape of the padded chunk, to add gradients to; then the padding is cut off. A
  /// pointwise convolution writes each gradient once, so it gets no zeros.
  float* begin_gradient(float* all_gradients, int chunk, int thread) const;
  void end_gradient(float* all_gradients, int chunk, int thread) const;

 private:
  bool has_padding() const { return padded.h != x.h || padded.w != x.w; }
  /// The lines of a padded image that some lines of y read.
  Range lines_under(Range lines) const;

  Slots<float> padded_chunks_;
};

/// A forward convolution's bias and its fused batch norm, if any, as y = scale · sum + shift for
/// each channel. A kernel folds the scale into its filters, or applies it as it stores.
struct Affine {
  Affine(const Problem& problem, Workspace& workspace)
      : scale(workspace.take(problem.outputs[0].c)), shift(workspace.take(problem.outputs[0].c)) {}

  void prepare(const Call& call) const;

  float* scale;
  float* shift;
};

/// The most parts that a sum is cut into. The parts depend only on the shapes.
constexpr int most_shares = 16;

inline int power_of_two_up_to(int most) {
  int power = 1;
  while (2 * power <= std::min(most, most_shares)) power *= 2;
  return power;
}

/// The number of parts for a sum, each of which needs a buffer. It is a power of two, which most
/// thread counts divide.
inline int parts_of_sum(const Problem& problem, int worthwhile, int most) {
  return problem.is_strip ? 1 : power_of_two_up_to(std::min(worthwhile, most));
}

/// How a weight gradient, a sum over the batch, is shared out. Each part of the batch sums into a
/// buffer of its own. Any further threads take some of the output channels.
struct WeightGradientShares {
  WeightGradientShares(const Problem& problem, const ConvGeometry& g, int threads,
                       Workspace& workspace);

  int batch_parts;
  int channel_parts;
  Slots<float> sums;  // by part of the batch

  int tasks() const { return channel_parts * batch_parts; }
  int batch_part(int task) const { return task / channel_parts; }
  Range chunks(const ConvGeometry& g, int task) const {
    return part_of(g.chunks, batch_part(task), batch_parts);
  }
  /// The panels of each group's GEMM that this task computes.
  Range panels(const ConvGeometry& g, int task) const {
    return part_of(panel_count(g.group_outputs), task % channel_parts, channel_parts);
  }
  /// Adds the buffers over a range of their elements, in a fixed order.
  void add_up(Range elements, float* to) const;
  /// Adds the buffers, which hold dWᵀ, and writes dW to the call's output.
  void add_up_transposed(const ConvGeometry& g, const Call& call) const;
};

}  // namespace convlet::cpu::CONVLET_ISA
