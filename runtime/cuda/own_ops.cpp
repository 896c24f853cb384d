// Launches Convlet's own kernels for every op but convolution and dense layers. All rungs use
// these.
#include <algorithm>

#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

class OwnOffers {
 public:
  OwnOffers(const Gpu& gpu, const Problem& problem, std::vector<Kernel>& kernels)
      : gpu_(gpu),
        problem_(problem),
        kernels_(kernels),
        in_(problem.inputs[0]),
        out_(problem.outputs[0]) {}

  void operator()(const op::Gather& /*op*/) {
    each(out_.size(), [size = in_.sample_size()](const Buffers& b) {
      return GatherImages{input<std::uint8_t>(b, 0), input<std::int32_t>(b, 1),
                          static_cast<std::uint8_t*>(b.outputs[0]), size};
    });
  }
  void operator()(const op::ScalePixels& /*op*/) {
    each(out_.size(), [x = in_](const Buffers& b) {
      return ScalePixels{b.inputs[0],      input(b, 1), input(b, 2),
                         output(b),        x.c,         static_cast<int>(bytes_of(x.dtype)),
                         white_of(x.dtype)};
    });
  }
  void operator()(const op::Add& op) {
    each_clamped([op](const Buffers& b, Clamp clamp) {
      return Add{input(b, 0),
                 input(b, 1),
                 output(b),
                 static_cast<float>(op.a_scale),
                 static_cast<float>(op.b_scale),
                 clamp};
    });
  }
  void operator()(const op::Multiply& /*op*/) {
    each(out_.size(),
         [c = in_.c, spread = in_.rows() / problem_.inputs[1].rows()](const Buffers& b) {
           return Multiply{input(b, 0), input(b, 1), output(b), c, spread};
         });
  }
  void operator()(const op::DotPixels& /*op*/) {
    each(out_.size(), [x = in_](const Buffers& b) {
      return DotPixels{input(b, 0), input(b, 1), output(b), x.c, x.h * x.w};
    });
  }
  void operator()(const op::Scale& /*op*/) {
    each(out_.size(), [c = in_.c](const Buffers& b) {
      return Scale{input(b, 0), input(b, 1), input(b, 2), output(b), c};
    });
  }
  void operator()(const op::Concat& /*op*/) {
    if (!problem_.fused.empty()) return;
    kernels_.push_back(
        {"own", 0, [&gpu = gpu_, parts = problem_.inputs, all = out_.c](const Buffers& b) {
           float* to = output(b);
           for (std::size_t i = 0; i < parts.size(); to += parts[i++].c)
             gpu.for_each(parts[i].size(),
                          CopyChannels{input(b, i), to, parts[i].c, all, parts[i].c});
         }});
  }
  void operator()(const op::Slice& op) {
    each(out_.size(), [op, all = in_.c](const Buffers& b) {
      return CopyChannels{input(b, 0) + op.first, output(b), all, op.count, op.count};
    });
  }
  void operator()(const op::Transpose& op) {
    each(out_.size(), [op, size = in_.sample_size()](const Buffers& b) {
      return Transpose{input(b, 0), output(b), op.rows, size / op.rows};
    });
  }
  void operator()(const op::Activate& op) {
    each(out_.size(), [op](const Buffers& b) {
      return Activate{input(b, 0), output(b), op.kind, static_cast<float>(op.alpha)};
    });
  }
  void operator()(const op::ActivateGrad& grad) {
    each(out_.size(), [op = grad.activation](const Buffers& b) {
      return ActivateGrad{input(b, 0), input(b, 1), output(b), op.kind,
                          static_cast<float>(op.alpha)};
    });
  }
  void operator()(const op::Dropout& op) {
    each(out_.size(), [op, x = in_](const Buffers& b) {
      return Dropout{input(b, 0),
                     input<StepState>(b, 1),
                     output(b),
                     x.sample_size(),
                     op.whole_channels ? x.c : x.sample_size(),
                     static_cast<float>(1 / (1 - op.chance)),
                     op.chance,
                     op.layer,
                     op.shared_mask};
    });
  }

