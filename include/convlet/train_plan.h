/// The hyperparameters of training: one table, and the plan that holds their final values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/optimizer.h"

namespace convlet {

/// `balanced` weights each class in the loss by 1 / its number of samples.
enum class ClassWeights { none, balanced };
constexpr const char* choices_of(ClassWeights /*type*/) { return "none|balanced"; }

/// How much time to spend where Convlet chooses the model. `fast` takes about a third of the time
/// of `balanced`, and `best` up to five times.
enum class Recipe { fast, balanced, best };
constexpr const char* choices_of(Recipe /*type*/) { return "fast|balanced|best"; }

/// A row is (type, field, default, details). It declares a field of TrainOptions and of TrainPlan,
/// and from it come the flag, the Python keyword, the range check, the setting that a checkpoint
/// stores and the line in docs/reference/options.md. The details are those of OptionRow, in
/// app/options/option.h.
///
/// In TrainOptions an AUTO field is a std::optional. If it is unset, a value is chosen to suit the
/// data and the model. Defaults may improve between releases.
// clang-format off
#define CONVLET_HYPERPARAMETERS(FIXED, AUTO)                                                       \
  FIXED(Recipe, recipe, Recipe::balanced,                                                          \
        .help = "How much time to spend on images, if no model is named");                         \
  AUTO(int, epochs, 10,                                                                            \
       .help = "Passes through the training data",                                                 \
       .by_default = "the recipe's, or 10, and up to 30 for a small data set");                    \
  AUTO(int, batch_size, 128,                                                                       \
       .help = "Samples in each step", .by_default = "the recipe's, or 128", .least = 1);          \
  AUTO(Optimizer, optimizer, Optimizer::adamw,                                                     \
       .help = "Each computes what PyTorch's does", .by_default = "the recipe's, or adamw");       \
  AUTO(double, learning_rate, 0.005,                                                               \
       .name = "lr", .help = "Peak learning rate of the schedule",                                 \
       .by_default = "0.005, 0.1 for sgd, 0.02 for muon; less with no warm-up and to fine-tune");  \
  FIXED(double, momentum, 0,                                                                       \
        .help = "Momentum, for sgd only", .below = 1);                                             \
  AUTO(double, weight_decay, 0.01,                                                                 \
       .help = "Weight decay, on every parameter; with muon only on filters and matrices",         \
       .by_default = "the recipe's, or 0.01 for adamw, 0.1 for muon, else 0");                     \
  AUTO(Schedule, schedule, Schedule::one_cycle,                                                    \
       .help = "How the learning rate changes from step to step",                                  \
       .by_default = "the recipe's, or one-cycle");                                                \
  FIXED(double, validation_split, 0.1,                                                             \
        .value = "F", .help = "Fraction to hold out, if the data has no validation split",         \
        .below = 1);                                                                               \
  FIXED(bool, shuffle, true,                                                                       \
        .help = "Keep the samples in their order");                                                \
  FIXED(std::uint64_t, seed, 0,                                                                    \
        .help = "Seed for every random choice");                                                   \
  AUTO(Augmentation, augmentation, {},                                                             \
       .name = "augment", .value = "LIST",                                                         \
       .help = "Random changes to images, from shift=2,crop=0.6,flip,rotate=10,erase=0.25");       \
  FIXED(ClassWeights, class_weights, ClassWeights::none,                                           \
        .help = "With balanced, rare classes count as much in the loss as common ones");           \
  AUTO(double, label_smoothing, 0,                                                                 \
       .value = "F", .help = "Fraction of each label to spread over all classes",                  \
       .by_default = "the recipe's, or 0", .below = 1);                                            \
  FIXED(bool, fit_temperature, false,                                                              \
        .help = "At the end, scale the last layer so that confidence suits held-out samples");     \
  FIXED(bool, precise_batchnorm, false,                                                            \
        .help = "In the first 100 steps, measure batch norm's statistics again after each epoch"); \
  FIXED(int, early_stopping, 0,                                                                    \
        .help = "Stop after N epochs with no lower validation loss, and keep the best epoch",      \
        .by_default = "off");                                                                      \
  FIXED(bool, keep_last, false,                                                                    \
        .help = "Keep the last epoch, even if the starting weights had a lower validation loss");  \
  FIXED(int, folds, 0,                                                                             \
        .value = "K", .help = "Cross-validate on K folds, and then train on every sample",         \
        .by_default = "off", .most = 1000, .may_change_on_resume = true);                          \
  FIXED(int, members, 1,                                                                           \
        .help = "Train a deep ensemble of N networks, which is then used as one model",            \
        .least = 1, .most = 100, .may_change_on_resume = true)
// clang-format on

#define CONVLET_FIELD_WITH_DEFAULT(type, field, initial, ...) type field = initial
#define CONVLET_OPTIONAL_FIELD(type, field, ...) std::optional<type> field = {}

/// What one network is trained with, after every default has been resolved. A checkpoint stores it,
/// and a run resumes only with the same plan.
struct TrainPlan {  // NOLINT(*.Padding): the table's order is that of --help
  CONVLET_HYPERPARAMETERS(CONVLET_FIELD_WITH_DEFAULT, CONVLET_FIELD_WITH_DEFAULT);
  std::string model{};                ///< its text, with every argument written out
  std::vector<std::string> freeze{};  ///< the layers that are not trained

  bool augments() const { return augmentation != Augmentation{}; }
};

}  // namespace convlet
