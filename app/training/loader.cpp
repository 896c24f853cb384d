#include "app/training/loader.h"

#include <algorithm>

#include "app/samples/augment.h"
#include "runtime/engine/sharing.h"
#include "runtime/system/machine.h"

namespace convlet {

Loader::Loader(const Selection& order, const TrainPlan& plan, ProcessGroup* processes,
               const OpenDevice& open)
    : order_(order),
      plan_(plan),
      processes_(processes),
      cores_(open.device->cores()),
      pool_(augments_ahead() ? threads_or_cores(open.options.threads) : 1) {}

std::span<const std::uint8_t> Loader::batch(int epoch, int first, int size) {
  if (filling_.valid())
    filling_.get();
  else
    fill(next_, epoch, first, size);
  std::swap(current_, next_);
  if (const int left = order_.size() - first - size;
      left > 0 && (augments_ahead() || order_.from->images.on_disk()))
    filling_ = std::async(std::launch::async,
                          [=, this] { fill(next_, epoch, first + size, std::min(size, left)); });
  if (const Share share(processes_, size); plan_.augments() && !augments_ahead())
    cores_->for_each(share.count,
                     [&](int i) { augment_one(current_, i, epoch, first + share.first); });
  return current_;
}

void Loader::fill(Pixels& to, int epoch, int first, int size) {
  const Share share(processes_, size);
  first += share.first;
  const Images& images = order_.from->images;
  to.resize(share.count * images.image_bytes());
  for (int i = 0; i < share.count; ++i) images.read(order_.indices[first + i], image_in(to, i));
  if (augments_ahead())
    pool_.for_each(share.count, [&](int i, int /*thread*/) { augment_one(to, i, epoch, first); });
}

std::span<std::uint8_t> Loader::image_in(Pixels& batch, int i) const {
  const std::size_t bytes = order_.from->images.image_bytes();
  return std::span(batch).subspan(i * bytes, bytes);
}

void Loader::augment_one(Pixels& batch, int i, int epoch, int first) const {
  const Images& images = order_.from->images;
  augment(image_in(batch, i), images.shape(), plan_.augmentation, plan_.seed, epoch,
          order_.indices[first + i], images.dtype());
}

}  // namespace convlet
