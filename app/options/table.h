// The table of options. Each function binds rows of it to the fields of a struct. The command line
// makes flags of them, and the Python module makes keywords.
#pragma once

#include <string>
#include <string_view>

#include "app/options/option.h"
#include "convlet/setup.h"

namespace convlet {

Options options_of(DeviceOptions& options);
Options options_of(DatasetOptions& options);
/// These two have the rows of CONVLET_HYPERPARAMETERS, in convlet/train_plan.h.
Options options_of(TrainOptions& options);
Options options_of(TrainPlan& plan);
/// These two leave out the options of the device.
Options options_of(SetupOptions& options);
Options options_of(PredictOptions& options);
Options options_of(CalibrateOptions& options);
Options options_of(EvaluateOptions& options);

/// The whole table, bound to default values that must not be changed.
const Options& all_options();
const OptionRow& row_named(std::string_view name);
/// What users call the option that Error::option names: "lr" for "learning_rate".
std::string name_of_option(std::string_view field);

}  // namespace convlet
