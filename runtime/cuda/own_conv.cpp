// Convolution and dense layers on Convlet's own kernels. The tiled ones take any shape, and need no
// workspace unless their sums are split. The tuner chooses among them.
#include <algorithm>

#include "runtime/cuda/own_sums.h"
#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

ConvShape shape_of(const ConvProblem& p) {
  const int groups = p.conv.groups;
  return {sliding(p.conv.window, p.x, p.y), p.x.c / groups, p.y.c / groups, groups,
          p.pooled ? 1 : 0};
}

/// The output pixels that are computed. Those that no window of a fused pool covers are not.
int pixels_of(const ConvProblem& p) { return p.y.rows() * (p.pooled ? 4 : 1); }

struct ProductSize {
  int m, n, k;
};

template <class Tiles>
void offer_tiles(const Gpu& gpu, const ConvProblem& p, ProductSize size, const std::string& name,
                 std::vector<Kernel>& kernels) {
  const int groups = p.conv.groups;
  const int across = divide_up(size.n, Tiles::columns), down = divide_up(size.m, Tiles::rows);
  const int tiles = groups * down * across;
  const int sums = groups * size.m * size.n;

  const auto add = [&](const char* how, int wanted_parts, bool one_launch) {
    const int part_depth = round_up(divide_up(size.k, wanted_parts), tile_depth);
    const int parts = divide_up(size.k, part_depth);
    const Tiles planned{
        {{shape_of(p)}, size.m, size.n, size.k, part_depth, parts, across, down, groups}};
    const auto run = [=, &gpu](const Buffers& b) {
      Tiles kernel = planned;
      if constexpr (requires { kernel.direction.argmax; }) kernel.direction.argmax = p.argmax(b);
      kernel.a = input(b, 0);
      kernel.b = input(b, 1);
      kernel.c = output(b);
      kernel.epilogue = p.epilogue(b);
      kernel.partial_sums = static_cast<float*>(b.workspace);
      if (parts > 1 && one_launch) kernel.arrivals = gpu.arrivals();
      gpu.launch(kernel, tiles * parts);
      if (parts > 1 && !one_launch)
        gpu.for_each(sums,
                     Finish{kernel.partial_sums, parts, sums, p.y.c, kernel.epilogue, kernel.c});
    };
    kernels.push_back({name + how, parts > 1 ? sizeof(float) * parts * sums : 0, run});
  };

  // A few tiles with a long sum would leave most of the card idle. One block that adds up all the
  // parts saves a launch, but is slow if they are many.
  const int filling = std::min(4 * gpu.card().processors / tiles, size.k / (8 * tile_depth));
  constexpr int most_for_one_block = 32;
  if (filling > 1 && tiles <= Gpu::arrivals_per_job)
    add(", split sum", std::min(filling, most_for_one_block), true);
  if (filling > 1 && !(p.pooled && p.direction == ConvProblem::forward))
    add(", split sum in two launches", filling, false);
  add("", 1, true);
  kernels.back().last_resort = filling >= 4;
}

template <class Direction>
void offer_tiled(const Gpu& gpu, const ConvProblem& p, ProductSize size,
                 std::vector<Kernel>& kernels) {
  const auto covered = [&]<class Tiles>(const Tiles* /*shape*/) {
    return 1.0 * round_up(size.m, Tiles::rows) * round_up(size.n, Tiles::columns);
  };
  const double square = covered(static_cast<SquareTiles<Direction>*>(nullptr));
  const double narrow = covered(static_cast<NarrowTiles<Direction>*>(nullptr));
  if (std::min(square, narrow) <= 2 * covered(static_cast<SmallTiles<Direction>*>(nullptr))) {
    if (square <= narrow)
      offer_tiles<SquareTiles<Direction>>(gpu, p, size, "own square tiles", kernels);
    else
      offer_tiles<NarrowTiles<Direction>>(gpu, p, size, "own narrow tiles", kernels);
  }
  offer_tiles<SmallTiles<Direction>>(gpu, p, size, "own tiled", kernels);
}

void offer_depthwise(const Gpu& gpu, const ConvProblem& p, std::vector<Kernel>& kernels) {
  const Sliding windows = sliding(p.conv.window, p.x, p.y);
  kernels.push_back({"own depthwise", 0, [=, &gpu](const Buffers& b) {
                       const bool backward = p.direction == ConvProblem::grad_input;
                       gpu.for_each((backward ? p.x : p.y).size(),
                                    Depthwise{input(b, 0), input(b, 1), output(b), windows, p.y.c,
                                              backward, p.epilogue(b)});
                     }});
}

