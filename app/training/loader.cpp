#include "app/training/loader.h"

#include <algorithm>

#include "app/samples/augment.h"
#include "runtime/engine/sharing.h"

namespace convlet {

Loader::Loader(const Selection& order, const TrainPlan& plan, ProcessGroup* processes, int threads)
    : order_(order), plan_(plan), processes_(processes), pool_(plan_.augments() ? threads : 1) {}

std::span<const std::uint8_t> Loader::batch(int epoch, int first, int size) {
  if (filling_.valid())
    filling_.get();
  else
    fill(next_, epoch, first, size);
  std::swap(current_, next_);
  if (const int left = order_.size() - first - size;
      left > 0 && (plan_.augments() || order_.from->images.on_disk()))
    filling_ = std::async(std::launch::async,
                          [=, this] { fill(next_, epoch, first + size, std::min(size, left)); });
  return current_;
}

void Loader::fill(Pixels& to, int epoch, int first, int size) {
  const Share share(processes_, size);
  first += share.first;
  size = share.count;
  const Images& images = order_.from->images;
  to.resize(size * images.image_bytes());
  const auto image = [&](int i) {
    return std::span(to).subspan(i * images.image_bytes(), images.image_bytes());
  };
  for (int i = 0; i < size; ++i) images.read(order_.indices[first + i], image(i));
  if (!plan_.augments()) return;
  pool_.for_each(size, [&](int i, int /*thread*/) {
    augment(image(i), images.shape(), plan_.augmentation, plan_.seed, epoch,
            order_.indices[first + i], images.dtype());
  });
}

}  // namespace convlet