  void operator()(const op::MaxPool& op) {
    each_clamped(
        [windows = sliding(op.window, in_, out_), c = in_.c](const Buffers& b, Clamp clamp) {
          return MaxPool{input(b, 0), output(b, 0), output(b, 1), windows, c, clamp};
        });
  }
  void operator()(const op::AvgPool& op) {
    each(out_.size(), [op, windows = sliding(op.window, in_, out_), c = in_.c](const Buffers& b) {
      return AvgPool{input(b, 0), output(b), windows, c, op.count_padding};
    });
  }
  void operator()(const op::MaxPoolGrad& op) { pool_grad(op.window, false); }
  void operator()(const op::AvgPoolGrad& op) { pool_grad(op.pool.window, op.pool.count_padding); }

  void operator()(const op::SumRows& /*op*/) {
    // Unpooling only moves a channel's values about, so the pooled gradient has the same sums.
    if (!problem_.fuses_at_most<op::MaxPoolGrad>()) return;
    column_sums([](const Buffers& b, const auto& sum) {
      sum(Term::value, input(b, 0), nullptr, {}, 1, output(b));
    });
  }
  void operator()(const op::BatchStats& /*op*/) {
    if (!problem_.fused.empty()) return;
    column_sums([share = 1 / static_cast<float>(in_.rows())](const Buffers& b, const auto& sum) {
      sum(Term::value, input(b, 0), nullptr, {}, share, output(b, 0));
      sum(Term::squared_deviation, input(b, 0), nullptr, {output(b, 0), nullptr, 0}, share,
          output(b, 1));
    });
  }
  void operator()(const op::BatchNormGradWeights& op) {
    if (!problem_.fused.empty()) return;
    column_sums([epsilon = static_cast<float>(op.epsilon)](const Buffers& b, const auto& sum) {
      sum(Term::times_normalized, input(b, 0), input(b, 1), {input(b, 2), input(b, 3), epsilon}, 1,
          output(b, 0));
      sum(Term::value, input(b, 0), nullptr, {}, 1, output(b, 1));
    });
  }
  void operator()(const op::BatchNorm& op) {
    each_clamped([c = in_.c, epsilon = static_cast<float>(op.epsilon)](const Buffers& b,
                                                                       Clamp clamp) {
      return BatchNorm{
          input(b, 0), {input(b, 1), input(b, 2), epsilon}, input(b, 3), input(b, 4), output(b), c,
          clamp};
    });
  }
  void operator()(const op::BatchNormGradInput& op) {
    each(out_.size(), [epsilon = static_cast<float>(op.epsilon),
                       share = 1 / static_cast<float>(in_.rows()), c = in_.c](const Buffers& b) {
      return BatchNormGradInput{input(b, 0), input(b, 3), {input(b, 4), input(b, 1), epsilon},
                                input(b, 2), input(b, 5), input(b, 6),
                                output(b),   c,           share};
    });
  }

  void operator()(const op::LayerNorm& op) {
    each(in_.rows(), [op, c = in_.c](const Buffers& b) {
      return LayerNorm{input(b, 0), output(b), c, static_cast<float>(op.epsilon)};
    });
  }
  void operator()(const op::LayerNormGrad& op) {
    each(in_.rows(), [op, c = in_.c](const Buffers& b) {
      return LayerNormGrad{input(b, 0), input(b, 1), output(b), c, static_cast<float>(op.epsilon)};
    });
  }

  void operator()(const op::Softmax& /*op*/) {
    each(in_.n, [c = in_.c](const Buffers& b) { return Softmax{input(b, 0), output(b), c}; });
  }
  void operator()(const op::CrossEntropy& /*op*/) {
    each(in_.n, [c = in_.c](const Buffers& b) {
      return CrossEntropy{input(b, 0), input(b, 1), input<std::int32_t>(b, 2), output(b), c};
    });
  }
  void operator()(const op::CrossEntropyGrad& op) {
    each(in_.n, [op, c = in_.c](const Buffers& b) {
      return CrossEntropyGrad{input(b, 0), input(b, 1), output(b), c, static_cast<float>(op.scale)};
    });
  }

