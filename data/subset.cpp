#include "data/dataset_impl.h"
#include "runtime/system/fail.h"

namespace convlet {

Dataset Dataset::subset(Split split, std::span<const std::size_t> indices) const {
  if (indices.empty()) fail("a subset of {} cannot be empty; give at least one index", impl_->name);
  auto data = std::make_shared<Impl>();
  data->name = "a subset of " + impl_->name;
  data->shape = shape();
  data->classes = classes();

  const LabelledImages& from = impl()[split];
  LabelledImages& to = data->splits[static_cast<std::size_t>(Split::train)];
  to.images.shape = shape();
  for (const std::size_t index : indices) {
    if (index >= size(split))
      fail("{} has {} images in that split, so there is no number {}", impl_->name, size(split),
           index);
    const auto image = from.images[index];
    to.images.pixels.insert(to.images.pixels.end(), image.begin(), image.end());
    to.labels.push_back(from.labels[index]);
  }
  return Dataset(std::move(data));
}

}  // namespace convlet
