// Convolution and dense layers on Convlet's own kernels. The tiled one takes any shape and needs no
// workspace.
#include <algorithm>

#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

template <class Direction>
void offer_tiled(const Gpu& gpu, const ConvProblem& p, int m, int n, int k,
                 std::vector<Kernel>& kernels) {
  const int groups = p.conv.groups;
  const Direction direction{
      {sliding(p.conv.window, p.x, p.y), p.x.c / groups, p.y.c / groups, groups}};
  const int size = groups * m * n;
  const int tiles = groups * divide_up(m, tile_side) * divide_up(n, tile_side);
  const TiledConv<Direction> whole{
      direction, m, n, k, k, size, divide_up(n, tile_side), divide_up(m, tile_side), groups};

  // A few tiles with a long sum would leave most of the card idle.
  const int wanted_parts = std::min(4 * gpu.card().processors / tiles, k / (8 * tile_depth));
  if (wanted_parts > 1) {
    TiledConv<Direction> split = whole;
    split.part_depth = round_up(divide_up(k, wanted_parts), tile_depth);
    const int parts = divide_up(k, split.part_depth);
    kernels.push_back(
        {"own tiled, split sum", sizeof(float) * parts * size, [=, &gpu](const Buffers& buffers) {
           TiledConv<Direction> kernel = split;
           kernel.a = input(buffers, 0);
           kernel.b = input(buffers, 1);
           kernel.c = static_cast<float*>(buffers.workspace);
           gpu.launch(kernel, tiles * parts);
           gpu.for_each(size, p.finisher(buffers, kernel.c, parts, size));
         }});
  }
  kernels.push_back({"own tiled", 0, [=, &gpu](const Buffers& buffers) {
                       TiledConv<Direction> kernel = whole;
                       kernel.a = input(buffers, 0);
                       kernel.b = input(buffers, 1);
                       kernel.c = output(buffers);
                       if (!p.normalized) {
                         kernel.bias = input(buffers, 2);
                         kernel.clamp = p.clamp;
                       }
                       gpu.launch(kernel, tiles);
                       if (p.normalized) p.finish(gpu, buffers);
                     }});
}

void offer_depthwise(const Gpu& gpu, const ConvProblem& p, std::vector<Kernel>& kernels) {
  const Sliding windows = sliding(p.conv.window, p.x, p.y);
  if (p.direction != ConvProblem::grad_weight) {
    kernels.push_back(
        {"own depthwise", 0, [=, &gpu](const Buffers& b) {
           const bool backward = p.direction == ConvProblem::grad_input;
           gpu.for_each((backward ? p.x : p.y).size(),
                        Depthwise{input(b, 0), input(b, 1), output(b), windows, p.y.c, backward});
           p.finish(gpu, b);
         }});
    return;
  }
  const int size = p.w.size();
  const int wanted_bands = std::clamp(8 * block_threads * gpu.card().processors / size, 1, 256);
  const int band_pixels = std::max(16, divide_up(p.y.rows(), wanted_bands));
  const int bands = divide_up(p.y.rows(), band_pixels);
  kernels.push_back({"own depthwise", sizeof(float) * bands * size, [=, &gpu](const Buffers& b) {
                       auto* sums = static_cast<float*>(b.workspace);
                       gpu.for_each(
                           bands * size,
                           DepthwiseGradWeight{input(b, 0), input(b, 1), sums, windows, p.y.c,
                                               p.conv.window.area(), band_pixels, p.y.rows()});
                       gpu.for_each(size, p.finisher(b, sums, bands, size));
                     }});
}

}  // namespace

Provider own_conv_provider(const Gpu& gpu) {
  return [&gpu](const Problem& problem, std::vector<Kernel>& kernels) {
    const std::optional<ConvProblem> p = ConvProblem::of(problem);
    if (!p) return;
    const int outputs = p->y.c / p->conv.groups;
    const int filter_size = p->w.sample_size();
    if (p->conv.groups > 1 && outputs == 1 && p->w.c == 1) offer_depthwise(gpu, *p, kernels);
    if (p->direction == ConvProblem::forward)
      offer_tiled<Forward>(gpu, *p, p->y.rows(), outputs, filter_size, kernels);
    else if (p->direction == ConvProblem::grad_input)
      offer_tiled<GradInput>(gpu, *p, p->x.rows(), p->w.c, p->conv.window.area() * outputs,
                             kernels);
    else
      offer_tiled<GradWeight>(gpu, *p, outputs, filter_size, p->y.rows(), kernels);
  };
}

}  // namespace convlet::cuda
