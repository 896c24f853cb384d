// Launches Convlet's own kernels for every op but convolution and dense layers. All rungs use
// these.
#include <algorithm>

#include "runtime/cuda/own_sums.h"
#include "runtime/cuda/provider.h"

namespace convlet::cuda {
namespace {

AnyActivation any_activation(const op::Activate* op) {
  return op != nullptr ? AnyActivation{true, op->kind, static_cast<float>(op->alpha)}
                       : AnyActivation{};
}

Upsampling upsampling(const op::Upsample& op, const TensorType& x) {
  return {{x.h, op.y, op.bilinear, op.align_corners}, {x.w, op.x, op.bilinear, op.align_corners}};
}

LabelledPixels labelled_pixels(const Buffers& b, const TensorType& logits) {
  return {input(b, 0), input(b, 1), input<std::int32_t>(b, 2), logits.c, logits.h * logits.w};
}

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
  void operator()(const op::DotPixels& /*op*/) { sum_pixels(1); }
  void operator()(const op::Scale& /*op*/) {
    each(out_.size(), [c = in_.c](const Buffers& b) {
      return Scale{input(b, 0), input(b, 1), input(b, 2), output(b), c};
    });
  }
  void operator()(const op::AddBias& /*op*/) {
    each(out_.size(), [c = in_.c](const Buffers& b) {
      return AddBias{input(b, 0), input(b, 1), output(b), c};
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
    const int columns = in_.sample_size() / op.rows;
    if (problem_.fused.empty() && !suits_a_block() && std::min(op.rows, columns) >= 16)
      return kernels_.push_back({"own tiled", 0, [=, &gpu = gpu_, n = in_.n](const Buffers& b) {
                                   transpose_in_tiles(gpu, input(b, 0), output(b), n, op.rows,
                                                      columns);
                                 }});
    each(out_.size(), [op, size = in_.sample_size()](const Buffers& b) {
      return Transpose{input(b, 0), output(b), op.rows, size / op.rows};
    });
  }
  void operator()(const op::Activate& op) {
    each(out_.size(), [op](const Buffers& b) {
      return Activate{input(b, 0), output(b), any_activation(&op)};
    });
  }
  void operator()(const op::ActivateGrad& grad) {
    each(out_.size(), [op = grad.activation](const Buffers& b) {
      return ActivateGrad{input(b, 0), input(b, 1), output(b), any_activation(&op)};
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
    const Window& window = op.window;
    if (window.y.size == in_.h && window.x.size == in_.w && window.area() > 64 &&
        window.y.padded(0) + window.x.padded(0) == 0)
      return sum_pixels(1 / static_cast<float>(window.area()));
    each(out_.size(), [op, windows = sliding(op.window, in_, out_), c = in_.c](const Buffers& b) {
      return AvgPool{input(b, 0), output(b), windows, c, op.count_padding};
    });
  }
  void operator()(const op::MaxPoolGrad& op) { pool_grad(op.window, false); }
  void operator()(const op::AvgPoolGrad& op) { pool_grad(op.pool.window, op.pool.count_padding); }

  void operator()(const op::Upsample& op) {
    each(out_.size(), [op, x = in_, y = out_](const Buffers& b) {
      return Upsample{input(b, 0), output(b), upsampling(op, x), y.h, y.w, y.c};
    });
  }
  void operator()(const op::UpsampleGrad& grad) {
    each(out_.size(), [op = grad.upsample, x = out_](const Buffers& b) {
      return UpsampleGrad{input(b, 0), output(b), upsampling(op, x), x.h, x.w, x.c};
    });
  }

  void operator()(const op::SumRows& /*op*/) {
    // The gradient of a max-pool only moves a channel's values, so the pooled gradient has the same
    // sums.
    if (!problem_.fuses_at_most<op::MaxPoolGrad>()) return;
    offer_sums(
        gpu_, "own", in_.rows(), in_.c,
        [c = in_.c](const Buffers& b) { return Values{input(b, 0), nullptr, output(b), c, 0, 1}; },
        kernels_);
  }
  void operator()(const op::BatchStats& /*op*/) {
    if (!problem_.fused.empty()) return;
    offer_sums(
        gpu_, "own", in_.rows(), in_.c,
        [x = in_](const Buffers& b) {
          return Moments{input(b, 0), output(b, 0), output(b, 1), x.rows(), x.c};
        },
        kernels_);
  }
  void operator()(const op::BatchNorm& op) {
    if (!problem_.fuses_at_most<op::Activate>()) return;
    add(out_.size(),
        [c = in_.c, epsilon = static_cast<float>(op.epsilon),
         activation = any_activation(problem_.find<op::Activate>())](const Buffers& b) {
          return BatchNorm{input(b, 0),
                           {input(b, 1), input(b, 2), input(b, 3), input(b, 4), epsilon},
                           output(b),
                           c,
                           activation};
        });
  }
  void operator()(const op::BatchNormGradWeights& op) {
    const TensorType& x = problem_.inputs[1];
    const std::optional<Incoming> incoming = incoming_gradient(x);
    if (!incoming) return;
    offer_sums(
        gpu_, "own", x.rows(), x.c,
        [incoming = *incoming, epsilon = static_cast<float>(op.epsilon)](const Buffers& all) {
          const auto [gradient, b] = incoming.in(all);
          return NormWeightGradients{gradient,
                                     input(b, 1),
                                     {input(b, 2), input(b, 3), input(b, 4), input(b, 5), epsilon},
                                     output(b, 0),
                                     output(b, 1)};
        },
        kernels_);
  }
  void operator()(const op::BatchNormGradInput& op) {
    const std::optional<Incoming> incoming = incoming_gradient(out_);
    if (!incoming) return;
    add(out_.size(), [incoming = *incoming, epsilon = static_cast<float>(op.epsilon),
                      share = 1 / static_cast<float>(out_.rows())](const Buffers& all) {
      const auto [gradient, b] = incoming.in(all);
      return BatchNormGradInput{
          gradient,    input(b, 3), {input(b, 4), input(b, 1), input(b, 2), input(b, 7), epsilon},
          input(b, 5), input(b, 6), output(b),
          share};
    });
  }

  void operator()(const op::LayerNorm& op) { layer_norm(op.epsilon, false); }
  void operator()(const op::LayerNormGrad& op) { layer_norm(op.epsilon, true); }

  void operator()(const op::Softmax& /*op*/) {
    if (in_.h * in_.w > 1)
      return each(in_.rows(), [c = in_.c](const Buffers& b) {
        return PixelSoftmax{input(b, 0), output(b), c};
      });
    each_sample([](const Buffers& b) { return Softmax{input(b, 0), output(b)}; });
  }
  void operator()(const op::CrossEntropy& /*op*/) {
    each_sample([](const Buffers& b) {
      return CrossEntropy{input(b, 0), input(b, 1), input<std::int32_t>(b, 2), output(b)};
    });
  }
  void operator()(const op::CrossEntropyGrad& op) {
    each_sample([op](const Buffers& b) {
      return CrossEntropyGrad{input(b, 0), input(b, 1), output(b), static_cast<float>(op.scale)};
    });
  }

  void operator()(const op::PixelCrossEntropy& /*op*/) {
    if (!problem_.fused.empty()) return;
    offer_sums(
        gpu_, "own", in_.h * in_.w, in_.n,
        [x = in_](const Buffers& b) {
          return PixelCrossEntropy{labelled_pixels(b, x), output(b)};
        },
        kernels_);
  }
  void operator()(const op::PixelCrossEntropyGrad& op) {
    each(in_.rows(), [op, x = in_](const Buffers& b) {
      return PixelCrossEntropyGrad{labelled_pixels(b, x), output(b), static_cast<float>(op.scale)};
    });
  }

  void operator()(const op::BinaryCrossEntropy& /*op*/) {
    each_sample([](const Buffers& b) {
      return BinaryCrossEntropy{input(b, 0), input(b, 1), output(b)};
    });
  }
  void operator()(const op::GaussianNll& /*op*/) {
    each(in_.n, [c = in_.c](const Buffers& b) {
      return GaussianNll{input(b, 0),
                         input(b, 1),
                         output(b),
                         c / 2,
                         op::GaussianNll::least_noise,
                         op::GaussianNll::half_log_two_pi};
    });
  }
  void operator()(const op::GaussianNllGrad& op) {
    each(in_.n, [op, c = in_.c](const Buffers& b) {
      return GaussianNllGrad{input(b, 0),
                             input(b, 1),
                             output(b),
                             c / 2,
                             op::GaussianNll::least_noise,
                             static_cast<float>(op.scale),
                             op.weighted};
    });
  }
  void operator()(const op::Tally& /*op*/) {
    each_sample([](const Buffers& b) { return Tally{input(b, 0), output(b)}; });
  }

  void operator()(const op::Normalize& /*op*/) {
    if (!problem_.fused.empty()) return;
    kernels_.push_back(
        {"own", 0, [&gpu = gpu_, size = in_.size()](const Buffers& b) {
           gpu.launch(UnitNorm{input(b, 0), output(b), size, op::Normalize::epsilon}, 1);
         }});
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
  /// Whether one block should take a whole sample: it is small, or the samples fill the card.
  bool suits_a_block() const {
    const int size = std::max(in_.sample_size(), out_.sample_size());
    return size <= (2 * out_.n >= gpu_.card().processors ? 8192 : 1024);
  }

  void add(int threads, const auto& element) {
    const bool is_job = Gpu::is_job<EachElement<decltype(element(Buffers{}))>> && suits_a_block();
    kernels_.push_back({.name = "own",
                        .run = [&gpu = gpu_, threads,
                                element](const Buffers& b) { gpu.for_each(threads, element(b)); },
                        .joins = !is_job                        ? Joins::never
                                 : in_.layout == Layout::vector ? Joins::beside
                                                                : Joins::by_sample});
  }
  void each(int threads, const auto& element) {
    if (problem_.fused.empty()) add(threads, element);
  }
  void each_sample(const auto& row) {
    if (!problem_.fused.empty()) return;
    using Each = EachSample<decltype(row(Buffers{}))>;
    kernels_.push_back({.name = "own",
                        .run =
                            [&gpu = gpu_, x = in_, row](const Buffers& b) {
                              gpu.launch(Each{x.c, row(b)}, x.n);
                            },
                        .joins = Gpu::is_job<Each> ? Joins::by_sample : Joins::never});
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

  /// Sums input 0, times input 1 if there is one, over the pixels of each sample and channel.
  void sum_pixels(float scale) {
    if (!problem_.fused.empty()) return;
    kernels_.push_back(sums_kernel(gpu_, "own", bands_of(in_.rows(), in_.c, in_.h * in_.w), false,
                                   [scale, c = in_.c](const Buffers& b) {
                                     return Values{input(b, 0), input(b, 1), output(b),
                                                   c,           c,           scale};
                                   }));
  }

  void layer_norm(double epsilon, bool backward) {
    if (!problem_.fused.empty()) return;
    kernels_.push_back({"own", 0, [=, &gpu = gpu_, x = in_](const Buffers& b) {
                          gpu.launch(LayerNorm{input(b, backward ? 1 : 0),
                                               backward ? input(b, 0) : nullptr, output(b),
                                               x.rows(), x.c, static_cast<float>(epsilon)},
                                     divide_up(x.rows(), rows_per_block));
                        }});
  }

  /// How one of batch norm's gradients reads its dy.
  struct Incoming {
    NormGradient gradient;
    std::size_t argmax_input;  // 0 for none

    /// The gradient's reader, and the buffers without the argmax.
    std::pair<NormGradient, Buffers> in(Buffers b) const {
      NormGradient bound = gradient;
      bound.dy = input(b, 0);
      if (argmax_input > 0)
        bound.argmax = static_cast<const float*>(std::exchange(b.inputs[argmax_input], nullptr));
      return {bound, b};
    }
  };
  std::optional<Incoming> incoming_gradient(const TensorType& x) const {
    Incoming incoming{{nullptr, nullptr, {}, x.h, x.w, x.c}, 0};
    if (const auto* unpool = problem_.find<op::MaxPoolGrad>()) {
      if (!can_fuse(unpool->window)) return {};
      incoming.argmax_input = problem_.fused[0].first_input;
    } else if (const auto* grad = problem_.find<op::ActivateGrad>()) {
      // The slopes of tanh and sigmoid are computed from their outputs, which this kernel does not
      // have.
      if (grad->activation.kind == Activation::tanh || grad->activation.kind == Activation::sigmoid)
        return {};
      incoming.gradient.activation = any_activation(&grad->activation);
    }
    if (problem_.fused.size() > 1 || !problem_.fuses_at_most<op::MaxPoolGrad, op::ActivateGrad>())
      return {};
    return incoming;
  }

  const Gpu& gpu_;
  const Problem& problem_;
  std::vector<Kernel>& kernels_;
  TensorType in_;
  TensorType out_;
};

}  // namespace

void offer_own(const Gpu& gpu, const Problem& problem, std::vector<Kernel>& kernels) {
  std::visit(OwnOffers(gpu, problem, kernels), problem.op);
}

}  // namespace convlet::cuda
