#include "app/audit/audit.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <map>
#include <set>

#include "app/tasks/fitting.h"
#include "app/tasks/output.h"
#include "app/training/folds.h"
#include "app/training/head.h"
#include "app/training/scratch_recipe.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::vector<Suspect> listed(const Dataset::Impl& data) {
  std::vector<Suspect> images;
  for (const Split split : all_splits) {
    const LabelledImages& from = data[split];
    for (const std::size_t i : labelled(from).indices)
      images.push_back({{data.sample_name(split, static_cast<int>(i)),
                         split,
                         i,
                         from.labels.empty() ? 0 : from.labels[i],
                         {from.values_of(i).begin(), from.values_of(i).end()}}});
  }
  return images;
}

std::vector<std::vector<AuditedImage>> duplicates_among(const std::vector<Suspect>& images,
                                                        const SampleIndex& index) {
  Duplicates found = find_duplicates(index.samples, index.keys);
  std::map<int, std::vector<AuditedImage>> by_first;
  for (int i = 0; i < index.samples.count(); ++i)
    if (const int first = found.sets.root(i); first != i)
      by_first.try_emplace(first, 1, images[first]).first->second.push_back(images[i]);
  std::vector<std::vector<AuditedImage>> sets;
  sets.reserve(by_first.size());
  for (auto& [first, copies] : by_first) sets.push_back(std::move(copies));
  std::stable_partition(sets.begin(), sets.end(), [](const auto& copies) {
    return copies.front().split != copies.back().split;
  });
  return sets;
}

/// If a class has only one sample or group, the fold that tests it never saw that class, so its
/// labels cannot be judged.
void remove_lone_classes(std::vector<Suspect>& images, const Selection& samples,
                         const Dataset::Impl& data, const TrainOptions& options) {
  if (samples.from->labels.empty()) return;
  std::map<int, std::set<int>> clusters;  // up to two of each class
  for (const int i : samples.indices)
    if (std::set<int>& found = clusters[images[i].label]; found.size() < 2)
      found.insert(samples.cluster_of(i));
  std::erase_if(images, [&](const Suspect& image) { return clusters[image.label].size() < 2; });
  std::vector<std::string> names;
  for (const auto& [label, found] : clusters)
    if (found.size() < 2) names.push_back(data.targets.names[label]);
  if (!names.empty())
    options.callbacks.warn(fmt::format(
        "these classes have only one sample or group, so their labels cannot be judged: {}",
        printable(fmt::format("{}", fmt::join(names, ", ")), 300)));
}

/// Averages over `repeats` ways to cut the folds.
DeviceInfo judge(const ModelState& model, const Dataset::Impl& all, const Partition& partition,
                 TrainOptions recipe, int repeats, double temperature,
                 std::vector<Suspect>& images) {
  DeviceInfo device;
  LoadProgress progress{"cross-validating", 0, images.size() * repeats};
  for (int repeat = 0; repeat < repeats; ++repeat, ++recipe.seed)
    device = cross_validate(
        model, all, partition, recipe, recipe.folds, [&](const JudgedFold& fold, Sampler&) {
          const std::vector<double> scores =
              model.task().training.audit(model, all, fold, temperature, images);
          for (std::size_t i = 0; i < scores.size(); ++i)
            images[fold.images[i]].score += scores[i] / repeats;
          progress.done += fold.images.size();
          if (recipe.callbacks.on_progress) recipe.callbacks.on_progress(progress);
        });
  return device;
}

}  // namespace

Audit audit(const ModelState& model, const Dataset::Impl& data, const TrainOptions& recipe,
            const AuditOptions& options) {
  model.refuse_if_per_pixel(
      "an audit", "evaluate with a report, which shows the masks that it disagrees with most");
  if (options.folds < 2)
    fail_option("folds", "cross-validation takes at least 2 folds, not {}", options.folds);
  std::vector<Suspect> images = listed(data);
  const Dataset::Impl all = pooled(data);
  if (data.target_width() > 0 && model.targets.names != data.targets.names)
    fail("{} has other targets than {}; audit with a model that is made for it", data.name,
         model.name);
  Audit result{{}, images.size()};
  TrainOptions folding = recipe;
  folding.folds = options.folds;
  SampleIndex index(all);
  const Partition partition = Partition::training_only(all, index.labelled(Split::train));

  if (recipe.head_first) {
    const BackboneFeatures features = backbone_features(model, all, recipe);
    const Partition of_features = partition.on(features.data.splits);
    const LinearHead head(features.data, of_features, folding);
    judge(head.model, features.data, of_features, head.options, images.size() < 5000 ? 3 : 1,
          head.temperature, images);
    result.device = features.device;
  } else {
    folding.label_smoothing = folding.label_smoothing.value_or(0);  // no temperature undoes it here
    if (recipe.chooses_recipe) folding = scratch_recipe(model, partition, folding);
    result.device = judge(model, all, partition, folding, 1, 1, images);
  }

  const TaskReport& report = model.task().report;
  for (Suspect& image : images) {
    image.answer = report.answer_text(data.targets.names, {{image.label}, image.targets}, 0);
    image.likely_answer =
        report.answer_text(data.targets.names, {{image.likely}, image.likely_targets}, 0);
  }

  result.duplicates = duplicates_among(images, index);
  remove_lone_classes(images, partition.training, data, recipe);
  std::ranges::stable_sort(images, std::greater{}, &Suspect::score);
  result.doubted =
      std::ranges::count_if(images, [](const Suspect& image) { return image.score > 0.5; });

  images.resize(std::max(result.doubted, (images.size() + 9) / 10));
  result.suspects = std::move(images);
  if (options.report) result.report = audit_page(result, data);
  return result;
}

}  // namespace convlet
