// A whole training runtime in one file. It trains a convolutional network on MNIST, reports its
// uncertainty, and saves a model that Convlet opens. docs/course explains it from top to bottom.
//   g++ -std=c++20 -O3 tiny_runtime.cpp -o tiny && ./tiny MNIST_FOLDER OUT.safetensors
// Define TINY_RUNTIME_NO_MAIN to include this file without main() and without any use of files.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <variant>
#include <vector>

namespace tiny {  // NOLINTBEGIN(misc-use-internal-linkage): other programs include this file

/// Samples, height, width and channels. A matrix has the shape {rows, 1, 1, columns}.
struct Shape {
  int n = 1, h = 1, w = 1, c = 1;
  int columns() const { return h * w * c; }
  int size() const { return n * columns(); }
};

/// A view of floats that something else owns: as a list, as a matrix, or as a batch of images.
struct Tensor : Shape {
  float* data = nullptr;
  float& operator[](int i) const { return data[i]; }
  float& operator()(int row, int column) const { return data[row * columns() + column]; }
  float& operator()(int i, int y, int x, int k) const { return (*this)(i, (y * w + x) * c + k); }
  float* row(int i) const { return data + i * columns(); }
};

// ---- Kernels. The last tensor is the result. It starts at zero, so a kernel may add to it. ----

/// Eight separate sums, because the compiler may not reorder a single sum to vectorize it.
inline float dot(const float* a, const float* b, int count) {
  float sums[8] = {};
  for (; count >= 8; count -= 8, a += 8, b += 8)
    for (int i = 0; i < 8; ++i) sums[i] += a[i] * b[i];
  float total = std::accumulate(sums, sums + 8, 0.0F);
  for (int i = 0; i < count; ++i) total += a[i] * b[i];
  return total;
}

inline void add_scaled(float scale, const float* from, float* to, int count) {
  if (scale == 0) return;  // most gradients behind a ReLU or a max-pool are zero
  for (int i = 0; i < count; ++i) to[i] += scale * from[i];
}

inline void dense(Tensor x, Tensor w, Tensor y) {
  for (int n = 0; n < x.n; ++n)
    for (int o = 0; o < w.n; ++o) y(n, o) += dot(x.row(n), w.row(o), w.columns());
}

inline void add_bias(Tensor x, Tensor bias, Tensor y) {
  for (int i = 0; i < x.size(); i += x.c)
    for (int c = 0; c < x.c; ++c) y[i + c] = x[i + c] + bias[c];
}

inline void relu(Tensor x, Tensor y) {
  for (int i = 0; i < x.size(); ++i) y[i] = x[i] > 0 ? x[i] : 0;
}

inline void softmax(Tensor z, Tensor p) {
  for (int n = 0; n < z.n; ++n) {
    const float largest = *std::max_element(z.row(n), z.row(n) + z.c);
    float sum = 0;
    for (int c = 0; c < z.c; ++c) sum += std::exp(z(n, c) - largest);
    for (int c = 0; c < z.c; ++c) p(n, c) = std::exp(z(n, c) - largest) / sum;
  }
}

inline void cross_entropy(Tensor p, Tensor targets, Tensor loss) {
  for (int i = 0; i < p.size(); ++i) loss[0] -= targets[i] * std::log(p[i] + 1e-30F) / p.n;
}

/// The gradient with respect to the softmax's input.
inline void cross_entropy_grad(Tensor p, Tensor targets, Tensor dz) {
  for (int i = 0; i < p.size(); ++i) dz[i] = (p[i] - targets[i]) / p.n;
}

inline void dense_grad_input(Tensor dy, Tensor w, Tensor dx) {
  for (int n = 0; n < dy.n; ++n)
    for (int o = 0; o < w.n; ++o) add_scaled(dy(n, o), w.row(o), dx.row(n), w.columns());
}

inline void dense_grad_weight(Tensor dy, Tensor x, Tensor dw) {
  for (int n = 0; n < dy.n; ++n)
    for (int o = 0; o < dw.n; ++o) add_scaled(dy(n, o), x.row(n), dw.row(o), dw.columns());
}

inline void bias_grad(Tensor dy, Tensor dbias) {
  for (int i = 0; i < dy.size(); i += dy.c) add_scaled(1, &dy[i], dbias.data, dy.c);
}

inline void relu_grad(Tensor dy, Tensor y, Tensor dx) {
  for (int i = 0; i < y.size(); ++i) dx[i] = (y[i] > 0 ? 1.0F : 0.0F) * dy[i];
}

inline void conv(Tensor x, Tensor w, Tensor y) {
  for (int n = 0; n < y.n; ++n)
    for (int i = 0; i < y.h; ++i)
      for (int j = 0; j < y.w; ++j)
        for (int f = 0; f < w.n; ++f)
          for (int u = 0; u < w.h; ++u)
            for (int v = 0; v < w.w; ++v)
              for (int c = 0; c < w.c; ++c) y(n, i, j, f) += x(n, i + u, j + v, c) * w(f, u, v, c);
}

inline void conv_grad_weight(Tensor dy, Tensor x, Tensor dw) {
  for (int n = 0; n < dy.n; ++n)
    for (int i = 0; i < dy.h; ++i)
      for (int j = 0; j < dy.w; ++j)
        for (int f = 0; f < dw.n; ++f)
          for (int u = 0; u < dw.h; ++u)  // the loops over v and c are one run of floats
            add_scaled(dy(n, i, j, f), &x(n, i + u, j, 0), &dw(f, u, 0, 0), dw.w * dw.c);
}

inline void conv_grad_input(Tensor dy, Tensor w, Tensor dx) {
  for (int n = 0; n < dy.n; ++n)
    for (int i = 0; i < dy.h; ++i)
      for (int j = 0; j < dy.w; ++j)
        for (int f = 0; f < w.n; ++f)
          for (int u = 0; u < w.h; ++u)
            add_scaled(dy(n, i, j, f), &w(f, u, 0, 0), &dx(n, i + u, j, 0), w.w * w.c);
}

/// The largest element of the 2x2 window for output pixel (i, j). The first one wins a tie.
inline const float& window_max(Tensor x, int n, int i, int j, int c) {
  const float& top = std::max(x(n, 2 * i, 2 * j, c), x(n, 2 * i, 2 * j + 1, c));
  const float& bottom = std::max(x(n, 2 * i + 1, 2 * j, c), x(n, 2 * i + 1, 2 * j + 1, c));
  return std::max(top, bottom);
}

inline void maxpool(Tensor x, Tensor y) {
  for (int n = 0; n < y.n; ++n)
    for (int i = 0; i < y.h; ++i)
      for (int j = 0; j < y.w; ++j)
        for (int c = 0; c < y.c; ++c) y(n, i, j, c) = window_max(x, n, i, j, c);
}

inline void maxpool_grad(Tensor dy, Tensor x, Tensor dx) {
  for (int n = 0; n < dy.n; ++n)
    for (int i = 0; i < dy.h; ++i)
      for (int j = 0; j < dy.w; ++j)
        for (int c = 0; c < dy.c; ++c) dx[&window_max(x, n, i, j, c) - x.data] += dy(n, i, j, c);
}

inline void add(Tensor a, Tensor b, Tensor y) {
  for (int i = 0; i < y.size(); ++i) y[i] = a[i] + b[i];
}

inline void multiply(Tensor a, Tensor b, Tensor y) {
  for (int i = 0; i < y.size(); ++i) y[i] = a[i] * b[i];
}

/// Copies each window of sample n to a row of `patches`, of shape {windows, height, width, x.c}.
inline void im2col(Tensor x, int n, Tensor patches) {
  const int across = x.w - patches.w + 1;
  for (int p = 0; p < patches.n; ++p)
    for (int u = 0; u < patches.h; ++u)
      std::copy_n(&x(n, p / across + u, p % across, 0), patches.w * x.c, &patches(p, u, 0, 0));
}

inline void conv_im2col(Tensor x, Tensor w, float* workspace, Tensor y) {
  const Tensor patches{{y.h * y.w, w.h, w.w, w.c}, workspace};
  for (int n = 0; n < x.n; ++n) {
    im2col(x, n, patches);
    dense(patches, w, {{patches.n, 1, 1, w.n}, y.row(n)});
  }
}

/// The index-th random number of the stream `key`, by SplitMix64. There is no state.
inline std::uint64_t random_bits(std::uint64_t key, std::uint64_t index) {
  std::uint64_t z = key + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

inline float uniform(std::uint64_t key, int i) { return (random_bits(key, i) >> 40) * 0x1p-24F; }

inline void dropout_mask(float chance, std::uint64_t key, Tensor mask) {
  for (int i = 0; i < mask.size(); ++i) mask[i] = uniform(key, i) < chance ? 0 : 1 / (1 - chance);
}

// ---- The graph ----

/// A node's op is the kernel that computes it, or else the source of its numbers.
enum class Source { input, weight, mask };
using Unary = void (*)(Tensor, Tensor);
using Binary = void (*)(Tensor, Tensor, Tensor);
using Op = std::variant<Source, Unary, Binary>;

using Value = int;  // the index of the node that computes it
constexpr Value none = -1;

struct Node {
  Op op;
  Shape shape;
  std::vector<Value> inputs;
  bool needs_gradient = false;  // it is a weight, or is computed from one
  bool is_output = false;       // it is read after the graph has run
  float* data = nullptr;        // a weight's numbers, which lie outside the arena
  bool is(Op other) const { return op == other; }
};

using Graph = std::vector<Node>;  // every node comes after its inputs

inline Value emit(Graph& graph, Op op, Shape shape, const std::vector<Value>& inputs = {}) {
  bool needs_gradient = op == Op{Source::weight};
  for (const Value x : inputs) needs_gradient = needs_gradient || graph[x].needs_gradient;
  graph.push_back({op, shape, inputs, needs_gradient});
  return static_cast<Value>(graph.size()) - 1;
}

/// Given y's gradient dy, emits the share of it that goes to input k of y.
inline Value input_gradient(Graph& graph, Value y, int k, Value dy) {
  const Node node = graph[y];  // a copy, because emit() may move the nodes
  const Value x = node.inputs[k], other = k == 0 ? node.inputs.back() : node.inputs[0];
  const auto grad = [&](Op op, Value with) { return emit(graph, op, graph[x].shape, {dy, with}); };
  if (node.is(add)) return dy;
  if (node.is(multiply)) return grad(multiply, other);
  if (node.is(add_bias)) return k == 0 ? dy : emit(graph, bias_grad, graph[x].shape, {dy});
  if (node.is(relu)) return grad(relu_grad, y);
  if (node.is(maxpool)) return grad(maxpool_grad, x);
  if (node.is(dense)) return grad(k == 0 ? dense_grad_input : dense_grad_weight, other);
  if (node.is(conv)) return grad(k == 0 ? conv_grad_input : conv_grad_weight, other);
  std::abort();  // no other op stands between a weight and the logits
}

/// Appends the backward pass from y, whose gradient is dy. Returns each value's gradient, or none.
inline std::vector<Value> differentiate(Graph& graph, Value y, Value dy) {
  std::vector<Value> gradients(graph.size(), none);
  gradients[y] = dy;
  for (Value v = y; v >= 0; --v)
    for (int k = 0; k < std::ssize(graph[v].inputs); ++k) {
      const Value x = graph[v].inputs[k];
      if (gradients[v] == none || !graph[x].needs_gradient) continue;
      Value dx = input_gradient(graph, v, k, gradients[v]);
      if (gradients[x] != none) dx = emit(graph, add, graph[x].shape, {gradients[x], dx});
      gradients[x] = dx;
    }
  return gradients;
}

// ---- The plan ----

/// `size` floats at `offset` in the arena, in use from step `first` to step `last`, both included.
struct Block {
  int size = 0, first = 0, last = 0, offset = 0;
};

inline std::vector<Block> live_ranges(const Graph& graph) {
  const int steps = static_cast<int>(graph.size());
  std::vector<Block> blocks(steps);
  for (Value v = 0; v < steps; ++v) {
    blocks[v].size = graph[v].is(Source::weight) ? 0 : graph[v].shape.size();
    blocks[v].first = graph[v].is(Source::input) ? 0 : v;
    blocks[v].last = graph[v].is_output ? steps : v;
    for (const Value x : graph[v].inputs) blocks[x].last = std::max(blocks[x].last, v);
  }
  return blocks;
}

/// Sets each block's offset, and returns the size of the arena.
inline int place_in_arena(std::vector<Block>& blocks) {
  std::multimap<int, Block*, std::greater<>> by_size;
  for (Block& block : blocks) by_size.emplace(block.size, &block);
  std::multimap<int, const Block*> placed;  // by offset
  int end = 0;
  for (const auto& [size, block] : by_size) {
    block->offset = 0;
    for (const auto& [offset, other] : placed) {
      if (other->last < block->first || block->last < other->first) continue;
      if (block->offset + size <= offset) break;  // it fits in the gap below the other
      block->offset = std::max(block->offset, offset + other->size);
    }
    placed.emplace(block->offset, block);
    end = std::max(end, block->offset + size);
  }
  return end;
}

/// The floats that conv_im2col needs, if the node is a convolution and they fit the limit, or 0.
inline int choose_workspace(const Graph& graph, const Node& node, std::size_t limit_in_bytes) {
  if (!node.is(conv)) return 0;
  const int floats = node.shape.h * node.shape.w * graph[node.inputs[1]].shape.columns();
  return floats * sizeof(float) <= limit_in_bytes ? floats : 0;
}

/// A graph with a place in memory for every value and every workspace.
struct Plan {
  Graph graph;
  std::vector<Block> blocks;  // one for each value, and then one for each step's workspace
  std::vector<float> arena;

  Tensor operator[](Value v) {
    return {graph[v].shape, graph[v].data != nullptr ? graph[v].data : &arena[blocks[v].offset]};
  }
};

inline Plan make_plan(const Graph& graph, std::size_t workspace_limit = SIZE_MAX) {
  std::vector<Block> blocks = live_ranges(graph);
  for (Value v = 0; v < std::ssize(graph); ++v)
    blocks.push_back({choose_workspace(graph, graph[v], workspace_limit), v, v});
  const int arena_size = place_in_arena(blocks);
  return {graph, blocks, std::vector<float>(arena_size)};
}

/// Runs every step. Dropout drops with the given chance, and `key` decides what it drops.
inline void run(Plan& plan, float chance = 0, std::uint64_t key = 0) {
  for (Value v = 0; v < std::ssize(plan.graph); ++v) {
    const Node& node = plan.graph[v];
    if (node.is(Source::mask)) dropout_mask(chance, random_bits(key, v), plan[v]);
    if (node.inputs.empty()) continue;
    const Tensor a = plan[node.inputs.front()], b = plan[node.inputs.back()], result = plan[v];
    const Block& workspace = plan.blocks[plan.graph.size() + v];
    std::fill_n(result.data, result.size(), 0.0F);
    if (workspace.size > 0)
      conv_im2col(a, b, &plan.arena[workspace.offset], result);
    else if (node.inputs.size() == 1)
      std::get<Unary>(node.op)(a, result);
    else
      std::get<Binary>(node.op)(a, b, result);
  }
}

// ---- Training ----

struct Weight {
  Shape shape;
  int rank = 1;  // PyTorch's number of dimensions: 4 for filters, 2 for a matrix, 1 for a bias
  std::vector<float> values, mean, square;  // the last two are Adam's running averages
};

/// `step` counts from 1.
inline void adam(Tensor gradient, int step, float rate, Weight& weight) {
  const float mean_correction = 1 - std::pow(0.9, step);
  const float square_correction = 1 - std::pow(0.999, step);
  for (int i = 0; i < gradient.size(); ++i) {
    weight.mean[i] = 0.9F * weight.mean[i] + 0.1F * gradient[i];
    weight.square[i] = 0.999F * weight.square[i] + 0.001F * gradient[i] * gradient[i];
    const float typical_size = std::sqrt(weight.square[i] / square_correction);
    weight.values[i] -= rate * (weight.mean[i] / mean_correction) / (typical_size + 1e-8F);
  }
}

struct Model {
  Shape image{1, 28, 28, 1};
  int classes = 10;
  float dropout = 0.25F;
  std::uint64_t seed = 0;
  std::map<std::string, Weight> weights{};  // each is made when a network first uses it
};

/// The model's graph for one batch size, up to the probabilities. The model must outlive it.
struct Network {
  Model& model;
  Graph graph;
  std::map<std::string, Value> weights;
  Value images, logits, probabilities;

  Network(Model& source, int batch) : model(source) {
    images = emit(graph, Source::input, {batch, model.image.h, model.image.w, model.image.c});
    Value x = pool(layer("0", conv, 8, relu, images));
    x = pool(layer("3", conv, 16, relu, x));
    x = layer("8", dense, 64, relu, dropout(x));
    probabilities = layer("11", dense, model.classes, softmax, dropout(x));
    logits = graph[probabilities].inputs[0];
    graph[probabilities].is_output = true;
  }

  Value weight(const std::string& name, Shape shape, int rank) {
    if (!model.weights.contains(name)) {
      const float bound = rank == 1 ? 0 : 1 / std::sqrt(shape.columns());  // a bias starts at 0
      const std::uint64_t key = random_bits(model.seed, model.weights.size());
      std::vector<float> values(shape.size()), zeros(shape.size());
      for (int i = 0; i < shape.size(); ++i) values[i] = bound * (2 * uniform(key, i) - 1);
      model.weights[name] = {shape, rank, values, zeros, zeros};
    }
    weights[name] = emit(graph, Source::weight, shape);
    graph.back().data = model.weights[name].values.data();
    return weights[name];
  }

  /// A dense layer, whose window is the whole image, or a 5x5 convolution. Both have a bias.
  Value layer(const std::string& name, Binary op, int outputs, Unary activation, Value x) {
    const Shape in = graph[x].shape;
    const Shape w = op == conv ? Shape{outputs, 5, 5, in.c} : Shape{outputs, in.h, in.w, in.c};
    const Shape out{in.n, in.h - w.h + 1, in.w - w.w + 1, outputs};
    x = emit(graph, op, out, {x, weight(name + ".weight", w, op == conv ? 4 : 2)});
    x = emit(graph, add_bias, out, {x, weight(name + ".bias", {outputs}, 1)});
    return emit(graph, activation, out, {x});
  }

  Value pool(Value x) {
    const Shape in = graph[x].shape;
    return emit(graph, maxpool, {in.n, in.h / 2, in.w / 2, in.c}, {x});
  }

  Value dropout(Value x) {
    const Value mask = emit(graph, Source::mask, graph[x].shape);
    return emit(graph, multiply, graph[x].shape, {x, mask});
  }
};

struct Dataset {
  Shape shape;
  std::vector<float> pixels;  // from 0 to 1
  std::vector<int> labels;
  const float* image(std::size_t i) const { return &pixels[i * shape.columns()]; }
};

/// A network with its loss, its backward pass and the plan for all three.
struct Trainer : Network {
  Value targets, loss;
  std::vector<Value> gradients;
  Plan plan;
  int steps = 0;
  std::vector<int> waiting;  // the images that this epoch has not used yet

  Trainer(Model& to_train, int batch, std::size_t workspace_limit = SIZE_MAX)
      : Network(to_train, batch) {
    targets = emit(graph, Source::input, graph[logits].shape);
    loss = emit(graph, cross_entropy, Shape{}, {probabilities, targets});
    const Value dz = emit(graph, cross_entropy_grad, graph[logits].shape, {probabilities, targets});
    gradients = differentiate(graph, logits, dz);
    graph[loss].is_output = true;
    for (const auto& [name, w] : weights) graph[gradients[w]].is_output = true;
    plan = make_plan(graph, workspace_limit);
  }

  /// Learns from one batch, drawn from `data` without replacement, and returns its loss.
  float step(const Dataset& data, float rate) {
    const std::uint64_t key = random_bits(~model.seed, ++steps);
    for (int n = 0; n < plan[images].n; ++n) {
      if (waiting.empty())
        for (int i = 0; i < data.shape.n; ++i) waiting.push_back(i);
      std::swap(waiting[random_bits(~key, n) % waiting.size()], waiting.back());
      std::copy_n(data.image(waiting.back()), data.shape.columns(), plan[images].row(n));
      const int label = data.labels[waiting.back()];
      for (int c = 0; c < model.classes; ++c) plan[targets](n, c) = c == label ? 1 : 0;
      waiting.pop_back();
    }
    run(plan, model.dropout, key);
    for (auto& [name, w] : weights) adam(plan[gradients[w]], steps, rate, model.weights[name]);
    return plan[loss][0];
  }
};

// ---- Uncertainty ----

using Passes = std::vector<std::vector<float>>;  // for each pass, the probability of each class

/// So many passes of MC dropout over one image. With 0, there is one pass with dropout off.
inline Passes predict(Model& model, const float* image, int passes = 0) {
  const Network network(model, std::max(passes, 1));
  Plan plan = make_plan(network.graph);
  const Tensor x = plan[network.images], p = plan[network.probabilities];
  for (int t = 0; t < x.n; ++t) std::copy_n(image, x.columns(), x.row(t));
  run(plan, passes > 0 ? model.dropout : 0, model.seed);
  Passes result(p.n);
  for (int t = 0; t < p.n; ++t) result[t].assign(p.row(t), p.row(t + 1));
  return result;
}

inline float entropy(const std::vector<float>& probabilities) {
  float sum = 0;
  for (const float p : probabilities) sum -= p > 0 ? p * std::log(p) : 0;
  return sum;
}

struct Uncertainty {
  int prediction = 0;
  float confidence = 0, entropy = 0, mutual_information = 0;
};

inline Uncertainty summarize(const Passes& passes) {
  std::vector<float> mean(passes[0].size());
  float mean_entropy = 0;
  for (const std::vector<float>& p : passes) {
    add_scaled(1.0F / passes.size(), p.data(), mean.data(), p.size());
    mean_entropy += entropy(p) / passes.size();
  }
  const int best = std::max_element(mean.begin(), mean.end()) - mean.begin();
  return {best, mean[best], entropy(mean), std::max(0.0F, entropy(mean) - mean_entropy)};
}

inline float accuracy(Model& model, const Dataset& data) {
  int correct = 0;
  for (int i = 0; i < data.shape.n; ++i)
    if (summarize(predict(model, data.image(i))).prediction == data.labels[i]) ++correct;
  return static_cast<float>(correct) / data.shape.n;
}

}  // namespace tiny

#ifndef TINY_RUNTIME_NO_MAIN
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

using namespace tiny;

inline void require(bool ok, const std::string& message) {
  if (!ok) throw std::runtime_error(message);
}

/// An IDX file has the bytes 0, 0, 8 and its rank, a big-endian size for each dimension, and data.
inline std::pair<Shape, std::vector<std::uint8_t>> read_idx(const std::string& path, int rank) {
  std::ifstream file(path, std::ios::binary);
  require(file.peek() != 0x1F, path + " is gzipped; unpack it with gunzip");
  require(file.is_open() && !file.bad(), "cannot open " + path + "; gunzip or rename your copy");
  int header[4] = {0, 0, 0, 0};
  for (int i = 0; i <= rank; ++i)
    for (int byte = 0; byte < 4; ++byte) header[i] = header[i] << 8 | file.get();
  const Shape shape = rank == 1 ? Shape{header[1]} : Shape{header[1], header[2], header[3]};
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const double size = 1.0 * shape.n * shape.h * shape.w;  // an int could overflow
  require(header[0] == 0x800 + rank && shape.n > 0 && bytes.size() == size, path + " is damaged");
  return {shape, bytes};
}

inline Dataset read_dataset(const std::string& prefix) {
  const auto [shape, pixels] = read_idx(prefix + "-images-idx3-ubyte", 3);
  const auto [count, labels] = read_idx(prefix + "-labels-idx1-ubyte", 1);
  require(count.n == shape.n, prefix + ": the numbers of images and of labels differ");
  require(std::min(shape.h, shape.w) >= 16 && std::max(shape.h, shape.w) <= 256,
          prefix + ": each side of an image must have 16 to 256 pixels");
  Dataset data{shape, {pixels.begin(), pixels.end()}, {labels.begin(), labels.end()}};
  for (float& pixel : data.pixels) pixel /= 255;
  return data;
}

/// The checksum of zip and PNG: the remainder when the bits are divided by a fixed polynomial.
inline std::uint32_t crc32(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes)
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc ^ (byte >> bit)) & 1) * 0xEDB88320;
  return ~crc;
}

