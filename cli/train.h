// The `train` command: its flags, and what it prints.
#pragma once

#include <string>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {

struct TrainFlags {
  CommonFlags common;
  DataFlags data;
  std::string model;
  ModelOptions model_options;
  std::vector<std::string> frozen;
  bool pretrained = false;
  TrainOptions options;
  std::string output;
  std::string log;
  bool no_shuffle = false;
  bool no_checkpoint = false;
};

inline const std::vector<std::pair<std::string, Schedule>> schedules{
    {"constant", Schedule::constant},
    {"cosine", Schedule::cosine},
    {"one-cycle", Schedule::one_cycle}};

void print_start(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainStart& start);
std::string epoch_line(const EpochResult& epoch, int epochs);
std::string log_csv(const std::vector<EpochResult>& epochs);
void print_end(const TrainFlags& flags, const Model& model, const TrainResult& result);

}  // namespace convlet::cli
