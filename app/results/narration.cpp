#include "app/results/narration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/options/values.h"
#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "app/tasks/results.h"
#include "runtime/system/escape.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

std::string format_duration(double seconds) {
  const long whole = std::lround(std::ceil(seconds));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

/// The text has a fixed width, so that the lines of epochs align.
std::string score_text(double score, const Model& model) {
  return results_of(model.objective()).score.is_share ? fmt::format("{:6.2f}%", 100 * score)
                                                      : fmt::format("{:7.4f}", score);
}

void narrate_start(const Narrator& narrator, const TrainStart& start, const TrainOptions& options) {
  const auto& [data, model, data_name, note, note_device, bar, epochs] = narrator;
  if (start.member > 1 && !start.fine_tunes)
    return note(fmt::format("member  {} of {}", start.member, start.plan.members));
  if (!start.fine_tunes || options.checkpoint.resume) {
    note_device(start.device);
    note(fmt::format("data    {}{} training, {} validation and {} test {}",
                     data_name.empty() ? "" : data_name + ": ", with_commas(start.training_images),
                     with_commas(start.validation_images), with_commas(data.size(Split::test)),
                     samples_and_outputs(data)));
    if (!data.description().empty()) note("        " + data.description());
    if (data.streams())
      note("        too large to keep in memory, so they stream from a scratch file");
  }
  const std::size_t frozen = model.frozen_parameter_count();
  note(fmt::format("model   {} parameters{}", with_commas(model.parameter_count()),
                   frozen > 0 ? ", of which " + with_commas(frozen) + " are frozen" : ""));
  if (start.plan.epochs > 0)
    note(fmt::format("recipe  {}, {} schedule, learning rate {:g}, batches of {}",
                     value_text(start.plan.optimizer), value_text(start.plan.schedule),
                     start.plan.learning_rate, start.plan.batch_size) +
         (start.images_per_epoch == start.training_images
              ? ""
              : fmt::format("; an epoch is {} crops of {}", with_commas(start.images_per_epoch),
                            model.shape().to_string())));
  if (const auto& score = start.starting_point)
    note(fmt::format("start   validation {}, loss {:.4f}", trimmed(score_text(score->value, model)),
                     score->loss));
  if (start.plan.members > 1 && !start.fine_tunes)
    note(fmt::format("member  1 of {}", start.plan.members));
  if (!start.epochs_done.empty() || start.images_done > 0)
    note(fmt::format("resume  after {} epochs and {} {}", start.epochs_done.size(),
                     with_commas(start.images_done), samples_in(data.table())));
}

void narrate_epoch(const Narrator& narrator, const EpochResult& epoch,
                   const TrainOptions& options) {
  const auto& [data, model, data_name, note, note_device, bar, epochs] = narrator;
  // A table may have a thousand short epochs, so only ten of them are shown.
  const int every = data.table().inputs.empty() ? 1 : (epochs + 9) / 10;
  if (epoch.epoch % every == 0 || epoch.epoch == epochs)
    note(fmt::format(
        "epoch {:>{}}/{}  loss {:.4f}  {} {}{}  {} {}/s", epoch.epoch,
        std::to_string(epochs).size(), epochs, epoch.loss,
        results_of(model.objective()).score.title, score_text(epoch.score, model),
        epoch.validation ? "  validation " + score_text(epoch.validation->value, model) : "",
        with_commas(std::llround(epoch.images_per_second)), samples_in(data.table())));
  if (const double left = epoch.seconds * (epochs - 1);
      epoch.epoch == 1 && left > 60 && !options.head_first)
    note(fmt::format("plan    the other epochs will take about {:.0f} minutes",
                     std::ceil(left / 60)));
}

}  // namespace

bool Throttle::is_due() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_.load() < std::chrono::milliseconds(100)) return false;
  last_ = now;
  return true;
}

std::string ProgressLine::text(int columns) const {
  constexpr int room_for_text = 67;
  const int width = std::clamp(columns - room_for_text, 0, 30);
  const std::string filled(std::lround(width * std::min(share_done, 1.0)), '#');
  const std::string line = width < 5 ? fmt::format("{}  {}", label, detail)
                                     : fmt::format("{} [{:.<{}}] {}", label, filled, width, detail);
  return escape_controls(line).substr(0, columns - 1);
}