/// A safetensors file has the length of a JSON header, the header, and the tensors' bytes.
inline void save(const Model& model, const std::string& background, const std::string& path) {
  std::ostringstream json("{", std::ios::ate);
  std::vector<float> floats;
  for (const auto& [name, weight] : model.weights) {
    const auto [n, h, w, c] = weight.shape;
    json << '"' << name << R"(":{"dtype":"F32","data_offsets":[)" << 4 * floats.size();
    for (int f = 0; f < n; ++f)
      for (int k = 0; k < c; ++k)  // channels first, as in PyTorch; p counts the pixels
        for (int p = 0; p < h * w; ++p) floats.push_back(weight.values[(f * h * w + p) * c + k]);
    json << ',' << 4 * floats.size() << R"(],"shape":[)" << n;
    if (weight.rank == 2) json << ',' << c * h * w;
    if (weight.rank == 4) json << ',' << c << ',' << h << ',' << w;
    json << "]},";
  }
  const std::string bytes(reinterpret_cast<const char*>(floats.data()), 4 * floats.size());
  json << R"("__metadata__":{"convlet_format":"4","preprocessing":"{\"pixel_range\":[0,1],)"
       << R"(\"background\":\")" << background << R"(\"}",)"
       << R"("model":"conv(8,5) relu maxpool(2) conv(16,5) relu maxpool(2) flatten dropout()"
       << model.dropout << ") dense(64) relu dropout(" << model.dropout << R"() dense",)"
       << R"("input_shape":"1x)" << model.image.h << 'x' << model.image.w << R"(","classes":"[)";
  for (int c = 0; c < model.classes; ++c) json << (c > 0 ? "," : "") << R"(\")" << c << R"(\")";
  json << R"(]","checksum":"crc32:)" << std::hex << std::setfill('0') << std::setw(8)
       << crc32(bytes) << "\"}}";
  const std::uint64_t length = json.str().size();
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&length), 8) << json.str() << bytes << std::flush;
  require(file.good(), "cannot write " + path);
}

