#include "runtime/cpu/kernels/conv_geometry.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

const Window* fused_pool(const Problem& problem) {
  if (const auto* pool = problem.find<op::MaxPool>()) return &pool->window;
  const auto* unpool = problem.find<op::MaxPoolGrad>();
  return unpool != nullptr ? &unpool->window : nullptr;
}

/// Large filters are shared out by their channels, since a buffer for each part would not stay in
/// cache.
int most_batch_parts(const ConvGeometry& g) {
  return g.filter_size * g.y.c < 1 << 15 ? most_shares
                                         : divide_up(most_shares, panel_count(g.group_outputs));
}

}  // namespace

bool ConvGeometry::can_fuse(const Problem& problem) {
  const auto apart = [](const WindowAxis& axis) {
    return axis.stride >= axis.size && axis.pad_before == 0 && axis.pad_after == 0;
  };
  const Window* pool = fused_pool(problem);
  return pool == nullptr || (apart(pool->y) && apart(pool->x) && pool->area() <= max_pool_area);
}

ConvShape::ConvShape(const Problem& problem) {
  if (const auto* forward = std::get_if<op::Conv>(&problem.op)) {
    conv = *forward;
    x = problem.inputs[0];
    y = problem.outputs[0];
  } else if (const auto* grad_input = std::get_if<op::ConvGradInput>(&problem.op)) {
    conv = grad_input->conv;
    x = problem.outputs[0];
    y = problem.inputs[0];
  } else {
    conv = op_of<op::ConvGradWeight>(problem).conv;
    x = problem.inputs[1];
    y = problem.inputs[0];
  }
  pooled = fused_pool(problem) != nullptr;
  if (pooled) pool = *fused_pool(problem);
}

ConvGeometry::ConvGeometry(const Problem& problem, int threads, Workspace& workspace)
    : ConvShape(problem) {
  const Window& window = conv.window;
  const auto is_point = [](const WindowAxis& axis) {
    return axis.extent() == 1 && axis.stride == 1 && axis.padded(0) == 0;
  };
  pointwise = !pooled && is_point(window.y) && is_point(window.x);
  if (pointwise) x = {x.rows(), 1, 1, x.c}, y = {y.rows(), 1, 1, y.c};
  padded = {1, window.y.padded(x.h), window.x.padded(x.w), x.c};
  group_inputs = x.c / conv.groups;
  group_outputs = y.c / conv.groups;
  filter_size = window.area() * group_inputs;
  run_length = conv.groups == 1 && window.x.dilation == 1 ? window.x.size * x.c : group_inputs;

  // Enough pixels to fill the GEMM's tiles, and few enough to stay in cache.
  constexpr int chunk_pixels = 512;
  constexpr int chunk_floats = 1 << 18;
  const int image_pixels = y.h * y.w * pool.area();
  const int fitting = std::min(chunk_pixels / image_pixels, chunk_floats / padded.size());
  // The input gradients of two bands would overlap.
  if (image_pixels > 2 * chunk_pixels && !std::holds_alternative<op::ConvGradInput>(problem.op))
    bands = std::min(y.h, round_up(divide_up(image_pixels, chunk_pixels), 2));
  int least = divide_up(x.n, std::max(1, fitting));
  // Threads cannot share one chunk's input gradient either, so even a small batch is cut into
  // chunks, as long as the tiles stay full.
  if (std::holds_alternative<op::ConvGradInput>(problem.op) && !pointwise)
    least = std::max(least, parts_of_sum(problem, x.n * image_pixels / 96, x.n));
  chunks = std::min(x.n, round_up(least, power_of_two_up_to(least / 2))) * bands;
  const int chunk_images = divide_up(x.n, chunks / bands);
  const int chunk_lines = divide_up(y.h, bands);
  chunk_windows = chunk_images * chunk_lines * y.w;

  pixels = workspace.take<int>(static_cast<std::size_t>(chunk_windows) * pool.area());
  taps = workspace.take<int>(filter_size);
  if (has_padding())
    padded_chunks_ =
        workspace.take_slots(threads, static_cast<std::size_t>(chunk_images) *
                                          lines_under({0, chunk_lines}).size() * padded.w * x.c);
}

Range ConvGeometry::lines_under(Range lines) const {
  if (bands == 1) return {0, padded.h};
  const WindowAxis& axis = conv.window.y;
  return {pool.y.source(lines.first, 0) * axis.stride,
          pool.y.source(lines.end - 1, pool.y.size - 1) * axis.stride + axis.extent()};
}

