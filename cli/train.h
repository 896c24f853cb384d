// The `train` command: its flags, and what it prints.
#pragma once

#include <span>
#include <string>

#include "cli/data_flags.h"
#include "cli/output.h"

namespace convlet::cli {

struct TrainFlags {
  CommonFlags common;
  std::string data;
  SetupOptions setup;
  std::string output;
  std::string log;
  bool checkpoint = true;
  std::vector<GivenFlag> given;  // for the command that is suggested next
};

inline const std::vector<std::pair<std::string, Schedule>> schedules{
    {"constant", Schedule::constant},
    {"cosine", Schedule::cosine},
    {"one-cycle", Schedule::one_cycle}};

void print_start(const TrainFlags& flags, const Dataset& data, const Model& model,
                 const TrainStart& start);
std::string epoch_line(const EpochResult& epoch, int epochs, const Dataset& data);
std::string log_csv(const std::vector<EpochResult>& epochs, ObjectiveKind objective);
void print_end(const TrainFlags& flags, const Dataset& data, const Model& model,
               const TrainResult& result);

// In train_summary.cpp.
void print_summary(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary,
                   std::span<const Leakage> leakage);
void print_next_for_targets(const TrainFlags& flags, const Model& model, Split split);
Json summary_json(const TrainFlags& flags, const Dataset& data, const TrainSummary& summary);

}  // namespace convlet::cli
