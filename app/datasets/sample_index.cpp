#include "app/datasets/sample_index.h"

#include <unordered_map>

#include "app/datasets/load/groups.h"

namespace convlet {

Duplicates& SampleIndex::clusters() {
  if (clusters_) return *clusters_;
  Duplicates& clusters = clusters_.emplace(find_duplicates(samples, keys));
  std::unordered_map<std::string, int> first_of_group;
  for (int i = 0; i < samples.count(); ++i) {
    const auto [split, index] = samples.place(i);
    if (const std::string group = samples.data()[split].details.groups.name_of(index);
        !group.empty())
      clusters.sets.join(i, first_of_group.try_emplace(key_of_group(group), i).first->second);
  }
  return clusters;
}

Selection SampleIndex::labelled(Split split) {
  Selection all = convlet::labelled(samples.data()[split]);
  std::vector<int> first_in_split(samples.count(), -1);  // by cluster
  std::vector<int> firsts(all.size());
  for (const int index : all.indices) {
    int& first = first_in_split[cluster_of(samples.number(split, index))];
    firsts[index] = first = first < 0 ? index : first;
  }
  if (firsts != all.indices)
    all.clusters = std::make_shared<const std::vector<int>>(std::move(firsts));
  return all;
}

}  // namespace convlet