void ConvGeometry::fill_tables() const {
  const Window& window = conv.window;
  int* pixel = pixels;
  if (pointwise) {
    for (int i = 0, count = chunk_windows, channels = x.c; i < count; ++i) pixel[i] = i * channels;
    return std::iota(taps, taps + filter_size, 0);
  }
  for (int column = 0; column < y.w; ++column)
    for (int py = 0; py < pool.y.size; ++py)
      for (int px = 0; px < pool.x.size; ++px)
        *pixel++ =
            padded.index(0, py * window.y.stride, pool.x.source(column, px) * window.x.stride, 0);
  // The other lines are like the first.
  const int line_pixels = y.w * pool.area(), lines = chunk_windows / y.w;
  for (int line = 1, image = 0, row = 0; line < lines; ++line) {
    if (++row == y.h) row = 0, ++image;
    const int offset = padded.index(image, row * pool.y.stride * window.y.stride, 0, 0);
    for (int i = 0; i < line_pixels; ++i) *pixel++ = pixels[i] + offset;
  }
  int* tap = taps;
  for (int ky = 0; ky < window.y.size; ++ky)
    for (int kx = 0; kx < window.x.size; ++kx)
      for (int c = 0; c < group_inputs; ++c)
        *tap++ = padded.index(0, ky * window.y.dilation, kx * window.x.dilation, c);
}

const float* ConvGeometry::read_chunk(const float* all_images, int chunk, int thread) const {
  const Range range = images(chunk);
  const Range lines = lines_under(part_of(y.h, chunk % bands, bands));
  if (!has_padding()) return all_images + x.index(range.first, lines.first, 0, 0);
  float* const buffer = padded_chunks_[thread];
  const int top = conv.window.y.pad_before - lines.first;  // where the image starts in the buffer
  int filled = 0;
  for (int image = 0; image < range.size(); ++image)
    for (int row = std::max(0, -top); row < std::min(x.h, lines.size() - top); ++row) {
      const int start = padded.index(image, top + row, conv.window.x.pad_before, 0);
      clear(buffer + filled, start - filled);
      copy(all_images + x.index(range.first + image, row, 0, 0), x.w * x.c, buffer + start);
      filled = start + x.w * x.c;
    }
  clear(buffer + filled, range.size() * lines.size() * padded.w * x.c - filled);
  return buffer;
}

float* ConvGeometry::begin_gradient(float* all_gradients, int chunk, int thread) const {
  const Range range = images(chunk);
  float* const sums =
      has_padding() ? padded_chunks_[thread] : all_gradients + x.index(range.first, 0, 0, 0);
  if (!pointwise) clear(sums, range.size() * padded.size());
  return sums;
}

void ConvGeometry::end_gradient(float* all_gradients, int chunk, int thread) const {
  if (!has_padding()) return;
  const Range range = images(chunk);
  for (int image = 0; image < range.size(); ++image)
    for (int row = 0; row < x.h; ++row)
      copy(padded_chunks_[thread] +
               padded.index(image, conv.window.y.pad_before + row, conv.window.x.pad_before, 0),
           x.w * x.c, all_gradients + x.index(range.first + image, row, 0, 0));
}

void Affine::prepare(const Call& call) const {
  const Problem& problem = call.problem;
  const auto* batchnorm = problem.find<op::BatchNorm>();
  const auto norm = [&](int which, int c) {
    return input(call, problem.entry<op::BatchNorm>()->first_input + which) + c;
  };
  for (int c = 0; c < problem.outputs[0].c; c += lanes) {
    Packet factor = broadcast(1);
    Packet offset = problem.has_bias() ? load(input(call, 2) + c) : broadcast(0);
    if (batchnorm != nullptr) {
      factor = load(norm(2, c)) * inverse_deviation(norm(1, c), batchnorm->epsilon);
      offset = (offset - load(norm(0, c))) * factor + load(norm(3, c));
    }
    store(scale + c, factor);
    store(shift + c, offset);
  }
}

WeightGradientShares::WeightGradientShares(const Problem& problem, const ConvGeometry& g,
                                           int threads, Workspace& workspace)
    : batch_parts(parts_of_sum(problem, g.y.rows() / 384, std::min(g.chunks, most_batch_parts(g)))),
      channel_parts(column_parts_for(g.group_outputs, batch_parts, threads)),
      sums(workspace.take_slots(batch_parts, static_cast<std::size_t>(g.filter_size) * g.y.c)) {}

void WeightGradientShares::add_up(Range elements, float* to) const {
  for (int i = elements.first; i < elements.end; i += lanes) {
    Packet sum = load(sums[0] + i);
    for (int part = 1; part < batch_parts; ++part) sum += load(sums[part] + i);
    store(to + i, sum, elements.end - i);
  }
}

void WeightGradientShares::add_up_transposed(const ConvGeometry& g, const Call& call) const {
  for_ranges(call.pool, divide_up(g.filter_size, lanes), lanes * g.y.c, [&](Range range) {
    const Range taps{range.first * lanes, std::min(range.end * lanes, g.filter_size)};
    add_up({taps.first * g.y.c, taps.end * g.y.c}, sums[0]);
    transpose(sums[0] + taps.first * g.y.c, g.y.c, taps.size(), g.y.c, output(call) + taps.first,
              g.filter_size);
  });
}

}  // namespace convlet::cpu::CONVLET_ISA
