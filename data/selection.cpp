#include "data/selection.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/graph/random.h"

namespace convlet {

Selection Selection::all(const LabelledImages& split) {
  Selection selection{&split, std::vector<int>(split.images.count())};
  std::iota(selection.indices.begin(), selection.indices.end(), 0);
  return selection;
}

TrainingSplit hold_out(const LabelledImages& split, double share, std::uint64_t seed) {
  if (!split.has_answers()) return {{&split}, {&split}};
  const auto class_of = [&](int index) { return split.labels.empty() ? 0 : split.labels[index]; };
  std::map<std::int32_t, long> to_hold;
  for (int index = 0; index < split.images.count(); ++index) ++to_hold[class_of(index)];
  for (auto& [label, count] : to_hold)
    count = std::min(count - 1, std::lround(share * static_cast<double>(count)));

  std::vector<int> order = Selection::all(split).indices;
  RandomStream(seed, RandomStream::Purpose::hold_out, 0).shuffle(order);
  TrainingSplit parts{{&split}, {&split}};
  for (const int index : order)
    (to_hold[class_of(index)]-- > 0 ? parts.validation : parts.training).indices.push_back(index);
  std::ranges::sort(parts.training.indices);
  std::ranges::sort(parts.validation.indices);
  return parts;
}

Selection labelled(const LabelledImages& split) {
  return split.has_answers() ? Selection::all(split) : Selection{&split};
}

TrainingSplit training_split(const Splits& splits, double share, std::uint64_t seed) {
  const auto& [training, validation, test] = splits;
  TrainingSplit given{labelled(training), labelled(validation)};
  return given.validation.size() > 0 ? given : hold_out(training, share, seed);
}

TrainingSplit fold_of(const Selection& images, int fold, int folds, std::uint64_t seed) {
  std::vector<int> order = images.indices;
  RandomStream(seed, RandomStream::Purpose::hold_out, 3).shuffle(order);
  if (!images.from->labels.empty())
    std::ranges::stable_sort(order, {}, [&](int index) { return images.from->labels[index]; });
  TrainingSplit parts{{images.from}, {images.from}};
  for (int i = 0; i < images.size(); ++i)
    (i % folds == fold ? parts.validation : parts.training).indices.push_back(order[i]);
  std::ranges::sort(parts.training.indices);
  std::ranges::sort(parts.validation.indices);
  return parts;
}

void append_copies(const Selection& images, LabelledImages& to) {
  to.images.reserve(images.size());
  for (int i = 0; i < images.size(); ++i) {
    to.images.append(images.from->images[images.indices[i]]);
    if (!images.from->labels.empty()) to.labels.push_back(images.label(i));
    std::ranges::copy(images.values(i), std::back_inserter(to.values));
    if (const Labels& groups = images.from->details.groups; !groups.of_image.empty()) {
      to.details.groups.of_image.resize(to.images.count() - 1, Labels::none);
      to.details.groups.add(groups.name_of(images.indices[i]));
    } else if (!to.details.groups.of_image.empty()) {
      to.details.groups.add("");
    }
  }
}

}  // namespace convlet
