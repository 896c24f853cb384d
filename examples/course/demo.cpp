// The small experiments that the chapters of docs/course run on the tiny runtime.
//
//   g++ -std=c++20 -O3 demo.cpp -o demo
//   ./demo NAME [DIGITS_FOLDER]
#define TINY_RUNTIME_NO_MAIN
#include "../tiny_runtime.cpp"

#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <stdexcept>

namespace {

using namespace tiny;

/// A tensor that owns its numbers. They are zero unless they are given.
struct Array {
  Shape shape;
  std::vector<float> numbers{};

  operator Tensor() {
    numbers.resize(shape.size());
    return {shape, numbers.data()};
  }
};

Shape matrix(int rows, int columns) { return {rows, 1, 1, columns}; }
Shape square(int side) { return {1, side, side, 1}; }

/// Prints rows of so many numbers, as Python prints a list of lists. A single row is a plain list.
void show(const char* name, Tensor tensor, int in_a_row) {
  const bool is_nested = tensor.size() > in_a_row;
  std::printf("%s %s", name, is_nested ? "[[" : "[");
  for (int i = 0; i < tensor.size(); ++i) {
    if (i > 0) std::printf("%s", i % in_a_row == 0 ? "], [" : ", ");
    std::printf("%g", std::round(tensor[i] * 1e4) / 1e4 + 0.0);  // adding 0 turns -0 into 0
  }
  std::printf("%s\n", is_nested ? "]]" : "]");
}

const char* name_of(const Node& node) {
  const std::vector<std::pair<Op, const char*>> names{{Source::input, "input"},
                                                      {Source::weight, "weight"},
                                                      {Source::mask, "mask"},
                                                      {add, "add"},
                                                      {multiply, "multiply"},
                                                      {add_bias, "add_bias"},
                                                      {bias_grad, "bias_grad"},
                                                      {relu, "relu"},
                                                      {relu_grad, "relu_grad"},
                                                      {maxpool, "maxpool"},
                                                      {maxpool_grad, "maxpool_grad"},
                                                      {dense, "dense"},
                                                      {dense_grad_input, "dense_grad_input"},
                                                      {dense_grad_weight, "dense_grad_weight"},
                                                      {conv, "conv"},
                                                      {conv_grad_input, "conv_grad_input"},
                                                      {conv_grad_weight, "conv_grad_weight"},
                                                      {softmax, "softmax"},
                                                      {cross_entropy, "cross_entropy"},
                                                      {cross_entropy_grad, "cross_entropy_grad"}};
  for (const auto& [op, name] : names)
    if (node.is(op)) return name;
  return "?";
}

double kib(int floats) { return floats * sizeof(float) / 1024.0; }

/// One split of the built-in digits, which are unpacked in `folder`.
Dataset read_digits(const std::string& folder, const std::string& split) {
  const auto read = [&](const std::string& path, int header_bytes) {
    std::ifstream file(path, std::ios::binary);
    if (!file.ignore(header_bytes).good())
      throw std::runtime_error("cannot read " + path + "; see docs/course/README.md");
    return std::vector<unsigned char>(std::istreambuf_iterator<char>(file), {});
  };
  const auto pixels = read(folder + "/" + split + "-images-idx3-ubyte", 16);
  const auto labels = read(folder + "/" + split + "-labels-idx1-ubyte", 8);
  Dataset data{{static_cast<int>(labels.size()), 28, 28, 1},
               {pixels.begin(), pixels.end()},
               {labels.begin(), labels.end()}};
  if (labels.empty() || std::ssize(pixels) != data.shape.size())
    throw std::runtime_error(folder + " does not hold the digits; see docs/course/README.md");
  for (float& pixel : data.pixels) pixel /= 255;
  return data;
}

void tensors_demo() {
  Array x{matrix(2, 3), {1, 2, 3, 0, 1, -1}}, w{matrix(2, 3), {1, 0, -1, 2, 1, 0}};
  Array bias{matrix(1, 2), {0.5, -2}}, y{matrix(2, 2)}, biased{matrix(2, 2)}, h{matrix(2, 2)};
  dense(x, w, y);
  add_bias(y, bias, biased);
  relu(biased, h);
  show("dense", y, 2);
  show("biased", biased, 2);
  show("relu", h, 2);
}

void loss_demo() {
  Array z{matrix(2, 3), {2, 1, 0, 0, 0, 0}}, targets{matrix(2, 3), {1, 0, 0, 0, 0, 1}};
  Array p{z.shape}, loss{Shape{}}, dz{z.shape};
  softmax(z, p);
  cross_entropy(p, targets, loss);
  cross_entropy_grad(p, targets, dz);
  show("p", p, 3);
  std::printf("loss %.4f\n", loss.numbers[0]);
  show("dz", dz, 3);
}

void gradients_demo() {
  Array x{matrix(2, 3), {1, 2, 3, 0, 1, -1}}, w{matrix(2, 3), {1, 0, -1, 2, 1, 0}};
  Array dy{matrix(2, 2), {1, 2, 0, -1}}, dx{x.shape}, dw{w.shape}, dbias{matrix(1, 2)};
  dense_grad_input(dy, w, dx);
  dense_grad_weight(dy, x, dw);
  bias_grad(dy, dbias);
  show("dx", dx, 3);
  show("dw", dw, 3);
  show("dbias", dbias, 2);
}

void descent_demo() {
  Array x{matrix(2, 3), {1, 2, 3, 0, 1, -1}}, w{matrix(2, 3), {1, 0, -1, 2, 1, 0}};
  Array targets{matrix(2, 2), {1, 0, 0, 1}};
  // region descent
  const auto loss_and_gradient = [&](Array& dw) {
    Array z{targets.shape}, p{targets.shape}, loss{Shape{}}, dz{targets.shape};
    dense(x, w, z);  // forward
    softmax(z, p);
    cross_entropy(p, targets, loss);
    cross_entropy_grad(p, targets, dz);  // backward
    dense_grad_weight(dz, x, dw);
    return loss.numbers[0];
  };
  for (int step = 0; step < 5; ++step) {
    Array dw{w.shape};
    std::printf("step %d: loss %.4f\n", step, loss_and_gradient(dw));
    for (int i = 0; i < w.shape.size(); ++i) w.numbers[i] -= 0.25F * dw.numbers[i];
  }
  // endregion
}

void convolution_demo() {
  Array x{square(3), {1, 2, 3, 4, 5, 6, 7, 8, 9}}, w{square(2), {1, 2, 0, -1}};
  Array y{square(2)}, dy{square(2), {1, 0, 2, -1}}, dw{w.shape}, dx{x.shape};
  conv(x, w, y);
  conv_grad_weight(dy, x, dw);
  conv_grad_input(dy, w, dx);
  show("y", y, 2);
  show("dw", dw, 2);
  show("dx", dx, 3);
}

void pooling_demo() {
  Array x{square(4), {1, 5, 2, 0, 3, 4, 1, 7, 6, 6, -3, -1, 0, 2, -4, -2}};
  Array y{square(2)}, dy{square(2), {10, 20, 30, 40}}, dx{x.shape};
  maxpool(x, y);
  maxpool_grad(dy, x, dx);
  show("y", y, 2);
  show("dx", dx, 4);
}

void graph_demo() {
  // region graph
  Graph graph;
  const Value x = emit(graph, Source::input, Shape{});
  const Value w = emit(graph, Source::weight, Shape{});
  const Value h = emit(graph, multiply, Shape{}, {w, x});
  const Value y = emit(graph, multiply, Shape{}, {h, w});
  const Value dy = emit(graph, Source::input, Shape{});
  const Value dw = differentiate(graph, y, dy)[w];
  // endregion
  float three = 3;
  graph[w].data = &three;
  for (Node& node : graph) node.is_output = true;
  Plan plan = make_plan(graph);
  plan[x][0] = 2;
  plan[dy][0] = 1;
  run(plan);
  for (Value v = 0; v < std::ssize(graph); ++v) {
    std::string call = name_of(graph[v]);
    for (const Value input : graph[v].inputs) call.append(" ").append(std::to_string(input));
    std::printf("%d  %-13s = %g\n", v, call.c_str(), plan[v][0]);
  }
  std::printf("the gradient of w is value %d\n", dw);
}

void show_totals(const char* name, const Graph& graph) {
  std::vector<Block> blocks = live_ranges(graph);
  const int arena = place_in_arena(blocks);
  std::vector<int> live(graph.size() + 1);
  int all = 0;
  for (const Block& block : blocks) {
    all += block.size;
    for (int step = block.first; step <= block.last; ++step) live[step] += block.size;
  }
  std::printf("%-10s %5zu %10.0f KiB %10.0f KiB %6.0f KiB\n", name, graph.size(), kib(all),
              kib(std::ranges::max(live)), kib(arena));
}

void memory_demo() {
  Model model;
  const Graph graph = Trainer(model, 32).graph;
  std::vector<Block> blocks = live_ranges(graph);
  place_in_arena(blocks);
  std::printf("step op               KiB  offset  live in steps 0 to %zu\n", graph.size() - 1);
  for (Value v = 0; v < std::ssize(graph); ++v) {
    const Block& block = blocks[v];
    if (kib(block.size) < 90) continue;
    std::string bar(graph.size(), '.');
    for (int step = block.first; step <= block.last; ++step) bar[step] = '#';
    std::printf("%4d %-15s %4.0f %7.0f  %s\n", v, name_of(graph[v]), kib(block.size),
                kib(block.offset), bar.c_str());
  }
  std::printf("\n           steps  without reuse   live at once      arena\n");
  show_totals("training", graph);
  show_totals("predicting", Network(model, 32).graph);
}

void im2col_demo() {
  Array x{square(3), {1, 2, 3, 4, 5, 6, 7, 8, 9}}, w{square(2), {1, 2, 0, -1}};
  Array patches{{4, 2, 2, 1}}, y{matrix(4, 1)};
  im2col(x, 0, patches);
  dense(patches, w, y);
  show("patches", patches, 4);
  show("y", y, 2);
}

void workspace_demo(const std::string& folder) {
  const Dataset train = read_digits(folder, "train");
  std::printf("  limit  first conv  second conv     loss  time of a step\n");
  for (const int limit_in_kib : {0, 52, 64}) {
    Model model;
    Trainer trainer(model, 32, limit_in_kib * 1024);
    std::printf("%3d KiB", limit_in_kib);
    for (std::size_t v = 0; v < trainer.graph.size(); ++v)
      if (trainer.graph[v].is(conv))
        std::printf(" %11s",
                    trainer.plan.blocks[trainer.graph.size() + v].size > 0 ? "im2col" : "direct");
    const int steps = 10;
    float loss = 0;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < steps; ++i) loss += trainer.step(train, 0.003F) / steps;
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::printf(" %9.4f %12.1f ms\n", loss, time.count() / steps);
  }
}

