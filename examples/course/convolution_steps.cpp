// One convolution in six steps, from seven plain loops to kernels that skip most of the work.
// docs/course/fast-convolution.md explains each step.
//
//   g++ -std=c++20 -O3 -march=native convolution_steps.cpp -o convolution_steps
//   ./convolution_steps            checks and times the second convolution of small-cnn
//   ./convolution_steps N H W C F  does so for N images of H x W x C, and F filters
//   ./convolution_steps --quick    checks several awkward shapes, and times nothing
//
// The filters are 3x3, the stride is 1, and there is no padding. Everything runs on one core.
#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace {

// ---- Tensors, matrices and memory ----

/// A view of n images of h x w pixels, with each pixel's c channels side by side.
/// Filters have the same layout, with one "image" of 3x3 pixels for each filter.
struct Tensor {
  int n, h, w, c;
  float* data = nullptr;

  int size() const { return n * h * w * c; }
  int index(int image, int i, int j, int k) const { return ((image * h + i) * w + j) * c + k; }
  float& operator()(int image, int i, int j, int k) const { return data[index(image, i, j, k)]; }
};

/// A view of a matrix. A stride is the distance, in floats, to the next row or the next column.
struct Matrix {
  float* data;
  int rows, columns;
  int row_stride = columns, column_stride = 1;