int main(int argc, char** argv) try {
  require(argc == 3, "usage: tiny_runtime MNIST_FOLDER OUT.safetensors");
  const std::string folder = argv[1], output = argv[2];
  require(output.ends_with(".safetensors"), "the output's name must end in .safetensors");
  const Dataset train = read_dataset(folder + "/train"), test = read_dataset(folder + "/t10k");
  require(test.shape.h == train.shape.h && test.shape.w == train.shape.w, "image sizes differ");
  require(std::ofstream(output, std::ios::app).good(), "cannot write " + output);

  Model model{train.shape, std::max(2, 1 + std::ranges::max(train.labels))};
  const int epochs = 5, batch = 32, steps = (train.shape.n + batch - 1) / batch;
  Trainer trainer(model, batch);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    float loss = 0;
    for (int i = 0; i < steps; ++i)
      loss += trainer.step(train, 0.003F * (1 - 1.0F * trainer.steps / (epochs * steps)));
    std::cout << "epoch " << epoch << ": loss " << loss / steps << '\n' << std::flush;
  }
  const double share_of_black = 1.0 * std::ranges::count(train.pixels, 0) / train.pixels.size();
  save(model, share_of_black > 0.4 ? "dark" : "mixed", output);
  std::cout << "test accuracy " << 100 * accuracy(model, test) << "%\n";
  const Uncertainty first = summarize(predict(model, test.image(0), 50));
  std::cout << "mutual information of the first test image " << first.mutual_information << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
#endif  // NOLINTEND(misc-use-internal-linkage)
