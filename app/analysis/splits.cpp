#include "app/analysis/splits.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/inference/sampler.h"
#include "app/options/reading.h"
#include "app/tasks/target_columns.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::size_t count_fitted_on(const ModelState& model, const SampleHistory& history, Split split,
                            const Selection& samples) {
  const std::vector<bool> in_old =
      model.fitted.old_samples.find_in(history.index.samples, history.index.keys, split);
  return std::ranges::count_if(samples.indices, [&](int i) {
    return in_old[i] || history.place_in(model.fitted.samples, split, i);
  });
}

std::size_t count_trained_on(const SampleHistory& history, Split split, const Selection& samples) {
  return std::ranges::count_if(samples.indices,
                               [&](int i) { return history.was_trained_on(split, i); });
}

SamplesToScore all_samples_to_score(const ModelState& model, const SampleHistory& history) {
  const Dataset::Impl& data = history.index.samples.data();
  SamplesToScore chosen{Split::all};
  for (const Split split : all_splits) {
    chosen.trained_on += count_trained_on(history, split, labelled(data[split]));
    chosen.fitted_on += count_fitted_on(model, history, split, labelled(data[split]));
  }
  if (has_splits(data)) chosen.all_splits = std::make_shared<const Dataset::Impl>(pooled(data));
  const Dataset::Impl& whole = chosen.all_splits ? *chosen.all_splits : data;
  chosen.unseen = Selection::all(whole[Split::train]);
  chosen.unseen.clusters = SampleIndex(whole, model.record.grid).labelled(Split::train).clusters;
  chosen.samples = chosen.unseen;
  return chosen;
}

/// True if the model was imported with numbered classes, and the data's classes have names.
bool lacks_names_for(const ModelState& model, const Dataset::Impl& data) {
  const std::vector<std::string>& names = model.targets.names;
  const auto is_a_place = [&](const std::string& name) {
    return parse_number<std::size_t>(name).value_or(SIZE_MAX) < names.size() ||
           is_one_of(lower_case(name), {"true", "false"});
  };
  return model.task().format.is_class_index && model.is_imported() &&
         names == numbered_targets(names.size()) && data.target_width() == 0 &&
         !std::ranges::all_of(data.targets.names, is_a_place);
}

}  // namespace

Split split_to_judge_on(const Dataset::Impl& data) {
  return *std::ranges::find_if(splits_to_judge_on,
                               [&](Split split) { return data[split].images.count() > 0; });
}

Selection samples_of(Split split, const SampleHistory& history) {
  const Dataset::Impl& data = history.index.samples.data();
  Selection samples = Selection::all(data[split]);
  if (split != Split::test && data[Split::validation].images.count() == 0)
    samples = Selection::all(data[Split::train]).where([&](int i) {
      return history.was_held_out(Split::train, i) == (split == Split::validation);
    });
  if (samples.size() == 0)
    fail("{} has no {} split{}; choose another", data.name, name_of(split),
         split == Split::validation
             ? ", and none of the samples that this model's training held out"
             : "");
  return samples;
}

Split source_of(const Selection& samples, Split split, const Dataset::Impl& data) {
  return samples.from == &data[Split::train] ? Split::train : split;
}

