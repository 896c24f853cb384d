// Upsampling and its gradient. Which pixels are mixed is worked out for a block of columns, and
// then serves all of a thread's lines.
#include "runtime/cpu/kernels/kernel.h"
#include "runtime/cpu/kernels/kernels.h"
#include "runtime/graph/upsampling.h"

namespace convlet::cpu::CONVLET_ISA {
namespace {

UpsampleAxis axis_of(const op::Upsample& op, int input, int factor) {
  return {input, factor, op.bilinear, op.align_corners};
}

int whole_height(const Problem& problem) {
  return problem.is_strip ? problem.whole_height : problem.outputs[0].h;
}

constexpr int block_columns = 128;  // of the large image

Packet mix(Packet low, Packet high, float share) {
  return pmadd(high, broadcast(share), low * (1 - share));
}

void upsample(const Call& call) {
  const auto& op = op_of<op::Upsample>(call.problem);
  const TensorType &x = call.problem.inputs[0], &y = call.problem.outputs[0];
  const UpsampleAxis down = axis_of(op, whole_height(call.problem) / op.y, op.y);
  const UpsampleAxis across = axis_of(op, x.w, op.x);
  const int first_line = call.problem.first_line, first_read = down.source(first_line).low;

  for_ranges(call.pool, y.n * y.h, y.w * y.c, [&](Range lines) {
    const int channels = x.c;
    for (int left = 0; left < y.w; left += block_columns) {
      const int columns = std::min(block_columns, y.w - left);
      UpsampleAxis::Source sources[block_columns];
      for (int i = 0; i < columns; ++i) sources[i] = across.source(left + i);
      for (int line = lines.first; line < lines.end; ++line) {
        // A pixel's last packet may spill into the next pixels, which are written later, so that
        // few channels need no partial stores.
        const auto fill = [&](const auto& packet_at) {
          float* to = output(call) + (line * y.w + left) * channels;
          for (int i = 0; i < columns; ++i, to += channels) {
            const auto [low, high, share] = sources[i];
            for (int c = 0; c < channels; c += lanes)
              store(to + c, packet_at(low * channels + c, high * channels + c, share),
                    (columns - i) * channels - c);
          }
        };
        const UpsampleAxis::Source from = down.source(first_line + line % y.h);
        const float* above = input(call, 0) + x.index(line / y.h, from.low - first_read, 0, 0);
        const float* below = above + (from.high - from.low) * x.w * channels;
        if (op.bilinear)
          fill([=](int low, int high, float share) {
            return mix(mix(load(above + low), load(below + low), from.share),
                       mix(load(above + high), load(below + high), from.share), share);
          });
        else
          fill([=](int low, int /*high*/, float /*share*/) { return load(above + low); });
      }
    }
  });
}

/// For a block of the large image's columns: the pixels of the small one that they read.
struct BlockReaders {
  BlockReaders(const UpsampleAxis& axis, Range columns)
      : pixels{axis.source(columns.first).low, axis.source(columns.end - 1).high + 1} {
    for (int i = 0; i < pixels.size(); ++i) {
      const int pixel = pixels.first + i;
      begun[i] = axis.first_reader(pixel) < columns.first;
      readers[i] = {std::max(axis.first_reader(pixel), columns.first) - columns.first,
                    std::min(axis.last_reader(pixel) + 1, columns.end) - columns.first};
      for (int reader = readers[i].first; reader < readers[i].end; ++reader)
        shares[i % 2][reader] = axis.share(pixel, columns.first + reader);
    }
  }

  Range pixels;
  Range readers[block_columns + 1]{};  // of each pixel, counted from the block's first column
  bool begun[block_columns + 1]{};     // whether the block before has some of its readers
  float shares[2][block_columns]{};    // two even pixels, or two odd ones, share no reader
};

void upsample_grad(const Call& call) {
  const op::Upsample& op = op_of<op::UpsampleGrad>(call.problem).upsample;
  const TensorType &dy = call.problem.inputs[0], &dx = call.problem.outputs[0];
  const UpsampleAxis down = axis_of(op, whole_height(call.problem), op.y);
  const int first_line = call.problem.first_line, first_read = down.first_reader(first_line);

  for_ranges(call.pool, dx.n * dx.h, op.y * dy.w * dy.c, [&](Range lines) {
    const int channels = dy.c;
    for (int left = 0; left < dy.w; left += block_columns) {
      const int columns = std::min(block_columns, dy.w - left);
      const BlockReaders block(axis_of(op, dx.w, op.x), {left, left + columns});
      for (int line = lines.first; line < lines.end; ++line) {
        const int row = first_line + line % dx.h;
        const Range rows{down.first_reader(row), down.last_reader(row) + 1};
        for (int c = 0; c < channels; c += lanes) {
          Packet summed[block_columns];  // over the lines
          for (int i = 0; i < columns; ++i) summed[i] = broadcast(0);
          for (int reader = rows.first; reader < rows.end; ++reader) {
            const float* from =
                input(call, 0) + dy.index(line / dx.h, reader - first_read, left, c);
            const Packet share = broadcast(down.share(row, reader));
            for (int i = 0; i < columns; ++i)
              summed[i] = pmadd(load(from + i * channels), share, summed[i]);
          }
          float* to = output(call) + (line * dx.w + block.pixels.first) * channels + c;
          for (int i = 0; i < block.pixels.size(); ++i, to += channels) {
            Packet sum = block.begun[i] ? load(to) : broadcast(0);
            for (int reader = block.readers[i].first; reader < block.readers[i].end; ++reader)
              sum = pmadd(summed[reader], broadcast(block.shares[i % 2][reader]), sum);
            store(to, sum, channels - c);
          }
        }
      }
    }
  });
}

}  // namespace

void offer(const op::Upsample& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", upsample);
}
void offer(const op::UpsampleGrad& /*op*/, Offers& offers) {
  if (offers.problem.fused.empty()) offers.add("vector", upsample_grad);
}

}  // namespace convlet::cpu::CONVLET_ISA