  void operator()(const op::Sgd& op) {
    each(out_.size(), [op](const Buffers& b) {
      return Sgd{output(b, 0),
                 input(b, 1),
                 input<StepState>(b, 2),
                 output(b, 1),
                 static_cast<float>(op.momentum),
                 static_cast<float>(op.weight_decay)};
    });
  }
  void operator()(const op::Adam& op) {
    each(out_.size(), [op](const Buffers& b) {
      return Adam{output(b, 0),
                  input(b, 1),
                  input<StepState>(b, 2),
                  output(b, 1),
                  output(b, 2),
                  static_cast<float>(1 - op::Adam::beta1),
                  static_cast<float>(1 - op::Adam::beta2),
                  static_cast<float>(op::Adam::epsilon),
                  static_cast<float>(op.weight_decay),
                  static_cast<float>(op.decoupled_decay)};
    });
  }

  // own_conv.cpp has these.
  void operator()(const op::Conv& /*op*/) {}
  void operator()(const op::ConvGradInput& /*op*/) {}
  void operator()(const op::ConvGradWeight& /*op*/) {}
  void operator()(const op::Linear& /*op*/) {}
  void operator()(const op::LinearGradInput& /*op*/) {}
  void operator()(const op::LinearGradWeight& /*op*/) {}

 private:
  using Term = ColumnSums::Term;

  void add(int threads, const auto& element) {
    kernels_.push_back({"own", 0, [&gpu = gpu_, threads, element](const Buffers& b) {
                          gpu.for_each(threads, element(b));
                        }});
  }
  void each(int threads, const auto& element) {
    if (problem_.fused.empty()) add(threads, element);
  }
  void each_clamped(const auto& element) {
    if (const std::optional<Clamp> clamp = fused_clamp(problem_);
        clamp && problem_.fuses_at_most<op::Activate>())
      add(out_.size(), [element, clamp = *clamp](const Buffers& b) { return element(b, clamp); });
  }

  void pool_grad(const Window& window, bool count_padding) {
    each(out_.size(),
         [count_padding, windows = sliding(window, out_, in_), c = in_.c](const Buffers& b) {
           return PoolGrad{input(b, 0), input(b, 1), output(b), windows, c, count_padding};
         });
  }

  /// `body` is given a function that sums down the rows of input 0's shape.
  void column_sums(const auto& body) {
    const int rows = in_.rows();
    const int columns = in_.c;
    const int across = divide_up(columns, ColumnSums::block_columns);
    const auto offer = [&](const char* name, int band_rows) {
      const int bands = divide_up(rows, band_rows);
      const auto run = [=, &gpu = gpu_](const Buffers& b) {
        body(b, [&](Term term, const float* values, const float* x, Normalizer normalize,
                    float scale, float* sums) {
          float* by_band = bands > 1 ? static_cast<float*>(b.workspace) : sums;
          gpu.launch(ColumnSums{term, values, x, normalize, rows, columns, scale, by_band,
                                band_rows, across},
                     bands * across);
          if (bands > 1)
            gpu.launch(
                ColumnSums{
                    Term::value, by_band, nullptr, {}, bands, columns, 1, sums, bands, across},
                across);
        });
      };
      kernels_.push_back({name, bands > 1 ? sizeof(float) * bands * columns : 0, run});
    };
    const int bands = std::min(rows / 128, 4 * gpu_.card().processors / across);
    if (bands > 1) offer("own, in bands", divide_up(rows, bands));
    offer("own", rows);
  }

  const Gpu& gpu_;
  const Problem& problem_;
  std::vector<Kernel>& kernels_;
  TensorType in_;
  TensorType out_;
};

}  // namespace

Provider own_provider(const Gpu& gpu) {
  return [&gpu](const Problem& problem, std::vector<Kernel>& kernels) {
    std::visit(OwnOffers(gpu, problem, kernels), problem.op);
  };
}

}  // namespace convlet::cuda
