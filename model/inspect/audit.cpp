#include "model/inspect/audit.h"

#include <algorithm>

#include "data/duplicates.h"
#include "data/survey.h"
#include "model/inference/calibration.h"
#include "model/inference/splits.h"
#include "model/training/folds.h"
#include "model/training/head.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// All the labelled splits as one.
Dataset::Impl pooled(const Dataset::Impl& data) {
  Dataset::Impl all{data.name, data.shape, data.classes};
  all[Split::train].images = data[split_to_judge_on(data)].images.empty_like();
  for (const LabelledImages& split : data.splits) append_copies(labelled(split), all[Split::train]);
  return all;
}

std::vector<Suspect> listed(const Dataset::Impl& data) {
  std::vector<Suspect> images;
  for (const Split split : all_splits) {
    const LabelledImages& from = data[split];
    for (std::size_t i = 0; i < from.labels.size(); ++i)
      images.push_back({{from.names.empty() ? fmt::format("{}[{}]", data.name, i) : from.names[i],
                         split, i, from.labels[i]}});
  }
  return images;
}

/// Averages over `repeats` ways to cut the folds.
DeviceInfo judge(const ModelState& model, const Dataset::Impl& all, TrainOptions recipe,
                 int repeats, double temperature, std::vector<Suspect>& images) {
  DeviceInfo device;
  LoadProgress progress{"cross-validating", 0, images.size() * repeats};
  for (int repeat = 0; repeat < repeats; ++repeat, ++recipe.seed)
    device = cross_validate(
        model, all, Selection::all(all[Split::train]), recipe, recipe.folds,
        [&](const JudgedFold& fold) {
          for (int i = 0; i < fold.images.size(); ++i) {
            Suspect& image = images[fold.images.indices[i]];
            Prediction prediction = fold.predictions[i];
            apply({.temperature = temperature}, prediction);
            std::vector<float>& probabilities = prediction.probabilities;
            image.score += (1 - double{std::exchange(probabilities[image.label], -1.0F)}) / repeats;
            image.likely =
                static_cast<int>(std::ranges::max_element(probabilities) - probabilities.begin());
          }
          progress.done += fold.images.size();
          if (recipe.on_progress) recipe.on_progress(progress);
        });
  return device;
}

}  // namespace

Audit audit(const ModelState& model, const Dataset::Impl& data, const TrainOptions& recipe,
            const AuditOptions& options) {
  if (options.folds < 2)
    fail_option("folds", "cross-validation takes at least 2 folds, not {}", options.folds);
  std::vector<Suspect> images = listed(data);
  const Dataset::Impl all = pooled(data);
  Audit result{{}, images.size()};
  TrainOptions folding = recipe;
  folding.folds = options.folds;

  if (recipe.head_first) {
    const BaseFeatures features = base_features(model, all, recipe);
    const LinearHead head(features.data, Selection::all(features.data[Split::train]), folding);
    judge(head.model, features.data, head.options, images.size() < 5000 ? 3 : 1, head.temperature,
          images);
    result.device = features.device;
  } else {
    result.device = judge(model, all, folding, 1, 1, images);
  }

  for (const std::vector<int>& group :
       find_duplicates(all[Split::train].images, recipe.head_first || find_photos(all))) {
    std::vector<AuditedImage>& copies = result.duplicates.emplace_back();
    for (const int index : group) copies.push_back(images[index]);
  }
  std::ranges::stable_partition(result.duplicates, [](const auto& group) {
    return group.front().split != group.back().split;
  });

  std::ranges::stable_sort(images, std::greater{}, &Suspect::score);
  result.doubted =
      std::ranges::count_if(images, [](const Suspect& image) { return image.score > 0.5; });

  images.resize(std::max(result.doubted, (images.size() + 9) / 10));
  result.suspects = std::move(images);
  if (options.report) result.report = audit_page(result, data);
  return result;
}

}  // namespace convlet