void offer_first_layer(const Gpu& gpu, const ConvProblem& p, std::vector<Kernel>& kernels) {
  const int octets = divide_up(p.y.c, FirstLayer::channels);
  if (p.conv.groups > 1 || p.x.c > 4 ||
      octets * FirstLayer::channels * p.w.sample_size() > FirstLayer::most_weights)
    return;
  const Forward shape{shape_of(p)};
  const int pixels = pixels_of(p);
  kernels.push_back({"own first layer", 0, [=, &gpu](const Buffers& b) {
                       gpu.launch(FirstLayer{shape, pixels, octets, input(b, 0), input(b, 1),
                                             output(b), p.epilogue(b)},
                                  divide_up(divide_up(pixels, 4) * octets, block_threads));
                     }});
}

void offer_patch_sums(const Gpu& gpu, const ConvProblem& p, std::vector<Kernel>& kernels) {
  if (!p.pooled && p.w.c > 4) return;
  const auto terms = [p, shape = shape_of(p)](const Buffers& b) {
    return PatchGradient{shape, p.y.c, input(b, 0), input(b, 1), p.argmax(b), output(b)};
  };
  offer_sums(gpu, p.pooled ? "own sparse" : "own patch sums", p.y.rows(),
             p.y.c * divide_up(p.w.sample_size(), PatchGradient::count), terms, kernels);
}

Kernel thin_dense(const Gpu& gpu, const ConvProblem& p) {
  const int samples = p.x.n, inputs = p.x.c, outputs = p.y.c;
  const auto run = [=, &gpu](const Buffers& b) {
    const float *first = input(b, 0), *second = input(b, 1);
    if (p.direction == ConvProblem::forward)
      gpu.launch(DenseRow{first, second, output(b), inputs, outputs, p.epilogue(b)}, samples);
    else if (p.direction == ConvProblem::grad_input)
      gpu.for_each(p.x.size(),
                   DenseGradient{first, second, output(b), outputs, 1, outputs, inputs});
    else
      gpu.for_each(p.w.size(),
                   DenseGradient{first, second, output(b), 1, outputs, samples, inputs});
  };
  return {.name = "own thin dense",
          .run = run,
          .joins = p.direction == ConvProblem::grad_weight ? Joins::beside : Joins::by_sample};
}

}  // namespace

bool is_thin_dense(const ConvProblem& p) {
  return p.dense && p.y.c <= 32 && p.w.size() <= 1 << 15 &&
         (p.direction != ConvProblem::grad_weight || p.x.n <= 256);
}

void offer_own_conv(const Gpu& gpu, const ConvProblem& p, std::vector<Kernel>& kernels) {
  if (is_thin_dense(p)) return kernels.push_back(thin_dense(gpu, p));
  const int outputs = p.y.c / p.conv.groups;
  const int filter_size = p.w.sample_size();
  const bool depthwise = p.conv.groups > 1 && outputs == 1 && p.w.c == 1;
  if (p.direction == ConvProblem::grad_weight)
    offer_patch_sums(gpu, p, kernels);
  else if (depthwise)
    offer_with_pool_apart(gpu, std::bind_front(offer_depthwise, std::cref(gpu)), p, kernels);
  else if (p.direction == ConvProblem::forward)
    offer_first_layer(gpu, p, kernels);
  const std::size_t first_tiled = kernels.size();

  if (p.direction == ConvProblem::forward) {
    offer_tiled<Forward>(gpu, p, {pixels_of(p), outputs, filter_size}, kernels);
  } else if (p.direction == ConvProblem::grad_weight) {
    offer_tiled<GradWeight>(gpu, p, {outputs, filter_size, pixels_of(p)}, kernels);
  } else {
    const Window& window = p.conv.window;
    const ProductSize size{p.x.rows(), p.w.c, window.area() * outputs};
    if (!p.pooled && window.y.stride == 1 && window.x.stride == 1)
      offer_tiled<GradInput<true>>(gpu, p, size, kernels);
    else
      offer_tiled<GradInput<false>>(gpu, p, size, kernels);
  }
  for (Kernel& tiled : std::span(kernels).subspan(first_tiled)) tiled.last_resort |= depthwise;
}

}  // namespace convlet::cuda