  float& operator()(int i, int j) const { return data[i * row_stride + j * column_stride]; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

/// Image n as a matrix, with a row for each pixel and a column for each channel.
Matrix pixel_rows(Tensor t, int n) { return {&t(n, 0, 0, 0), t.h * t.w, t.c}; }

/// The filters as a matrix, with a row for each filter.
Matrix filter_rows(Tensor w) { return {w.data, w.n, w.h * w.w * w.c}; }

/// Hands out zeroed memory that starts on a cache line, and counts how much was taken.
class Workspace {
 public:
  template <class T = float>
  T* take(int count) {
    constexpr std::size_t cache_line = 64;
    const std::size_t size = count * sizeof(T);
    std::size_t room = size + cache_line - 1;
    void* start = blocks_.emplace_back(room).data();
    bytes_ += size;
    return static_cast<T*>(std::align(cache_line, size, start, room));
  }
  Matrix matrix(int rows, int columns) { return {take(rows * columns), rows, columns}; }
  Tensor tensor(int n, int h, int w, int c) { return {n, h, w, c, take(n * h * w * c)}; }
  std::size_t bytes() const { return bytes_; }

 private:
  std::vector<std::vector<std::byte>> blocks_;
  std::size_t bytes_ = 0;
};

int divide_up(int a, int b) { return (a + b - 1) / b; }

// Every kernel below may assume that its result starts at zero.

// ---- Step 1: seven loops ----

void seven_loops(Tensor x, Tensor w, Tensor y, Workspace& /*workspace*/) {
  for (int n = 0; n < y.n; ++n)
    for (int i = 0; i < y.h; ++i)
      for (int j = 0; j < y.w; ++j)
        for (int f = 0; f < w.n; ++f) {
          float sum = 0;
          for (int u = 0; u < w.h; ++u)
            for (int v = 0; v < w.w; ++v)
              for (int c = 0; c < w.c; ++c) sum += x(n, i + u, j + v, c) * w(f, u, v, c);
          y(n, i, j, f) = sum;
        }
}

// ---- Step 2: a better loop order ----

/// A copy in which the elements of each row are side by side.
Matrix contiguous(Matrix from, Workspace& workspace) {
  const Matrix to = workspace.matrix(from.rows, from.columns);
  for (int i = 0; i < from.rows; ++i)
    for (int j = 0; j < from.columns; ++j) to(i, j) = from(i, j);
  return to;
}

/// `__restrict` promises that nothing else points into `to`, so the compiler need not check.
void add_scaled(float scale, const float* from, float* __restrict to, int count) {
  for (int i = 0; i < count; ++i) to[i] += scale * from[i];
}

void filters_innermost(Tensor x, Tensor w, Tensor y, Workspace& workspace) {
  const Matrix copy = contiguous(filter_rows(w).transposed(), workspace);
  const Tensor weights{w.h, w.w, w.c, w.n, copy.data};  // indexed by (u, v, c, f)
  for (int n = 0; n < y.n; ++n)
    for (int i = 0; i < y.h; ++i)
      for (int j = 0; j < y.w; ++j)
        for (int u = 0; u < w.h; ++u)
          for (int v = 0; v < w.w; ++v)
            for (int c = 0; c < w.c; ++c)
              add_scaled(x(n, i + u, j + v, c), &weights(u, v, c, 0), &y(n, i, j, 0), w.n);
}

// ---- Step 3: im2col and a matrix product ----

/// Copies each 3x3 window of image n to a row of `patches`.
void im2col(Tensor x, int n, Matrix patches) {
  const int across = x.w - 2, run = 3 * x.c;  // a row of a window is one run of floats
  for (int p = 0; p < patches.rows; ++p)
    for (int u = 0; u < 3; ++u)
      std::copy_n(&x(n, p / across + u, p % across, 0), run, &patches(p, u * run));
}

/// Adds terms k to k + 3 of every sum in rows i and i + 1 of C, which are `c0` and `c1`.
void add_block(Matrix a, Matrix b, int i, int k, float* __restrict c0, float* __restrict c1) {
  const float* a0 = &a(i, k);
  const float* a1 = &a(i + 1, k);
  const float* b_rows[4] = {&b(k, 0), &b(k + 1, 0), &b(k + 2, 0), &b(k + 3, 0)};
  for (int j = 0; j < b.columns; ++j) {
    const float b0 = b_rows[0][j], b1 = b_rows[1][j], b2 = b_rows[2][j], b3 = b_rows[3][j];
    c0[j] = c0[j] + a0[0] * b0 + a0[1] * b1 + a0[2] * b2 + a0[3] * b3;
    c1[j] = c1[j] + a1[0] * b0 + a1[1] * b1 + a1[2] * b2 + a1[3] * b3;
  }
}

/// C += A B, for contiguous matrices, in blocks of two rows of A and four rows of B.
void multiply_blocked(Matrix a, Matrix b, Matrix c) {
  const int rows = a.rows - a.rows % 2, depth = b.rows - b.rows % 4;
  for (int i = 0; i < rows; i += 2)
    for (int k = 0; k < depth; k += 4) add_block(a, b, i, k, &c(i, 0), &c(i + 1, 0));
  for (int i = 0; i < a.rows; ++i)  // what the blocks left over
    for (int k = i < rows ? depth : 0; k < b.rows; ++k)
      add_scaled(a(i, k), &b(k, 0), &c(i, 0), c.columns);
}

void im2col_and_gemm(Tensor x, Tensor w, Tensor y, Workspace& workspace) {
  const Matrix filters = contiguous(filter_rows(w).transposed(), workspace);
  const Matrix patches = workspace.matrix(y.h * y.w, filters.rows);
  for (int n = 0; n < x.n; ++n) {
    im2col(x, n, patches);
    multiply_blocked(patches, filters, pixel_rows(y, n));
  }
}

// ---- Step 4: a register tile ----

#ifdef __AVX512F__
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;  // SSE2 on x86-64, or NEON on ARM
#endif

/// One register of floats. GCC and Clang apply +, - and * to every lane.
using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

/// Reads `count` floats, or a whole vector if there are that many. The other lanes are zero.
inline Vector load(const float* from, int count = lanes) {
  if (count >= lanes) [[likely]] {
    Vector whole;
    std::memcpy(&whole, from, sizeof whole);
    return whole;
  }
  Vector part{};
  for (int i = 0; i < lanes; ++i) part[i] = i < count ? from[i] : 0;
  return part;
}

/// Writes the first `count` lanes, or all of them if `count` is larger.
inline void store(float* to, Vector value, int count = lanes) {
  if (count >= lanes) [[likely]] {
    std::memcpy(to, &value, sizeof value);
    return;
  }
  for (int i = 0; i < lanes; ++i)
    if (i < count) to[i] = value[i];
}

inline void add_to(float* to, Vector value, int count = lanes) {
  store(to, load(to, count) + value, count);
}

constexpr int tile_rows = 6, tile_columns = 2 * lanes;

/// The right-hand matrix B, cut into panels of `tile_columns` columns. Each panel is contiguous,
/// and zeros fill the last one.
struct Panels {
  Panels(int rows, int columns, Workspace& workspace)
      : depth(rows), data(workspace.take(rows * divide_up(columns, tile_columns) * tile_columns)) {}

  float& operator()(int k, int j) const {
    return data[(j / tile_columns * depth + k) * tile_columns + j % tile_columns];
  }
  void pack(Matrix b) const {
    for (int j = 0; j < b.columns; j += tile_columns)
      for (int k = 0; k < depth; ++k) {
        float* to = &(*this)(k, j);
        for (int i = 0; i < std::min(tile_columns, b.columns - j); ++i) to[i] = b(k, j + i);
      }
  }

  int depth;
  float* data;
};

/// Adds A B to the tile of C whose first element is (i, j). The sums stay in registers throughout.
void multiply_tile(Matrix a, const float* panel, Matrix c, int i, int j) {
  const float* a_rows[tile_rows];  // a tile that overhangs the last row reads that row again
  for (int r = 0; r < tile_rows; ++r) a_rows[r] = &a(std::min(i + r, a.rows - 1), 0);

  // An array can live in registers only if every index is a constant, so these loops are unrolled.
  Vector sums[tile_rows][2] = {};
  for (int k = 0; k < a.columns; ++k, panel += tile_columns) {
    const Vector left = load(panel), right = load(panel + lanes);
#pragma GCC unroll 6
    for (int r = 0; r < tile_rows; ++r) {
      const float scale = a_rows[r][k * a.column_stride];
      sums[r][0] += scale * left;
      sums[r][1] += scale * right;
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < tile_rows; ++r) {
    if (i + r >= c.rows) continue;
    add_to(&c(i + r, j), sums[r][0], c.columns - j);
    if (j + lanes < c.columns) add_to(&c(i + r, j + lanes), sums[r][1], c.columns - j - lanes);
  }
}

/// C += A B. One panel of B stays in the level 1 cache while all the rows of A use it.
void multiply_tiled(Matrix a, Panels b, Matrix c) {
  for (int j = 0; j < c.columns; j += tile_columns)
    for (int i = 0; i < c.rows; i += tile_rows) multiply_tile(a, &b(0, j), c, i, j);
}

void register_tile(Tensor x, Tensor w, Tensor y, Workspace& workspace) {
  const Matrix patches = workspace.matrix(y.h * y.w, 9 * x.c);
  const Panels filters(patches.columns, w.n, workspace);
  filters.pack(filter_rows(w).transposed());
  for (int n = 0; n < x.n; ++n) {
    im2col(x, n, patches);
    multiply_tiled(patches, filters, pixel_rows(y, n));
  }
}

// ---- Step 5: Winograd's algorithm F(2x2, 3x3) ----

std::array<float, 4> transform_filter(float g0, float g1, float g2) {
  return {g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2};
}

std::array<Vector, 4> transform_input(Vector d0, Vector d1, Vector d2, Vector d3) {
  return {d0 - d2, d1 + d2, d2 - d1, d1 - d3};
}

std::array<Vector, 2> transform_output(Vector m0, Vector m1, Vector m2, Vector m3) {
  return {m0 + m1 + m2, m1 - m2 - m3};
}

// In two dimensions, each transform is applied to the columns of a tile and then to its rows. A
// transformed tile has 4x4 = 16 points.

/// For each point, a matrix with a row for each channel and a column for each filter.
std::vector<Panels> transform_filters(Tensor w, Workspace& workspace) {
  std::vector<Panels> points;
  points.reserve(16);
  for (int point = 0; point < 16; ++point) points.emplace_back(w.c, w.n, workspace);
  for (int f = 0; f < w.n; ++f)
    for (int c = 0; c < w.c; ++c) {
      std::array<float, 4> columns[3];
      for (int v = 0; v < 3; ++v)
        columns[v] = transform_filter(w(f, 0, v, c), w(f, 1, v, c), w(f, 2, v, c));
      for (int u = 0; u < 4; ++u) {
        const auto row = transform_filter(columns[0][u], columns[1][u], columns[2][u]);
        for (int v = 0; v < 4; ++v) points[4 * u + v](c, f) = row[v];
      }
    }
  return points;
}

/// Transforms the 4x4 pixels of tile (i, j) of image n. Pixels outside the image count as zero.
void transform_input_tile(Tensor x, int n, int i, int j, Tensor points) {
  for (int c = 0; c < x.c; c += lanes) {
    const auto pixel = [&](int u, int v) {
      const bool inside = 2 * i + u < x.h && 2 * j + v < x.w;
      return inside ? load(&x(n, 2 * i + u, 2 * j + v, c), x.c - c) : Vector{};
    };
    std::array<Vector, 4> columns[4];
    for (int v = 0; v < 4; ++v)
      columns[v] = transform_input(pixel(0, v), pixel(1, v), pixel(2, v), pixel(3, v));
    for (int u = 0; u < 4; ++u) {
      const auto row = transform_input(columns[0][u], columns[1][u], columns[2][u], columns[3][u]);
      for (int v = 0; v < 4; ++v) store(&points(4 * u + v, i, j, c), row[v], x.c - c);
    }
  }
}

/// Turns the 16 points of tile (i, j) into 2x2 pixels of image n, and stores those that exist.
void transform_output_tile(Tensor points, int n, int i, int j, Tensor y) {
  for (int f = 0; f < y.c; f += lanes) {
    const auto point = [&](int u, int v) { return load(&points(4 * u + v, i, j, f), y.c - f); };
    std::array<Vector, 2> columns[4];
    for (int v = 0; v < 4; ++v)
      columns[v] = transform_output(point(0, v), point(1, v), point(2, v), point(3, v));
    for (int u = 0; u < 2; ++u) {
      const auto row = transform_output(columns[0][u], columns[1][u], columns[2][u], columns[3][u]);
      for (int v = 0; v < 2; ++v)
        if (2 * i + u < y.h && 2 * j + v < y.w)
          store(&y(n, 2 * i + u, 2 * j + v, f), row[v], y.c - f);
    }
  }
}

void winograd(Tensor x, Tensor w, Tensor y, Workspace& workspace) {
  const int down = divide_up(y.h, 2), across = divide_up(y.w, 2);  // the numbers of tiles
  const std::vector<Panels> filters = transform_filters(w, workspace);
  const Tensor inputs = workspace.tensor(16, down, across, x.c);
  const Tensor products = workspace.tensor(16, down, across, y.c);
  for (int n = 0; n < x.n; ++n) {
    for (int i = 0; i < down; ++i)
      for (int j = 0; j < across; ++j) transform_input_tile(x, n, i, j, inputs);
    std::fill_n(products.data, products.size(), 0.0F);
    for (int point = 0; point < 16; ++point)
      multiply_tiled(pixel_rows(inputs, point), filters[point], pixel_rows(products, point));
    for (int i = 0; i < down; ++i)
      for (int j = 0; j < across; ++j) transform_output_tile(products, n, i, j, y);
  }
}

// ---- Step 6: the gradient of the filters, when a 2x2 max-pool follows the convolution ----

/// What the backward pass knows when it reaches the max-pool.
struct PoolGradient {
  Tensor values;       // the gradient of the loss with respect to the pool's output
  const int* winners;  // for each output, which pixel of its window was the largest, from 0 to 3
};

/// One nonzero entry of dy, the gradient with respect to the convolution's output.
struct Entry {
  int i, j;
  float value;
};

/// The max-pool passes the gradient of its output (n, i, j, f) to the pixel that won.
Entry entry_of(const PoolGradient& pool, int n, int i, int j, int f) {
  const int winner = pool.winners[pool.values.index(n, i, j, f)];
  return {2 * i + winner / 2, 2 * j + winner % 2, pool.values(n, i, j, f)};
}

/// Writes dy out with all its zeros, and computes dW += transpose(dy) patches by step 4's product.
void dense_gradient(Tensor x, PoolGradient pool, Tensor dw, Workspace& workspace) {
  const Tensor dy = workspace.tensor(1, x.h - 2, x.w - 2, dw.n);
  const Matrix patches = workspace.matrix(dy.h * dy.w, 9 * x.c);
  const Panels packed(patches.rows, patches.columns, workspace);
  for (int n = 0; n < x.n; ++n) {
    std::fill_n(dy.data, dy.size(), 0.0F);
    for (int i = 0; i < pool.values.h; ++i)
      for (int j = 0; j < pool.values.w; ++j)
        for (int f = 0; f < dw.n; ++f) {
          const Entry entry = entry_of(pool, n, i, j, f);
          dy(0, entry.i, entry.j, f) = entry.value;
        }
    im2col(x, n, patches);
    packed.pack(patches);
    multiply_tiled(pixel_rows(dy, 0).transposed(), packed, filter_rows(dw));
  }
}

/// A term of a sum: `scale` times the floats that start `offset` floats into the source.
struct Term {
  int offset;
  float scale;
};

/// Adds all the terms to `Vectors` vectors of `to`. The sums stay in registers throughout.
template <int Vectors>
void add_terms(std::span<const Term> terms, const float* source, float* to) {
  Vector sums[Vectors] = {};
  for (const Term& term : terms)
#pragma GCC unroll 12
    for (int v = 0; v < Vectors; ++v)
      sums[v] += term.scale * load(source + term.offset + v * lanes);
#pragma GCC unroll 12
  for (int v = 0; v < Vectors; ++v) add_to(to + v * lanes, sums[v]);
}

/// The same for `count` floats, in the widest pieces that fit.
void add_terms_to_row(std::span<const Term> terms, const float* source, float* to, int count) {
  int i = 0;
  for (; i + 12 * lanes <= count; i += 12 * lanes) add_terms<12>(terms, source + i, to + i);
  for (; i + 3 * lanes <= count; i += 3 * lanes) add_terms<3>(terms, source + i, to + i);
  if (i == count) return;
  for (const Term& term : terms)
    add_scaled(term.scale, source + term.offset + i, to + i, count - i);
}

/// Visits only the nonzero entries of dy. Each adds a multiple of one window of x to one filter.
void sparse_gradient(Tensor x, PoolGradient pool, Tensor dw, Workspace& workspace) {
  const int windows = pool.values.h * pool.values.w;
  const std::span terms(workspace.take<Term>(windows), windows);
  for (int n = 0; n < x.n; ++n)
    for (int f = 0; f < dw.n; ++f) {
      for (int i = 0; i < pool.values.h; ++i)
        for (int j = 0; j < pool.values.w; ++j) {
          const Entry entry = entry_of(pool, n, i, j, f);
          terms[i * pool.values.w + j] = {x.index(0, entry.i, entry.j, 0), entry.value};
        }
      for (int u = 0; u < 3; ++u) add_terms_to_row(terms, &x(n, u, 0, 0), &dw(f, u, 0, 0), 3 * x.c);
    }
}

// ---- The reference: the definitions, in double precision ----

std::vector<double> reference_convolution(Tensor x, Tensor w, Tensor y) {
  std::vector<double> result(y.size());
  for (int n = 0; n < y.n; ++n)
    for (int i = 0; i < y.h; ++i)
      for (int j = 0; j < y.w; ++j)
        for (int f = 0; f < w.n; ++f)
          for (int u = 0; u < 3; ++u)
            for (int v = 0; v < 3; ++v)
              for (int c = 0; c < w.c; ++c)
                result[y.index(n, i, j, f)] += double{x(n, i + u, j + v, c)} * w(f, u, v, c);
  return result;
}

/// Runs the max-pool on the convolution's result `values`, whose shape is that of y.
std::vector<int> find_winners(const std::vector<double>& values, Tensor y, Tensor pooled) {
  std::vector<int> winners;
  for (int n = 0; n < pooled.n; ++n)
    for (int i = 0; i < pooled.h; ++i)
      for (int j = 0; j < pooled.w; ++j)
        for (int f = 0; f < pooled.c; ++f) {
          double window[4];
          for (int k = 0; k < 4; ++k)
            window[k] = values[y.index(n, 2 * i + k / 2, 2 * j + k % 2, f)];
          winners.push_back(static_cast<int>(std::max_element(window, window + 4) - window));
        }
  return winners;
}

std::vector<double> reference_gradient(Tensor x, PoolGradient pool, Tensor dw) {
  std::vector<double> result(dw.size());
  for (int n = 0; n < x.n; ++n)
    for (int i = 0; i < 2 * pool.values.h; ++i)
      for (int j = 0; j < 2 * pool.values.w; ++j)
        for (int f = 0; f < dw.n; ++f) {
          const int window = pool.values.index(n, i / 2, j / 2, f);
          if (pool.winners[window] != 2 * (i % 2) + j % 2) continue;
          const double dy = pool.values.data[window];
          for (int u = 0; u < 3; ++u)
            for (int v = 0; v < 3; ++v)
              for (int c = 0; c < x.c; ++c)
                result[dw.index(f, u, v, c)] += dy * x(n, i + u, j + v, c);
        }
  return result;
}

// ---- Checking and timing ----

struct Layer {
  int images, height, width, channels, filters;
};

struct Step {
  const char* name;
  std::function<void(Workspace&)> kernel;
  Tensor result;
  std::span<const double> expected;

  /// Returns the bytes of workspace that the kernel took.
  std::size_t run() const {
    Workspace workspace;
    std::fill_n(result.data, result.size(), 0.0F);
    kernel(workspace);
    return workspace.bytes();
  }
};

/// The largest difference from the reference, relative to the reference's largest value.
double relative_error(const Step& step) {
  double difference = 0, largest = std::numeric_limits<double>::min();
  for (int i = 0; i < step.result.size(); ++i) {
    if (std::isnan(step.result.data[i])) return std::numeric_limits<double>::infinity();
    difference = std::max(difference, std::abs(step.result.data[i] - step.expected[i]));
    largest = std::max(largest, std::abs(step.expected[i]));
  }
  return difference / largest;
}

/// Repeats the step for 0.2 seconds. The fastest run is the one that other programs disturbed
/// least.
double fastest_seconds(const Step& step) {
  using Clock = std::chrono::steady_clock;
  auto fastest = Clock::duration::max();
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    const auto start = Clock::now();
    step.run();
    fastest = std::min(fastest, Clock::now() - start);
  }
  return std::chrono::duration<double>(fastest).count();
}

/// Runs every step on random numbers, and returns whether all of them were right.
bool run_steps(Layer layer, bool timed) {
  Workspace memory;
  const Tensor x = memory.tensor(layer.images, layer.height, layer.width, layer.channels);
  const Tensor w = memory.tensor(layer.filters, 3, 3, layer.channels);
  const Tensor y = memory.tensor(x.n, x.h - 2, x.w - 2, w.n);
  const Tensor pooled = memory.tensor(y.n, y.h / 2, y.w / 2, y.c);
  const Tensor dw = memory.tensor(w.n, w.h, w.w, w.c);
  std::mt19937 generator;
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (const Tensor& t : {x, w, pooled})
    std::generate_n(t.data, t.size(), [&] { return uniform(generator); });

  const std::vector<double> true_y = reference_convolution(x, w, y);
  const std::vector<int> winners = find_winners(true_y, y, pooled);
  const PoolGradient pool{pooled, winners.data()};
  const std::vector<double> true_dw = reference_gradient(x, pool, dw);
  const Step steps[] = {
      {"1 seven loops", std::bind_front(seven_loops, x, w, y), y, true_y},
      {"2 filters innermost", std::bind_front(filters_innermost, x, w, y), y, true_y},
      {"3 im2col and GEMM", std::bind_front(im2col_and_gemm, x, w, y), y, true_y},
      {"4 register tile", std::bind_front(register_tile, x, w, y), y, true_y},
      {"5 Winograd", std::bind_front(winograd, x, w, y), y, true_y},
      {"  dense gradient", std::bind_front(dense_gradient, x, pool, dw), dw, true_dw},
      {"6 sparse gradient", std::bind_front(sparse_gradient, x, pool, dw), dw, true_dw}};

  const double flops = 2.0 * y.size() * 9 * x.c;
  std::printf("images %dx%dx%dx%d, filters %dx3x3x%d", x.n, x.h, x.w, x.c, w.n, w.c);
  if (timed) {
    std::printf("\nGFLOP/s counts the plain algorithm's %.0f FLOPs for every step.\n\n", flops);
    std::printf("%-20s %9s %9s %14s %9s\n", "step", "ms", "GFLOP/s", "workspace", "error");
  }
  for (const Step& step : steps) {
    const std::size_t workspace = step.run();
    const double error = relative_error(step);
    if (error > 1e-4) {
      std::printf("\nwrong: %s has a relative error of %.1e\n", step.name, error);
      return false;
    }
    if (!timed) continue;
    const double seconds = fastest_seconds(step);
    std::printf("%-20s %9.2f %9.1f %10.1f KiB %9.1e\n", step.name, 1e3 * seconds,
                flops / seconds / 1e9, workspace / 1024.0, error);
  }
  if (!timed) std::printf(": every step is right\n");
  return true;
}

/// Reads N H W C F. Returns nothing unless the filters fit the image and `int` can index it all.
std::optional<Layer> parse_layer(const std::vector<std::string>& words) {
  if (words.size() != 5) return std::nullopt;
  int sizes[5] = {};
  for (int i = 0; i < 5; ++i) {
    const char* end = words[i].data() + words[i].size();
    if (std::from_chars(words[i].data(), end, sizes[i]).ptr != end || sizes[i] < 1)
      return std::nullopt;
  }
  const auto [n, h, w, c, f] = sizes;
  const double most_floats = std::max({16.0, 1.0 * n}) * h * w * std::max(c, f) + 16.0 * c * f;
  if (h < 3 || w < 3 || most_floats > 1e8) return std::nullopt;
  return Layer{n, h, w, c, f};
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && words[0] == "--quick") {
    // Sizes that leave part of a vector, a tile, a block or a pool's window over.
    const Layer layers[] = {{1, 3, 3, 1, 1},   {2, 4, 9, 1, 5},     {3, 8, 5, 3, 17},
                            {1, 7, 12, 19, 2}, {2, 13, 13, 32, 64}, {2, 9, 6, 85, 71}};
    const auto is_right = [](Layer layer) { return run_steps(layer, false); };
    return std::all_of(std::begin(layers), std::end(layers), is_right) ? 0 : 1;
  }
  const auto layer = words.empty() ? Layer{128, 13, 13, 32, 64} : parse_layer(words);
  if (!layer) {
    std::fprintf(stderr,
                 "usage: convolution_steps [--quick | IMAGES HEIGHT WIDTH CHANNELS FILTERS]\n"
                 "HEIGHT and WIDTH must be at least 3, and a tensor at most 100 million floats.\n");
    return 2;
  }
  return run_steps(*layer, true) ? 0 : 1;
}
