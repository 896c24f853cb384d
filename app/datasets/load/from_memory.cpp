// A data set from arrays that the caller holds.
#include <algorithm>
#include <cmath>

#include "data/dataset_impl.h"
#include "data/image_view.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// Of those that are named by their numbers, so that one wild label cannot exhaust the memory.
constexpr int max_numbered_classes = 1'000'000;

Images images_from(const ImageView& view, const std::shared_ptr<const void>& keep_alive) {
  const DType dtype = dtype_of(view.type);
  Images images(view.shape, SIZE_MAX, dtype);
  Pixels scratch;
  if (keep_alive && pixels_of(view, 0, 1, scratch).data() == view.pixels)
    return {view.shape, dtype, pixels_of(view, 0, view.count, scratch), keep_alive};
  images.reserve(view.count);
  for (std::size_t i = 0; i < view.count; ++i) images.append(pixels_of(view, i, 1, scratch));
  return images;
}

void check_labels_of(const Samples& samples, const char* split, std::size_t named_classes) {
  const std::span<const int> labels = samples.labels;
  if (!labels.empty() && labels.size() != samples.images.count)
    fail("the {} split has {} images but {} labels; give each image one", split,
         samples.images.count, labels.size());
  if (!samples.groups.empty() && samples.groups.size() != samples.images.count)
    fail("the {} split has {} samples but {} groups; give each sample one", split,
         samples.images.count, samples.groups.size());
  const int classes = named_classes > 0 ? static_cast<int>(named_classes) : max_numbered_classes;
  const auto bad =
      std::ranges::find_if(labels, [&](int label) { return label < 0 || label >= classes; });
  if (bad != labels.end())
    fail("image {} of the {} split has the label {}; give labels from 0 to {}",
         bad - labels.begin(), split, *bad, classes - 1);
}

/// 0 if it has no targets.
int target_width_of(const Samples& samples, const char* split) {
  const std::span<const float> targets = samples.targets;
  if (targets.empty()) return 0;
  const std::size_t count = samples.images.count;
  if (count == 0 || targets.size() % count != 0 || targets.size() / count > max_image_values)
    fail("the {} split has {} images but {} targets; give each image a row of the same length",
         split, count, targets.size());
  const int width = static_cast<int>(targets.size() / count);
  const auto bad = std::ranges::find_if(targets, [](float x) { return !std::isfinite(x); });
  if (bad != targets.end())
    fail("image {} of the {} split has a target that is not finite; repair or remove it",
         (bad - targets.begin()) / width, split);
  return width;
}

bool is_flat(const ImageView& view) {
  return view.type == PixelType::float32 && view.shape.height == 1 && view.shape.width == 1 &&
         view.shape.channels > 0 && view.pixels != nullptr;
}

std::span<const float> rows_in(const ImageView& view) {
  return {static_cast<const float*>(view.pixels), view.count * view.shape.channels};
}

/// `layout` is that of the first split, if the samples are flat.
LabelledImages stored(const Samples& samples, const MemoryData& data, const TableLayout& layout) {
  LabelledImages split{{},
                       {samples.labels.begin(), samples.labels.end()},
                       {samples.targets.begin(), samples.targets.end()}};
  for (const std::string& group : samples.groups) split.details.groups.add(group);
  ImageView view = samples.images;
  std::vector<float> copy;
  if (is_flat(view) && std::ranges::any_of(rows_in(view), [](float x) { return std::isnan(x); })) {
    copy.assign(rows_in(view).begin(), rows_in(view).end());
    split.filled = fill_missing(copy, layout);
    view.pixels = copy.data();
  }
  check_view(view);
  split.images = images_from(view, copy.empty() ? data.keep_alive : nullptr);
  return split;
}

void name_targets(const MemoryData& data, std::size_t width, Dataset::Impl& impl) {
  const bool are_marks = std::ranges::all_of(impl.splits, [](const LabelledImages& split) {
    return std::ranges::all_of(split.values, [](float x) { return x == 0 || x == 1; });
  });
  impl.objective = data.objective.value_or(are_marks && width > 1 ? ObjectiveKind::multi_label
                                                                  : ObjectiveKind::regression);
  if (impl.objective == ObjectiveKind::classification ||
      (impl.objective == ObjectiveKind::multi_label && !are_marks))
    fail(ErrorKind::option, "the targets of {} are not {}; give those, or choose {}", impl.name,
         are_marks ? "classes" : "classes or rows of 0 and 1", option("objective", "regression"));
  impl.classes = {data.class_names.empty() ? numbered_targets(width) : data.class_names};
  if (impl.classes.names.size() != width)
    fail("{} has {} targets, but {} names for them; give each one", impl.name, width,
         impl.classes.names.size());
}

}  // namespace

Dataset Dataset::from_memory(const MemoryData& data) {
  if (!data.class_names.empty()) check_class_names(data.class_names, 1);
  auto impl = std::make_shared<Impl>();
  impl->name = "the data in memory";
  impl->description = "arrays in memory";
  const std::array all{&data.train, &data.validation, &data.test};
  const ImageView* first = nullptr;
  int largest_label = -1;
  int target_width = 0;
  TableLayout layout;
  for (const Split split : all_splits) {
    const Samples& samples = *all.at(static_cast<std::size_t>(split));
    const ImageView& view = samples.images;
    check_labels_of(samples, name_of(split), data.class_names.size());
    const int width = target_width_of(samples, name_of(split));
    if (view.count == 0) continue;
    if (first == nullptr && is_flat(view))
      layout = layout_of_numbers(rows_in(view), view.shape.channels);
    if (first == nullptr) first = &view;
    if (view.shape != first->shape)
      fail("the {} split has images of {}, but the others are {}; give them one shape",
           name_of(split), view.shape.to_string(), first->shape.to_string());
    if (view.type != first->type)
      fail("the {} split has another type of pixels than the others; give them one type",
           name_of(split));
    if (width > 0 && target_width > 0 && width != target_width)
      fail("the {} split has {} targets for each image, but the others have {}; give them as many",
           name_of(split), width, target_width);
    target_width = std::max(target_width, width);
    for (const int label : samples.labels) largest_label = std::max(largest_label, label);
    (*impl)[split] = stored(samples, data, layout);
  }
  if (first == nullptr) fail("{} has no images; give at least one split some", impl->name);
  if (target_width > 0 && largest_label >= 0)
    fail("{} has both classes and targets; give one or the other", impl->name);

  impl->shape = first->shape;
  impl->classes = {data.class_names, {}, !data.class_names.empty()};
  for (int label = 0; data.class_names.empty() && label <= largest_label; ++label)
    impl->classes.names.push_back(std::to_string(label));
  if (target_width > 0) name_targets(data, target_width, *impl);

  if (!data.column_names.empty() && data.column_names.size() != layout.inputs.size())
    fail("{} has {} flat columns of floats, but {} names for them; give each one", impl->name,
         layout.inputs.size(), data.column_names.size());
  for (std::size_t c = 0; c < data.column_names.size(); ++c)
    layout.inputs[c].name = data.column_names[c];
  std::size_t missing = 0;
  for (const LabelledImages& split : impl->splits) missing += split.filled.size();
  if (missing > 0) impl->description += fmt::format("; {} missing numbers", missing);
  // Floats were taken as they are, so those of later inputs must be too.
  if (first->type == PixelType::float32 &&
      (missing > 0 || !data.column_names.empty() || (target_width > 0 && is_flat(*first)) ||
       impl->needs_normalizing())) {
    impl->number_scale = NumberScale::unscaled;
    impl->table = std::move(layout);
  }
  return Dataset(std::move(impl));
}

}  // namespace convlet