void adam_demo() {
  Weight weight{matrix(1, 2), 1, {1, 1}, {0, 0}, {0, 0}};
  for (int step = 1; step <= 3; ++step) {
    Array gradient{weight.shape, {200, step == 2 ? -0.02F : 0.02F}};
    adam(gradient, step, 0.1F, weight);
    show("weights", {weight.shape, weight.values.data()}, 2);
  }
}

/// Five epochs, as in the tiny runtime's main(). `after_epoch` gets each one's number and loss.
Model trained(const Dataset& train, const std::function<void(Model&, int, float)>& after_epoch) {
  // region training
  Model model;
  const int epochs = 5, batch = 32, steps = train.shape.n / batch;
  Trainer trainer(model, batch);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    float loss = 0;
    for (int i = 0; i < steps; ++i)
      loss += trainer.step(train, 0.003F * (1 - 1.0F * trainer.steps / (epochs * steps)));
    after_epoch(model, epoch, loss / steps);
  }
  // endregion
  return model;
}

void training_demo(const std::string& folder) {
  const Dataset test = read_digits(folder, "t10k");
  trained(read_digits(folder, "train"), [&](Model& model, int epoch, float loss) {
    std::printf("epoch %d: loss %.3f, test accuracy %.3f\n", epoch, loss, accuracy(model, test));
  });
}

