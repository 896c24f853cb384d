// Softmax and cross-entropy over the channels of each pixel. Pixels are many and classes few, so
// the logits are transposed, and each lane takes a pixel.
#include "runtime/cpu/kernels/activations.h"
#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

/// The first `lanes` of some pixels, with a packet for each class in `memory`. That has room for a
/// multiple of `lanes` classes.
class PixelGroup {
 public:
  [[gnu::always_inline]] PixelGroup(const float* logits, int pixels, int classes, float* memory)
      : pixels_(pixels), classes_(classes), memory_(memory) {
    for (int c = 0; c < classes; c += lanes) {
      Square square;
      for (int i = 0; i < lanes; ++i)
        square.packet[i] = i < pixels ? load(logits + i * classes + c) : broadcast(0);
      transpose(square);
      for (int i = 0; i < lanes; ++i) store(memory + (c + i) * lanes, square.packet[i]);
    }
    largest = largest_of(classes, [&](int c) { return at(c); });
  }

  Packet at(int c) const { return load(memory_ + c * lanes); }

  /// Replaces each logit by exp(logit − the largest), and returns their sum.
  [[gnu::always_inline]] Packet exponentiate() const {
    Packet sum = broadcast(0);
    for (int c = 0; c < classes_; ++c) {
      const Packet term = bounded_exp(at(c) - largest.value);
      store(memory_ + c * lanes, term);
      sum += term;
    }
    return sum;
  }

  /// Writes value_at(class) in the order of an image. A pixel's last packet may spill into the next
  /// pixels, so those packets are written first.
  [[gnu::always_inline]] void write(float* to, const auto& value_at) const {
    for (int c = 0; c < classes_; ++c) store(memory_ + c * lanes, value_at(c));
    const int classes = classes_, room = pixels_ * classes;
    for (int c = (classes - 1) / lanes * lanes; c >= 0; c -= lanes) {
      Square square;
      for (int i = 0; i < lanes; ++i) square.packet[i] = at(c + i);
      transpose(square);
      if (room >= (lanes - 1) * classes + c + lanes)
        for (int i = 0; i < lanes; ++i) store(to + i * classes + c, square.packet[i]);
      else
        for (int i = 0; i < lanes && i < pixels_; ++i)
          store(to + i * classes + c, square.packet[i], classes - c);
    }
  }

  Largest largest{};

 private:
  int pixels_;
  int classes_;
  float* memory_;
};

/// The labels of a group of pixels and their weights. A lane that does not count has the label −1.
struct GroupLabels {
  using Integers = std::int32_t __attribute__((vector_size(sizeof(Packet))));

  [[gnu::always_inline]] GroupLabels(const Call& call, int sample, int first, int pixels) {
    const int classes = call.problem.inputs[0].c;
    const float* weights = input(call, 1) + sample * (classes + 1);
    Integers all;
    std::memcpy(&all, input<std::int32_t>(call, 2) + first, sizeof all);
    label = __builtin_convertvector(all, Packet);
    label = Eigen::internal::plset<Packet>(0) < static_cast<float>(pixels) ? label : broadcast(-1);
    for (int c = 0; c < classes; ++c) weight = is(c) ? broadcast(weights[c]) : weight;
  }

  Integers is(int c) const { return label == static_cast<float>(c); }
  Packet if_counted(Packet value) const { return label >= 0.0F ? value : broadcast(0); }

  Packet label;
  Packet weight = broadcast(0);
};

/// Cuts each sample's pixels into bands, by shape alone, and gives each thread room for a group.
class PixelBands {
 public:
  static constexpr int most_bands = 256;

  PixelBands(const Problem& problem, int threads, Workspace& workspace)
      : logits(problem.inputs[0]),
        per_sample(std::min(divide_up(logits.h * logits.w, 2048), most_bands)),
        memory_(workspace.take_slots(logits.c > classes_on_stack ? threads : 0,
                                     round_up<std::size_t>(logits.c, lanes) * lanes)) {}

