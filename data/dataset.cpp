#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "data/dataset_impl.h"
#include "data/idx.h"
#include "data/idx_files.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The labels are still the file's own numbers.
LabelledImages read_pair(const IdxPair& pair) {
  const ByteStream images = pair.images();
  if (!pair.labels)
    fail("{} has no labels; put the file with 'labels' in its name beside it", images.name);
  const ByteStream labels = pair.labels();
  LabelledImages split{read_idx_images(images), read_idx_labels(labels)};
  if (split.labels.size() != static_cast<std::size_t>(split.images.count()))
    fail("{} has {} labels, but {} has {} images; use files from the same data set", labels.name,
         split.labels.size(), images.name, split.images.count());
  return split;
}

/// The first split that there is decides which classes exist, unless they are named.
void assign_classes(Dataset::Impl& data, const std::vector<std::string>& class_names) {
  std::map<std::int32_t, int> index_of;
  for (std::size_t split = 0; split < data.splits.size(); ++split) {
    const bool decides = index_of.empty() || !class_names.empty();
    for (const std::int32_t label : data.splits[split].labels) {
      if (!decides && !index_of.contains(label))
        fail(
            "{}: the {} split has the label {}, which the training images never have; add such "
            "images, or list every class with --class-names",
            data.name, split_names[split], label);
      index_of.try_emplace(label);
    }
  }
  std::vector<std::string> found;
  found.reserve(index_of.size());
  for (const auto& [label, index] : index_of) found.push_back(std::to_string(label));
  data.classes = class_names.empty() ? found : class_names;

  const std::vector<int> indices = match_classes(found, data.classes, data.name, "--class-names");
  auto next = indices.begin();
  for (auto& [label, index] : index_of) index = *next++;
  for (LabelledImages& split : data.splits)
    for (std::int32_t& label : split.labels) label = index_of[label];
}

}  // namespace

void check_class_names(const std::vector<std::string>& names) {
  if (names.size() < 2)
    fail("there is only {} class; a model needs at least two to choose from", names.size());
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (name.empty()) fail("a class has an empty name; give each class a name");
    if (!seen.insert(name).second)
      fail("the class name '{}' is given twice; give each class its own", printable(name));
  }
}

std::vector<int> match_classes(const std::vector<std::string>& found,
                               const std::vector<std::string>& wanted, const std::string& source,
                               std::string_view wanted_by) {
  const auto is_number = [](const std::string& name) {
    return parse_number<int>(name).has_value();
  };
  const bool by_place =
      std::ranges::all_of(found, is_number) && !std::ranges::all_of(wanted, is_number);
  std::map<std::string, int> index_of;
  for (int i = 0; i < std::ssize(wanted); ++i)
    index_of[!by_place                       ? wanted[i]
             : found.size() == wanted.size() ? found[i]
                                             : std::to_string(i)] = i;

  std::vector<int> indices;
  for (const std::string& name : found) {
    if (!index_of.contains(name))
      fail("{} has the class '{}', which is not among the {} of {} ({})", source, printable(name),
           wanted.size(), wanted_by, printable(fmt::format("{}", fmt::join(wanted, ", "))));
    indices.push_back(index_of[name]);
  }
  return indices;
}

Dataset Dataset::open(const std::string& source, const DatasetOptions& options) {
  if (!options.class_names.empty()) check_class_names(options.class_names);
  auto data = std::make_shared<Impl>();
  data->name = source;
  const IdxFiles files = find_idx_files(source);
  for (std::size_t split = 0; split < files.size(); ++split) {
    if (!files[split].images) continue;
    data->splits[split] = read_pair(files[split]);
    const ImageShape shape = data->splits[split].images.shape;
    if (data->shape.channels != 0 && shape != data->shape)
      fail("{}: the {} images are {}, but the others are {}; use files from the same data set",
           source, split_names[split], shape.to_string(), data->shape.to_string());
    data->shape = shape;
  }
  if (data->shape.channels == 0)
    fail(
        "{} has no data that Convlet can train on; give a folder with IDX files, such as "
        "train-images-idx3-ubyte.gz and train-labels-idx1-ubyte.gz",
        source);
  assign_classes(*data, options.class_names);
  return Dataset(std::move(data));
}

const std::vector<std::string>& Dataset::classes() const { return impl_->classes; }
ImageShape Dataset::shape() const { return impl_->shape; }
std::size_t Dataset::size(Split split) const { return impl()[split].labels.size(); }
std::vector<int> Dataset::labels(Split split) const { return impl()[split].labels; }

Tensor Dataset::images(Split split, std::size_t first, std::size_t count) const {
  if (first > size(split) || count > size(split) - first)
    fail("{} has {} images in that split, so {} from number {} on are too many", impl_->name,
         size(split), count, first);
  const TensorType type = image_type(shape());
  std::vector<float> scaled(type.size());
  std::vector<float> values(count * scaled.size());
  for (std::size_t i = 0; i < count; ++i) {
    std::ranges::transform(impl()[split].images[first + i], scaled.begin(),
                           [](std::uint8_t pixel) { return static_cast<float>(pixel) / 255; });
    to_channels_first(type, scaled.data(), &values[i * scaled.size()]);
  }
  return {{static_cast<std::int64_t>(count), type.c, type.h, type.w}, std::move(values)};
}

}  // namespace convlet
