#include "app/samples/selection.h"

#include <algorithm>
#include <numeric>

namespace convlet {

Selection Selection::all(const LabelledImages& split) {
  Selection selection{&split, std::vector<int>(split.images.count())};
  std::iota(selection.indices.begin(), selection.indices.end(), 0);
  return selection;
}

SampleFeed Selection::feed() const {
  SampleFeed feed = Feed::of(from->images, indices);
  if (from->whole.count() == 0) return feed;
  feed.whole = [this](int i) { return from->whole[indices[i]]; };
  if (from->masks.count() > 0) feed.mask = [this](int i) { return from->masks[indices[i]]; };
  feed.name = [this](int i) {
    return from->names.empty() ? std::to_string(indices[i]) : from->names[indices[i]];
  };
  return feed;
}

std::vector<int> Selection::positions_of(const Selection& part) const {
  std::vector<int> positions;
  positions.reserve(part.indices.size());
  for (const int index : part.indices)
    positions.push_back(
        static_cast<int>(std::ranges::lower_bound(indices, index) - indices.begin()));
  return positions;
}

Selection labelled(const LabelledImages& split) {
  return split.has_answers() ? Selection::all(split) : Selection{&split};
}

void append_copies(const Selection& images, LabelledImages& to) {
  to.images.reserve(images.size());
  for (int i = 0; i < images.size(); ++i) {
    to.images.append(images.from->images[images.indices[i]]);
    for (const auto list : {&LabelledImages::whole, &LabelledImages::masks}) {
      const Pictures& from = images.from->*list;
      if (from.count() == 0) continue;
      if ((to.*list).count() == 0) to.*list = from.empty_like();
      (to.*list).append(from[images.indices[i]]);
    }
    if (!images.from->labels.empty()) to.labels.push_back(images.label(i));
    std::ranges::copy(images.values(i), std::back_inserter(to.values));
    for (const auto list : {&SampleDetails::groups, &SampleDetails::subgroups}) {
      const Labels& from = images.from->details.*list;
      Labels& copies = to.details.*list;
      if (from.of_image.empty() && copies.of_image.empty()) continue;
      copies.of_image.resize(to.images.count() - 1, Labels::none);
      copies.add(from.name_of(images.indices[i]));
    }
  }
}

Dataset::Impl pooled(const Dataset::Impl& data) {
  Dataset::Impl all = data.empty_like();
  all[Split::train].images = data.first_split().images.empty_like();
  for (const LabelledImages& split : data.splits) append_copies(labelled(split), all[Split::train]);
  return all;
}

}  // namespace convlet