  /// Calls work(band, its sample, its pixels, memory) in parallel.
  void for_each(const Call& call, Range samples, const auto& work) const {
    const int pixels = logits.h * logits.w;
    call.pool.for_each(samples.size() * per_sample, [&](int band, int thread) {
      alignas(Packet) float on_stack[classes_on_stack * lanes];
      const int sample = samples.first + band / per_sample;
      const Range some = part_of(pixels, band % per_sample, per_sample, lanes);
      work(band, sample, Range{sample * pixels + some.first, sample * pixels + some.end},
           logits.c > classes_on_stack ? memory_[thread] : on_stack);
    });
  }

  TensorType logits;
  int per_sample;

 private:
  static constexpr int classes_on_stack = 256;
  Slots<float> memory_;
};

struct PixelSoftmax : PixelBands {
  using PixelBands::PixelBands;

  void run(const Call& call) const {
    for_each(call, {0, logits.n}, [&](int /*band*/, int /*sample*/, Range pixels, float* memory) {
      const int classes = logits.c;
      for (int i = pixels.first; i < pixels.end; i += lanes) {
        const PixelGroup group(input(call, 0) + i * classes, pixels.end - i, classes, memory);
        const Packet share = 1.0F / group.exponentiate();
        group.write(output(call) + i * classes, [&](int c) { return group.at(c) * share; });
      }
    });
  }
};

struct PixelLoss : PixelBands {
  using PixelBands::PixelBands;

  void run(const Call& call) const {
    const int together = most_bands / per_sample;
    for (int first = 0; first < logits.n; first += together)
      sum(call, {first, std::min(first + together, logits.n)});
  }

  void sum(const Call& call, Range samples) const {
    const int classes = logits.c;
    float losses[most_bands], rights[most_bands];
    for_each(call, samples, [&](int band, int sample, Range pixels, float* memory) {
      Packet loss = broadcast(0), right = broadcast(0);
      for (int i = pixels.first; i < pixels.end; i += lanes) {
        const PixelGroup group(input(call, 0) + i * classes, pixels.end - i, classes, memory);
        const GroupLabels labels(call, sample, i, pixels.end - i);
        Packet chosen = broadcast(0);
        for (int c = 0; c < classes; ++c) chosen = labels.is(c) ? group.at(c) : chosen;
        const Packet log_sum = Eigen::internal::plog(group.exponentiate());
        loss += labels.if_counted(labels.weight * (log_sum + (group.largest.value - chosen)));
        right += labels.label == group.largest.place ? broadcast(1) : broadcast(0);
      }
      losses[band] = Eigen::internal::predux(loss);
      rights[band] = Eigen::internal::predux(right);
    });
    for (int sample = samples.first, band = 0; sample < samples.end; ++sample) {
      double loss = 0, right = 0;
      for (int i = 0; i < per_sample; ++i, ++band) loss += losses[band], right += rights[band];
      output(call)[2 * sample] = static_cast<float>(loss);
      output(call)[2 * sample + 1] =
          static_cast<float>(right * input(call, 1)[sample * (classes + 1) + classes]);
    }
  }
};

struct PixelLossGradient : PixelBands {
  using PixelBands::PixelBands;

  void run(const Call& call) const {
    const auto scale = static_cast<float>(op_of<op::PixelCrossEntropyGrad>(call.problem).scale);
    for_each(call, {0, logits.n}, [&](int /*band*/, int sample, Range pixels, float* memory) {
      const int classes = logits.c;
      for (int i = pixels.first; i < pixels.end; i += lanes) {
        const PixelGroup group(input(call, 0) + i * classes, pixels.end - i, classes, memory);
        const GroupLabels labels(call, sample, i, pixels.end - i);
        const Packet weight = labels.weight * scale, share = weight / group.exponentiate();
        group.write(output(call) + i * classes, [&](int c) {
          return labels.if_counted(group.at(c) * share - (labels.is(c) ? weight : broadcast(0)));
        });
      }
    });
  }
};

}  // namespace

void offer_pixel_softmax(Offers& offers) {
  if (offers.problem.fused.empty()) offer_with_workspace<PixelSoftmax>(offers, "by pixels");
}
void offer(const op::PixelCrossEntropy& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offer_with_workspace<PixelLoss>(offers, "by pixels");
}
void offer(const op::PixelCrossEntropyGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offer_with_workspace<PixelLossGradient>(offers, "by pixels");
}

}  // namespace convlet::cpu::CONVLET_ISA
