// Convolution and dense layers on Convlet's own kernel, which takes any shape and needs no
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
           gpu.for_each(size, Finish{kernel.c, parts, size, input(buffers, 2), p.y.c, p.clamp,
                                     output(buffers)});
         }});
  }
  kernels.push_back({"own tiled", 0, [=, &gpu](const Buffers& buffers) {
                       TiledConv<Direction> kernel = whole;
                       kernel.a = input(buffers, 0);
                       kernel.b = input(buffers, 1);
                       kernel.c = output(buffers);
                       kernel.bias = input(buffers, 2);
                       kernel.clamp = p.clamp;
                       gpu.launch(kernel, tiles);
                     }});
}

}  // namespace

Provider own_conv_provider(const Gpu& gpu) {
  return [&gpu](const Problem& problem, std::vector<Kernel>& kernels) {
    const std::optional<ConvProblem> p = ConvProblem::of(problem);
    if (!p) return;
    const int outputs = p->y.c / p->conv.groups;
    const int filter_size = p->w.sample_size();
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
