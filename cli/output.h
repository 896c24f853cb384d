// Results go to standard output; progress and warnings go to standard error.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "cli/outputs.h"
#include "runtime/system/file.h"

namespace convlet::cli {

using Json = nlohmann::ordered_json;

std::string to_text(const Json& json);
/// Throws if it cannot be written, as on a full disk. Only a terminal gets control codes spelled
/// out.
void print_result(std::string_view text);
bool has_printed_result();

/// One line to standard error, whatever the flags and the rank.
void print_message(std::string_view line);
/// Unless --quiet.
void print_note(const CommonFlags& flags, std::string_view line);
/// Unless --quiet. Every rank says where it runs, and nothing else.
void print_device(const CommonFlags& flags, const DeviceInfo& device);
void print_warning(std::string_view line);

/// "cpu (Eigen with AVX2, 8 threads), because ..."
std::string describe(const DeviceInfo& device);
/// The keys that every command's JSON begins with.
Json device_json(const DeviceInfo& device);
/// What Metrics::accuracy is called in JSON and CSV: "accuracy", or "r2".
const char* score_key(ObjectiveKind objective);
Json to_json(const Metrics& metrics);
Json to_json(const Score& score, ObjectiveKind objective);
/// "images", or "rows".
const char* samples_in(const TableSpec& table);

/// "images of 1x28x28, 10 classes"
std::string samples_and_answers(const Dataset& data);

/// "34,826"
std::string with_commas(std::size_t number);

/// The first `text_columns` are set to the left, and the rest, the numbers, to the right.
std::string format_table(const std::vector<std::vector<std::string>>& rows,
                         std::size_t text_columns);

}  // namespace convlet::cli