SamplesToScore samples_to_score(std::span<const ModelState* const> models,
                                const Dataset::Impl& data, std::optional<Split> named) {
  const ModelState& model = *models[0];
  model.check_shape(data);
  SampleHistory history(model.record, data);
  for (const ModelState* other : models.subspan(1)) history.add_training_of(other->record);
  if (named == Split::all) return all_samples_to_score(model, history);

  SamplesToScore chosen{named.value_or(split_to_judge_on(data))};
  Selection asked = named ? samples_of(*named, history) : Selection::all(data[chosen.split]);
  const Split source = source_of(asked, chosen.split, data);
  asked.clusters = history.index.labelled(source).clusters;
  const std::size_t trained_on = count_trained_on(history, source, asked);
  if (named == Split::train) {
    chosen.samples = chosen.unseen = asked;
    chosen.trained_on = trained_on;
  } else {
    chosen.unseen = asked.where([&](int i) { return history.is_unseen(source, i); });
    // Keep the user's own split, except for samples that were themselves trained on.
    const bool is_training_data = source == Split::train && trained_on > 0;
    chosen.samples = is_training_data
                         ? chosen.unseen
                         : asked.where([&](int i) { return !history.was_trained_on(source, i); });
    chosen.left_out = asked.size() - chosen.samples.size();
  }
  if (chosen.samples.size() == 0)
    fail(
        "{} was trained on all {} {} of {}, or on their duplicates or groups, so its metrics there "
        "would not hold for new data; evaluate on other data, or add {}{}",
        model.name, asked.size(), data.samples_are(), describe(data, chosen.split),
        option("split", "all"), model.record.old.caveat());
  if (std::ranges::all_of(chosen.samples.indices,
                          [&](int i) { return history.was_held_out(source, i); }) &&
      source == Split::train)
    chosen.split = Split::validation;
  chosen.fitted_on = count_fitted_on(model, history, source, chosen.samples);
  return chosen;
}

Answers answers_for(const ModelState& model, const Dataset::Impl& data, const Selection& images) {
  if (!data.targets.names.empty() && !images.from->has_answers())
    fail("that split of {} has no labels; choose another", data.name);
  if (!model.task().format.is_class_index)
    return {.values = TargetColumns(model, data).rows(images)};

  // Matching the classes by their order would be wrong for digits named "one" and "two".
  const bool by_order = lacks_names_for(model, data);
  if (by_order &&
      (data.targets.names.size() != model.targets.names.size() || model.preparation.glyphs))
    fail("{} has the classes {}, and the {} of {} have only numbers; import it again with {}",
         data.name, printable(fmt::format("{}", fmt::join(data.targets.names, ", "))),
         model.targets.names.size(), model.name, option("class_names"));
  const std::vector<int> class_of =
      by_order ? std::vector<int>() : class_indices(model.targets, data);
  std::vector<int> labels(images.size());
  for (int i = 0; i < images.size(); ++i)
    labels[i] = by_order ? images.label(i) : class_of[images.label(i)];
  return {std::move(labels)};
}

void warn_of_assumptions(const ModelState& model, const Dataset::Impl& data,
                         const PredictOptions& options) {
  if (data.was_resized) warn(options, model.filter_warning());
  if (!lacks_names_for(model, data)) return;
  warn(options,
       fmt::format(
           "the classes of {} have no names, so 0, 1 and so on are assumed to be {}; to confirm or "
           "change that order, import it again with {}",
           model.name, printable(fmt::format("{}", fmt::join(data.targets.names, ", "))),
           option("class_names")));
}

DatasetOptions input_options(const ModelState& model, const PredictOptions& options) {
  DatasetOptions reading = model.data_options();
  if (!options.centre_drawings) reading.glyphs.reset();
  reading.skip_bad_files = options.skip_bad_files;
  limit_reading(reading, options.device);
  if (options.device.processes == nullptr) reading.should_stop = options.should_stop;
  reading.on_warning = options.on_warning;
  reading.on_progress = options.on_progress;
  return reading;
}

std::string polarity_warning(const ModelState& model, const std::string& subject,
                             const PredictOptions& options) {
  const Preparation& preparation = model.preparation;
  const bool dark = (preparation.background == Background::dark) != preparation.invert;
  const OptionMention flag = option("invert", !preparation.invert);
  if (options.invert.value_or(preparation.invert) != preparation.invert)
    return fmt::format("{} like the training images already; leave out {}", subject, flag);
  return fmt::format("{} {}, but the model was trained on {}; add {}", subject,
                     dark ? "dark on light" : "light on dark",
                     dark ? "light on dark" : "dark on light", flag);
}

bool has_splits(const Dataset::Impl& data) {
  return data[Split::validation].images.count() + data[Split::test].images.count() > 0;
}

std::string describe(const Dataset::Impl& data, Split split) {
  if (split == Split::train && !has_splits(data)) return data.name;
  if (split == Split::all) return "all of " + data.name;
  return fmt::format("the {} split of {}", name_of(split), data.name);
}

}  // namespace convlet