void ProgressBar::show(const LoadProgress& progress) {
  if (!throttle_.is_due()) return;
  const auto amount = progress.in_bytes ? format_bytes : with_commas;
  if (progress.total == 0) return draw_({progress.task, 0, amount(progress.done)});
  draw_({progress.task, 1.0 * progress.done / progress.total,
         amount(progress.done) + " of " + amount(progress.total)});
}

void ProgressBar::show_tuning(std::size_t done, std::size_t total) {
  show(LoadProgress{"tuning kernels", done, total});
}

void ProgressBar::start(const TrainStart& start) {
  epochs_ = start.plan.epochs;
  images_per_epoch_ = static_cast<double>(start.images_per_epoch);
  images_before_ = start.epochs_done.size() * images_per_epoch_ + start.images_done;
  since_start_ = {};
}

void ProgressBar::show(const TrainProgress& progress) {
  if (!throttle_.is_due()) return;
  const double done = (progress.epoch - 1) * images_per_epoch_ + progress.images;
  const double speed = std::max(done - images_before_, 1.0) / since_start_.seconds();
  draw_({fmt::format("epoch {}/{}", progress.epoch, epochs_), progress.images / images_per_epoch_,
         fmt::format("loss {:.4f}  {} images/s  {} left", progress.loss,
                     with_commas(std::llround(speed)),
                     format_duration((epochs_ * images_per_epoch_ - done) / speed))});
}

void Narrator::attach(TrainOptions& options) {
  options.callbacks.on_start = [this, given = options](const TrainStart& start) {
    epochs = start.plan.epochs;
    narrate_start(*this, start, given);
    if (bar != nullptr) bar->start(start);
    if (given.callbacks.on_start) given.callbacks.on_start(start);
  };
  options.callbacks.on_epoch = [this, given = options](const EpochResult& epoch) {
    narrate_epoch(*this, epoch, given);
    if (given.callbacks.on_epoch) given.callbacks.on_epoch(epoch);
  };
  if (bar != nullptr)
    options.callbacks.on_step = [this](const TrainProgress& now) { bar->show(now); };
  options.callbacks.on_progress = [this](const LoadProgress& now) {
    if (now.done == 0)
      note(fmt::format("frozen  computing the features of {} images, once for all epochs",
                       with_commas(now.total)));
    if (bar != nullptr) bar->show(now);
  };
}

std::string explain_kept_epoch(const TrainResult& result, const TrainOptions& options) {
  if (!result.finished) return {};
  if (options.early_stopping > 0 && result.kept_epoch > 0)
    return fmt::format("kept epoch {}, which had the lowest validation loss\n", result.kept_epoch);
  if (result.starting_point && result.kept_epoch < std::ssize(result.epochs))
    options.callbacks.warn(fmt::format(
        "the last epoch had a higher validation loss than the start, so {} kept; {} keeps the last "
        "epoch all the same",
        result.kept_epoch == 0 ? "the starting weights are"
                               : fmt::format("epoch {} is", result.kept_epoch),
        option("keep_last", true).text()));
  return {};
}

void Narrator::summarize(const TrainResult& result) const {
  if (!result.summary) return;
  const TrainSummary& summary = *result.summary;
  note("result  " + summary_line(summary, data));
  for (const Leakage& one : result.leakage)
    if (one.split == summary.split && one.interval)
      note(fmt::format(
          "        without the {} that leaked from training, {:.1f}% are ({:.1f} to {:.1f}%)",
          with_commas(one.shared), 100 * one.metrics.at(0).value, 100 * one.interval->first,
          100 * one.interval->second));
    else if (one.split == summary.split)
      note("        but all of them leak from training, so that does not hold for new data");
  if (summary.weakest_right < summary.weakest_images)
    note(fmt::format("        the weakest class is {}, with {} of {} right",
                     printable(data.classes().at(summary.weakest_class)),
                     with_commas(summary.weakest_right), with_commas(summary.weakest_images)));
  if (summary.overfits)
    note(fmt::format("        it overfits: {:.1f}% of the training {} are right",
                     100 * summary.training_accuracy, samples_in(data.table())));
}

}  // namespace convlet