void entropy_demo() {
  for (const Passes& passes :
       {Passes{{0.9F, 0.1F}, {0.9F, 0.1F}}, Passes{{0.5F, 0.5F}, {0.5F, 0.5F}},
        Passes{{0.9F, 0.1F}, {0.1F, 0.9F}}}) {
    const Uncertainty u = summarize(passes);
    std::printf("confidence %.3f, entropy %.3f, mutual information %.3f\n", u.confidence, u.entropy,
                u.mutual_information);
  }
}

void show_means(const char* name, const std::vector<Uncertainty>& all) {
  Uncertainty mean;
  for (const Uncertainty& one : all) {
    mean.confidence += one.confidence / all.size();
    mean.entropy += one.entropy / all.size();
    mean.mutual_information += one.mutual_information / all.size();
  }
  std::printf("%-24s %10.2f %8.2f %19.2f\n", name, mean.confidence, mean.entropy,
              mean.mutual_information);
}

void uncertainty_demo(const std::string& folder) {
  const Dataset test = read_digits(folder, "t10k");
  Model model = trained(read_digits(folder, "train"), [](Model&, int, float) {});
  const int passes = 20, side = test.shape.h;
  std::vector<Uncertainty> right, wrong, sideways, blank;
  std::vector<std::pair<float, bool>> by_entropy;
  std::vector<float> image(test.shape.columns());
  blank.push_back(summarize(predict(model, image.data(), passes)));
  for (int i = 0; i < test.shape.n; ++i) {
    const Uncertainty u = summarize(predict(model, test.image(i), passes));
    (u.prediction == test.labels[i] ? right : wrong).push_back(u);
    by_entropy.emplace_back(u.entropy, u.prediction == test.labels[i]);
    for (int k = 0; k < side * side; ++k)
      image[k] = test.image(i)[k % side * side + side - 1 - k / side];
    sideways.push_back(summarize(predict(model, image.data(), passes)));
  }
  std::printf("mean over                confidence  entropy  mutual information\n");
  show_means("digits that it got right", right);
  show_means("digits that it got wrong", wrong);
  show_means("digits on their side", sideways);
  show_means("an empty image", blank);

  std::ranges::sort(by_entropy);
  std::printf("\n");
  for (const int percent : {100, 90, 80}) {
    const int kept = test.shape.n * percent / 100;
    const auto correct = std::count_if(by_entropy.begin(), by_entropy.begin() + kept,
                                       [](const auto& one) { return one.second; });
    std::printf("accuracy on the %3d%% with the lowest entropy: %.3f\n", percent,
                1.0 * correct / kept);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 2 ? argv[2] : "build/digits";
  const std::map<std::string, std::function<void()>> demos{
      {"tensors", tensors_demo},
      {"loss", loss_demo},
      {"gradients", gradients_demo},
      {"descent", descent_demo},
      {"convolution", convolution_demo},
      {"pooling", pooling_demo},
      {"graph", graph_demo},
      {"memory", memory_demo},
      {"im2col", im2col_demo},
      {"workspace", [&] { workspace_demo(folder); }},
      {"adam", adam_demo},
      {"training", [&] { training_demo(folder); }},
      {"entropy", entropy_demo},
      {"uncertainty", [&] { uncertainty_demo(folder); }}};
  if (argc < 2 || !demos.contains(argv[1])) {
    std::string names;
    for (const auto& [name, demo] : demos) names += " " + name;
    throw std::runtime_error("give one of these names:" + names);
  }
  demos.at(argv[1])();
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
